import * as z from 'zod';
import {
  asError,
  labelMatcher,
  parse,
  parseStored,
  sameData,
  type KubeObject,
  type Notice,
} from '../../streams/index.ts';
import { ADDON_CONFIG_NAME, type FleetAddonConfig } from './kinds.ts';
import {
  addonSpecSchema,
  selectorsSchema,
  type AddonSpec,
  type ClassOptions,
  type ClusterOptions,
  type Selectors,
  type Settings,
} from './settings.ts';

/**
 * On Weir's own Namespace, while a FleetAddonConfig overrides selectors in the section: both pairs of selectors.
 * It is what stops the config's deletion from widening the selection, also after a restart.
 */
export const LIMIT = 'kube-weir.dev/import-limit';
const limitSchema = z.object({ section: selectorsSchema, config: selectorsSchema });
type Limit = z.output<typeof limitSchema>;

/** How to import. An edit of these concerns every selected cluster. */
export interface Options {
  readonly targets: Settings['targets'];
  readonly cluster?: ClusterOptions;
  readonly clusterClass?: ClassOptions;
  /** The config is invalid, so what it selects is unknown: nothing is imported and nothing let go. */
  readonly suspended?: boolean;
}

export interface Policy {
  /** A cluster must pass each. */
  readonly selection: readonly Selectors[];
  readonly options: Options;
  readonly notices: readonly Notice[];
  /** What `LIMIT` should hold. */
  readonly limit?: string;
  /** Why the config is invalid. */
  readonly fault?: string;
}

const CONFIG = `FleetAddonConfig ${ADDON_CONFIG_NAME}`;
const NOTHING: Selectors = {};

export function policyFor(settings: Settings, config?: FleetAddonConfig, storedLimit?: string): Policy {
  const section = settings.cluster && selectorsOf(settings.cluster);
  const stored = section && storedLimit !== undefined ? readLimit(storedLimit, section) : undefined;
  const limitTo = (config: Selectors): string | undefined => section && JSON.stringify({ section, config });

  if (!config) {
    const policy = policyFrom(
      settings,
      settings.targets,
      `there is no ${CONFIG}, and the section has no cluster`,
    );
    if (!stored || !sameData(stored.section, section)) return policy;
    const message = `only clusters that the deleted ${CONFIG} also selected are imported: to lift that, edit the section's selectors or remove the annotation ${LIMIT} from Weir's namespace`;
    return {
      ...policy,
      selection: [stored.section, stored.config],
      notices: [{ message }],
      limit: storedLimit,
    };
  }

  try {
    const spec = parse(addonSpecSchema, withoutNulls(config.spec));
    const policy = policyFrom(spec, settings.targets, `${CONFIG} has no spec.cluster`);
    const notices = [...policy.notices, ...notActedOn(spec, settings)];
    return { ...policy, notices, limit: limitTo(selectorsOf(spec.cluster)) };
  } catch (error) {
    const fault = asError(error).message;
    return {
      selection: [NOTHING],
      options: { targets: settings.targets, suspended: true },
      notices: [
        { message: `imports are suspended, because ${CONFIG} is invalid: ${fault}`, isProblem: true },
      ],
      limit: limitTo(stored?.config ?? NOTHING),
      fault,
    };
  }
}

/** Within a pair, either selector is enough. One that is absent matches nothing. */
export function matcherFor(
  selection: readonly Selectors[],
): (cluster: KubeObject, namespace: KubeObject | undefined) => boolean {
  const pairs = selection.map(({ selector, namespaceSelector }) => ({
    own: selector && labelMatcher(selector),
    inherited: namespaceSelector && labelMatcher(namespaceSelector),
  }));
  return (cluster, namespace) =>
    pairs.every(
      ({ own, inherited }) =>
        own?.(cluster.metadata.labels) || (namespace && inherited?.(namespace.metadata.labels)),
    );
}

export function usesFleet({ targets, cluster, clusterClass }: Options): boolean {
  return targets.includes('RancherFleet') && (cluster ?? clusterClass) !== undefined;
}

function policyFrom(
  { cluster, clusterClass }: { cluster?: ClusterOptions & Selectors; clusterClass?: ClassOptions },
  targets: Options['targets'],
  whyNone: string,
): Policy {
  if (!cluster) {
    const notices = [{ message: `no cluster is imported: ${whyNone}` }];
    return { selection: [NOTHING], options: { targets, clusterClass }, notices };
  }
  const { selector, namespaceSelector, ...options } = cluster;
  return {
    selection: [{ selector, namespaceSelector }],
    options: { targets, cluster: options, clusterClass },
    notices: [],
  };
}

function notActedOn({ install, config, cluster }: AddonSpec, settings: Settings): Notice[] {
  const fields = [
    install && 'install',
    config && 'config',
    cluster?.agentInitiated && 'cluster.agentInitiated',
  ]
    .filter(Boolean)
    .map((field) => `spec.${field}`);
  return [
    ...(fields.length > 0 ? [{ message: `not acted on in ${CONFIG}: ${fields.join(', ')}` }] : []),
    ...((settings.cluster ?? settings.clusterClass)
      ? [{ message: `${CONFIG} overrides the section's cluster and clusterClass` }]
      : []),
  ];
}

function selectorsOf({ selector, namespaceSelector }: Selectors = NOTHING): Selectors {
  return { selector, namespaceSelector };
}

/** A damaged limit lets nothing through. */
function readLimit(text: string, section: Selectors): Limit {
  return parseStored(limitSchema, text) ?? { section, config: NOTHING };
}

/** Upstream's CRD stores a null where a field is left empty. */
function withoutNulls(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value), (_, field: unknown) => field ?? undefined);
}
