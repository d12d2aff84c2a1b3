import type { Cluster, Collection } from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import type { ApprovalRequest, Binding, KindSet, Placement, PolicySnapshot, Run, Strategy } from './kinds.ts';
import { IS_LATEST } from './labels.ts';

/** The hub's objects of one scope. A collection is watched only while something uses it. */
export interface Hub {
  readonly cluster: Cluster;
  readonly kinds: KindSet;
  readonly runs: Collection<Run>;
  readonly requests: Collection<ApprovalRequest>;
  readonly strategies: Collection<Strategy>;
  readonly placements: Collection<Placement>;
  readonly policies: Collection<PolicySnapshot>;
  readonly latestPolicies: Collection<PolicySnapshot>;
  readonly bindings: Collection<Binding>;
  readonly members: Collection<MemberCluster>;
}

export function watchHub(cluster: Cluster, kinds: KindSet): Hub {
  const selector = { matchLabels: { [IS_LATEST]: 'true' } };
  return {
    cluster,
    kinds,
    runs: cluster.watch(kinds.Run),
    requests: cluster.watch(kinds.ApprovalRequest),
    strategies: cluster.watch(kinds.Strategy),
    placements: cluster.watch(kinds.Placement),
    policies: cluster.watch(kinds.PolicySnapshot),
    latestPolicies: cluster.watch(kinds.PolicySnapshot, { selector }),
    bindings: cluster.watch(kinds.Binding),
    members: cluster.watch(MemberCluster),
  };
}
