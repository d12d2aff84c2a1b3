import { createPrivateKey, X509Certificate } from 'node:crypto';
import { InputError, type Secret } from '../../../../streams/index.ts';
import type { ConfigFile } from '../config/site.ts';
import { nameFor } from '../config/syntax.ts';

export type SecretContents = Pick<Secret, 'type' | 'data'>;

export interface SecretFile {
  readonly file?: ConfigFile;
  readonly error?: InputError;
}

export function contentsOf({ type, data }: Secret): SecretContents {
  return { type, data };
}

export function certificateIn(key: string, secret: SecretContents | undefined): SecretFile {
  const error = checkSecretType(key, secret, 'kubernetes.io/tls');
  if (error) return { error };
  try {
    const chain = textAt(secret, 'tls.crt');
    const privateKey = createPrivateKey(textAt(secret, 'tls.key'));
    if (!new X509Certificate(chain).checkPrivateKey(privateKey))
      return { error: invalid(key, 'has a key that does not match its certificate') };
    const pem = String(privateKey.export({ type: 'pkcs8', format: 'pem' }));
    return { file: fileOf(`${pem}${chain}\n`, 'pem') };
  } catch {
    return { error: invalid(key, 'does not hold a PEM certificate and an unencrypted PEM key') };
  }
}

/** A bad Secret gives a file with no users, so that authentication stays on and nobody passes it. */
export function usersIn(key: string, secret: SecretContents | undefined): SecretFile {
  const users = textAt(secret, 'htpasswd');
  const error =
    checkSecretType(key, secret, 'nginx.org/htpasswd') ??
    (users ? undefined : invalid(key, 'has no htpasswd'));
  return { error, file: fileOf(error ? '' : `${users}\n`, 'htpasswd') };
}

const invalid = (key: string, why: string): InputError => new InputError(`Secret ${key} ${why}`);

function checkSecretType(
  key: string,
  secret: SecretContents | undefined,
  type: string,
): InputError | undefined {
  if (!secret) return invalid(key, 'does not exist');
  return secret.type === type ? undefined : invalid(key, `is not of type ${type}`);
}

function textAt(secret: SecretContents | undefined, name: string): string {
  return Buffer.from(secret?.data?.[name] ?? '', 'base64')
    .toString()
    .trim();
}

function fileOf(content: string, extension: string): ConfigFile {
  return { name: `${nameFor(content)}.${extension}`, content };
}
