import { InputError, timestamp } from '../../../streams/index.ts';
import { isTrue } from '../model/conditions.ts';
import type { Stage, StageStatus, TaskStatus } from '../model/schemas.ts';
import { isAccepted, isApproved, isForGate, isLeftOver, requestFor, type Gate } from './approvals.ts';
import { timeOf, type Halt, type Pass } from './pass.ts';
import { waitMs } from './stages.ts';

export function hasPassed(task: TaskStatus): boolean {
  return isTrue(task, task.type === 'Approval' ? 'ApprovalRequestApproved' : 'WaitTimeElapsed');
}

export function gateOf({ stageName }: StageStatus, task: TaskStatus, when: Gate['when']): Gate {
  return { requestName: task.approvalRequestName ?? '', stageName, when };
}

/** Works on the tasks before or after a stage, side by side. Returns nothing once all have passed. */
export function runTasks(pass: Pass, spec: Stage, stage: StageStatus, when: Gate['when']): Halt | undefined {
  const pending = stage[`${when}StageTaskStatus`]?.filter((task) => !hasPassed(task)) ?? [];
  if (pending.length > 0 && pass.isStopping)
    return { state: 'Stopped', message: `Stopped ${when} stage ${stage.stageName}` };
  const awaited = pending.flatMap(
    (task) =>
      (task.type === 'Approval'
        ? awaitApproval(pass, task, gateOf(stage, task, when))
        : awaitTime(pass, task, spec, stage)) ?? [],
  );
  if (awaited.length === 0) return undefined;
  return { state: 'Waiting', message: `Waiting ${when} stage ${stage.stageName} ${awaited.join(' and ')}` };
}

function awaitApproval(pass: Pass, task: TaskStatus, gate: Gate): string | undefined {
  const { run, actions } = pass;
  const name = gate.requestName;
  const request = pass.world.requests.get(name);
  if (request && !isForGate(request, run, gate))
    throw new InputError(`the approval request ${name} is for another run or stage`);

  if (!request || isLeftOver(request, run)) {
    actions.push({ type: 'request', wanted: requestFor(run, gate), replaces: request });
  } else {
    pass.mark(task, 'ApprovalRequestCreated', 'True', 'StageTaskApprovalRequestCreated');
    if (isAccepted(request))
      return void pass.mark(
        task,
        'ApprovalRequestApproved',
        'True',
        'StageTaskApprovalRequestApproved',
        `${name} was approved`,
      );
    if (isApproved(request))
      actions.push({ type: 'accept', request, claimed: requestFor(run, gate, request) });
  }
  return `for the approval of ${name}`;
}

/** The wait counts from the last cluster's success, which neither a restart nor a Stop moves. */
function awaitTime(pass: Pass, task: TaskStatus, spec: Stage, { clusters }: StageStatus): string | undefined {
  const deadline = Math.max(...clusters.map((cluster) => timeOf(cluster, 'Succeeded'))) + waitMs(spec);
  if (!pass.hasPassed(deadline)) return `until ${timestamp(deadline)}`;
  return void pass.mark(task, 'WaitTimeElapsed', 'True', 'AfterStageTaskWaitTimeElapsed');
}
