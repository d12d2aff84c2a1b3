import { createPrivateKey, X509Certificate, type KeyObject } from 'node:crypto';
import forge from 'node-forge';

export interface KeysAndChain {
  readonly keys: readonly KeyObject[];
  /** In the order of the file. */
  readonly chain: readonly X509Certificate[];
}

type Asn1 = forge.asn1.Asn1;

/** The part of the library that its types leave out. */
interface PasswordCiphers {
  getCipher(oid: string, parameters: Asn1, password: string): forge.cipher.BlockCipher;
}

const { asn1, pkcs12, pki, util } = forge;

/** Node's `parsePKCS12` refuses the RC2 files that OpenSSL 1 wrote by default, so `node-forge` opens them all. */
export function readPfx(file: Buffer, password: string): KeysAndChain {
  const parsed = asn1.fromDer(file.toString('binary'));
  try {
    return open(parsed, password);
  } catch (error) {
    if (password) throw error;
    // PKCS#12 has two ways to say "no password", which give different keys, and a file does not tell which it used.
    return open(parsed, null as unknown as string);
  }
}

function open(file: Asn1, password: string): KeysAndChain {
  const keys = pkcs12
    .pkcs12FromAsn1(file, true, password)
    .safeContents.flatMap(({ safeBags }) => safeBags)
    .filter(({ type }) => type !== pki.oids.certBag)
    // The library parses only RSA, and returns any other key as raw ASN.1.
    .map((bag) => asn1.toDer(bag.key ? pki.wrapRsaPrivateKey(pki.privateKeyToAsn1(bag.key)) : bag.asn1))
    .map((der) =>
      createPrivateKey({ key: Buffer.from(der.getBytes(), 'binary'), format: 'der', type: 'pkcs8' }),
    );
  return { keys, chain: certificatesIn(file, password) };
}

/**
 * The library gives certificates only in parsed form, and encoding one again can break its signature. So their bytes
 * are taken from the file, which the library has verified. RFC 7292 has the structures.
 */
function certificatesIn(file: Asn1, password: string): X509Certificate[] {
  const authenticatedSafe = asn1.fromDer(bytesOf(child(file, 1, 1, 0)));
  return childrenOf(authenticatedSafe)
    .map((contentInfo) =>
      oidOf(contentInfo) === pki.oids.data
        ? bytesOf(child(contentInfo, 1, 0))
        : decrypt(child(contentInfo, 1, 0, 1), password),
    )
    .flatMap((safeContents) => childrenOf(asn1.fromDer(safeContents)))
    .filter((bag) => oidOf(bag) === pki.oids.certBag)
    .map((bag) => new X509Certificate(Buffer.from(bytesOf(child(bag, 1, 0, 1, 0)), 'binary')));
}

function decrypt(encryptedContentInfo: Asn1, password: string): string {
  const algorithm = child(encryptedContentInfo, 1);
  const { pbe } = pki as unknown as { pbe: PasswordCiphers };
  const cipher = pbe.getCipher(oidOf(algorithm), child(algorithm, 1), password);
  cipher.update(util.createBuffer(bytesOf(child(encryptedContentInfo, 2))));
  if (!cipher.finish()) throw new Error('cannot decrypt');
  return cipher.output.getBytes();
}

function childrenOf({ value }: Asn1): Asn1[] {
  return Array.isArray(value) ? value : [];
}

function child(node: Asn1, ...path: number[]): Asn1 {
  return path.reduce((parent, position) => {
    const found = childrenOf(parent)[position];
    if (!found) throw new Error('damaged');
    return found;
  }, node);
}

/** Of a structure that starts with an object identifier. */
function oidOf(node: Asn1): string {
  return asn1.derToOid(bytesOf(child(node, 0)));
}

/** BER may split an octet string into parts. */
function bytesOf({ value }: Asn1): string {
  return Array.isArray(value) ? value.map(bytesOf).join('') : value;
}
