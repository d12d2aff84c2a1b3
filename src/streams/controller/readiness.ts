import * as z from 'zod';
import { requeueAfter, type Outcome } from '../control/work.ts';
import type { CustomKind } from '../crd/custom-kind.ts';
import { listMap } from '../crd/schemas.ts';
import { conditionSchema, withCondition, type Condition } from '../objects/conditions.ts';
import type { KubeObject } from '../objects/object.ts';

/** What a controller's run may add to its verdict. */
export interface ReadinessOptions<Status = never> {
  readonly message?: string;
  /** Fields of the status to set. Those that it does not name stay, and one given as undefined goes. */
  readonly status?: Status;
  /** Runs again after this many milliseconds, unless something wakes it sooner. */
  readonly requeueAfter?: number;
}

/** What a controller's run returns: `ready()` or `waiting(reason)`. */
export interface Readiness<Status = unknown> extends ReadinessOptions<Status> {
  readonly isReady: boolean;
  readonly reason: string;
}

/** The object is as it should be. Ready becomes True, and children that this run did not name are deleted. */
export function ready<Status = never>(options?: ReadinessOptions<Status>): Readiness<Status> {
  return { ...options, isReady: true, reason: 'Ready' };
}

/** Ready becomes False for this reason, one word in CamelCase, and no child is deleted. */
export function waiting<Status = never>(
  reason: string,
  options?: ReadinessOptions<Status>,
): Readiness<Status> {
  return { ...options, isReady: false, reason };
}

export function outcomeOf({ requeueAfter: afterMs }: Readiness): Outcome | undefined {
  return afterMs === undefined ? undefined : requeueAfter(afterMs);
}

export interface WithStatus extends KubeObject {
  status?: { conditions?: Condition[]; observedGeneration?: number };
}

const MAX_MESSAGE = 4096;

export function statusFor(
  object: WithStatus,
  { isReady, reason, message = '', status }: Readiness,
  nowMs: number,
): WithStatus['status'] {
  const { generation: observedGeneration } = object.metadata;
  const merged = { ...object.status, ...(status as object | undefined) };
  const condition = {
    type: 'Ready',
    status: isReady ? 'True' : 'False',
    reason,
    message: message.slice(0, MAX_MESSAGE),
    observedGeneration,
  } as const;
  const others = merged.conditions?.filter(({ type }) => type !== 'Ready') ?? [];
  const last = object.status?.conditions?.filter(({ type }) => type === 'Ready') ?? [];
  return { ...merged, observedGeneration, conditions: withCondition([...last, ...others], condition, nowMs) };
}

/** The kind with `conditions` and `observedGeneration` in the status of each version, and a Ready column. */
export function withReadiness(kind: CustomKind): CustomKind {
  const { schema, columns } = kind.definition;
  let own: unknown = schema.shape.status ?? z.object({});
  while (own instanceof z.ZodOptional || own instanceof z.ZodDefault || own instanceof z.ZodPrefault)
    own = own.unwrap();
  if (!(own instanceof z.ZodObject))
    throw new TypeError(`${kind.kind}: status must be a z.object, to hold the Ready condition`);
  const standard = {
    observedGeneration: z.int().optional(),
    conditions: listMap(conditionSchema, 'type').optional(),
  };
  const missing = Object.entries(standard).filter(([name]) => !(name in own.shape));
  const extended = withFields(own, Object.fromEntries(missing));
  // The first status is written before any run has given the fields that the schema may require.
  const optional = Object.entries<z.ZodType>(extended.shape).map(
    ([name, field]) => [name, field._zod.optin ? field : field.optional()] as const,
  );
  const ready = '.status.conditions[?(@.type=="Ready")]';
  return {
    ...kind,
    versions: kind.versions?.map((version) => ({ ...version, kind: withReadiness(version.kind) })),
    definition: {
      ...kind.definition,
      schema: withFields(schema, { status: withFields(extended, Object.fromEntries(optional)).optional() }),
      columns: columns ?? [
        { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
        { name: 'Reason', type: 'string', jsonPath: `${ready}.reason` },
        { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
      ],
    },
  };
}

/** Extending a schema keeps its refinements, and would lose its CEL rules and description. */
function withFields(schema: z.ZodObject, fields: Record<string, z.ZodType>): z.ZodObject {
  return schema.safeExtend(fields).meta(schema.meta() ?? {});
}
