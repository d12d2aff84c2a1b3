import * as z from 'zod';
import type { OpenApiSchema } from '../streams/crd/open-api.ts';
import { openApiSchema } from '../streams/crd/schemas.ts';
import { loadDefinitions } from './load-definitions.cjs';

/** The zod schema for one of the generated definitions, which are read only once a schema is used. */
export function embedded<T>(name: string): z.ZodType<T, T> {
  return z.lazy(() => openApiSchema<T>(expand({ $ref: name }) as OpenApiSchema));
}

/** A CRD cannot hold references, so each becomes a copy of what it names. */
function expand(node: unknown): unknown {
  if (typeof node !== 'object' || node === null) return node;
  if (Array.isArray(node)) return node.map(expand);
  const { $ref, ...keywords } = node as { $ref?: string };
  const named = $ref === undefined ? {} : expand(loadDefinitions()[$ref]);
  return {
    ...(named as OpenApiSchema),
    ...Object.fromEntries(Object.entries(keywords).map(([key, value]) => [key, expand(value)])),
  };
}
