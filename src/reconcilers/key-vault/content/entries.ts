import { FAILSAFE_SCHEMA, nullCoreTag, YAMLException } from 'js-yaml';
import { InputError, isJsonObject } from '../../../streams/index.ts';
import { dataKeySchema } from './conversion.ts';
import { loadYaml, MAX_BYTES, parseOrThrow, TOO_LARGE } from './parsing.ts';

declare const JSON: typeof globalThis.JSON & {
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): boolean;
};

/** Every scalar keeps its source text, except null. */
const TEXT_SCHEMA = FAILSAFE_SCHEMA.withTags(nullCoreTag);

/** The keys of a multi-key secret. An error names the key at fault, and never its value. */
export function topLevelEntries(bytes: Buffer, format: 'json' | 'yaml'): [key: string, value: string][] {
  const text = new TextDecoder().decode(bytes);
  const map = format === 'json' ? readJson(text) : readYaml(text);
  if (!isJsonObject(map) || JSON.isRawJSON(map))
    throw new InputError(`it is not a ${format.toUpperCase()} map`);

  // YAML aliases let a small text stand for a huge one.
  let size = 0;
  return Object.entries(map).map(([key, entry]) => {
    const name = `its key ${JSON.stringify(key.slice(0, 64))}`;
    if (!dataKeySchema.safeParse(key).success)
      throw new InputError(`${name} must be up to 253 letters, digits, hyphens, underscores and dots`);
    const isText = typeof entry === 'string' || entry === null;
    if (!isText && format === 'yaml')
      throw new InputError(`${name} has a nested value, which only JSON may have`);
    const value = isText ? (entry ?? '') : JSON.stringify(entry);
    if ((size += value.length) > MAX_BYTES) throw new InputError(`with ${name}, ${TOO_LARGE}`);
    return [key, value];
  });
}

/** Numbers keep their source text, so that `1.50` and large integers are written as they were. */
function readJson(text: string): unknown {
  const keepDigits = (_: string, value: unknown, context?: { source?: string }): unknown =>
    typeof value === 'number' ? JSON.rawJSON(context?.source ?? String(value)) : value;
  return parseOrThrow<unknown>('it is not a JSON map', () => JSON.parse(text, keepDigits));
}

function readYaml(text: string): unknown {
  try {
    return loadYaml(text, TEXT_SCHEMA);
  } catch (error) {
    // The parser's message quotes the text.
    const line = error instanceof YAMLException ? text.split('\n')[error.mark?.line ?? -1] : undefined;
    const key = /^([-.\w]{1,64}):\s/.exec(line ?? '')?.[1];
    throw new InputError(
      key ? `its key "${key}" is repeated, has a tag or is not valid YAML` : 'it is not a YAML map',
    );
  }
}
