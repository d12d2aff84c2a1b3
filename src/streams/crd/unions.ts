import { sameData } from '../objects/json.ts';
import { INT_OR_STRING, PRESERVE, VALIDATIONS, type OpenApiSchema, type Site } from './open-api.ts';

// A structural schema gives one structure, outside `anyOf`. Inside it, branches may only constrain values.

const STRUCTURAL = /^(type|nullable|description|title|default|example|additionalProperties|x-kubernetes-.*)$/;

/** One schema for what any of several allow. */
export function unionOf(options: readonly OpenApiSchema[], site: Site): OpenApiSchema {
  const [first = site.refuse('an empty union')] = options;
  if (options.every((option) => sameData(option, first))) return first;
  const structure = structureOf(options, site);
  if (structure[PRESERVE] && !structure.type) return structure;
  const branches = options.map((option) => constraintsOf(option, structure));
  const constrains = (branch: OpenApiSchema): boolean => Object.keys(branch).length > 0;
  if (branches.every((branch) => branch.enum && Object.keys(branch).length === 1))
    return { ...structure, enum: [...new Set(branches.flatMap((branch) => branch.enum))] };
  if (!structure[INT_OR_STRING])
    return branches.every(constrains) ? { ...structure, anyOf: branches } : structure;
  // A bound applies only to the integer and a pattern only to the string, so one of each can stand side by side.
  if (branches.length === 2 && !branches.some((branch) => branch.enum ?? branch.allOf))
    return { ...structure, ...branches[0], ...branches[1] };
  site.defer('a union of integers and strings');
  return structure;
}

function structureOf(options: readonly OpenApiSchema[], site: Site): OpenApiSchema {
  const types = [
    ...new Set(options.map((option) => (option[INT_OR_STRING] ? 'integer,string' : option.type))),
  ]
    .sort()
    .join();
  const nullable = options.some((option) => option.nullable) ? { nullable: true } : {};
  if (types === 'integer,string') return { [INT_OR_STRING]: true, ...nullable };
  const type = types === 'integer,number' ? 'number' : types;
  if (!/^\w+$/.test(type)) {
    site.defer('a union of different types');
    return { [PRESERVE]: true, ...nullable };
  }

  const structure: OpenApiSchema = { type, ...nullable };
  for (const keyword of new Set(options.flatMap((option) => Object.keys(option)))) {
    if (!STRUCTURAL.test(keyword) || ['type', 'nullable', 'additionalProperties'].includes(keyword)) continue;
    const values = options.map((option) => option[keyword]);
    if (keyword === PRESERVE || values.every((value) => sameData(value, values[0])))
      structure[keyword] = values.find((value) => value !== undefined);
    else if (keyword === 'default' || keyword === VALIDATIONS)
      site.refuse(`a ${keyword === 'default' ? 'default' : 'CEL rule'} in only some options of a union`);
  }
  const below = (pick: (option: OpenApiSchema) => OpenApiSchema | undefined): OpenApiSchema[] =>
    options.map(pick).filter((schema) => schema !== undefined);
  if (type === 'array')
    structure.items = structureOf(
      below(({ items }) => items),
      site,
    );
  if (below(({ additionalProperties }) => additionalProperties).length > 0) {
    site.defer('a record in a union');
    return { ...structure, [PRESERVE]: true };
  }
  const names = new Set(options.flatMap(({ properties = {} }) => Object.keys(properties)));
  for (const name of names) {
    const fields = below(({ properties }) => properties?.[name]);
    // The server would store the default whichever option the object is.
    if (fields.length < options.length && fields.some((field) => 'default' in field))
      site.refuse(`a default for ${name} in only some options of a union`);
    (structure.properties ??= {})[name] = structureOf(fields, site);
  }
  return structure;
}

function constraintsOf(
  { properties = {}, items, ...schema }: OpenApiSchema,
  structure: OpenApiSchema,
): OpenApiSchema {
  const constraints: OpenApiSchema = Object.fromEntries(
    Object.entries(schema).filter(([keyword]) => !STRUCTURAL.test(keyword)),
  );
  if (schema.type === 'integer' && structure.type === 'number') constraints.multipleOf ??= 1;
  if (items && structure.items) constraints.items = constraintsOf(items, structure.items);
  for (const [name, field] of Object.entries(properties)) {
    const shared = structure.properties?.[name];
    const own = shared && constraintsOf(field, shared);
    if (own && Object.keys(own).length > 0) (constraints.properties ??= {})[name] = own;
  }
  return constraints;
}
