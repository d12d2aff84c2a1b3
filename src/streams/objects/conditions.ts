import * as z from 'zod';
import { timestamp } from '../clock.ts';
import type { KubeObject } from './object.ts';

/** The schema of a standard status condition, for the `status` of a custom kind. */
export const conditionSchema = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  lastTransitionTime: z.string(),
  observedGeneration: z.int().optional(),
});

/** A standard status condition. */
export type Condition = z.infer<typeof conditionSchema>;

/** Sets one condition and keeps the others. Its transition time moves only when its status does. */
export function withCondition(
  conditions: readonly Condition[] | undefined = [],
  wanted: Omit<Condition, 'lastTransitionTime'>,
  nowMs: number,
): Condition[] {
  const previous = findCondition(conditions, wanted.type);
  const lastTransitionTime =
    previous?.status === wanted.status ? previous.lastTransitionTime : timestamp(nowMs);
  const next = { ...wanted, lastTransitionTime };
  return previous ? conditions.map((each) => (each === previous ? next : each)) : [...conditions, next];
}

/** The condition of a type, whatever generation it was written for. */
export function findCondition(
  conditions: readonly Condition[] | undefined,
  type: string,
): Condition | undefined {
  return conditions?.find((condition) => condition.type === type);
}

/** The condition, if it was written for the object's present generation. */
export function currentCondition(
  object: KubeObject & { status?: { conditions?: readonly Condition[] } },
  type: string,
): Condition | undefined {
  const condition = findCondition(object.status?.conditions, type);
  return condition?.observedGeneration === object.metadata.generation ? condition : undefined;
}
