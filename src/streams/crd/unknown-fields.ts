import { isJsonObject } from '../objects/json.ts';
import { PRESERVE, VALIDATIONS, type OpenApiSchema } from './open-api.ts';

// The API server drops a field that a schema does not name, and only warns. Where a missing field means "all", as
// in a selector, a typo so changes the meaning of what is stored.

const ROOT_FIELDS = ['apiVersion', 'kind', 'metadata'];
/** CEL cannot select a field by these names, nor by one that is not an identifier. */
const RESERVED =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;

/** The server takes a CEL rule only if it can bound how often that runs. */
const MAX_ITEMS = 10_000;

/**
 * A kind's schema under which the API server drops no unknown field. It refuses them from every client, except in
 * a few places, such as a list within a list, where it keeps them for `unknownFields` to find.
 */
export function refusingUnknownFields(
  schema: OpenApiSchema,
  implied = ROOT_FIELDS,
  lists = 0,
): OpenApiSchema {
  const below = (child: OpenApiSchema, more = 0): OpenApiSchema =>
    refusingUnknownFields(child, [], lists + more);
  const { items, additionalProperties: values, properties } = schema;
  const limit = (keyword: string, item: OpenApiSchema): OpenApiSchema =>
    item.properties && lists === 0 ? { [keyword]: MAX_ITEMS } : {};
  if (items) return { ...limit('maxItems', items), ...schema, items: below(items, 1) };
  if (values) return { ...limit('maxProperties', values), ...schema, additionalProperties: below(values, 1) };
  if (!properties || schema[PRESERVE]) return schema;

  const fields = Object.entries(properties);
  const kept = {
    ...schema,
    [PRESERVE]: true,
    properties: Object.fromEntries(
      fields.map(([name, field]) => [name, implied.length > 0 && name === 'status' ? field : below(field)]),
    ),
  };
  const isCountable = ([name, field]: [string, OpenApiSchema]): boolean =>
    /^[a-z][a-z\d]*$/i.test(name) && !field.nullable && (field.type !== undefined || !field[PRESERVE]);
  if (lists > 1 || !fields.every(isCountable)) return kept;
  // CEL cannot name an unknown field, but an object's size counts it.
  const certain = [...implied, ...(schema.required ?? [])];
  const counts = fields.flatMap(([name]) =>
    certain.includes(name) ? [] : `(has(self.${name.replace(RESERVED, '__$1__')}) ? 1 : 0)`,
  );
  const rule = {
    rule: `size(dyn(self)) <= ${[certain.length, ...counts].join(' + ')}`,
    message: `has an unknown field. Its fields are: ${[...implied, ...Object.keys(properties)].join(', ')}`,
  };
  return { ...kept, [VALIDATIONS]: [...((schema[VALIDATIONS] ?? []) as object[]), rule] };
}

/** The paths of the fields in a value that its schema does not name. */
export function unknownFields(value: unknown, schema: OpenApiSchema, path: string): string[] {
  const { items, additionalProperties, properties = {} } = schema;
  if (Array.isArray(value))
    return items ? value.flatMap((item, index) => unknownFields(item, items, `${path}.${index}`)) : [];
  if (!isJsonObject(value)) return [];
  return Object.entries(value).flatMap(([name, child]) => {
    const known = Object.hasOwn(properties, name) ? properties[name] : additionalProperties;
    return known ? unknownFields(child, known, `${path}.${name}`) : schema[PRESERVE] ? [] : `${path}.${name}`;
  });
}
