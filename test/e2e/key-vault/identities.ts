import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { AzureKeyVaultSecret } from '../../../src/reconcilers/key-vault/kind.ts';
import { certificate, pfx } from '../../support/certificates.ts';
import { eventually } from '../../support/eventually.ts';
import { secretData } from '../../support/vault-outputs.ts';
import { startConnectProxy } from '../../support/vault-proxy.ts';
import { HOSTS, TENANT, vaultSecret } from '../../support/vault-server.ts';

/** Each test starts a Weir of its own, with one identity and one setting of the proxy. No other Weir may be running. */
export function identityTests(servers) {
  const principal = { AZURE_TENANT_ID: TENANT, AZURE_CLIENT_ID: 'app' };
  const scope = 'https://vault.azure.net/.default';
  let box, azure;

  const start = ({ env = {}, args = [], nodeArgs = [] } = {}) =>
    box.startWeir({ nodeArgs, args: [...azure.args, ...args], env: { ...azure.env, ...env } });
  async function file(name, content) {
    await writeFile(join(azure.folder, name), content);
    return join(azure.folder, name);
  }

  /** Returns how a Weir that was started so asked for the token with which it read a new value, and the proxied hosts. */
  async function signIn({ env, args = [] }) {
    const value = azure.vault().setSecret('probe', '');
    azure.vault().setSecret('probe', value);
    const { port } = new URL(azure.url);
    const proxy = await startConnectProxy(port);
    const weir = await start({
      env: {
        ...env,
        HTTPS_PROXY: proxy.address,
        AZURE_AUTHORITY_HOST: `https://${HOSTS.login}:${port}`,
        IDENTITY_ENDPOINT: `https://${HOSTS.identity}:${port}/identity`,
      },
      args: [...args, '--key-vault-url', `https://{vault}.vault.test:${port}/{vault}`],
      nodeArgs: azure.nodeArgs,
    });
    try {
      await eventually(async () => expect(await secretData(box, 'default/probe')).toEqual({ value }));
    } finally {
      await weir.stop();
      await proxy.stop();
    }
    return { ...azure.signIns.at(-1), proxied: [...proxy.hosts].sort() };
  }

  beforeAll(() => {
    ({ box, azure } = servers());
    return box.apply(vaultSecret('probe'));
  });

  test('a managed identity gets a token for its own cloud, whatever the challenge asks, and never through HTTPS_PROXY', async () => {
    const env = { AZURE_CLIENT_ID: 'assigned', AZURE_ENVIRONMENT: 'AzureChinaCloud' };
    expect(await signIn({ env })).toMatchObject({
      client_id: 'assigned',
      resource: 'https://vault.azure.cn',
      proxied: [HOSTS.vault],
    });
  });

  test('a workload identity presents its token file, and HTTPS_PROXY takes the sign-in and the vault', async () => {
    const env = {
      ...principal,
      AUTH_TYPE: 'environment-azidentity',
      AZURE_FEDERATED_TOKEN_FILE: await file('token', 'projected\n'),
    };
    expect(await signIn({ env })).toMatchObject({
      client_id: 'app',
      client_assertion: 'projected',
      scope,
      proxied: [HOSTS.login, HOSTS.vault],
    });
  });

  test('a service principal presents its secret, and NO_PROXY covers the subdomains of an entry', async () => {
    const env = { ...principal, AZURE_CLIENT_SECRET: 'right\n', NO_PROXY: 'vault.test' };
    expect(await signIn({ env })).toMatchObject({
      client_id: 'app',
      client_secret: 'right',
      scope,
      proxied: [HOSTS.login],
    });
  });

  test('a cloud config signs in with its PFX, and no_proxy leaves out the login host', async () => {
    const issued = certificate('app', { keyType: 'rsa' });
    const aadClientCertPath = await file('app.pfx', pfx(issued, { password: 'locked' }));
    const config = {
      tenantId: TENANT,
      aadClientId: 'node',
      aadClientCertPath,
      aadClientCertPassword: 'locked',
    };
    const args = ['--cloudconfig', await file('azure.json', JSON.stringify(config))];
    const env = { AUTH_TYPE: 'azureCloudConfig', no_proxy: 'other, .azure.test' };
    const { client_id, client_assertion, proxied } = await signIn({ args, env });
    const header = JSON.parse(Buffer.from(client_assertion.split('.')[0], 'base64url').toString());
    expect([client_id, proxied]).toEqual(['node', [HOSTS.vault]]);
    expect(Buffer.from(header['x5t#S256'], 'base64url')).toEqual(
      Buffer.from(issued.fingerprint.replaceAll(':', ''), 'hex'),
    );
  });

  test("an identity that is set up wrongly shows in the config's status, and a refused one on the resource", async () => {
    const broken = await start({ env: { AZURE_CLIENT_SECRET: 'right' } });
    const message = 'a client secret needs AZURE_TENANT_ID and AZURE_CLIENT_ID';
    await eventually(async () =>
      expect(await box.section('keyVault')).toMatchObject({ state: 'Degraded', message }),
    );
    await broken.stop();

    const refused = await start({ env: { ...principal, AZURE_CLIENT_SECRET: 'wrong' } });
    await eventually(async () =>
      expect((await box.events(AzureKeyVaultSecret, 'default/probe')).at(-1).message).toBe(
        'cannot read main/secrets/probe: cannot sign in with a client secret (AADSTS7000215)',
      ),
    );
    await refused.stop();
  });
}
