import { INT_OR_STRING, PRESERVE, type OpenApiSchema } from '../../streams/crd/open-api.ts';
import { isJsonObject, own, sameData, type JsonObject } from '../../streams/objects/json.ts';
import { exactInteger } from '../../streams/objects/large-integers.ts';

export const LIST_TYPE = 'x-kubernetes-list-type';
export const LIST_KEYS = 'x-kubernetes-list-map-keys';
export const EMBEDDED = 'x-kubernetes-embedded-resource';

export function fieldSchema(schema: OpenApiSchema, name: string): OpenApiSchema | undefined {
  return (own(schema.properties, name) as OpenApiSchema | undefined) ?? schema.additionalProperties;
}

/** A value without the fields that its schema lacks, and with the schema's defaults. */
export function normalized(
  value: unknown,
  schema: OpenApiSchema,
  onUnknown: (path: string) => void,
  path = '',
): unknown {
  const { items } = schema;
  if (Array.isArray(value))
    return items
      ? value.map((item, index) => normalized(item, items, onUnknown, `${path}[${index}]`))
      : value;
  if (!isJsonObject(value)) return value;
  const names = Object.keys({ ...value, ...schema.properties });
  return Object.fromEntries(
    names.flatMap((name): [string, unknown][] => {
      const given = own(value, name);
      const field = fieldSchema(schema, name);
      const fieldPath = path ? `${path}.${name}` : name;
      const isStandard = (!path || schema[EMBEDDED]) && ['apiVersion', 'kind', 'metadata'].includes(name);
      if (isStandard || (!field && schema[PRESERVE])) return given === undefined ? [] : [[name, given]];
      if (!field) {
        onUnknown(fieldPath);
        return [];
      }
      const kept = given === null && field.nullable ? null : (given ?? field.default);
      return kept === undefined ? [] : [[name, normalized(kept, field, onUnknown, fieldPath)]];
    }),
  );
}

/** What is wrong with a value, each as `PATH: WHAT`. CEL rules and formats are not checked. */
export function violations(value: unknown, schema: OpenApiSchema, path = ''): string[] {
  if (value === null && (schema.nullable || !schema.type)) return [];
  const invalid = (rule: string): string =>
    `${path || '<nil>'}: Invalid value: ${typeof value === 'object' ? `"${typeOf(value)}"` : JSON.stringify(value)}: ${path} in body ${rule}`;
  const types = schema[INT_OR_STRING] ? ['integer', 'string'] : schema.type && [schema.type];
  if (
    types &&
    !types.some((type) => type === typeOf(value) || (type === 'number' && typeOf(value) === 'integer'))
  )
    return [invalid(`must be of type ${types.join()}`)];

  const passes = (option: OpenApiSchema): boolean => violations(value, option, path).length === 0;
  const { enum: choices, anyOf, allOf = [] } = schema;
  const { oneOf, not } = schema as { oneOf?: OpenApiSchema[]; not?: OpenApiSchema };
  return [
    choices?.some((choice) => sameData(choice, value)) === false &&
      `${path}: Unsupported value: ${JSON.stringify(value)}: supported values: ${choices.map((choice) => JSON.stringify(choice)).join(', ')}`,
    anyOf?.some(passes) === false && invalid('must validate at least one schema (anyOf)'),
    oneOf && oneOf.filter(passes).length !== 1 && invalid('must validate one and only one schema (oneOf)'),
    not && passes(not) && invalid('must not validate the schema (not)'),
    ...allOf.flatMap((option) => violations(value, option, path)),
    ...brokenBounds(value, schema).map((rule) => rule && invalid(rule)),
    ...(Array.isArray(value) ? itemViolations(value, schema, path) : []),
    ...(isJsonObject(value) ? fieldViolations(value, schema, path) : []),
  ].filter((each) => typeof each === 'string');
}

function typeOf(value: unknown): string {
  if (Number.isInteger(value) || exactInteger(value) !== undefined) return 'integer';
  return value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
}

function brokenBounds(value: unknown, schema: OpenApiSchema): (string | false)[] {
  const size = (count: number, suffix: string, unit: string): (string | false)[] => {
    const [min, max] = [Number(schema[`min${suffix}`]), Number(schema[`max${suffix}`])];
    return [
      count < min && `should have at least ${min} ${unit}`,
      count > max && `should have at most ${max} ${unit}`,
    ];
  };
  if (Array.isArray(value)) return size(value.length, 'Items', 'items');
  if (isJsonObject(value)) return size(Object.keys(value).length, 'Properties', 'properties');
  if (typeof value === 'string') {
    const { pattern } = schema;
    return [
      ...size([...value].length, 'Length', 'characters'),
      typeof pattern === 'string' && !regExpOf(pattern).test(value) && `should match '${pattern}'`,
    ];
  }
  if (typeof value !== 'number') return [];
  const [min, max, step] = [Number(schema.minimum), Number(schema.maximum), Number(schema.multipleOf)];
  return [
    schema.exclusiveMinimum
      ? value <= min && `should be greater than ${min}`
      : value < min && `should be greater than or equal to ${min}`,
    schema.exclusiveMaximum
      ? value >= max && `should be less than ${max}`
      : value > max && `should be less than or equal to ${max}`,
    Math.abs(value / step - Math.round(value / step)) > 1e-9 && `should be a multiple of ${step}`,
  ];
}

/** Go puts a pattern's flags in front of it. */
function regExpOf(pattern: string): RegExp {
  const [, flags = '', source = ''] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(pattern) ?? [];
  return new RegExp(source, flags + (/\\p\{/i.test(source) ? 'u' : ''));
}

function itemViolations(list: readonly unknown[], schema: OpenApiSchema, path: string): string[] {
  const ids = list.map((item) => idOf(item, schema));
  return list.flatMap((item, index) => [
    ...violations(item, schema.items ?? {}, `${path}[${index}]`),
    ...(ids[index] && ids.indexOf(ids[index]) < index
      ? [`${path}[${index}]: Duplicate value: ${ids[index].slice(2)}`]
      : []),
  ]);
}

function fieldViolations(object: JsonObject, schema: OpenApiSchema, path: string): string[] {
  const pathOf = (name: string): string => (path ? `${path}.${name}` : name);
  return [
    ...(schema.required ?? []).flatMap((name) =>
      Object.hasOwn(object, name) ? [] : `${pathOf(name)}: Required value`,
    ),
    ...Object.entries(object).flatMap(([name, value]) => {
      const field = fieldSchema(schema, name);
      return field ? violations(value, field, pathOf(name)) : [];
    }),
  ];
}

/** What tells an item from the others in a set or a list map, as `managedFields` writes it. Undefined in other lists. */
export function idOf(item: unknown, list: OpenApiSchema): string | undefined {
  if (list[LIST_TYPE] === 'set') return `v:${JSON.stringify(item)}`;
  if (list[LIST_TYPE] !== 'map') return undefined;
  const keys = (list[LIST_KEYS] as string[]).toSorted();
  const valueOf = (key: string): unknown => own(item, key) ?? list.items?.properties?.[key]?.default;
  return `k:${JSON.stringify(Object.fromEntries(keys.map((key) => [key, valueOf(key)])))}`;
}
