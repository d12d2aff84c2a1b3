import * as z from 'zod';
import {
  asError,
  InputError,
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
export const IMPORT_LIMIT = 'kube-weir.dev/import-limit';
const limitSchema = z.object({ section: selectorsSchema, config: selectorsSchema });
type Limit = z.output<typeof limitSchema>;

/** How to import. An edit of these concerns every selected cluster. */
export interface ImportOptions {
  readonly targets: Settings['targets'];
  readonly cluster?: ClusterOptions;
  readonly clusterClass?: ClassOptions;
  /** The config is invalid, so what it selects is unknown: nothing is imported, and finalizers stay. */
  readonly suspended?: boolean;
}

/** What the section, the FleetAddonConfig and the stored limit add up to. */
export interface EffectiveSettings {
  /** A cluster must match each pair of selectors. */
  readonly selection: readonly Selectors[];
  readonly options: ImportOptions;
  readonly memberNamespaces?: readonly string[];
  readonly notices: readonly Notice[];
  /** What `IMPORT_LIMIT` should hold. */
  readonly limit?: string;
  /** Why the config is invalid. */
  readonly configError?: InputError;
}

const CONFIG = `FleetAddonConfig ${ADDON_CONFIG_NAME}`;
const NOTHING: Selectors = {};

export function resolveSettings(
  settings: Settings,
  config?: FleetAddonConfig,
  storedLimit?: string,
): EffectiveSettings {
  return { ...resolveSelection(settings, config, storedLimit), memberNamespaces: settings.memberNamespaces };
}

function resolveSelection(
  settings: Settings,
  config?: FleetAddonConfig,
  storedLimit?: string,
): EffectiveSettings {
  const section = settings.cluster && selectorsOf(settings.cluster);
  const stored = section && storedLimit !== undefined ? readLimit(storedLimit, section) : undefined;
  const limitTo = (config: Selectors): string | undefined => section && JSON.stringify({ section, config });

  if (!config) {
    const whyNoCluster = `there is no ${CONFIG}, and the section has no cluster`;
    const effective = settingsFrom(settings, settings.targets, whyNoCluster);
    if (!stored || !sameData(stored.section, section)) return effective;
    const message = `only clusters that the deleted ${CONFIG} also selected are imported: to lift that, edit the section's selectors or remove the annotation ${IMPORT_LIMIT} from Weir's namespace`;
    const selection = [stored.section, stored.config];
    return { ...effective, selection, notices: [{ message }], limit: storedLimit };
  }

  try {
    const spec = parse(addonSpecSchema, withoutNulls(config.spec));
    const effective = settingsFrom(spec, settings.targets, `${CONFIG} has no spec.cluster`);
    const notices = [...effective.notices, ...ignoredFields(spec, settings)];
    return { ...effective, notices, limit: limitTo(selectorsOf(spec.cluster)) };
  } catch (error) {
    const configError = new InputError(asError(error).message);
    const message = `imports are suspended, because ${CONFIG} is invalid: ${configError.message}`;
    return {
      selection: [NOTHING],
      options: { targets: settings.targets, suspended: true },
      notices: [{ message, isProblem: true }],
      limit: limitTo(stored?.config ?? NOTHING),
      configError,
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

/** A member receives what placements deliver, so its cluster's own labels are not enough: its namespace needs a grant. */
export function grantsMembership(
  { selection, memberNamespaces = [] }: EffectiveSettings,
  { metadata: { name, labels } }: KubeObject,
): boolean {
  return (
    memberNamespaces.includes(name) ||
    selection.every(({ namespaceSelector }) => namespaceSelector && labelMatcher(namespaceSelector)(labels))
  );
}

export function usesFleet({ targets, cluster, clusterClass }: ImportOptions): boolean {
  return targets.includes('RancherFleet') && (cluster ?? clusterClass) !== undefined;
}

function settingsFrom(
  { cluster, clusterClass }: { cluster?: ClusterOptions & Selectors; clusterClass?: ClassOptions },
  targets: ImportOptions['targets'],
  whyNoCluster: string,
): EffectiveSettings {
  if (!cluster) {
    const notices = [{ message: `no cluster is imported: ${whyNoCluster}` }];
    return { selection: [NOTHING], options: { targets, clusterClass }, notices };
  }
  const { selector, namespaceSelector, ...options } = cluster;
  return {
    selection: [{ selector, namespaceSelector }],
    options: { targets, cluster: options, clusterClass },
    notices: [],
  };
}

function ignoredFields({ install, config, cluster }: AddonSpec, settings: Settings): Notice[] {
  const fields = Object.entries({ install, config, 'cluster.agentInitiated': cluster?.agentInitiated })
    .filter(([, value]) => value)
    .map(([field]) => `spec.${field}`);
  const notices = fields.length > 0 ? [{ message: `not acted on in ${CONFIG}: ${fields.join(', ')}` }] : [];
  if (settings.cluster ?? settings.clusterClass)
    notices.push({ message: `${CONFIG} overrides the section's cluster and clusterClass` });
  return notices;
}

function selectorsOf({ selector, namespaceSelector }: Selectors = NOTHING): Selectors {
  return { selector, namespaceSelector };
}

/** A damaged limit selects nothing. */
function readLimit(text: string, section: Selectors): Limit {
  return parseStored(limitSchema, text) ?? { section, config: NOTHING };
}

/** Upstream's CRD stores a null where a field is left empty. */
function withoutNulls(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value), (_, field: unknown) => field ?? undefined);
}
