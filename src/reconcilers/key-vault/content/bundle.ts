import { createPrivateKey, X509Certificate, type KeyObject } from 'node:crypto';
import forge from 'node-forge';
import { InputError } from '../../../streams/index.ts';
import { parseOrThrow } from './parsing.ts';
import { readPfx, type KeysAndChain } from './pfx.ts';

/** A private key and its certificates. */
export interface CertificateBundle {
  readonly key: KeyObject;
  readonly leaf: X509Certificate;
  /** In the order of the file. */
  readonly chain: readonly X509Certificate[];
}

const { pem } = forge;

/** Reads a PEM or PFX file. */
export function readKeysAndChain(file: Buffer, password = ''): KeysAndChain {
  return file.includes('-----BEGIN ')
    ? parseOrThrow('its PEM is damaged or encrypted', () => readPem(file.toString()))
    : parseOrThrow('it is not a PFX, or is locked with a password', () => readPfx(file, password));
}

/** Throws unless there is one key, and a certificate for it. */
export function bundleOf({ keys, chain }: KeysAndChain): CertificateBundle {
  const [key] = keys;
  if (!key) throw new InputError('it holds no private key: a certificate must be exportable');
  if (keys.length > 1) throw new InputError('it holds more than one private key');
  if (key.asymmetricKeyType !== 'rsa' && key.asymmetricKeyType !== 'ec')
    throw new InputError('its key is neither RSA nor EC');
  const leaf = chain.find((certificate) => certificate.checkPrivateKey(key));
  if (!leaf) throw new InputError('it holds no certificate for its private key');
  return { key, leaf, chain };
}

/** Whether the first certificate is the key's, as every TLS server requires. */
export function isKeyPair(chain: Buffer, key: Buffer): boolean {
  try {
    return new X509Certificate(chain).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

/** The key's own certificate, then the others in the order of the file. */
export function leafFirst({ leaf, chain }: CertificateBundle): X509Certificate[] {
  return [...new Set([leaf, ...chain])];
}

/** The key's own certificate, then each issuer in turn, then any others. */
export function serverFirst({ leaf, chain }: CertificateBundle): X509Certificate[] {
  const ordered = new Set([leaf]);
  for (const certificate of ordered) {
    const issuer = chain.find((each) => !ordered.has(each) && certificate.checkIssued(each));
    if (issuer) ordered.add(issuer);
  }
  return [...new Set([...ordered, ...chain])];
}

function readPem(text: string): KeysAndChain {
  const blocks = pem.decode(text);
  // The decoder skips a block that is cut short, which would silently shorten the chain.
  if (blocks.length !== text.split('-----BEGIN ').length - 1) throw new Error('damaged');
  const ofType = (type: string): string[] =>
    blocks.filter((block) => block.type.endsWith(type)).map((block) => pem.encode(block));
  return {
    keys: ofType('PRIVATE KEY').map((block) => createPrivateKey(block)),
    chain: ofType('CERTIFICATE').map((block) => new X509Certificate(block)),
  };
}
