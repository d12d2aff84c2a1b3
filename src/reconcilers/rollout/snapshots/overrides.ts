import {
  isDeleting,
  isJsonObject,
  keyFor,
  keyOf,
  splitApiVersion,
  type Labels,
  type ObjectName,
} from '../../../streams/index.ts';
import type { Binding } from '../model/kinds.ts';
import { isLatest } from '../model/labels.ts';
import { clusterMatcher } from '../model/members.ts';
import { overrideRulesSchema, type Override, type OverrideSnapshot } from '../model/override-kinds.ts';
import { compareText, listNames } from '../model/text.ts';
import { hashOf } from './format.ts';
import { groupKindOf, isEnvelope, type Manifest } from './manifest.ts';

export const PARENT_OVERRIDE = 'kubernetes-fleet.io/parent-resource-override';

type Target = Record<'group' | 'version' | 'kind' | 'name', string>;
export type OverrideLists = Pick<
  Binding['spec'],
  'clusterResourceOverrideSnapshots' | 'resourceOverrideSnapshots'
>;

/** The overrides on the hub and their snapshots, of both scopes. */
export interface HubOverrides {
  readonly overrides: readonly Override[];
  readonly snapshots: readonly OverrideSnapshot[];
}

export function overrideIn({ metadata, spec }: OverrideSnapshot): Override {
  return { metadata, spec: spec.overrideSpec };
}

export function parentKeyOf({ metadata: { namespace, labels } }: OverrideSnapshot): string {
  return keyFor({ namespace, name: labels?.[PARENT_OVERRIDE] ?? '' });
}

/** KubeFleet's own snapshots omit empty fields. */
export function isSnapshotOf(snapshot: OverrideSnapshot, override: Override): boolean {
  const compact = (value: unknown, field?: string): unknown => {
    if (value === null || value === '' || (Array.isArray(value) && value.length === 0))
      return field === 'value' && value !== null ? value : undefined;
    if (field === 'value') return value;
    if (Array.isArray(value)) return value.map((item) => compact(item));
    return isJsonObject(value)
      ? Object.fromEntries(Object.entries(value).map(([key, each]) => [key, compact(each, key)]))
      : value;
  };
  return (
    parentKeyOf(snapshot) === keyOf(override) &&
    hashOf(compact(snapshot.spec.overrideSpec)) === hashOf(compact(override.spec))
  );
}

/**
 * Gives, for a cluster's labels, the override snapshots for its binding. Throws while an override of these manifests
 * has no snapshot, because the cluster would get them as they are on the hub.
 */
export function overrideListsFor(
  { overrides, snapshots }: HubOverrides,
  placement: ObjectName,
  manifests: readonly Manifest[],
): (labels: Labels) => OverrideLists {
  const latest = snapshots.filter(isLatest);
  const missing = relevantTo(overrides, placement, manifests).filter(
    (override) => !isDeleting(override) && !latest.some((snapshot) => isSnapshotOf(snapshot, override)),
  );
  if (missing.length > 0)
    throw new Error(`these overrides have no snapshot yet: ${listNames(missing.map(keyOf))}`);
  const ordered = latest
    .map(overrideIn)
    .sort(
      (a, b) =>
        compareText(a.metadata.namespace ?? '', b.metadata.namespace ?? '') ||
        compareText(keyOf(a), keyOf(b)),
    );
  const overridesOn = overridesFor(ordered, placement, manifests);
  const unlessEmpty = <T>(items: T[]): T[] | undefined => (items.length > 0 ? items : undefined);
  return (labels) => {
    const names = overridesOn(labels).map(({ metadata }) => metadata);
    return {
      clusterResourceOverrideSnapshots: unlessEmpty(
        names.flatMap(({ name, namespace }) => (namespace ? [] : name)),
      ),
      resourceOverrideSnapshots: unlessEmpty(
        names.flatMap(({ name, namespace }) => (namespace ? { name, namespace } : [])),
      ),
    };
  };
}

/** Gives, for a cluster's labels, the overrides that would change these manifests there. */
export function overridesFor(
  overrides: readonly Override[],
  placement: ObjectName,
  manifests: readonly Manifest[],
): (labels: Labels) => Override[] {
  const relevant = relevantTo(overrides, placement, manifests);
  // Rules that cannot be read count for every cluster, so that delivery refuses them by name.
  const invalid = new Set(
    relevant.filter(({ spec }) => !overrideRulesSchema.safeParse(spec.policy?.overrideRules).success),
  );
  return (labels) =>
    relevant.filter(
      (override) =>
        invalid.has(override) ||
        override.spec.policy?.overrideRules.some(
          ({ clusterSelector }) => clusterSelector && clusterMatcher(clusterSelector)(labels),
        ),
    );
}

function relevantTo(
  overrides: readonly Override[],
  placement: ObjectName,
  manifests: readonly Manifest[],
): Override[] {
  const placed = new Set(overrides.length > 0 ? manifests.flatMap(targetsIn) : []);
  return overrides.filter(
    (override) =>
      (!override.spec.placement || namesPlacement(override, placement)) &&
      targetsOf(override).some((id) => placed.has(id)),
  );
}

export function selects(override: Override, manifest: Manifest): boolean {
  const ids = targetsIn(manifest);
  return targetsOf(override).some((id) => ids.includes(id));
}

/** Each id has the override's own namespace, so a namespaced one can match nothing outside it. */
function targetsOf({ metadata, spec }: Override): string[] {
  const { clusterResourceSelectors = [], resourceSelectors = [] } = spec;
  return [...clusterResourceSelectors, ...resourceSelectors].map((target) =>
    idOf(target, metadata.namespace),
  );
}

function namesPlacement({ metadata, spec: { placement: named } }: Override, placement: ObjectName): boolean {
  const namespace = named?.scope === 'Namespaced' ? metadata.namespace : undefined;
  return named !== undefined && keyFor({ namespace, name: named.name }) === keyFor(placement);
}

/** The object itself, its Namespace, and what it holds if it is an envelope. */
function targetsIn(manifest: Manifest): string[] {
  const { name, namespace } = manifest.metadata;
  const contents = isEnvelope(groupKindOf(manifest))
    ? Object.values<Manifest>({ ...(manifest.data as object) })
    : [];
  return [
    idOf({ ...splitApiVersion(manifest.apiVersion), kind: manifest.kind, name }, namespace),
    ...(namespace ? [idOf({ group: '', version: 'v1', kind: 'Namespace', name: namespace })] : []),
    ...contents
      .filter((each) => typeof each?.apiVersion === 'string' && isJsonObject(each.metadata))
      .flatMap(targetsIn),
  ];
}

function idOf({ group, version, kind, name }: Target, namespace?: string): string {
  return [group, version, kind, namespace, name].join('/');
}
