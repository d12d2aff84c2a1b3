import {
  keyFor,
  objectNameSchema,
  type Kind,
  type KubeObject,
  type LiveReader,
  type Reader,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { isTrue, troubleOf } from '../model/conditions.ts';
import type { Hub } from '../model/hub.ts';
import type { Binding, Kinds, Placement, Run } from '../model/kinds.ts';
import { byPlacement, childrenOf, isLatest } from '../model/labels.ts';
import { memberOf } from '../model/members.ts';
import { hasArrived, hasStarted } from './bindings.ts';
import type { World } from './world.ts';

/** From the caches. Whatever is read here wakes the run, but for requests, whose wake-ups the pipeline picks. */
export async function observe(hub: Hub, run: Run, read: Reader): Promise<World> {
  const sibling = (name: string): string => keyFor({ namespace: run.metadata.namespace, name });
  const key = sibling(run.spec.placementName);
  // Only progress wakes the run, but a write needs the whole binding.
  await read.list(hub.bindings, byPlacement, key, progressOf);
  const requests = read.input(hub.requests);
  return {
    bindings: read.input(hub.bindings).lookup(byPlacement, key),
    placement: await read.get(hub.placements, key, intentOf),
    policies: await read.list(hub.latestPolicies, byPlacement, key),
    members: await read.all(hub.members, memberOf),
    strategy: isTrue(run.status, 'Initialized')
      ? undefined
      : await read.get(hub.strategies, sibling(run.spec.stagedRolloutStrategyName)),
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
