import {
  boolYaml11Tag,
  FAILSAFE_SCHEMA,
  floatYaml11Tag,
  intYaml11Tag,
  loadAll,
  mergeTag,
  nullYaml11Tag,
  binaryTag,
  YAMLException,
  type LoadOptions,
  type Schema,
} from 'js-yaml';
import { largeInteger } from './large-integers.ts';

/** Over all attempts, so that no text can keep the process busy. It allows for 25 KB of PEM that is not indented. */
const MAX_PARSED_CHARACTERS = 13_000_000;

/**
 * The documents in a YAML or JSON text, read as kubectl reads them: `yes` is true, `0644` is octal, `<<` merges,
 * a date stays text, and the last of a repeated key wins. Empty documents are left out. `options` are js-yaml's,
 * for text whose scalars mean something else.
 *
 * The message of a syntax error quotes the text, so do not pass it on from a file that holds credentials.
 */
export function parseYamlDocuments(
  source: string,
  options: LoadOptions = { schema: kubectlSchema(), json: true },
): unknown[] {
  for (let text = source, parsed = 0; ;) {
    try {
      return loadAll(text, options).filter((document) => document !== null);
    } catch (error) {
      const position =
        (parsed += text.length) <= MAX_PARSED_CHARACTERS ? missingSpaceAt(text, error) : undefined;
      if (position === undefined) throw error;
      text = `${text.slice(0, position)}    ${text.slice(position)}`;
    }
  }
}

/**
 * kubectl accepts a line inside quotes or brackets that is not indented, and a comment right after a quote. js-yaml
 * wants spaces there, which have no meaning.
 */
function missingSpaceAt(text: string, error: unknown): number | undefined {
  if (!(error instanceof YAMLException) || !error.mark) return undefined;
  const { position, column } = error.mark;
  if (error.reason === 'deficient indentation' && position < text.length) return position - column;
  return text[position] === '#' ? position : undefined;
}

function kubectlSchema(): Schema {
  const integerTag: typeof intYaml11Tag = {
    ...intYaml11Tag,
    resolve: (source, ...rest) =>
      /^-?[1-9]\d+$/.test(source) && !Number.isSafeInteger(Number(source))
        ? (largeInteger(BigInt(source)) as unknown as number)
        : intYaml11Tag.resolve(source, ...rest),
  };
  return FAILSAFE_SCHEMA.withTags(
    nullYaml11Tag,
    boolYaml11Tag,
    integerTag,
    floatYaml11Tag,
    mergeTag,
    binaryTag,
  );
}
