import { hash, X509Certificate } from 'node:crypto';
import { FAILSAFE_SCHEMA, nullCoreTag } from 'js-yaml';
import * as z from 'zod';
import { InputError, isJsonObject } from '../../../streams/index.ts';
import type { OutputData } from '../output.ts';
import type { ObjectVersion } from '../vault/api.ts';
import { readBundle, serverFirst, type CertificateBundle } from './bundle.ts';
import { dataKeySchema, type Conversion, type Transform } from './conversion.ts';
import { loadYaml, parseOrThrow } from './parsing.ts';

export interface Content {
  readonly data: OutputData;
  readonly version: string;
  /** Covers the version's id and the conversion but not the value, so it cannot be used to guess the value. */
  readonly hash: string;
}

/** An error's message quotes nothing of the value. */
export type Render = (version: ObjectVersion, conversion: Conversion) => Content | InputError;

type Entry = readonly [key: string, value: Buffer | string];

const MAX_BYTES = 1024 * 1024;
const TOO_LARGE = 'it would take more than the 1 MiB that an output can hold';

/** Every scalar keeps its source text, except null. */
const TEXT_SCHEMA = FAILSAFE_SCHEMA.withTags(nullCoreTag);

export const render: Render = ({ id, value }, conversion) => {
  try {
    const entries = entriesOf(
      (conversion.transforms ?? []).reduce(applyTransform, Buffer.from(value)),
      conversion,
    );
    return {
      data: new Map(entries.map(([key, bytes]) => [key, Buffer.from(bytes).toString('base64')])),
      version: id,
      hash: hash('sha256', JSON.stringify([id, conversion])).slice(0, 32),
    };
  } catch (error) {
    return error instanceof InputError ? error : new InputError('it cannot be converted');
  }
};

/** Opening a PFX is slow, so each version is rendered once for each conversion. */
export function cachingRender(): Render {
  const rendered = new WeakMap<ObjectVersion, Map<string, ReturnType<Render>>>();
  return (version, conversion) =>
    rendered
      .getOrInsertComputed(version, () => new Map())
      .getOrInsertComputed(JSON.stringify(conversion), () => render(version, conversion));
}

function applyTransform(bytes: Buffer, transform: Transform): Buffer {
  if (bytes.length > MAX_BYTES) throw new InputError(TOO_LARGE);
  if (transform === 'base64encode') return Buffer.from(bytes.toString('base64'));
  if (transform === 'base64decode') return fromBase64(bytes, 'it is not base64 with padding');
  // Cut by byte position, because decoding would damage bytes that are not UTF-8.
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

function fromBase64(bytes: Buffer, errorMessage: string): Buffer {
  const text = bytes
    .toString()
    .replace(/[\r\n]/g, '')
    .trim();
  if (!z.base64().safeParse(text).success) throw new InputError(errorMessage);
  return Buffer.from(text, 'base64');
}

function entriesOf(bytes: Buffer, conversion: Conversion): Entry[] {
  switch (conversion.as) {
    case 'value':
      return [[conversion.key, bytes]];
    case 'json':
      parseOrThrow('it is not JSON', () => JSON.parse(bytes.toString()) as unknown);
      return [[conversion.key, bytes]];
    case 'basic-auth': {
      const colon = bytes.indexOf(':');
      if (colon < 0) throw new InputError('it is not USERNAME:PASSWORD');
      return [
        ['username', bytes.subarray(0, colon)],
        ['password', bytes.subarray(colon + 1)],
      ];
    }
    case 'tls': {
      const { bundle } = decodeBundle(bytes);
      const type = bundle.key.asymmetricKeyType === 'rsa' ? 'pkcs1' : 'sec1';
      return [
        ['tls.crt', (conversion.serverFirst ? serverFirst(bundle) : bundle.chain).join('')],
        ['tls.key', bundle.key.export({ type, format: 'pem' })],
      ];
    }
    case 'bundle':
      return [[conversion.key, decodeBundle(bytes).file]];
    case 'leaf': {
      const der = Buffer.from(bytes.toString(), 'base64');
      return [
        [
          conversion.key,
          parseOrThrow('it holds no certificate yet', () => new X509Certificate(der).toString()),
        ],
      ];
    }
    case 'modulus':
      if (bytes.length === 0) throw new InputError('it is not an RSA key, so it has no modulus');
      return [[conversion.key, Buffer.from(bytes.toString(), 'base64')]];
    case 'entries':
      return topLevelEntries(bytes, conversion.format);
  }
}

/** A PFX is base64 in the vault, unless a transform has decoded it: DER starts with 0x30, and its base64 with M. */
function decodeBundle(bytes: Buffer): { file: Buffer; bundle: CertificateBundle } {
  const isFile = bytes.includes('-----BEGIN ') || bytes[0] === 0x30;
  const file = isFile ? bytes : fromBase64(bytes, 'it is neither PEM nor a base64 PFX');
  return { file, bundle: readBundle(file) };
}

function topLevelEntries(bytes: Buffer, format: 'json' | 'yaml'): Entry[] {
  const text = new TextDecoder().decode(bytes);
  const notAMap = `it is not a ${format.toUpperCase()} map`;
  const map = parseOrThrow<unknown>(notAMap, () =>
    format === 'json' ? JSON.parse(text) : loadYaml(text, TEXT_SCHEMA),
  );
  if (!isJsonObject(map)) throw new InputError(notAMap);

  // YAML aliases let a small text stand for a huge one.
  let size = 0;
  return Object.entries(map).map(([key, entry]) => {
    const value = entry ?? '';
    if (!dataKeySchema.safeParse(key).success)
      throw new InputError('one of its keys holds more than letters, digits, hyphens, underscores and dots');
    if (typeof value !== 'string') throw new InputError('one of its values is not a string');
    if ((size += value.length) > MAX_BYTES) throw new InputError(TOO_LARGE);
    return [key, value];
  });
}
