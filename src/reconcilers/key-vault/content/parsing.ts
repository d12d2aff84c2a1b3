import { loadAll, YAMLException, type Schema } from 'js-yaml';
import { InputError } from '../../../streams/index.ts';

/** More than the lines of PEM that fit in a vault's secret. Each repair costs a parse. */
const MAX_REPAIRS = 500;

/** Parsers quote their input in their errors, so those are replaced by `message`. */
export function parseOrThrow<T>(message: string, parse: () => T): T {
  try {
    return parse();
  } catch {
    throw new InputError(message);
  }
}

/**
 * The text's only document, or undefined. Most parsers accept an unindented line inside quotes or brackets, and a
 * comment right after a quote. js-yaml does not, so the missing spaces, which have no meaning there, are added.
 */
export function loadYaml(text: string, schema: Schema, repairs = 0): unknown {
  try {
    const documents = loadAll(text, { schema });
    return documents.length === 1 ? documents[0] : undefined;
  } catch (error) {
    if (!(error instanceof YAMLException) || !error.mark || repairs === MAX_REPAIRS) throw error;
    const { position, column } = error.mark;
    const isUnindented = error.reason === 'deficient indentation' && position < text.length;
    if (!isUnindented && text[position] !== '#') throw error;
    const at = isUnindented ? position - column : position;
    return loadYaml(`${text.slice(0, at)}    ${text.slice(at)}`, schema, repairs + 1);
  }
}
