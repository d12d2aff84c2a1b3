import { currentCondition, isDeleting, withCondition, type Condition } from '../../../streams/index.ts';
import { DELIVERY_STEPS, isCurrentlyTrue, REPORT_STEPS } from '../model/conditions.ts';
import type { Binding, KindSet, Placement, PolicySnapshot } from '../model/kinds.ts';
import { isReportDiff } from '../model/policy.ts';
import { compareText, listNames } from '../model/text.ts';
import { indexFromName } from '../snapshots/format.ts';
import type { SelectionState } from './follow.ts';
import { decisionFor, type Schedule } from './plan.ts';

export type ConditionState = Pick<Condition, 'status' | 'reason' | 'message'>;
type Conditions = Record<string, ConditionState>;

/** Where a rolling update stands. */
export interface RollingState {
  readonly selection: SelectionState;
  /** Why it cannot go on. */
  readonly problem?: string;
  readonly snapshotName?: string;
  readonly waiting?: ReadonlySet<string>;
}

// The status of the largest placement must fit in one object.
const MAX_CLUSTERS_WITH_EVERY_STEP = 200;
const MAX_OBJECT_LIST_BYTES = 200_000;

/** A placement's reasons for each step: when it is done, when it has failed, and while it is under way. */
const REASONS = {
  Overridden: ['OverriddenSucceeded', 'OverriddenFailed', 'OverriddenPending'],
  WorkSynchronized: ['WorkSynchronized', 'WorkNotSynchronizedYet', 'WorkSynchronizedUnknown'],
  Applied: ['ApplySucceeded', 'ApplyFailed', 'ApplyPending'],
  Available: ['ResourceAvailable', 'ResourceNotAvailableYet', 'ResourceAvailableUnknown'],
  DiffReported: ['DiffReportingCompleted', 'DiffReportingIncompleteOrFailed', 'DiffReportingPending'],
} as const;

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
  placement: Placement,
  scheduled: ConditionState,
  bindings: readonly Binding[],
  rolling: RollingState | undefined,
  now: number,
): Placement['status'] {
  const { metadata, spec, status } = placement;
  const picked = bindings.filter((each) => each.spec.state !== 'Unscheduled' && !isDeleting(each));
  const isReport = isReportDiff(spec.strategy?.applyStrategy);
  const summary = rolling
    ? rollingConditions(picked, rolling, isReport)
    : externalConditions(picked, isReport);
  const indexes = new Set(picked.map((each) => indexFromName(each.spec.resourceSnapshotName)));
  const earlier = new Map(
    status?.placementStatuses?.map(({ clusterName, conditions }) => [clusterName, conditions]),
  );

  const conditionsFrom = (
    before: Condition[] | undefined,
    conditions: Conditions,
    prefix = '',
  ): Condition[] =>
    Object.entries(conditions).flatMap(([type, condition]) =>
      withCondition(
        before?.filter((each) => each.type === prefix + type),
        { type: prefix + type, ...condition, observedGeneration: metadata.generation },
        now,
      ),
    );
  let bytes = 0;
  const whileItFits = (objects: unknown): unknown =>
    objects && (bytes += JSON.stringify(objects).length) <= MAX_OBJECT_LIST_BYTES ? objects : undefined;
  const showsEveryStep = rolling !== undefined && bindings.length <= MAX_CLUSTERS_WITH_EVERY_STEP;

  return {
    observedResourceIndex:
      indexFromName(rolling?.snapshotName ?? '') ?? (indexes.size === 1 ? [...indexes][0] : undefined),
    selectedResources: rolling?.selection.resources?.length ? rolling.selection.resources : undefined,
    conditions: conditionsFrom(
      status?.conditions,
      { Scheduled: scheduled, ...summary },
      kinds.Placement.kind,
    ),
    placementStatuses: bindings
      .toSorted((a, b) => compareText(a.spec.targetCluster, b.spec.targetCluster))
      .map((binding) => ({
        clusterName: binding.spec.targetCluster,
        observedResourceIndex: indexFromName(binding.spec.resourceSnapshotName),
        applicableClusterResourceOverrides: binding.spec.clusterResourceOverrideSnapshots,
        applicableResourceOverrides: binding.spec.resourceOverrideSnapshots,
        failedPlacements: whileItFits(binding.status?.failedPlacements),
        driftedPlacements: whileItFits(binding.status?.driftedPlacements),
        diffedPlacements: whileItFits(binding.status?.diffedPlacements),
        conditions: conditionsFrom(
          earlier.get(binding.spec.targetCluster),
          clusterConditions(binding, rolling, showsEveryStep),
        ),
      })),
  };
}

function externalConditions(picked: readonly Binding[], isReport: boolean): Conditions {
  const type = isReport ? 'DiffReported' : 'Available';
  const done = picked.filter((binding) => isCurrentlyTrue(binding, type)).length;
  const isDone = done === picked.length && done > 0;
  const message = `${type} on ${done} of ${picked.length} clusters`;
  return { [type]: { status: isDone ? 'True' : 'False', reason: REASONS[type][isDone ? 0 : 1], message } };
}

/** Each step is True once it is on every cluster, at the newest snapshot. A failure names its first cluster. */
function rollingConditions(picked: readonly Binding[], rolling: RollingState, isReport: boolean): Conditions {
  const { problem, waiting = new Set<string>(), selection, snapshotName } = rolling;
  const cause =
    problem ??
    (waiting.size > 0 ? `maxUnavailable or maxSurge holds back ${listNames([...waiting], 5)}` : undefined);
  const message = [cause ?? `Rolling out ${snapshotName}`, selection.leftOut].filter(Boolean).join('. ');
  const conditions: Conditions = {
    RolloutStarted: cause
      ? { status: 'False', reason: 'RolloutNotStartedYet', message }
      : { status: 'True', reason: 'RolloutStarted', message },
  };
  if (picked.length === 0) return conditions;
  const hasOverrides = picked.some(
    (each) => currentCondition(each, 'Overridden')?.reason === 'OverriddenSucceeded',
  );
  for (const type of isReport ? REPORT_STEPS : DELIVERY_STEPS) {
    const [succeeded, failed, pending] = REASONS[type];
    const done = picked.filter(
      (each) => !waiting.has(each.spec.targetCluster) && isCurrentlyTrue(each, type),
    ).length;
    const failing = picked.find((each) => currentCondition(each, type)?.status === 'False');
    const count = `${type} on ${done} of ${picked.length} clusters`;
    conditions[type] = failing
      ? {
          status: 'False',
          reason: failed,
          message: `${count}. ${failing.spec.targetCluster}: ${currentCondition(failing, type)?.message}`,
        }
      : done < picked.length || problem
        ? { status: 'Unknown', reason: pending, message: count }
        : {
            status: 'True',
            reason: type === 'Overridden' && !hasOverrides ? 'NoOverrideSpecified' : succeeded,
            message: count,
          };
  }
  return conditions;
}

function clusterConditions(
  binding: Binding,
  rolling: RollingState | undefined,
  showsEveryStep: boolean,
): Conditions {
  const conditions: Conditions = {
    Scheduled:
      binding.spec.state === 'Unscheduled'
        ? {
            status: 'False',
            reason: 'Unscheduled',
            message: rolling ? 'It is removed once enough others are available' : 'The next run removes it',
          }
        : { status: 'True', reason: 'Scheduled', message: '' },
  };
  const isWaiting = rolling?.waiting?.has(binding.spec.targetCluster);
  for (const type of ['RolloutStarted', ...DELIVERY_STEPS, 'DiffReported']) {
    const condition = currentCondition(binding, type);
    const isLast = type === 'Applied' || type === 'Available' || type === 'DiffReported';
    if (type === 'RolloutStarted' && isWaiting)
      conditions[type] = { status: 'False', reason: 'RolloutNotStartedYet', message: '' };
    else if (condition && (condition.status !== 'True' || isLast || showsEveryStep))
      conditions[type] = {
        status: condition.status,
        reason: condition.reason,
        message: condition.message.slice(0, 300),
      };
  }
  return conditions;
}
