import {
  defineKind,
  keyFor,
  splitApiVersion,
  type KubeObject,
  type Labels,
  type ObjectName,
} from '../../../streams/index.ts';
import { FLEET_GROUP } from '../model/kinds.ts';
import { clusterMatcher } from '../model/members.ts';
import type { ClusterSelector } from '../model/schemas.ts';
import { groupKindOf, isEnvelope, type Manifest } from './manifest.ts';

interface Target {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly name?: string;
}

interface OverrideSpec {
  readonly placement?: { readonly name: string; readonly scope?: 'Cluster' | 'Namespaced' };
  readonly clusterResourceSelectors?: readonly Target[];
  readonly resourceSelectors?: readonly Target[];
  readonly policy?: { readonly overrideRules: readonly { readonly clusterSelector?: ClusterSelector }[] };
}

/** A ClusterResourceOverride or a ResourceOverride. */
export type Override = KubeObject & { spec: OverrideSpec };
export type OverrideSnapshot = KubeObject & { spec: { overrideSpec: OverrideSpec } };

// Only KubeFleet installs these kinds.
const VERSION = `${FLEET_GROUP}/v1beta1`;
export const overrideSnapshotKinds = [
  defineKind<OverrideSnapshot>(
    VERSION,
    'ClusterResourceOverrideSnapshot',
    'clusterresourceoverridesnapshots',
    'Cluster',
  ),
  defineKind<OverrideSnapshot>(
    VERSION,
    'ResourceOverrideSnapshot',
    'resourceoverridesnapshots',
    'Namespaced',
  ),
];
export const overrideKinds = [
  defineKind<Override>(VERSION, 'ClusterResourceOverride', 'clusterresourceoverrides', 'Cluster'),
  defineKind<Override>(VERSION, 'ResourceOverride', 'resourceoverrides', 'Namespaced'),
];

/** Gives, for a cluster's labels, the overrides that would change these manifests there. */
export function overridesFor(
  overrides: readonly Override[],
  placement: ObjectName,
  manifests: readonly Manifest[],
): (labels: Labels) => Override[] {
  const placed = new Set(overrides.length > 0 ? manifests.flatMap(targetsIn) : []);
  const relevant = overrides.filter((override) => {
    const { placement: named, clusterResourceSelectors = [], resourceSelectors = [] } = override.spec;
    return (
      (!named || namesPlacement(override, placement)) &&
      [...clusterResourceSelectors, ...resourceSelectors].some((target) =>
        placed.has(idOf(target, override.metadata.namespace)),
      )
    );
  });
  return (labels) =>
    relevant.filter(({ spec }) =>
      spec.policy?.overrideRules.some(
        ({ clusterSelector }) => clusterSelector && clusterMatcher(clusterSelector)(labels),
      ),
    );
}

export function namesPlacement(
  { metadata, spec: { placement: named } }: Override,
  placement: ObjectName,
): boolean {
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
    ...contents.flatMap(targetsIn),
  ];
}

function idOf({ group, version, kind, name }: Target, namespace?: string): string {
  return [group, version, kind, namespace, name].join('/');
}
