import type { Schema } from 'js-yaml';
import { InputError, parseYamlDocuments } from '../../../streams/index.ts';

export const MAX_BYTES = 1024 * 1024;
export const TOO_LARGE = 'it would take more than the 1 MiB that an output can hold';

/** Parsers quote their input in their errors, so those are replaced by `message`. */
export function parseOrThrow<T>(message: string, parse: () => T): T {
  try {
    return parse();
  } catch {
    throw new InputError(message);
  }
}

/** The text's only document, or undefined. */
export function loadYaml(text: string, schema: Schema): unknown {
  const [only, ...others] = parseYamlDocuments(text, { schema });
  return others.length === 0 ? only : undefined;
}
