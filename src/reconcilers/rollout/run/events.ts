import { findCondition, type Condition } from '../../../streams/index.ts';
import type { RunStatus } from '../model/schemas.ts';

/** The conditions that are new in `after` and get an Event each, in the order in which they happened. */
export function newConditions(before: RunStatus | undefined, after: RunStatus | undefined): Condition[] {
  const known = new Set(eventConditions(before).map(idOf));
  return eventConditions(after).filter((condition) => !known.has(idOf(condition)));
}

export function isWarning({ reason }: Condition): boolean {
  return /Failed$|Stuck$/.test(reason);
}

function eventConditions({ conditions, stagesStatus = [] }: RunStatus = {}): Condition[] {
  return [
    findCondition(conditions, 'Initialized'),
    ...stagesStatus.flatMap(({ beforeStageTaskStatus = [], afterStageTaskStatus = [], conditions }) => [
      ...[...beforeStageTaskStatus, ...afterStageTaskStatus].map((task) =>
        findCondition(task.conditions, 'ApprovalRequestApproved'),
      ),
      // A failed stage needs no Event: the run fails too, and its Event gives the cause.
      conditions?.find(({ type, status }) => type === 'Succeeded' && status === 'True'),
    ]),
    findCondition(conditions, 'Progressing'),
  ].filter((condition) => condition !== undefined);
}

/** A stuck run's message can change while it stays stuck, which is worth no second Event. */
function idOf({ reason, message }: Condition): string {
  return reason === 'UpdateRunStuck' ? reason : `${reason} ${message}`;
}
