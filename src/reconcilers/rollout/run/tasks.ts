import { InputError, timestamp } from '../../../streams/index.ts';
import { isTrue } from '../model/conditions.ts';
import type { Stage, StageStatus, TaskStatus } from '../model/schemas.ts';
import { isAccepted, isApproved, isForGate, isFromEarlierRun, requestFor, type Gate } from './approvals.ts';
import { transitionTimeOf, type Planner, type Progress } from './planner.ts';
import { waitMs } from './stages.ts';

export function hasPassed(task: TaskStatus): boolean {
  return isTrue(task, task.type === 'Approval' ? 'ApprovalRequestApproved' : 'WaitTimeElapsed');
}

export function gateOf({ stageName }: StageStatus, task: TaskStatus, when: Gate['when']): Gate {
  return { requestName: task.approvalRequestName ?? '', stageName, when };
}

/** Advances all the tasks before or after a stage at once. Returns nothing once all have passed. */
export function runTasks(
  planner: Planner,
  spec: Stage,
  stage: StageStatus,
  when: Gate['when'],
): Progress | undefined {
  const pending = stage[`${when}StageTaskStatus`]?.filter((task) => !hasPassed(task)) ?? [];
  if (pending.length > 0 && planner.isStopping)
    return { state: 'Stopped', message: `Stopped ${when} stage ${stage.stageName}` };
  const awaited = pending.flatMap(
    (task) =>
      (task.type === 'Approval'
        ? awaitApproval(planner, task, gateOf(stage, task, when))
        : awaitTime(planner, task, spec, stage)) ?? [],
  );
  if (awaited.length === 0) return undefined;
  return { state: 'Waiting', message: `Waiting ${when} stage ${stage.stageName} ${awaited.join(' and ')}` };
}

function awaitApproval(planner: Planner, task: TaskStatus, gate: Gate): string | undefined {
  const { run, actions } = planner;
  const name = gate.requestName;
  const request = planner.observed.requests.get(name);
  if (request && !isForGate(request, run, gate))
    throw new InputError(`the approval request ${name} is for another run or stage`);

  if (!request || isFromEarlierRun(request, run)) {
    actions.push({ type: 'request', wanted: requestFor(run, gate), replaces: request });
  } else {
    planner.setCondition(task, 'ApprovalRequestCreated', 'True', 'StageTaskApprovalRequestCreated');
    if (isAccepted(request)) {
      const reason = 'StageTaskApprovalRequestApproved';
      return void planner.setCondition(
        task,
        'ApprovalRequestApproved',
        'True',
        reason,
        `${name} was approved`,
      );
    }
    if (isApproved(request))
      actions.push({ type: 'accept', request, claimed: requestFor(run, gate, request) });
  }
  return `for the approval of ${name}`;
}

/** The wait counts from the last cluster's success, so neither a restart nor a Stop resets it. */
function awaitTime(planner: Planner, task: TaskStatus, spec: Stage, stage: StageStatus): string | undefined {
  const successes = stage.clusters.map((cluster) => transitionTimeOf(cluster, 'Succeeded'));
  const deadline = Math.max(...successes) + waitMs(spec);
  if (!planner.isPast(deadline)) return `until ${timestamp(deadline)}`;
  return void planner.setCondition(task, 'WaitTimeElapsed', 'True', 'AfterStageTaskWaitTimeElapsed');
}
