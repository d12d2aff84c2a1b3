import { currentCondition, findCondition, InputError, sameData } from '../../../streams/index.ts';
import { isTrue } from '../model/conditions.ts';
import type { Run } from '../model/kinds.ts';
import { withApplyDefaults } from '../model/policy.ts';
import type { ClusterStatus, RunStatus, Stage, StageStatus } from '../model/schemas.ts';
import { listNames } from '../model/text.ts';
import { masterName } from '../snapshots/format.ts';
import type { Planner } from './planner.ts';
import { clustersByStage, maxConcurrencyOf, parseStages } from './stages.ts';
import { expectedCount, externalPlacement, latestPolicy, policyIndexOf, type Fleet } from './state.ts';

export function isDone(target: ClusterStatus | StageStatus): boolean {
  return isTrue(target, 'Succeeded');
}

export function isInFlight(cluster: ClusterStatus): boolean {
  return isTrue(cluster, 'Started') && !isDone(cluster);
}

/** Returns the run's stages, or throws an `InputError` if the placement or its clusters have changed. */
export function validate({ run, observed, fleet, settings }: Planner): Stage[] {
  const { status = {} } = run;
  const { strategy } = externalPlacement(run, observed).spec;
  if (!sameData(withApplyDefaults(strategy?.applyStrategy), withApplyDefaults(status.appliedStrategy)))
    throw new InputError("the placement's apply strategy changed");

  const policy = latestPolicy(observed);
  if (!policy || policyIndexOf(policy) !== status.policySnapshotIndexUsed)
    throw new InputError(
      `the placement's policy changed: snapshot ${status.policySnapshotIndexUsed} is no longer the latest`,
    );
  const recorded = status.policyObservedClusterCount ?? 0;
  const count = expectedCount(policy) ?? recorded;
  if (count !== recorded) throw new InputError(`the number of clusters changed from ${recorded} to ${count}`);

  const stages = validateStatus(status);
  checkNotSuperseded(run, fleet);
  if (settings.onFleetChange === 'Abort') {
    checkMembership(status, stages, fleet);
    const scheduled = currentCondition(policy, 'Scheduled');
    if (scheduled?.status === 'False')
      throw new InputError(`the placement is no longer scheduled: ${scheduled.message}`);
  }
  return stages;
}

/** Later stages rest on what the earlier ones showed, which no longer holds once those have another version. */
function checkNotSuperseded(run: Run, { selected, unscheduled }: Fleet): void {
  const wanted = masterName(run.spec.placementName, run.status?.resourceSnapshotIndexUsed ?? '');
  for (const cluster of run.status?.stagesStatus?.flatMap(({ clusters }) => clusters) ?? []) {
    if (findCondition(cluster.conditions, 'Succeeded')?.reason !== 'ClusterUpdatingSucceeded') continue;
    const spec = (selected.get(cluster.clusterName) ?? unscheduled.get(cluster.clusterName))?.spec;
    if (!spec?.resourceSnapshotName) continue;
    const isSame =
      spec.resourceSnapshotName === wanted &&
      sameData(spec.clusterResourceOverrideSnapshots ?? [], cluster.clusterResourceOverrideSnapshots ?? []) &&
      sameData(spec.resourceOverrideSnapshots ?? [], cluster.resourceOverrideSnapshots ?? []);
    if (!isSame)
      throw new InputError(
        `another run has moved ${cluster.clusterName}, which this run had updated, to ${spec.resourceSnapshotName}`,
      );
  }
}

function checkMembership(
  { stagesStatus = [], deletionStageStatus }: RunStatus,
  stages: Stage[],
  fleet: Fleet,
): void {
  const namesIn = (clusters: ClusterStatus[] = []): string[] =>
    clusters.map(({ clusterName }) => clusterName);
  const recorded = stagesStatus.map(({ clusters }) => namesIn(clusters));
  const original = new Set(recorded.flat());
  const toDelete = new Set(namesIn(deletionStageStatus?.clusters.filter((cluster) => !isDone(cluster))));

  const joined = [...fleet.selected.keys()].filter((name) => !original.has(name));
  if (joined.length > 0) throw new InputError(`clusters joined the placement: ${listNames(joined)}`);
  const dropped = new Set(fleet.unscheduled.keys()).difference(toDelete);
  const left = new Set(original.values().filter((name) => hasLeft(name, fleet))).union(dropped);
  if (left.size > 0) throw new InputError(`clusters left the placement: ${listNames([...left])}`);

  const lists = clustersByStage(stages, fleet);
  const altered = stages.find((_, position) => !sameData(lists[position], recorded[position]));
  if (altered) throw new InputError(`the clusters of the stage ${altered.name}, or their order, changed`);
}

export function hasLeft(name: string, { selected, members }: Fleet): boolean {
  return !selected.has(name) || !members.has(name);
}

/** The status is the run's only state. One that no sequence of steps could have written fails the run. */
function validateStatus({ stagedUpdateStrategySnapshot, stagesStatus = [], ...status }: RunStatus): Stage[] {
  const inconsistent = (what: string): Error => new InputError(`the run's status is inconsistent: ${what}`);
  if (!stagedUpdateStrategySnapshot || !status.deletionStageStatus || !status.resourceSnapshotIndexUsed)
    throw inconsistent('it lacks its strategy, its snapshot or its deletion stage');
  const stages = parseStages(stagedUpdateStrategySnapshot);

  const types = (tasks: readonly { type: string }[] = []): string[] => tasks.map(({ type }) => type);
  const wanted = stages.map((each) => [each.name, types(each.beforeStageTasks), types(each.afterStageTasks)]);
  const stored = stagesStatus.map((each) => [
    each.stageName,
    types(each.beforeStageTaskStatus),
    types(each.afterStageTaskStatus),
  ]);
  if (!sameData(wanted, stored)) throw inconsistent('its stages are not those of its strategy');

  let earlierIsOpen = false;
  for (const [position, stage] of [...stagesStatus, status.deletionStageStatus].entries()) {
    const { stageName, clusters } = stage;
    const spec = stages[position];
    if (earlierIsOpen && (isDone(stage) || clusters.some(({ conditions }) => conditions?.length)))
      throw inconsistent(`the stage ${stageName} began out of turn`);
    if (isDone(stage) && !clusters.every(isDone))
      throw inconsistent(`the stage ${stageName} ended before its clusters`);
    if (spec && clusters.filter(isInFlight).length > maxConcurrencyOf(spec, clusters.length))
      throw inconsistent(`the stage ${stageName} has more clusters in flight than maxConcurrency`);
    if ([stage, ...clusters].some((each) => findCondition(each.conditions, 'Succeeded')?.status === 'False'))
      throw inconsistent(`the stage ${stageName} has failed`);
    earlierIsOpen ||= !isDone(stage);
  }
  return stages;
}
