import type * as z from 'zod';
import { InputError } from '../errors.ts';
import { parseJson } from './large-integers.ts';

/** Parses users' input, or throws an `InputError` that names each bad field. */
export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) =>
    [path.join('.'), message].filter(Boolean).join(': '),
  );
  throw new InputError(problems.join('; '));
}

/** JSON that was kept in an annotation, or undefined if it is missing or has been damaged. */
export function parseStored<Schema extends z.ZodType>(
  schema: Schema,
  text: string | undefined,
): z.output<Schema> | undefined {
  try {
    return text === undefined ? undefined : schema.safeParse(parseJson(text)).data;
  } catch {
    return undefined;
  }
}
