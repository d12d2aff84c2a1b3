import { createPrivateKey, X509Certificate, type KeyObject } from 'node:crypto';
import forge from 'node-forge';
import { InputError } from '../../../streams/index.ts';
import { parseOrThrow } from './parsing.ts';

/** A private key and its certificates. */
export interface CertificateBundle {
  readonly key: KeyObject;
  readonly leaf: X509Certificate;
  /** In the order of the file. */
  readonly chain: readonly X509Certificate[];
}

type KeysAndChain = { keys: KeyObject[]; chain: X509Certificate[] };

const { asn1, pem, pkcs12, pki } = forge;

/** Reads a PEM or PFX file. */
export function readBundle(file: Buffer, password = ''): CertificateBundle {
  const { keys, chain } = file.includes('-----BEGIN ')
    ? parseOrThrow('its PEM is damaged or encrypted', () => readPem(file.toString()))
    : parseOrThrow('it is not a PFX, or is locked with a password', () => readPfx(file, password));
  const [key] = keys;
  if (!key) throw new InputError('it holds no private key: a certificate must be exportable');
  if (keys.length > 1) throw new InputError('it holds more than one private key');
  if (key.asymmetricKeyType !== 'rsa' && key.asymmetricKeyType !== 'ec')
    throw new InputError('its key is neither RSA nor EC');
  const leaf = chain.find((certificate) => certificate.checkPrivateKey(key));
  if (!leaf) throw new InputError('it holds no certificate for its private key');
  return { key, leaf, chain };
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

function readPfx(file: Buffer, password: string): KeysAndChain {
  const bags = openPfx(asn1.fromDer(file.toString('binary')), password).safeContents.flatMap(
    ({ safeBags }) => safeBags,
  );
  const der = (value: forge.asn1.Asn1): Buffer => Buffer.from(asn1.toDer(value).getBytes(), 'binary');
  // The library parses only RSA, and returns anything else as raw ASN.1.
  return {
    keys: bags
      .filter(({ type }) => type !== pki.oids.certBag)
      .map((bag) => der(bag.key ? pki.wrapRsaPrivateKey(pki.privateKeyToAsn1(bag.key)) : bag.asn1))
      .map((key) => createPrivateKey({ key, format: 'der', type: 'pkcs8' })),
    chain: bags
      .filter(({ type }) => type === pki.oids.certBag)
      .map((bag) => new X509Certificate(der(bag.cert ? pki.certificateToAsn1(bag.cert) : bag.asn1))),
  };
}

/** PKCS#12 has two ways to say "no password", which give different keys, and a file does not tell which it used. */
function openPfx(file: forge.asn1.Asn1, password: string): forge.pkcs12.Pkcs12Pfx {
  try {
    return pkcs12.pkcs12FromAsn1(file, true, password);
  } catch (error) {
    if (password) throw error;
    return pkcs12.pkcs12FromAsn1(file, true, null as unknown as string);
  }
}
