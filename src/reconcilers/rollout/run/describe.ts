import { findCondition, keyOf } from '../../../streams/index.ts';
import { finalConditionOf, isFinished, isTrue } from '../model/conditions.ts';
import type { Run } from '../model/kinds.ts';
import type { ClusterStatus, StageStatus, TaskStatus } from '../model/schemas.ts';
import type { Gate } from './approvals.ts';
import { DELETION_STAGE } from './stages.ts';
import { allStages } from './step.ts';
import { gateOf, hasPassed } from './tasks.ts';
import { isDone } from './validate.ts';

/** Every approval that the run needs, in order. */
export function gatesOf({ status }: Run): (Gate & { readonly hasPassed: boolean })[] {
  return (status?.stagesStatus ?? [])
    .filter(({ clusters }) => clusters.length > 0)
    .flatMap((stage) =>
      (['before', 'after'] as const).flatMap((when) =>
        (stage[`${when}StageTaskStatus`] ?? [])
          .filter(({ type }) => type === 'Approval')
          .map((task) => ({ ...gateOf(stage, task, when), hasPassed: hasPassed(task) })),
      ),
    );
}

/** The approval that the run has reached and not yet passed. */
export function pendingGate(run: Run): Gate | undefined {
  const stage = run.status?.stagesStatus?.find((each) => !isDone(each));
  if (!stage?.conditions || isFinished(run)) return undefined;
  const when = stage.clusters.every(isDone) ? 'after' : 'before';
  const task = stage[`${when}StageTaskStatus`]?.find((each) => each.type === 'Approval' && !hasPassed(each));
  return task && gateOf(stage, task, when);
}

/** One line on what the run is doing or waiting for. */
export function summaryOf(run: Run): string {
  const end = finalConditionOf(run);
  if (end) return end.status === 'True' ? 'Succeeded' : `Failed: ${end.message}`;
  const progress = findCondition(run.status?.conditions, 'Progressing');
  if (progress) return progress.message;
  const initialized = findCondition(run.status?.conditions, 'Initialized');
  if (!initialized) return 'Not picked up yet: is stagedUpdate on in the WeirConfig?';
  const awaitsStart = initialized.status === 'True' && run.spec.state === 'Initialize';
  return awaitsStart
    ? initialized.message.replace(/(?=\. Left out)|$/, ': set spec.state to Run')
    : initialized.message;
}

/** The run as text for the command line: its stages, their tasks and clusters, and last what it waits for. */
export function describeRun(run: Run): string {
  const { spec, status = {} } = run;
  const rows = allStages(status)
    .filter(({ stageName, clusters }) => stageName !== DELETION_STAGE || clusters.length > 0)
    .flatMap(rowsOf);
  const width = Math.max(...rows.map(([label]) => label.length));
  const snapshot = status.resourceSnapshotIndexUsed ? `, snapshot ${status.resourceSnapshotIndexUsed}` : '';
  const leftOut = /Left out .*/s.exec(findCondition(status.conditions, 'Initialized')?.message ?? '');
  return [
    `Run ${keyOf(run)}: placement ${spec.placementName}${snapshot}`,
    ...rows.map(([label, state]) => `  ${label.padEnd(width)}  ${state}`),
    ...(leftOut && findCondition(status.conditions, 'Progressing') ? [leftOut[0]] : []),
    summaryOf(run),
  ]
    .map((line) => line.replace(/\p{Cc}/gu, ' '))
    .join('\n');
}

type Row = [label: string, state: string];

function rowsOf(stage: StageStatus): Row[] {
  const { stageName, clusters, beforeStageTaskStatus = [], afterStageTaskStatus = [] } = stage;
  const name = stageName === DELETION_STAGE ? '(removal)' : stageName;
  const state =
    findCondition(stage.conditions, 'Progressing')?.reason.replace('StageUpdating', '') ?? 'Pending';
  if (clusters.length === 0) return [[name, 'no clusters']];

  const taskRow = (task: TaskStatus, isReached: boolean): Row => [
    task.type === 'Approval' ? `  approval ${task.approvalRequestName}` : '  timed wait',
    hasPassed(task) ? 'passed' : isReached ? 'waiting' : 'pending',
  ];
  return [
    [name, `${state.toLowerCase()} (${clusters.filter(isDone).length}/${clusters.length})`],
    ...beforeStageTaskStatus.map((task) => taskRow(task, stage.conditions !== undefined)),
    ...clusters.map((cluster): Row => [`  ${cluster.clusterName}`, stateOf(cluster)]),
    ...afterStageTaskStatus.map((task) => taskRow(task, clusters.every(isDone))),
  ];
}

function stateOf(cluster: ClusterStatus): string {
  const end = findCondition(cluster.conditions, 'Succeeded');
  if (end) return end.reason.replace('ClusterUpdating', '').toLowerCase();
  return isTrue(cluster, 'Started') ? 'updating' : 'pending';
}
