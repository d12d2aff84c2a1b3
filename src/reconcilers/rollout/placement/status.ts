import { currentCondition, withCondition, type Condition } from '../../../streams/index.ts';
import { DELIVERY_STEPS, isCurrentlyTrue } from '../model/conditions.ts';
import type { Binding, KindSet, Placement, PolicySnapshot } from '../model/kinds.ts';
import { compareText } from '../model/text.ts';
import { indexFromName } from '../snapshots/format.ts';
import { decisionFor, type Schedule } from './plan.ts';

export type ConditionState = Pick<Condition, 'status' | 'reason' | 'message'>;

export function scheduledCondition({ picked, shortfall }: Schedule): ConditionState {
  return shortfall
    ? { status: 'False', reason: 'SchedulingPolicyUnfulfilled', message: shortfall }
    : { status: 'True', reason: 'SchedulingPolicyFulfilled', message: `Clusters picked: ${picked.length}` };
}

export function policyStatus(
  placement: Placement,
  { metadata, status }: PolicySnapshot,
  schedule: Schedule,
  now: number,
): PolicySnapshot['status'] {
  const scheduled = {
    type: 'Scheduled',
    ...scheduledCondition(schedule),
    observedGeneration: metadata.generation,
  };
  return {
    observedCRPGeneration: placement.metadata.generation,
    targetClusters: schedule.picked.toSorted().map(decisionFor),
    conditions: withCondition(status?.conditions, scheduled, now),
  };
}

/** Lists each cluster's snapshot and conditions. An unscheduled cluster is listed until its binding is gone. */
export function placementStatus(
  kinds: KindSet,
  { metadata: { generation: observedGeneration }, status }: Placement,
  scheduled: ConditionState,
  bindings: readonly Binding[],
  now: number,
): Placement['status'] {
  const picked = bindings.filter(({ spec }) => spec.state !== 'Unscheduled');
  const ready = picked.filter((binding) => isCurrentlyTrue(binding, 'Available')).length;
  const available: ConditionState = {
    ...(ready === picked.length && ready > 0
      ? { status: 'True', reason: 'ResourceAvailable' }
      : { status: 'False', reason: 'ResourceNotAvailableYet' }),
    message: `Available on ${ready} of ${picked.length} clusters`,
  };
  const indexes = new Set(picked.map(({ spec }) => indexFromName(spec.resourceSnapshotName)));
  const earlier = new Map(
    status?.placementStatuses?.map(({ clusterName, conditions }) => [clusterName, conditions]),
  );

  const conditionsFrom = (
    before: Condition[] | undefined,
    conditions: Record<string, ConditionState>,
  ): Condition[] =>
    Object.entries(conditions).flatMap(([type, condition]) =>
      withCondition(
        before?.filter((each) => each.type === type),
        { type, ...condition, observedGeneration },
        now,
      ),
    );

  return {
    observedResourceIndex: indexes.size === 1 ? [...indexes][0] : undefined,
    conditions: conditionsFrom(status?.conditions, {
      [`${kinds.Placement.kind}Scheduled`]: scheduled,
      [`${kinds.Placement.kind}Available`]: available,
    }),
    placementStatuses: bindings
      .toSorted((a, b) => compareText(a.spec.targetCluster, b.spec.targetCluster))
      .map((binding) => ({
        clusterName: binding.spec.targetCluster,
        observedResourceIndex: indexFromName(binding.spec.resourceSnapshotName),
        conditions: conditionsFrom(earlier.get(binding.spec.targetCluster), clusterConditions(binding)),
      })),
  };
}

/** Messages are cut short, so that the status of the largest placement still fits in one object. */
function clusterConditions(binding: Binding): Record<string, ConditionState> {
  const conditions: Record<string, ConditionState> = {
    Scheduled:
      binding.spec.state === 'Unscheduled'
        ? { status: 'False', reason: 'Unscheduled', message: 'The next run removes it' }
        : { status: 'True', reason: 'Scheduled', message: '' },
  };
  for (const type of DELIVERY_STEPS) {
    const condition = currentCondition(binding, type);
    if (condition && (condition.status !== 'True' || type === 'Applied' || type === 'Available'))
      conditions[type] = {
        status: condition.status,
        reason: condition.reason,
        message: condition.message.slice(0, 300),
      };
  }
  return conditions;
}
