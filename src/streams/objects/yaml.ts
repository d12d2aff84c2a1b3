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

/** Over all attempts, so that no text can keep the process busy. */
const MAX_PARSED_CHARACTERS = 5_000_000;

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
      parsed += text.length;
      if (
        !(error instanceof YAMLException) ||
        error.reason !== 'deficient indentation' ||
        parsed > MAX_PARSED_CHARACTERS
      )
        throw error;
      // Inside brackets and quotes indentation has no meaning, and kubectl accepts any. js-yaml wants enough.
      const lineStart = text.lastIndexOf('\n', (error.mark?.position ?? 0) - 1) + 1;
      text = text.slice(0, lineStart) + ' '.repeat(16) + text.slice(lineStart);
    }
  }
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
