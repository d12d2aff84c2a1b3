import { currentCondition, findCondition, type Condition } from '../../../streams/index.ts';
import type { Binding, Run } from './kinds.ts';

export interface HasConditions {
  conditions?: Condition[];
}

export function isTrue(target: HasConditions | undefined, type: string): boolean {
  return findCondition(target?.conditions, type)?.status === 'True';
}

/** Whether the condition is True, and was written for the object's current generation. */
export function isCurrentlyTrue(object: Parameters<typeof currentCondition>[0], type: string): boolean {
  return currentCondition(object, type)?.status === 'True';
}

/** The conditions that delivery sets on a binding, in the order in which they become True. */
export const DELIVERY_STEPS = ['Overridden', 'WorkSynchronized', 'Applied', 'Available'] as const;

/** The same with `ReportDiff`. */
export const REPORT_STEPS = ['Overridden', 'WorkSynchronized', 'DiffReported'] as const;

/** The message of the binding's first delivery condition that is False. */
export function deliveryFailureOf(binding: Binding): string | undefined {
  const failed = [...DELIVERY_STEPS, 'DiffReported']
    .map((type) => currentCondition(binding, type))
    .find((condition) => condition?.status === 'False');
  return failed && (failed.message.slice(0, 500) || failed.reason);
}

/** The condition that ended a run. Nothing changes after it: a retry needs a new run. */
export function finalConditionOf({ status }: Pick<Run, 'status'>): Condition | undefined {
  return status?.conditions?.find(({ type, status }) =>
    type === 'Initialized' ? status === 'False' : type === 'Succeeded' && status !== 'Unknown',
  );
}

export function isFinished(run: Pick<Run, 'status'>): boolean {
  return finalConditionOf(run) !== undefined;
}
