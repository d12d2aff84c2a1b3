import { labelMatcher, type Labels } from '../../../streams/index.ts';
import type { MemberCluster } from '../../kinds/member-cluster.ts';
import type { Binding } from './kinds.ts';
import type { ClusterSelector } from './schemas.ts';

/** The status of a run or a placement lists every cluster, and must fit in one object. */
export const MAX_CLUSTERS = 1000;

/** The part of a MemberCluster that scheduling and stages use. Without the status, heartbeats wake nothing. */
export interface MemberInfo {
  readonly name: string;
  readonly uid?: string;
  readonly createdAt?: string;
  readonly labels: Labels;
  readonly taints: NonNullable<NonNullable<MemberCluster['spec']>['taints']>;
  readonly isLeaving: boolean;
}

export function memberInfoOf({ metadata, spec }: MemberCluster): MemberInfo {
  return {
    name: metadata.name,
    uid: metadata.uid,
    createdAt: metadata.creationTimestamp,
    // A KubeFleet hub adds this label, by which overrides select one cluster.
    labels: { 'kubernetes-fleet.io/member-name': metadata.name, ...metadata.labels },
    taints: spec?.taints ?? [],
    isLeaving: metadata.deletionTimestamp !== undefined,
  };
}

/** On a binding: the uid of the MemberCluster that it was made for. */
export const MEMBER_UID = 'kube-weir.dev/member-uid';

/** Whether the binding was made for this member, and not for an earlier one of its name. */
export function isForMember(
  { metadata }: Binding,
  { uid, createdAt = '' }: Pick<MemberInfo, 'uid' | 'createdAt'>,
): boolean {
  const recorded = metadata.annotations?.[MEMBER_UID];
  return recorded ? recorded === uid : createdAt <= (metadata.creationTimestamp ?? '');
}

/** Any term may match, and a selector with no terms matches every cluster. */
export function clusterMatcher({ clusterSelectorTerms }: ClusterSelector): (labels: Labels) => boolean {
  const terms = clusterSelectorTerms.map(({ labelSelector }) => labelMatcher(labelSelector));
  return (labels) => terms.length === 0 || terms.some((matches) => matches(labels));
}
