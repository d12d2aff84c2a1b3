import { labelMatcher, type Labels } from '../../../streams/index.ts';
import type { MemberCluster } from '../../kinds/member-cluster.ts';
import type { ClusterSelector } from './schemas.ts';

/** A run's status and a placement's name every cluster, and must each fit in one object. */
export const MAX_CLUSTERS = 1000;

/** What scheduling and staging see of a MemberCluster, which leaves out its heartbeats. */
export interface Member {
  readonly name: string;
  readonly labels: Labels;
  readonly taints: NonNullable<NonNullable<MemberCluster['spec']>['taints']>;
  readonly isLeaving: boolean;
}

export function memberOf({ metadata, spec }: MemberCluster): Member {
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    taints: spec?.taints ?? [],
    isLeaving: metadata.deletionTimestamp !== undefined,
  };
}

/** Any term may match, and a selector with no terms matches every cluster. */
export function clusterMatcher({ clusterSelectorTerms }: ClusterSelector): (labels: Labels) => boolean {
  const terms = clusterSelectorTerms.map(({ labelSelector }) => labelMatcher(labelSelector));
  return (labels) => terms.length === 0 || terms.some((matches) => matches(labels));
}
