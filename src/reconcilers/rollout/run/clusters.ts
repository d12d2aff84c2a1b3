import { InputError, isDeleting, sameData, timestamp } from '../../../streams/index.ts';
import { deliveryFailureOf } from '../model/conditions.ts';
import type { Binding } from '../model/kinds.ts';
import type { ClusterStatus, Stage, StageStatus } from '../model/schemas.ts';
import { listNames } from '../model/text.ts';
import { hasStarted, isRolledOut } from '../model/rollout.ts';
import { boundTo, wasBoundBy } from './bindings.ts';
import { transitionTimeOf, type Planner, type Progress } from './planner.ts';
import { maxConcurrencyOf } from './stages.ts';
import { hasLeft, isDone, isInFlight } from './validate.ts';

/** Updates a stage's clusters, up to `maxConcurrency` at a time. Returns nothing once all are done. */
export function updateClusters(planner: Planner, spec: Stage, stage: StageStatus): Progress | undefined {
  const slots = planner.isStopping ? 0 : maxConcurrencyOf(spec, stage.clusters.length);
  let busy = 0;
  // Those in flight come first, so that the slots they free are filled in the same step.
  const waiting = stage.clusters.filter((cluster) => !isInFlight(cluster) && !isDone(cluster));
  for (const cluster of stage.clusters.filter(isInFlight)) if (!update(planner, cluster)) busy++;
  for (const cluster of waiting) {
    if (busy >= slots) break;
    start(planner, stage, cluster);
    if (!update(planner, cluster)) busy++;
  }
  return stageProgress(planner, stage, planner.fleet.selected, `Updating stage ${stage.stageName}`);
}

/** Deletes the bindings of the clusters that the placement dropped, all at once. */
export function removeClusters(planner: Planner, stage: StageStatus): Progress | undefined {
  const { unscheduled, selected } = planner.fleet;
  for (const cluster of stage.clusters) {
    if (isDone(cluster) || (planner.isStopping && !isInFlight(cluster))) continue;
    start(planner, stage, cluster);
    const binding = unscheduled.get(cluster.clusterName);
    if (!binding) {
      planner.needsLiveCheck = true;
      succeed(planner, cluster, selected.has(cluster.clusterName) ? 'it rejoined the placement' : undefined);
    } else if (!isDeleting(binding)) {
      planner.actions.push({ type: 'unbind', binding });
    }
  }
  return stageProgress(planner, stage, unscheduled, 'Removing the clusters that left the placement');
}

/** Returns whether the cluster is done. */
function update(planner: Planner, cluster: ClusterStatus): boolean {
  const { run, fleet } = planner;
  const binding = fleet.selected.get(cluster.clusterName);
  if (!binding || hasLeft(cluster.clusterName, fleet)) {
    planner.needsLiveCheck = true;
    succeed(planner, cluster, 'it left the placement');
    return true;
  }

  const bound = boundTo(run, cluster, binding);
  const isInSync = sameData(bound.spec, binding.spec);
  if (isInSync && isRolledOut(binding)) {
    succeed(planner, cluster);
    return true;
  }
  if (!isInSync && wasBoundBy(binding, run)) {
    const message = `the binding of ${cluster.clusterName} was changed, probably by another run`;
    planner.setCondition(cluster, 'Succeeded', 'False', 'ClusterUpdatingFailed', message);
    throw new InputError(message);
  }
  if (!wasBoundBy(binding, run) || !hasStarted(binding))
    planner.actions.push({ type: 'bind', binding, bound });
  return false;
}

function start(planner: Planner, stage: StageStatus, cluster: ClusterStatus): void {
  stage.startTime ??= timestamp(planner.now);
  planner.setCondition(cluster, 'Started', 'True', 'ClusterUpdatingStarted');
}

function succeed(planner: Planner, cluster: ClusterStatus, skippedBecause?: string): void {
  if (skippedBecause)
    planner.setCondition(cluster, 'Succeeded', 'True', 'ClusterUpdatingSkipped', skippedBecause);
  else planner.setCondition(cluster, 'Succeeded', 'True', 'ClusterUpdatingSucceeded');
}

function stageProgress(
  planner: Planner,
  { stageName, clusters }: StageStatus,
  bindings: ReadonlyMap<string, Binding>,
  doing: string,
): Progress | undefined {
  if (clusters.every(isDone)) return undefined;
  const inFlight = clusters.filter(isInFlight);
  const stuck = inFlight
    .filter((cluster) => planner.isPast(transitionTimeOf(cluster, 'Started') + planner.settings.stuckAfter))
    .map(({ clusterName }) => {
      const binding = bindings.get(clusterName);
      const failure = binding && deliveryFailureOf(binding);
      return failure ? `${clusterName} (${failure})` : clusterName;
    });
  if (stuck.length > 0)
    return { state: 'Stuck', message: `Stuck in stage ${stageName} on ${listNames(stuck, 3)}` };
  if (!planner.isStopping) return { state: 'Progressing', message: doing };
  return inFlight.length > 0
    ? { state: 'Stopping', message: `Stopping once the started clusters of stage ${stageName} finish` }
    : { state: 'Stopped', message: `Stopped in stage ${stageName}` };
}
