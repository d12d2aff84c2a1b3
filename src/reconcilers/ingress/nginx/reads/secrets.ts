import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { InputError, type Secret } from '../../../../streams/index.ts';
import type { Trust } from '../config/resolved.ts';
import { fileOf, type ConfigFile } from '../config/syntax.ts';
import type { Dialect } from '../model/defaults.ts';
import type { Groups } from '../model/options.ts';

const MAX_USERS_BYTES = 262_144;
const MAX_BCRYPT_COST = 12;
const MAX_ROUNDS = 100_000;

export type SecretContents = Pick<Secret, 'type' | 'data'>;

type UsersFormat = NonNullable<NonNullable<Groups['basicAuth']>['format']>;

export interface SecretFile {
  readonly file?: ConfigFile;
  readonly error?: InputError;
}

export function contentsOf({ type, data }: Secret): SecretContents {
  return { type, data };
}

/** ingress-nginx takes a Secret of any type. */
export function certificateIn(key: string, secret: SecretContents | undefined, dialect: Dialect): SecretFile {
  const error = checkSecretType(
    key,
    secret,
    dialect === 'ingress-nginx' ? secret?.type : 'kubernetes.io/tls',
  );
  return error ? { error } : keyPairIn(key, secret);
}

function keyPairIn(key: string, secret: SecretContents | undefined): SecretFile {
  try {
    const chain = textAt(secret, 'tls.crt');
    const privateKey = createPrivateKey(textAt(secret, 'tls.key'));
    const leaf = new X509Certificate(chain);
    if (!leaf.checkPrivateKey(privateKey))
      return { error: invalid(key, 'has a key that does not match its certificate') };
    const pem = String(privateKey.export({ type: 'pkcs8', format: 'pem' }));
    return { file: { ...fileOf(`${pem}${chain}\n`, 'pem'), expiresAt: leaf.validToDate.getTime() } };
  } catch {
    return { error: invalid(key, 'does not hold a PEM certificate and an unencrypted PEM key') };
  }
}

/** What NGINX shows to a backend. Undefined if the Secret has only a CA. Throws an `InputError`. */
export function clientCertificateIn(key: string, secret: SecretContents | undefined): ConfigFile | undefined {
  if (!secret) throw invalid(key, 'does not exist');
  if (!textAt(secret, 'tls.crt') && !textAt(secret, 'tls.key')) return undefined;
  const { file, error } = keyPairIn(key, secret);
  if (error) throw error;
  return file && { ...file, expiresAt: undefined };
}

/** Throws an `InputError`. */
export function trustIn(key: string, secret: SecretContents | undefined): Trust {
  if (!secret) throw invalid(key, 'does not exist');
  const [pem, crl] = [textAt(secret, 'ca.crt'), textAt(secret, 'ca.crl')];
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g);
  if (!blocks) throw invalid(key, 'has no PEM certificate in ca.crt');
  try {
    const authorities = fileOf(blocks.map((block) => new X509Certificate(block).toString()).join(''), 'crt');
    if (crl) createSecureContext({ crl });
    return { authorities, revocations: crl ? fileOf(`${crl}\n`, 'crl') : undefined };
  } catch {
    throw invalid(key, 'has a ca.crt or ca.crl that cannot be read');
  }
}

function usersText(secret: SecretContents | undefined, format: UsersFormat): string {
  if (format !== 'auth-map') return textAt(secret, format === 'htpasswd' ? format : 'auth');
  return Object.keys(secret?.data ?? {})
    .map((user) => `${user}:${textAt(secret, user).split(/\s/)[0]}`)
    .join('\n');
}

/** A bad Secret gives a file with no users, so that authentication stays on and nobody passes it. */
export function usersIn(
  key: string,
  secret: SecretContents | undefined,
  format: UsersFormat = 'auth-file',
  hasCrypt = true,
): SecretFile {
  const users = usersText(secret, format);
  const error =
    checkSecretType(key, secret, format === 'htpasswd' ? 'nginx.org/htpasswd' : secret?.type) ??
    (users
      ? undefined
      : invalid(
          key,
          `has no ${{ htpasswd: 'htpasswd', 'auth-file': 'key called auth', 'auth-map': 'users' }[format]}`,
        ));
  if (error) return { error, file: fileOf('', 'htpasswd') };
  if (users.length > MAX_USERS_BYTES)
    return {
      error: invalid(key, `has an htpasswd of more than ${MAX_USERS_BYTES} bytes`),
      file: fileOf('', 'htpasswd'),
    };
  const lines = users.split(/[\r\n]+/);
  const isUsable = hasCrypt ? isCheapHash : isBuiltInHash;
  const usable = lines.filter((line) => line.startsWith('#') || isUsable(line.split(':')[1] ?? ''));
  const why = hasCrypt
    ? `has password hashes that are too slow or of an unknown kind, and their users cannot sign in: use apr1, bcrypt with a cost of at most ${MAX_BCRYPT_COST}, or SHA-crypt with at most ${MAX_ROUNDS} rounds`
    : 'has password hashes, such as bcrypt or SHA-crypt, that this NGINX cannot check, and their users cannot sign in: make them again with htpasswd -m';
  return {
    error: usable.length < lines.length ? invalid(key, why) : undefined,
    file: fileOf(`${usable.join('\n')}\n`, 'htpasswd'),
  };
}

/** Those that NGINX checks without the C library's crypt(). */
function isBuiltInHash(hash: string): boolean {
  return /^(\$apr1\$|\{(PLAIN|SS?HA)\}|$)/.test(hash);
}

/** A worker serves nobody while it hashes a password, and a hash names its own cost. */
function isCheapHash(hash: string): boolean {
  if (/^\$2[abxy]\$/.test(hash)) return Number(hash.split('$')[2]) <= MAX_BCRYPT_COST;
  if (/^\$[56]\$/.test(hash))
    return Number(/^...rounds=([^$]*)/.exec(hash)?.[1] ?? 0) <= MAX_ROUNDS && !/^...rounds=\D/.test(hash);
  return /^(\$(apr1|1|y\$j9T)\$|[^$_]|$)/.test(hash);
}

const invalid = (key: string, why: string): InputError => new InputError(`Secret ${key} ${why}`);

function checkSecretType(
  key: string,
  secret: SecretContents | undefined,
  type: string | undefined,
): InputError | undefined {
  if (!secret) return invalid(key, 'does not exist');
  return secret.type === type ? undefined : invalid(key, `is not of type ${type}`);
}

function textAt(secret: SecretContents | undefined, name: string): string {
  return Buffer.from(secret?.data?.[name] ?? '', 'base64')
    .toString()
    .trim();
}
