import { readFile } from 'node:fs/promises';
import {
  ClientCertificateCredential,
  ClientSecretCredential,
  ManagedIdentityCredential,
  UsernamePasswordCredential,
  WorkloadIdentityCredential,
  type TokenCredential,
} from '@azure/identity';
import { asError, InputError } from '../../../streams/index.ts';
import { bundleOf, readKeysAndChain, serverFirst } from '../content/bundle.ts';
import { VaultError } from '../vault/api.ts';
import type { Cloud, Env, Identity } from './identity.ts';
import { createTransport } from './transport.ts';

/** Gets tokens only for this cloud's vaults, whatever scope a server's challenge names. */
export async function vaultCredential(identity: Identity, cloud: Cloud, env: Env): Promise<TokenCredential> {
  const credential = await credentialFor(identity, cloud, env);
  return {
    getToken: (_scopes, options) =>
      credential.getToken(`https://${cloud.vaultSuffix}/.default`, options).catch((error: unknown) => {
        // The rest of the message holds a time and a trace id.
        const code = /AADSTS\d+/.exec(asError(error).message)?.[0] ?? asError(error).name;
        const failure = new VaultError('unavailable', `cannot sign in with a ${identity.type} (${code})`);
        throw Object.assign(failure, { cause: error });
      }),
  };
}

async function credentialFor(
  identity: Identity,
  { authorityHost }: Cloud,
  env: Env,
): Promise<TokenCredential> {
  // This endpoint is local to the node. Through a proxy it would fail, or give the proxy's own identity.
  if (identity.type === 'managed identity')
    return new ManagedIdentityCredential({ ...createTransport(), clientId: identity.clientId });
  const { tenantId, clientId } = identity;
  const options = {
    ...createTransport(env),
    authorityHost,
    // Otherwise the public cloud is asked about the authority, which a sovereign or private one cannot reach.
    disableInstanceDiscovery: true,
    additionallyAllowedTenants: env.AZURE_ADDITIONALLY_ALLOWED_TENANTS?.split(';').map((each) => each.trim()),
  };
  switch (identity.type) {
    case 'workload identity':
      return new WorkloadIdentityCredential({ ...options, tenantId, clientId, tokenFilePath: identity.path });
    case 'client secret':
      return new ClientSecretCredential(tenantId, clientId, identity.secret, options);
    case 'password': {
      const { username, password } = identity;
      return new UsernamePasswordCredential(tenantId, clientId, username, password, options);
    }
    case 'client certificate': {
      const sendCertificateChain = /^(true|1)$/i.test(env.AZURE_CLIENT_SEND_CERTIFICATE_CHAIN ?? '');
      const certificate = await pemOf(identity.path, identity.password);
      const pem = { certificate, certificatePassword: identity.password };
      return new ClientCertificateCredential(tenantId, clientId, pem, { ...options, sendCertificateChain });
    }
  }
}

/** The SDK takes only PEM. */
async function pemOf(path: string, password: string | undefined): Promise<string> {
  try {
    const file = await readFile(path);
    if (file.includes('-----BEGIN ')) return file.toString();
    const bundle = bundleOf(readKeysAndChain(file, password));
    return [bundle.key.export({ type: 'pkcs8', format: 'pem' }), ...serverFirst(bundle)].join('');
  } catch (error) {
    throw new InputError(`cannot read ${path}: ${asError(error).message}`);
  }
}
