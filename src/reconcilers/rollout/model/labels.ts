import {
  defineIndex,
  keyFor,
  type KubeObject,
  type LabelSelector,
  type ObjectName,
} from '../../../streams/index.ts';

// KubeFleet's labels and annotations on snapshots and bindings.
export const PARENT = 'kubernetes-fleet.io/parent-CRP';
export const IS_LATEST = 'kubernetes-fleet.io/is-latest-snapshot';
export const POLICY_INDEX = 'kubernetes-fleet.io/policy-index';
export const RESOURCE_INDEX = 'kubernetes-fleet.io/resource-index';
export const CLUSTER_COUNT = 'kubernetes-fleet.io/number-of-clusters';

/** Finds snapshots and bindings by their placement's key. */
export const byPlacement = defineIndex<KubeObject>('placement', ({ metadata: { namespace, labels } }) =>
  labels?.[PARENT] ? [keyFor({ namespace, name: labels[PARENT] })] : [],
);

/** The query for a placement's snapshots or bindings. */
export function childrenOf({ name, namespace }: ObjectName): { namespace?: string; selector: LabelSelector } {
  return { namespace, selector: { matchLabels: { [PARENT]: name } } };
}

export function isLatest({ metadata }: KubeObject): boolean {
  return metadata.labels?.[IS_LATEST] === 'true';
}
