import { hash, X509Certificate } from 'node:crypto';
import * as z from 'zod';
import { InputError } from '../../../streams/index.ts';
import type { OutputData } from '../output.ts';
import type { ObjectVersion } from '../vault/api.ts';
import { bundleOf, leafFirst, readKeysAndChain, serverFirst } from './bundle.ts';
import type { Conversion, Transform } from './conversion.ts';
import { topLevelEntries } from './entries.ts';
import { MAX_BYTES, parseOrThrow, TOO_LARGE } from './parsing.ts';

export interface Content {
  readonly data: OutputData;
  readonly version: string;
  /** Covers the version's id and the conversion but not the value, so it cannot be used to guess the value. */
  readonly hash: string;
}

/** An error's message quotes nothing of the value. */
export type Render = (version: ObjectVersion, conversion: Conversion) => Content | InputError;

type Entry = readonly [key: string, value: Buffer | string];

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
    case 'tls':
      return tlsEntries(bytes, conversion);
    case 'bundle': {
      const file = fileIn(bytes);
      bundleOf(readKeysAndChain(file));
      return [[conversion.key, file]];
    }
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

function tlsEntries(bytes: Buffer, conversion: Extract<Conversion, { as: 'tls' }>): Entry[] {
  const file = readKeysAndChain(fileIn(bytes));
  if (conversion.mayBeCa && file.keys.length === 0 && file.chain.length > 0)
    return [['ca.crt', file.chain.join('')]];
  const bundle = bundleOf(file);
  const type = bundle.key.asymmetricKeyType === 'rsa' ? 'pkcs1' : 'sec1';
  return [
    ['tls.crt', (conversion.serverFirst ? serverFirst(bundle) : leafFirst(bundle)).join('')],
    ['tls.key', bundle.key.export({ type, format: 'pem' })],
  ];
}

/** A PFX is base64 in the vault, unless a transform has decoded it: DER starts with 0x30, and its base64 with M. */
function fileIn(bytes: Buffer): Buffer {
  const isFile = bytes.includes('-----BEGIN ') || bytes[0] === 0x30;
  return isFile ? bytes : fromBase64(bytes, 'it is neither PEM nor a base64 PFX');
}
