import { isDeleting, sameData, InputError, timestamp } from '../../../streams/index.ts';
import { troubleOf } from '../model/conditions.ts';
import type { Binding } from '../model/kinds.ts';
import type { ClusterStatus, Stage, StageStatus } from '../model/schemas.ts';
import { someOf } from '../model/text.ts';
import { boundTo, hasArrived, hasStarted, wasBoundBy } from './bindings.ts';
import { timeOf, type Halt, type Pass } from './pass.ts';
import { slotsOf } from './stages.ts';
import { hasLeft, isDone, isInFlight } from './validate.ts';

/** Moves a stage's window of clusters along. Returns nothing once all are done. */
export function updateClusters(pass: Pass, spec: Stage, stage: StageStatus): Halt | undefined {
  const slots = pass.isStopping ? 0 : slotsOf(spec, stage.clusters.length);
  let busy = 0;
  // Those in flight come first, so that the slots they free are filled in the same pass.
  const waiting = stage.clusters.filter((cluster) => !isInFlight(cluster) && !isDone(cluster));
  for (const cluster of stage.clusters.filter(isInFlight)) if (!update(pass, cluster)) busy++;
  for (const cluster of waiting) {
    if (busy >= slots) break;
    start(pass, stage, cluster);
    if (!update(pass, cluster)) busy++;
  }
  return haltFor(pass, stage, pass.fleet.selected, `Updating stage ${stage.stageName}`);
}

/** Deletes the bindings of the clusters that the placement dropped, all at once. */
export function removeClusters(pass: Pass, stage: StageStatus): Halt | undefined {
  const { unscheduled, selected } = pass.fleet;
  for (const cluster of stage.clusters) {
    if (isDone(cluster) || (pass.isStopping && !isInFlight(cluster))) continue;
    start(pass, stage, cluster);
    const binding = unscheduled.get(cluster.clusterName);
    if (!binding) {
      pass.restsOnAbsence = true;
      succeed(pass, cluster, selected.has(cluster.clusterName) ? 'it rejoined the placement' : undefined);
    } else if (!isDeleting(binding)) {
      pass.actions.push({ type: 'unbind', binding });
    }
  }
  return haltFor(pass, stage, unscheduled, 'Removing the clusters that left the placement');
}

/** Returns whether the cluster is done. */
function update(pass: Pass, cluster: ClusterStatus): boolean {
  const { run, fleet } = pass;
  const binding = fleet.selected.get(cluster.clusterName);
  if (!binding || hasLeft(cluster.clusterName, fleet)) {
    pass.restsOnAbsence = true;
    succeed(pass, cluster, 'it left the placement');
    return true;
  }

  const bound = boundTo(run, cluster, binding);
  const isInSync = sameData(bound.spec, binding.spec);
  if (isInSync && hasArrived(binding)) {
    succeed(pass, cluster);
    return true;
  }
  if (!isInSync && wasBoundBy(binding, run)) {
    const message = `the binding of ${cluster.clusterName} was changed, probably by another run`;
    pass.mark(cluster, 'Succeeded', 'False', 'ClusterUpdatingFailed', message);
    throw new InputError(message);
  }
  if (!wasBoundBy(binding, run) || !hasStarted(binding)) pass.actions.push({ type: 'bind', binding, bound });
  return false;
}

function start(pass: Pass, stage: StageStatus, cluster: ClusterStatus): void {
  stage.startTime ??= timestamp(pass.now);
  pass.mark(cluster, 'Started', 'True', 'ClusterUpdatingStarted');
}

function succeed(pass: Pass, cluster: ClusterStatus, skippedBecause?: string): void {
  if (skippedBecause) pass.mark(cluster, 'Succeeded', 'True', 'ClusterUpdatingSkipped', skippedBecause);
  else pass.mark(cluster, 'Succeeded', 'True', 'ClusterUpdatingSucceeded');
}

function haltFor(
  pass: Pass,
  { stageName, clusters }: StageStatus,
  bindings: ReadonlyMap<string, Binding>,
  doing: string,
): Halt | undefined {
  if (clusters.every(isDone)) return undefined;
  const inFlight = clusters.filter(isInFlight);
  const stuck = inFlight
    .filter((cluster) => pass.hasPassed(timeOf(cluster, 'Started') + pass.settings.stuckAfter))
    .map(({ clusterName }) => {
      const binding = bindings.get(clusterName);
      const trouble = binding && troubleOf(binding);
      return trouble ? `${clusterName} (${trouble})` : clusterName;
    });
  if (stuck.length > 0)
    return { state: 'Stuck', message: `Stuck in stage ${stageName} on ${someOf(stuck, 3)}` };
  if (!pass.isStopping) return { state: 'Progressing', message: doing };
  return inFlight.length > 0
    ? { state: 'Stopping', message: `Stopping once the started clusters of stage ${stageName} finish` }
    : { state: 'Stopped', message: `Stopped in stage ${stageName}` };
}
