import { createHash, X509Certificate } from 'node:crypto';
import { FAILSAFE_SCHEMA, load, nullCoreTag } from 'js-yaml';
import * as z from 'zod';
import { isJsonObject } from '../../../streams/index.ts';
import type { Data } from '../output.ts';
import type { Version } from '../vault/api.ts';
import { BadContent, orBadContent } from './bad-content.ts';
import { readBundle, serverFirst, type Bundle } from './bundle.ts';
import { dataKeySchema, type Recipe, type Transform } from './recipe.ts';

export interface Content {
  readonly data: Data;
  readonly version: string;
  /** Of the version's id and the recipe, and not of the value, so that it confirms no guess. */
  readonly hash: string;
}

export type Render = (version: Version, recipe: Recipe) => Content | { readonly unusable: string };

type Entry = readonly [key: string, value: Buffer | string];

const MAX_BYTES = 1024 * 1024;
const TOO_LARGE = 'it would take more than the 1 MiB that an output can hold';

/** Every scalar keeps its source text, but for null. */
const YAML_TEXT = FAILSAFE_SCHEMA.withTags(nullCoreTag);

export const render: Render = ({ id, value }, recipe) => {
  try {
    const entries = entriesOf((recipe.transforms ?? []).reduce(transformed, Buffer.from(value)), recipe);
    return {
      data: new Map(entries.map(([key, bytes]) => [key, Buffer.from(bytes).toString('base64')])),
      version: id,
      hash: createHash('sha256')
        .update(JSON.stringify([id, recipe]))
        .digest('hex')
        .slice(0, 32),
    };
  } catch (error) {
    return { unusable: error instanceof BadContent ? error.message : 'it cannot be converted' };
  }
};

/** Opening a PFX is slow, so each version is rendered once for each recipe. */
export function rememberingRender(): Render {
  const rendered = new WeakMap<Version, Map<string, ReturnType<Render>>>();
  return (version, recipe) => {
    const byRecipe = rendered.get(version) ?? new Map<string, ReturnType<Render>>();
    const key = JSON.stringify(recipe);
    const result = byRecipe.get(key) ?? render(version, recipe);
    rendered.set(version, byRecipe.set(key, result));
    return result;
  };
}

function transformed(bytes: Buffer, transform: Transform): Buffer {
  if (bytes.length > MAX_BYTES) throw new BadContent(TOO_LARGE);
  if (transform === 'base64encode') return Buffer.from(bytes.toString('base64'));
  if (transform === 'base64decode') return fromBase64(bytes, 'it is not base64 with padding');
  // By position, because decoding would damage bytes that are not UTF-8.
  const text = bytes.toString();
  const start = text.search(/\P{White_Space}/u);
  if (start < 0) return Buffer.alloc(0);
  let end = text.length;
  while (/\p{White_Space}/u.test(text.charAt(end - 1))) end--;
  return bytes.subarray(
    Buffer.byteLength(text.slice(0, start)),
    bytes.length - Buffer.byteLength(text.slice(end)),
  );
}

function fromBase64(bytes: Buffer, otherwise: string): Buffer {
  const text = bytes
    .toString()
    .replace(/[\r\n]/g, '')
    .trim();
  if (!z.base64().safeParse(text).success) throw new BadContent(otherwise);
  return Buffer.from(text, 'base64');
}

function entriesOf(bytes: Buffer, recipe: Recipe): Entry[] {
  switch (recipe.as) {
    case 'value':
      return [[recipe.key, bytes]];
    case 'json':
      orBadContent('it is not JSON', () => JSON.parse(bytes.toString()) as unknown);
      return [[recipe.key, bytes]];
    case 'basic-auth': {
      const colon = bytes.indexOf(':');
      if (colon < 0) throw new BadContent('it is not USERNAME:PASSWORD');
      return [
        ['username', bytes.subarray(0, colon)],
        ['password', bytes.subarray(colon + 1)],
      ];
    }
    case 'tls': {
      const { bundle } = opened(bytes);
      const type = bundle.key.asymmetricKeyType === 'rsa' ? 'pkcs1' : 'sec1';
      return [
        ['tls.crt', (recipe.serverFirst ? serverFirst(bundle) : bundle.chain).join('')],
        ['tls.key', bundle.key.export({ type, format: 'pem' })],
      ];
    }
    case 'bundle':
      return [[recipe.key, opened(bytes).file]];
    case 'leaf': {
      const der = Buffer.from(bytes.toString(), 'base64');
      return [
        [recipe.key, orBadContent('it holds no certificate yet', () => new X509Certificate(der).toString())],
      ];
    }
    case 'modulus':
      if (bytes.length === 0) throw new BadContent('it is not an RSA key, so it has no modulus');
      return [[recipe.key, Buffer.from(bytes.toString(), 'base64')]];
    case 'entries':
      return topLevelEntries(bytes, recipe.format);
  }
}

/** A PFX is base64 in the vault, unless a transform has decoded it: DER starts with 0x30, and its base64 with M. */
function opened(bytes: Buffer): { file: Buffer; bundle: Bundle } {
  const isFile = bytes.includes('-----BEGIN ') || bytes[0] === 0x30;
  const file = isFile ? bytes : fromBase64(bytes, 'it is neither PEM nor a base64 PFX');
  return { file, bundle: readBundle(file) };
}

function topLevelEntries(bytes: Buffer, format: 'json' | 'yaml'): Entry[] {
  const text = new TextDecoder().decode(bytes);
  const problem = `it is not a ${format.toUpperCase()} map`;
  const map = orBadContent<unknown>(problem, () =>
    format === 'json' ? JSON.parse(text) : load(text, { schema: YAML_TEXT }),
  );
  if (!isJsonObject(map)) throw new BadContent(problem);

  // YAML aliases let a small text stand for a huge one.
  let size = 0;
  return Object.entries(map).map(([key, entry]) => {
    const value = entry ?? '';
    if (!dataKeySchema.safeParse(key).success)
      throw new BadContent('one of its keys holds more than letters, digits, hyphens, underscores and dots');
    if (typeof value !== 'string') throw new BadContent('one of its values is not a string');
    if ((size += value.length) > MAX_BYTES) throw new BadContent(TOO_LARGE);
    return [key, value];
  });
}
