import type { TokenCredential } from '@azure/identity';
import { CertificateClient } from '@azure/keyvault-certificates';
import { KeyClient } from '@azure/keyvault-keys';
import { SecretClient, type SecretClientOptions } from '@azure/keyvault-secrets';
import type { Logger } from 'pino';
import { catchError, from, map, Observable, timeout, type ObservableInput } from 'rxjs';
import { asError } from '../../../streams/index.ts';
import type { Flags } from '../settings.ts';
import type { ObjectType, VaultApi, VaultObject } from '../vault/api.ts';
import { vaultCredential } from './credential.ts';
import { toVaultError, TIMEOUT_MS, vaultPolicy } from './failures.ts';
import { chooseIdentity, type Env } from './identity.ts';
import { createTransport } from './transport.ts';

interface Properties {
  readonly name?: string;
  readonly version?: string;
  readonly enabled?: boolean;
  readonly updatedOn?: Date;
}

interface ObjectClient {
  get(object: VaultObject, abortSignal: AbortSignal): Promise<{ value?: string; properties: Properties }>;
  list(abortSignal: AbortSignal): { byPage(): AsyncIterable<Properties[]> };
}

/** Throws if the identity is set up wrongly. Nothing is sent until a vault is read. */
export async function connectToAzure(
  flags: Flags,
  env: Env,
  log: Logger,
): Promise<(vault: string) => VaultApi> {
  const { identity, cloud } = await chooseIdentity(env, flags.cloudconfig);
  const credential = await vaultCredential(identity, cloud, env);
  const options = { ...createTransport(env), disableChallengeResourceVerification: !!flags.keyVaultUrl };
  log.info({ identity: identity.type, clientId: identity.clientId, ...cloud }, 'chose an Azure identity');

  return (vault) => {
    const url = (flags.keyVaultUrl ?? `https://{vault}.${cloud.vaultSuffix}`).replaceAll('{vault}', vault);
    const clients = clientsFor(url, credential, options);
    const call = <T>(send: (signal: AbortSignal) => ObservableInput<T>): Observable<T> =>
      abortable(send).pipe(
        timeout({ each: TIMEOUT_MS }),
        catchError((error: unknown) => {
          const failure = toVaultError(error);
          const signIn = failure.cause ? asError(failure.cause).message : undefined;
          log.debug({ vault, cause: failure.message, signIn }, 'vault request failed');
          throw failure;
        }),
      );
    const updatedMs = ({ updatedOn }: Properties): number => updatedOn?.getTime() ?? 0;
    return {
      get: (object) =>
        call((signal) => clients[object.type].get(object, signal)).pipe(
          map(({ value = '', properties }) => ({
            id: properties.version ?? '',
            value,
            updatedMs: updatedMs(properties),
          })),
        ),
      list: (type) =>
        call((signal) => clients[type].list(signal).byPage()).pipe(
          map((page) =>
            page
              .filter(({ enabled }) => enabled)
              .map((each) => [each.name?.toLowerCase() ?? '', updatedMs(each)] as const),
          ),
        ),
    };
  };
}

function clientsFor(
  url: string,
  credential: TokenCredential,
  common: SecretClientOptions,
): Record<ObjectType, ObjectClient> {
  const options = (): SecretClientOptions & { serviceVersion: '2025-07-01' } => ({
    ...common,
    // Sovereign clouds get a new version late, so an upgrade of the SDK must not choose one.
    serviceVersion: '2025-07-01',
    // The SDK would retry one request at a time, where a 429 is meant for the whole vault.
    retryOptions: { maxRetries: 0 },
    additionalPolicies: [{ position: 'perCall', policy: vaultPolicy(url) }],
  });
  const secrets = new SecretClient(url, credential, options());
  const certificates = new CertificateClient(url, credential, options());
  const keys = new KeyClient(url, credential, options());
  const base64 = (bytes: Uint8Array = new Uint8Array()): string => Buffer.from(bytes).toString('base64');

  return {
    secrets: {
      get: ({ name, version }, abortSignal) => secrets.getSecret(name, { version, abortSignal }),
      list: (abortSignal) => secrets.listPropertiesOfSecrets({ abortSignal }),
    },
    certificates: {
      get: async ({ name, version }, abortSignal) => {
        const { cer, properties } = await (version
          ? certificates.getCertificateVersion(name, version, { abortSignal })
          : certificates.getCertificate(name, { abortSignal }));
        return { value: base64(cer), properties };
      },
      list: (abortSignal) => certificates.listPropertiesOfCertificates({ abortSignal }),
    },
    keys: {
      get: async ({ name, version }, abortSignal) => {
        const { key, properties } = await keys.getKey(name, { version, abortSignal });
        return { value: base64(key?.n), properties };
      },
      list: (abortSignal) => keys.listPropertiesOfKeys({ abortSignal }),
    },
  };
}

function abortable<T>(send: (signal: AbortSignal) => ObservableInput<T>): Observable<T> {
  return new Observable((subscriber) => {
    const controller = new AbortController();
    subscriber.add(() => controller.abort());
    return from(send(controller.signal)).subscribe(subscriber);
  });
}
