import * as z from 'zod';
import { isJsonObject, sameData } from '../objects/json.ts';
import { patternFor, withChecks } from './checks.ts';
import { PRESERVE, type OpenApiSchema, type Site } from './open-api.ts';
import { unionOf } from './unions.ts';

export interface Translation {
  readonly openApi: OpenApiSchema;
  /** The checks that the CRD lacks, each as `PATH: WHAT`. Only running the zod schema enforces them. */
  readonly deferred: readonly string[];
}

/** The key in a zod schema's metadata under which it carries its OpenAPI form ready-made. */
export const VERBATIM = 'openApiSchema';
const NOT_KEYWORDS = [VERBATIM, 'id', 'examples', 'deprecated'];
const JSON_TYPES = ['array', 'boolean', 'null', 'number', 'record', 'string'];

/** The structural schema for a kind's zod schema. Throws, naming the field, for a shape that JSON cannot have. */
export function translate(kind: string, root: z.ZodObject, storeDefaults: boolean): Translation {
  const deferred = new Set<string>();
  const open = new Set<z.core.$ZodType>();

  function visit(schema: z.core.$ZodType, path: string): OpenApiSchema {
    const site: Site = {
      path,
      defer: (what) => void deferred.add(`${path || 'the object'}: ${what}`),
      refuse: (what) => {
        throw new TypeError(`${kind}: ${path || 'the schema'} has ${what}, which a CRD cannot hold`);
      },
    };
    if (open.has(schema)) {
      site.defer('a recursive schema');
      return { [PRESERVE]: true };
    }
    const meta: Record<string, unknown> = z.globalRegistry.get(schema) ?? {};
    open.add(schema);
    const base = (meta[VERBATIM] as OpenApiSchema | undefined) ?? shapeOf(schema as z.core.$ZodTypes, site);
    open.delete(schema);
    const keywords = Object.entries(meta).filter(([keyword]) => !NOT_KEYWORDS.includes(keyword));
    const isCustom = schema._zod.def.type === 'custom';
    if (isCustom && schema._zod.def.checks?.length) site.defer('.refine()');
    return { ...(isCustom ? base : withChecks(base, schema, site)), ...Object.fromEntries(keywords) };
  }

  function shapeOf(schema: z.core.$ZodTypes, site: Site): OpenApiSchema {
    const { def } = schema._zod;
    const { path } = site;
    switch (def.type) {
      case 'string':
      case 'number':
      case 'boolean':
        return { type: def.type };
      case 'any':
      case 'unknown':
        return { [PRESERVE]: true };
      case 'template_literal':
        return { type: 'string', ...patternFor(schema._zod.pattern as RegExp, site) };
      case 'literal':
      case 'enum':
        return enumOf([...(schema._zod.values ?? [])], site);
      case 'optional':
      case 'nonoptional':
      case 'readonly':
      case 'catch':
        return visit(def.innerType, path);
      case 'nullable':
        return nullable(visit(def.innerType, path), site);
      case 'default':
      case 'prefault': {
        // Each read calls the function that a default may be.
        const [value, again] = [def.defaultValue, def.defaultValue];
        if (storeDefaults && !sameData(value, again)) site.refuse('a default that differs each time');
        const inner = visit(def.innerType, path);
        return storeDefaults ? { ...inner, default: withDefaults(value, inner) } : inner;
      }
      case 'pipe': {
        const last = (def.out as z.core.$ZodTypes)._zod.def;
        // A transform that takes no context can add no issue.
        if (last.type !== 'transform' || last.transform.length > 1)
          site.defer('.pipe() or a transform that checks');
        return visit(def.in._zod.def.type === 'transform' ? def.out : def.in, path);
      }
      case 'lazy':
        return isJson(def.getter())
          ? { [PRESERVE]: true, nullable: true }
          : visit((schema as z.core.$ZodLazy)._zod.innerType, path);
      case 'array':
        return { type: 'array', items: visit(def.element, `${path}[]`) };
      case 'tuple': {
        const items = [...def.items, ...(def.rest ? [def.rest] : [])].map((item) => visit(item, `${path}[]`));
        if (items.some((item) => !sameData(item, items[0]))) site.defer('the order of a tuple');
        const minItems = def.items.filter((item) => !item._zod.optin).length;
        return {
          type: 'array',
          items: unionOf(items, site),
          minItems,
          ...(!def.rest && { maxItems: def.items.length }),
        };
      }
      case 'object':
        return objectOf(def, site);
      case 'record': {
        const values = visit(def.valueType, `${path}.*`);
        const { description: _, ...keys } = visit(def.keyType, path);
        if (!sameData(keys, { type: 'string' })) site.defer('the keys of a record');
        return {
          type: 'object',
          ...(values[PRESERVE] && !values.type ? { [PRESERVE]: true } : { additionalProperties: values }),
        };
      }
      case 'union': {
        const options = def.options.filter((option) => option._zod.def.type !== 'null');
        if (def.inclusive === false && !('discriminator' in def)) site.defer('z.xor()');
        const union = unionOf(
          options.map((option) => visit(option, path)),
          site,
        );
        return options.length < def.options.length ? nullable(union, site) : union;
      }
      case 'intersection': {
        const [a, b] = [visit(def.left, path), visit(def.right, path)];
        const overlaps = Object.keys(a.properties ?? {}).some((name) => b.properties?.[name]);
        if (!a.properties || !b.properties || overlaps || (a.anyOf && b.anyOf))
          site.refuse('an intersection that is not of objects with different fields');
        const required = [...(a.required ?? []), ...(b.required ?? [])];
        return {
          ...a,
          ...b,
          properties: { ...a.properties, ...b.properties },
          ...(required.length > 0 && { required }),
        };
      }
      default:
        return site.refuse(`z.${def.type}()`);
    }
  }

  function objectOf({ shape, catchall }: z.core.$ZodObjectDef, site: Site): OpenApiSchema {
    const fields = Object.entries(shape);
    const pathOf = (name: string): string => (site.path ? `${site.path}.${name}` : name);
    const required = fields.flatMap(([name, field]) => (field._zod.optin ? [] : name));
    const others = catchall?._zod.def.type ?? 'never';
    if (!['never', 'unknown', 'any'].includes(others)) site.defer('.catchall()');
    return {
      type: 'object',
      ...(required.length > 0 && { required }),
      properties: Object.fromEntries(fields.map(([name, field]) => [name, visit(field, pathOf(name))])),
      ...(others !== 'never' && { [PRESERVE]: true }),
    };
  }

  return { openApi: visit(root, ''), deferred: [...deferred] };
}

function enumOf(values: readonly unknown[], site: Site): OpenApiSchema {
  const typeOf = (value: unknown): string => (Number.isInteger(value) ? 'integer' : typeof value);
  const byType = Map.groupBy(
    values.filter((value) => value !== null && value !== undefined),
    typeOf,
  );
  if (byType.has('bigint')) site.refuse('a BigInt');
  const union = unionOf(
    Array.from(byType, ([type, some]) => ({ type, enum: some })),
    site,
  );
  return values.includes(null) ? nullable(union, site) : union;
}

/** The server checks CEL rules on a default before it fills in the defaults of that one's fields. */
function withDefaults(value: unknown, { properties = {} }: OpenApiSchema): unknown {
  const defaults = Object.entries(properties).flatMap(([name, field]) =>
    'default' in field ? [[name, field.default] as const] : [],
  );
  return isJsonObject(value) ? { ...Object.fromEntries(defaults), ...value } : value;
}

function nullable({ enum: values, ...schema }: OpenApiSchema, site: Site): OpenApiSchema {
  // The server refuses null wherever there is an `enum`, even one that lists it.
  if (values && schema.type === 'string')
    schema.pattern = `^(${values.map((value) => RegExp.escape(String(value))).join('|')})$`;
  else if (values) site.defer('a choice of values that includes null');
  return { ...schema, nullable: true };
}

/** `z.json()` is a lazy union of every JSON type. */
function isJson({ _zod: { def } }: z.core.$ZodType): boolean {
  const { options = [] } = def as Partial<z.core.$ZodUnionDef>;
  return sameData(options.map((option) => option._zod.def.type).sort(), JSON_TYPES);
}
