import {
  currentCondition,
  sameData,
  InputError,
  withCondition,
  type Condition,
} from '../../../streams/index.ts';
import type { Placement, PolicySnapshot, Run } from '../model/kinds.ts';
import { MAX_CLUSTERS } from '../model/members.ts';
import { withDefaults, withoutCount } from '../model/policy.ts';
import type { ClusterStatus, RunStatus, Stage, TaskStatus } from '../model/schemas.ts';
import type { Revision } from '../snapshots/history.ts';
import { overridesFor, type Override } from '../snapshots/overrides.ts';
import { checkedStages, DELETION_STAGE, membership } from './stages.ts';
import {
  expectedCount,
  externalPlacement,
  fleetOf,
  latestPolicy,
  policyIndexOf,
  type Fleet,
  type World,
} from './world.ts';

/** One `kubectl apply` may create a run a moment before its placement or its strategy. */
const GRACE_MS = 5000;

export type Opening =
  | { readonly waitingFor: string; readonly wakeAt?: number }
  | { readonly placement: Placement; readonly layout: RunStatus };

/** Lays out a run's stages, or says what it must wait for. A `InputError` fails the run. */
export function layOut(run: Run, world: World, now: number): Opening {
  const { placementName, stagedRolloutStrategyName } = run.spec;
  const wakeAt = Date.parse(run.metadata.creationTimestamp ?? '') + GRACE_MS;
  if (now < wakeAt && !world.placement) return { waitingFor: `the placement ${placementName}`, wakeAt };
  if (now < wakeAt && !world.strategy)
    return { waitingFor: `the strategy ${stagedRolloutStrategyName}`, wakeAt };

  const placement = externalPlacement(run, world);
  if (!world.strategy) throw new InputError(`the strategy ${stagedRolloutStrategyName} does not exist`);
  const stages = checkedStages(world.strategy.spec);

  const fleet = fleetOf(world);
  const policy = latestPolicy(world);
  const refusal = schedulingFault(placement, policy);
  if (refusal || !policy || !isScheduled(placement, policy, fleet))
    return { waitingFor: `the placement ${placementName} to be scheduled${refusal ? `: ${refusal}` : ''}` };
  checkCounts(policy, fleet);

  const clusters = (names: readonly string[] = []): ClusterStatus[] =>
    names.map((clusterName) => ({ clusterName }));
  const lists = membership(stages, fleet);
  const layout = {
    policySnapshotIndexUsed: policyIndexOf(policy),
    policyObservedClusterCount: fleet.selected.size || undefined,
    appliedStrategy: withDefaults(placement.spec.strategy?.applyStrategy),
    stagedUpdateStrategySnapshot: world.strategy.spec,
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
  return { placement, layout };
}

/** The placement's own verdict comes first, because a placement that is refused gets no policy snapshot. */
function schedulingFault(placement: Placement, policy: PolicySnapshot | undefined): string | undefined {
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

/** Adds the snapshot to a layout, and freezes the overrides that apply to each cluster. */
export function withRevision(
  layout: RunStatus,
  { index, manifests }: Revision,
  overrides: readonly Override[],
  placement: Placement,
  world: World,
): RunStatus {
  const { members } = fleetOf(world);
  const overridesOn = overridesFor(overrides, placement.metadata, manifests);
  const unlessEmpty = <T>(items: T[]): T[] | undefined => (items.length > 0 ? items : undefined);
  const frozen = ({ clusterName }: ClusterStatus): ClusterStatus => {
    const names = overridesOn(members.get(clusterName)?.labels ?? {}).map(({ metadata }) => metadata);
    return {
      clusterName,
      clusterResourceOverrideSnapshots: unlessEmpty(
        names.flatMap(({ name, namespace }) => (namespace ? [] : name)),
      ),
      resourceOverrideSnapshots: unlessEmpty(
        names.flatMap(({ name, namespace }) => (namespace ? { name, namespace } : [])),
      ),
    };
  };
  return {
    ...layout,
    resourceSnapshotIndexUsed: index,
    stagesStatus: layout.stagesStatus?.map((stage) => ({ ...stage, clusters: stage.clusters.map(frozen) })),
  };
}

const REASONS = {
  True: 'UpdateRunInitializedSuccessfully',
  False: 'UpdateRunInitializedFailed',
  Unknown: 'UpdateRunInitializing',
};

export function initializedAs(
  run: Run,
  status: Condition['status'],
  message: string,
  now: number,
): RunStatus {
  const observedGeneration = run.metadata.generation;
  const condition = { type: 'Initialized', status, reason: REASONS[status], message, observedGeneration };
  return { conditions: withCondition(run.status?.conditions, condition, now) };
}
