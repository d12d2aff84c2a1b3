import {
  boolYaml11Tag,
  FAILSAFE_SCHEMA,
  floatYaml11Tag,
  intYaml11Tag,
  loadAll,
  mergeTag,
  nullYaml11Tag,
  binaryTag,
} from 'js-yaml';
import { largeInteger } from './large-integers.ts';

/**
 * The documents in a YAML or JSON text, read as kubectl reads them: `yes` is true, `0644` is octal, `<<` merges,
 * a date stays text, and the last of a repeated key wins. Empty documents are left out.
 *
 * The message of a syntax error quotes the text, so do not pass it on from a file that holds credentials.
 */
export function parseYamlDocuments(text: string): unknown[] {
  const integerTag: typeof intYaml11Tag = {
    ...intYaml11Tag,
    resolve: (source, ...rest) =>
      /^-?[1-9]\d+$/.test(source) && !Number.isSafeInteger(Number(source))
        ? (largeInteger(BigInt(source)) as unknown as number)
        : intYaml11Tag.resolve(source, ...rest),
  };
  const schema = FAILSAFE_SCHEMA.withTags(
    nullYaml11Tag,
    boolYaml11Tag,
    integerTag,
    floatYaml11Tag,
    mergeTag,
    binaryTag,
  );
  return loadAll(text, { schema, json: true }).filter((document) => document !== null);
}
