import * as z from 'zod';
import { VALIDATIONS, type OpenApiSchema } from './open-api.ts';
import { VERBATIM } from './translate.ts';

/** A rule that the API server checks, in which `self` is the value and `oldSelf` the value before an update. */
export interface CelRule {
  readonly rule: string;
  readonly message?: string;
  readonly messageExpression?: string;
  readonly fieldPath?: string;
}

/**
 * Adds CEL rules to a schema. The server refuses a rule that could cost too much, so give the lists and strings
 * that it reads a `.max()`.
 *
 * @example
 * ```ts
 * import { cel } from 'kube-weir';
 * import * as z from 'zod';
 *
 * const range = cel(z.object({ min: z.int(), max: z.int() }), { rule: 'self.min <= self.max', message: 'min is above max' });
 * const region = cel(z.string().max(32), { rule: 'self == oldSelf', message: 'cannot be changed' });
 * ```
 */
export function cel<Schema extends z.ZodType>(schema: Schema, ...rules: CelRule[]): Schema {
  const earlier = (schema.meta()?.[VALIDATIONS] ?? []) as CelRule[];
  return schema.meta({ [VALIDATIONS]: [...earlier, ...rules] });
}

/**
 * A list whose items are told apart by some fields: the server refuses two with the same keys, and server-side
 * apply lets each have its own manager. Each key must be required or have a default.
 */
export function listMap<Item extends z.ZodObject>(
  item: Item,
  ...keys: [keyof Item['shape'] & string, ...(keyof Item['shape'] & string)[]]
): z.ZodArray<Item> {
  const missing = keys.find((key) => item.shape[key] instanceof z.ZodOptional);
  if (missing) throw new TypeError(`the key ${missing} of a listMap must be required or have a default`);
  return z.array(item).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': keys });
}

/** A zod schema that goes into a CRD as the given structural schema. The API server checks it, and zod does not. */
export function openApiSchema<T>(schema: OpenApiSchema): z.ZodType<T, T> {
  return z.custom<T>().meta({ [VERBATIM]: schema });
}
