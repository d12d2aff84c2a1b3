import {
  currentCondition,
  InputError,
  sameData,
  withCondition,
  type Condition,
} from '../../../streams/index.ts';
import type { Placement, PolicySnapshot, Run } from '../model/kinds.ts';
import { MAX_CLUSTERS } from '../model/members.ts';
import { withApplyDefaults, withoutCount } from '../model/policy.ts';
import type { ClusterStatus, RunStatus, Stage, TaskStatus } from '../model/schemas.ts';
import type { SnapshotContent } from '../snapshots/history.ts';
import { overrideListsFor, type HubOverrides } from '../snapshots/overrides.ts';
import { clustersByStage, DELETION_STAGE, parseStages } from './stages.ts';
import {
  expectedCount,
  externalPlacement,
  fleetOf,
  latestPolicy,
  policyIndexOf,
  type Fleet,
  type ObservedState,
} from './state.ts';

/** One `kubectl apply` may create a run a moment before its placement or its strategy. */
const GRACE_MS = 5000;

export type Initialization =
  | { readonly waitingFor: string; readonly wakeAt?: number }
  | { readonly placement: Placement; readonly initialStatus: RunStatus };

/** Assigns the clusters to a run's stages, or says what it must wait for. An `InputError` fails the run. */
export function planInitialization(run: Run, observed: ObservedState, now: number): Initialization {
  const { placementName, stagedRolloutStrategyName } = run.spec;
  const wakeAt = Date.parse(run.metadata.creationTimestamp ?? '') + GRACE_MS;
  if (now < wakeAt && !observed.placement) return { waitingFor: `the placement ${placementName}`, wakeAt };
  if (now < wakeAt && !observed.strategy)
    return { waitingFor: `the strategy ${stagedRolloutStrategyName}`, wakeAt };

  const placement = externalPlacement(run, observed);
  if (!observed.strategy) throw new InputError(`the strategy ${stagedRolloutStrategyName} does not exist`);
  const stages = parseStages(observed.strategy.spec);

  const fleet = fleetOf(observed);
  const policy = latestPolicy(observed);
  const cause = whyUnscheduled(placement, policy);
  if (cause || !policy || !isScheduled(placement, policy, fleet))
    return { waitingFor: `the placement ${placementName} to be scheduled${cause ? `: ${cause}` : ''}` };
  checkCounts(policy, fleet);

  const clusters = (names: readonly string[] = []): ClusterStatus[] =>
    names.map((clusterName) => ({ clusterName }));
  const lists = clustersByStage(stages, fleet);
  const initialStatus = {
    policySnapshotIndexUsed: policyIndexOf(policy),
    policyObservedClusterCount: fleet.selected.size || undefined,
    appliedStrategy: withApplyDefaults(placement.spec.strategy?.applyStrategy),
    stagedUpdateStrategySnapshot: observed.strategy.spec,
    stagesStatus: stages.map((stage, position) => ({
      stageName: stage.name,
      clusters: clusters(lists[position]),
      beforeStageTaskStatus: tasksOf(run, stage, 'before'),
      afterStageTaskStatus: tasksOf(run, stage, 'after'),
    })),
    deletionStageStatus: {
      stageName: DELETION_STAGE,
      clusters: clusters([...fleet.unscheduled.keys()].sort()),
    },
  };
  return { placement, initialStatus };
}

/** The placement's own condition comes first, because an invalid placement gets no policy snapshot. */
function whyUnscheduled(placement: Placement, policy: PolicySnapshot | undefined): string | undefined {
  const kind = placement.metadata.namespace ? 'ResourcePlacement' : 'ClusterResourcePlacement';
  return [
    currentCondition(placement, `${kind}Scheduled`),
    policy && currentCondition(policy, 'Scheduled'),
  ].find((condition) => condition?.status === 'False')?.message;
}

function isScheduled(placement: Placement, policy: PolicySnapshot, { selected }: Fleet): boolean {
  const wanted = placement.spec.policy;
  const isBehind = (policy.status?.observedCRPGeneration ?? 0) < (placement.metadata.generation ?? 0);
  const mayDiffer =
    wanted?.placementType === 'PickN' || !sameData(withoutCount(wanted), withoutCount(policy.spec.policy));
  return (
    !(isBehind && mayDiffer) &&
    currentCondition(policy, 'Scheduled')?.status === 'True' &&
    [...selected.values()].every(({ spec }) => spec.schedulingPolicySnapshotName === policy.metadata.name)
  );
}

function checkCounts(policy: PolicySnapshot, { selected, unscheduled }: Fleet): void {
  const expected = expectedCount(policy) ?? selected.size;
  const total = selected.size + unscheduled.size;
  if (policyIndexOf(policy) === undefined)
    throw new InputError(`the policy snapshot ${policy.metadata.name} has no index label`);
  if (total === 0) throw new InputError('the placement has no clusters to update or to remove');
  if (total > MAX_CLUSTERS)
    throw new InputError(`the placement has ${total} clusters, and a run takes at most ${MAX_CLUSTERS}`);
  if (selected.size !== expected)
    throw new InputError(`the policy asks for ${expected} clusters, and ${selected.size} are selected`);
}

function tasksOf({ metadata }: Run, stage: Stage, when: 'before' | 'after'): TaskStatus[] | undefined {
  return stage[`${when}StageTasks`]?.map(({ type }) => ({
    type,
    approvalRequestName: type === 'Approval' ? `${metadata.name}-${when}-${stage.name}` : undefined,
  }));
}

/** Adds to a new run's status its snapshot, and the overrides that apply to each cluster at this moment. */
export function withSnapshot(
  initialStatus: RunStatus,
  { index, manifests }: SnapshotContent,
  overrides: HubOverrides,
  placement: Placement,
  observed: ObservedState,
): RunStatus {
  const { members } = fleetOf(observed);
  const listsFor = overrideListsFor(overrides, placement.metadata, manifests);
  const withOverrides = ({ clusterName }: ClusterStatus): ClusterStatus => ({
    clusterName,
    ...listsFor(members.get(clusterName)?.labels ?? {}),
  });
  return {
    ...initialStatus,
    resourceSnapshotIndexUsed: index,
    stagesStatus: initialStatus.stagesStatus?.map((stage) => ({
      ...stage,
      clusters: stage.clusters.map(withOverrides),
    })),
  };
}

const REASONS = {
  True: 'UpdateRunInitializedSuccessfully',
  False: 'UpdateRunInitializedFailed',
  Unknown: 'UpdateRunInitializing',
};

export function withInitialized(
  run: Run,
  status: Condition['status'],
  message: string,
  now: number,
): RunStatus {
  const observedGeneration = run.metadata.generation;
  const condition = { type: 'Initialized', status, reason: REASONS[status], message, observedGeneration };
  return { conditions: withCondition(run.status?.conditions, condition, now) };
}
