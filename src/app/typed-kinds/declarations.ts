import type { Schema } from './crds.ts';
import { claim, docComment, propertyKey, typeName } from './syntax.ts';

/** The TypeScript for a value as it is read, with its defaults, and as it may be written. */
export interface Types {
  readonly read: string;
  readonly input: string;
}

const OBJECT_FIELDS = ['apiVersion', 'kind', 'metadata'];
const EMBEDDED_FIELDS = [
  'apiVersion: string;',
  'kind: string;',
  'metadata?: { [K in keyof weir.ObjectMeta]?: weir.ObjectMeta[K] };',
];

const both = (type: string): Types => ({ read: type, input: type });
const wrapped = ({ read, input }: Types, wrap: (type: string) => string): Types => ({
  read: wrap(read),
  input: wrap(input),
});

/**
 * Declares the type of a kind's objects under `name`, which the caller has claimed, and a type for each object
 * inside them, named after its path. One that has defaults gets a second type, whose name ends in `Input`.
 */
export function declareTypes(
  root: Schema,
  name: string,
  taken: Set<string>,
): Types & { readonly declarations: string[] } {
  const declarations: string[] = [];

  function typesOf(schema: Schema, path: string): Types {
    const types = nonNullTypesOf(schema, path);
    return schema.nullable && types.read !== 'unknown' ? wrapped(types, (type) => `${type} | null`) : types;
  }

  function nonNullTypesOf(schema: Schema, path: string): Types {
    const values = schema.enum?.filter((value) => value !== null) ?? [];
    if (values.length > 0 && values.every((value) => typeof value !== 'object'))
      return both([...new Set(values.map((value) => JSON.stringify(value)))].join(' | '));
    if (schema['x-kubernetes-int-or-string']) return both('number | string');
    switch (schema.type) {
      case 'string':
      case 'boolean':
        return both(schema.type);
      case 'integer':
      case 'number':
        return both('number');
      case 'array':
        return wrapped(typesOf(schema.items ?? {}, path), (item) =>
          item.includes(' | ') ? `(${item})[]` : `${item}[]`,
        );
      case 'object':
        return objectTypesOf(schema, path);
      default:
        return schema.properties ? objectTypesOf(schema, path) : both('unknown');
    }
  }

  function objectTypesOf(schema: Schema, path: string): Types {
    if (schema['x-kubernetes-embedded-resource'])
      return declare(schema, claim(taken, path), '', EMBEDDED_FIELDS);
    if (Object.keys(schema.properties ?? {}).length > 0) return declare(schema, claim(taken, path), '', []);
    const { additionalProperties: values } = schema;
    // The server drops every field of an object that names none and preserves none.
    const types =
      values && values !== true ? typesOf(values, path) : both(keepsOthers(schema) ? 'unknown' : 'never');
    return wrapped(types, (value) => `{ [key: string]: ${value} }`);
  }

  function declare(schema: Schema, read: string, base: string, given: readonly string[]): Types {
    // Reserved now, so that a type comes before those inside it.
    const position = declarations.push('') - 1;
    const isResource = base !== '' || given.length > 0;
    const fields = Object.entries(schema.properties ?? {})
      .filter(([field]) => !(isResource && OBJECT_FIELDS.includes(field)))
      .map(([field, value]) => {
        const types = typesOf(value, read + typeName(field).replace(/^_/, ''));
        const hasDefault = value.default !== undefined && value.default !== null;
        const isRequired = schema.required?.includes(field) === true;
        const line = (isPresent: boolean, type: string): string[] => [
          ...docComment(value.description),
          `${propertyKey(field)}${isPresent ? '' : '?'}: ${type};`,
        ];
        return {
          read: line(isRequired || hasDefault, types.read),
          input: line(isRequired && !hasDefault, types.input),
        };
      });
    const body = (form: keyof Types): string =>
      [
        ...given,
        ...fields.flatMap((field) => field[form]),
        ...(keepsOthers(schema) ? ['[key: string]: unknown;'] : []),
      ]
        .map((line) => `  ${line}\n`)
        .join('');

    const input = body('read') === body('input') ? read : claim(taken, `${read}Input`);
    const text = (type: string, form: keyof Types): string =>
      `export type ${type} = ${base}{\n${body(form)}};`;
    declarations[position] =
      text(read, 'read') +
      (input === read
        ? ''
        : `\n\n/** \`${read}\` as it may be written, without its defaults. */\n${text(input, 'input')}`);
    return { read, input };
  }

  return { ...declare(root, name, 'weir.KubeObject & ', []), declarations };
}

function keepsOthers(schema: Schema): boolean {
  return Boolean(schema['x-kubernetes-preserve-unknown-fields'] || schema.additionalProperties);
}
