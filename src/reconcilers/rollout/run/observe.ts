import {
  keyFor,
  objectNameSchema,
  type Kind,
  type KubeObject,
  type LiveReader,
  type Reader,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { deliveryFailureOf, isTrue } from '../model/conditions.ts';
import type { Hub } from '../model/hub.ts';
import type { Binding, KindSet, Placement, Run } from '../model/kinds.ts';
import { byPlacement, childrenOf, isLatest } from '../model/labels.ts';
import { memberInfoOf } from '../model/members.ts';
import { hasStarted, isRolledOut } from '../model/rollout.ts';
import type { ObservedState } from './state.ts';

/** Reads the caches. A change to anything read wakes the run, except to requests, which the pipeline filters. */
export async function observe(hub: Hub, run: Run, read: Reader): Promise<ObservedState> {
  const sibling = (name: string): string => keyFor({ namespace: run.metadata.namespace, name });
  const key = sibling(run.spec.placementName);
  // Only a binding's progress should wake the run, but writing a binding needs all of it.
  await read.list(hub.bindings, byPlacement, key, progressOf);
  const requests = read.input(hub.requests);
  return {
    bindings: read.input(hub.bindings).lookup(byPlacement, key),
    placement: await read.get(hub.placements, key, withoutProgress),
    policies: await read.list(hub.latestPolicies, byPlacement, key),
    members: await read.all(hub.members, memberInfoOf),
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
 * Reads the API server, for a decision that cannot be undone, because caches lag behind each other. The scheduler
 * writes the bindings before it marks the policy as scheduled, so this reads the policy before the bindings.
 */
export async function observeLive(
  kinds: KindSet,
  run: Run,
  cached: ObservedState,
  live: LiveReader,
): Promise<ObservedState> {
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
    members: (await live.list(MemberCluster)).map(memberInfoOf),
    strategy: isTrue(run.status, 'Initialized')
      ? undefined
      : await get(kinds.Strategy, run.spec.stagedRolloutStrategyName),
  };
}

function progressOf(binding: Binding): unknown {
  const { generation, deletionTimestamp } = binding.metadata;
  return [
    generation,
    deletionTimestamp,
    hasStarted(binding),
    isRolledOut(binding),
    deliveryFailureOf(binding),
  ];
}

function withoutProgress({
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
