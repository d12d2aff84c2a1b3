import type { OpenApiSchema } from '../../streams/crd/open-api.ts';
import { isJsonObject, own } from '../../streams/objects/json.ts';
import { fieldSchema, idOf, LIST_KEYS, LIST_TYPE } from './schema.ts';

// A path is the steps of `managedFields` to a field, each with a line break in front.

const MAP_TYPE = 'x-kubernetes-map-type';

/** Stands for the schema of a built-in kind, in which the lists that merge are known by their names. */
export const BUILTIN: OpenApiSchema = Object.freeze({ isBuiltin: true });

const listMap = (...keys: string[]): OpenApiSchema => ({
  [LIST_TYPE]: 'map',
  [LIST_KEYS]: keys,
  items: BUILTIN,
});

const BUILTIN_FIELDS: Readonly<Record<string, OpenApiSchema>> = {
  conditions: listMap('type'),
  containers: listMap('name'),
  env: listMap('name'),
  finalizers: { [LIST_TYPE]: 'set' },
  imagePullSecrets: listMap('name'),
  initContainers: listMap('name'),
  nodeSelector: { [MAP_TYPE]: 'atomic' },
  ownerReferences: listMap('uid'),
  ports: {
    ...listMap('containerPort', 'port', 'protocol'),
    items: { ...BUILTIN, properties: { protocol: { default: 'TCP' } } },
  },
  selector: { [MAP_TYPE]: 'atomic' },
  volumeMounts: listMap('mountPath'),
  volumes: listMap('name'),
  webhooks: listMap('name'),
};

interface Part {
  readonly value: unknown;
  readonly schema: OpenApiSchema;
}

/** The parts of a value that can have managers of their own, by step. Undefined for a value that is owned whole. */
function partsOf({ value, schema }: Part): Map<string, Part> | undefined {
  if (Array.isArray(value)) {
    if (schema[LIST_TYPE] !== 'map' && schema[LIST_TYPE] !== 'set') return undefined;
    const items = new Map(
      value.map((item: unknown) => [idOf(item, schema) ?? '', { value: item, schema: schema.items ?? {} }]),
    );
    // A kind whose CRD is not known may have a list of a common name, with other keys.
    return items.size === value.length ? items : undefined;
  }
  if (!isJsonObject(value) || schema[MAP_TYPE] === 'atomic') return undefined;
  const schemaOf = (name: string): OpenApiSchema =>
    schema.isBuiltin || name === 'metadata'
      ? ((own(BUILTIN_FIELDS, name) as OpenApiSchema | undefined) ?? BUILTIN)
      : (fieldSchema(schema, name) ?? {});
  return new Map(
    Object.entries(value).map(([name, field]) => [`f:${name}`, { value: field, schema: schemaOf(name) }]),
  );
}

function assemble(like: unknown, parts: Iterable<readonly [string, unknown]>): unknown {
  return Array.isArray(like)
    ? Array.from(parts, ([, value]) => value)
    : Object.fromEntries(Array.from(parts, ([step, value]) => [step.slice(2), value]));
}

/** Each field that a manager can own, by path, with its value. For a list's item or an empty map that is `{}`. */
export function fieldsOf(value: unknown, schema: OpenApiSchema): Map<string, unknown> {
  const fields = new Map<string, unknown>();
  function visit(part: Part, path: string, isItem: boolean): void {
    const parts = partsOf(part);
    if (!parts) return void fields.set(path, part.value);
    if (isItem || parts.size === 0) fields.set(path, {});
    for (const [step, each] of parts) visit(each, `${path}\n${step}`, Array.isArray(part.value));
  }
  visit({ value, schema }, '', false);
  return fields;
}

/** `live` with `given` laid over it. Lists with keys merge by item, and null removes a field. */
export function merged(live: unknown, given: unknown, schema: OpenApiSchema): unknown {
  const wanted = partsOf({ value: given, schema });
  if (!wanted) return given;
  const held = partsOf({ value: live, schema }) ?? new Map<string, Part>();
  // The given items take their own order, and the others keep their places.
  const order = wanted.keys();
  const steps = [...new Set([...held.keys(), ...wanted.keys()])].map((step) =>
    Array.isArray(given) && wanted.has(step) ? (order.next().value ?? step) : step,
  );
  return assemble(
    given,
    steps.flatMap((step): [string, unknown][] => {
      const [part, old] = [wanted.get(step), held.get(step)?.value];
      if (part?.value === null && !part.schema.nullable) return [];
      return [[step, part ? merged(old, part.value, part.schema) : old]];
    }),
  );
}

/** A value without the fields at these paths, and without the maps and lists that this leaves empty. */
export function without(value: unknown, schema: OpenApiSchema, paths: ReadonlySet<string>): unknown {
  function visit(part: Part, path: string, isItem: boolean): unknown {
    const parts = partsOf(part);
    if (paths.has(path) && (isItem || !parts?.size)) return undefined;
    if (!parts?.size) return part.value;
    const kept = [...parts]
      .map(([step, each]) => [step, visit(each, `${path}\n${step}`, Array.isArray(part.value))] as const)
      .filter(([, each]) => each !== undefined);
    return kept.length > 0 ? assemble(part.value, kept) : undefined;
  }
  return visit({ value, schema }, '', false);
}
