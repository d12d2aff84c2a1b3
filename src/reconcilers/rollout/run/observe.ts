import {
  keyFor,
  objectNameSchema,
  type Cluster,
  type Collection,
  type Kind,
  type KubeObject,
  type LiveReader,
  type Reader,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { isTrue, troubleOf } from '../model/conditions.ts';
import type {
  ApprovalRequest,
  Binding,
  Kinds,
  Placement,
  PolicySnapshot,
  Run,
  Strategy,
} from '../model/kinds.ts';
import { byPlacement, childrenOf, IS_LATEST, isLatest } from '../model/labels.ts';
import { memberOf, watchMembers } from '../model/members.ts';
import { hasArrived, hasStarted } from './bindings.ts';
import type { World } from './world.ts';

/** Where the runs of one twin find their world. */
export interface Sources {
  readonly kinds: Kinds;
  readonly runs: Collection<Run>;
  readonly requests: Collection<ApprovalRequest>;
  readonly strategies: Collection<Strategy>;
  readonly placements: Collection<Placement>;
  readonly policies: Collection<PolicySnapshot>;
  readonly bindings: Collection<Binding>;
  readonly members: Collection<MemberCluster>;
}

export function sourcesFor(cluster: Cluster, kinds: Kinds): Sources {
  return {
    kinds,
    runs: cluster.watch(kinds.Run),
    requests: cluster.watch(kinds.ApprovalRequest),
    strategies: cluster.watch(kinds.Strategy),
    placements: cluster.watch(kinds.Placement),
    policies: cluster.watch(kinds.PolicySnapshot, { selector: { matchLabels: { [IS_LATEST]: 'true' } } }),
    bindings: cluster.watch(kinds.Binding),
    members: watchMembers(cluster),
  };
}

/** From the caches. Whatever is read here wakes the run, but for requests, whose wake-ups the pipeline picks. */
export async function observe(sources: Sources, run: Run, read: Reader): Promise<World> {
  const sibling = (name: string): string => keyFor({ namespace: run.metadata.namespace, name });
  const key = sibling(run.spec.placementName);
  // Only progress wakes the run, but a write needs the whole binding.
  await read.list(sources.bindings, byPlacement, key, progressOf);
  const requests = await read.untracked(sources.requests);
  return {
    bindings: (await read.untracked(sources.bindings)).lookup(byPlacement, key),
    placement: await read.get(sources.placements, key, intentOf),
    policies: await read.list(sources.policies, byPlacement, key),
    members: await read.all(sources.members, memberOf),
    strategy: isTrue(run.status, 'Initialized')
      ? undefined
      : await read.get(sources.strategies, sibling(run.spec.stagedRolloutStrategyName)),
    requests: new Map(
      requestNames(run).flatMap((name) => {
        const request = requests.get(sibling(name));
        return request ? [[name, request]] : [];
      }),
    ),
  };
}

/**
 * Past the caches, which lag behind each other: for a decision that cannot be taken back. The scheduler marks a
 * policy as scheduled after it has written the bindings, so they are read in the opposite order.
 */
export async function observeLive(kinds: Kinds, run: Run, cached: World, live: LiveReader): Promise<World> {
  const { namespace } = run.metadata;
  const get = async <T extends KubeObject>(kind: Kind<T>, name: string): Promise<T | undefined> =>
    objectNameSchema.safeParse(name).success ? live.get(kind, { namespace, name }) : undefined;
  const placement = await get(kinds.Placement, run.spec.placementName);
  const children = async <T extends KubeObject>(kind: Kind<T>): Promise<T[]> =>
    placement ? live.list(kind, childrenOf(placement.metadata)) : [];
  return {
    requests: cached.requests,
    placement,
    policies: (await children(kinds.PolicySnapshot)).filter(isLatest),
    bindings: await children(kinds.Binding),
    members: (await live.list(MemberCluster)).map(memberOf),
    strategy: isTrue(run.status, 'Initialized')
      ? undefined
      : await get(kinds.Strategy, run.spec.stagedRolloutStrategyName),
  };
}

function progressOf(binding: Binding): unknown {
  const { generation, deletionTimestamp } = binding.metadata;
  return [generation, deletionTimestamp, hasStarted(binding), hasArrived(binding), troubleOf(binding)];
}

function intentOf({
  metadata: { name, namespace, generation, deletionTimestamp },
  spec,
  status,
}: Placement): Placement {
  const conditions = status?.conditions?.filter(({ type }) => type.endsWith('Scheduled'));
  return { metadata: { name, namespace, generation, deletionTimestamp }, spec, status: { conditions } };
}

function requestNames({ status }: Run): string[] {
  return (status?.stagesStatus ?? [])
    .flatMap(({ beforeStageTaskStatus = [], afterStageTaskStatus = [] }) => [
      ...beforeStageTaskStatus,
      ...afterStageTaskStatus,
    ])
    .flatMap(({ approvalRequestName }) => approvalRequestName ?? []);
}
