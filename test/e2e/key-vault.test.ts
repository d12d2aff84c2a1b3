import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { AzureKeyVaultSecret } from '../../src/reconcilers/key-vault/kind.ts';
import { Event } from '../../src/streams/index.ts';
import { certificate, pfx } from '../support/certificates.ts';
import { times } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { polls, secretData } from '../support/vault-outputs.ts';
import { startConnectProxy } from '../support/vault-proxy.ts';
import { HOSTS, OPEN_ACCESS, startVaultServer, TENANT, vaultSecret } from '../support/vault-server.ts';

describeWith([], 'Key Vault identities and quiet', () => {
  const principal = { AZURE_TENANT_ID: TENANT, AZURE_CLIENT_ID: 'app' };
  const scope = 'https://vault.azure.net/.default';
  let box, azure;

  const start = ({ env = {}, args = [], nodeArgs = [] } = {}) =>
    box.startWeir({ nodeArgs, args: [...azure.args, ...args], env: { ...azure.env, ...env } });
  async function file(name, content) {
    await writeFile(join(azure.folder, name), content);
    return join(azure.folder, name);
  }

  /** Returns how a Weir that was started so asked for the token with which it read a new value. */
  async function signIn(options) {
    const value = azure.vault().setSecret('probe', '');
    azure.vault().setSecret('probe', value);
    const weir = await start(options);
    await eventually(async () => expect(await secretData(box, 'default/probe')).toEqual({ value }));
    await weir.stop();
    return azure.signIns.at(-1);
  }

  beforeAll(async () => {
    azure = await startVaultServer();
    box = await startSandbox({ sections: ['keyVault'], crds: ['key-vault'] });
    await box.configure({ keyVault: { access: OPEN_ACCESS, pollInterval: '300ms' } });
    await box.apply(vaultSecret('probe'));
  });
  afterAll(() => Promise.all([box?.stop(), azure?.stop()]));

  test('a managed identity in a sovereign cloud gets a token for that cloud, whatever the challenge asks', async () => {
    const env = { AZURE_CLIENT_ID: 'assigned', AZURE_ENVIRONMENT: 'AzureChinaCloud' };
    expect(await signIn({ env })).toMatchObject({
      client_id: 'assigned',
      resource: 'https://vault.azure.cn',
    });
  });

  test('a workload identity presents its token file', async () => {
    const env = {
      ...principal,
      AUTH_TYPE: 'environment-azidentity',
      AZURE_FEDERATED_TOKEN_FILE: await file('token', 'projected\n'),
    };
    expect(await signIn({ env })).toMatchObject({ client_id: 'app', client_assertion: 'projected', scope });
  });

  test('a service principal presents its secret', async () => {
    const env = { ...principal, AZURE_CLIENT_SECRET: 'right\n' };
    expect(await signIn({ env })).toMatchObject({ client_id: 'app', client_secret: 'right', scope });
  });

  test('a cloud config signs in with its PFX', async () => {
    const issued = certificate('app', { keyType: 'rsa' });
    const aadClientCertPath = await file('app.pfx', pfx(issued, { password: 'locked' }));
    const config = {
      tenantId: TENANT,
      aadClientId: 'node',
      aadClientCertPath,
      aadClientCertPassword: 'locked',
    };
    const args = ['--cloudconfig', await file('azure.json', JSON.stringify(config))];
    const { client_id, client_assertion } = await signIn({ args, env: { AUTH_TYPE: 'azureCloudConfig' } });
    const header = JSON.parse(Buffer.from(client_assertion.split('.')[0], 'base64url').toString());
    expect(client_id).toBe('node');
    expect(Buffer.from(header['x5t#S256'], 'base64url')).toEqual(
      Buffer.from(issued.fingerprint.replaceAll(':', ''), 'hex'),
    );
  });

  const secret = { ...principal, AZURE_CLIENT_SECRET: 'right' };
  test.each([
    ['takes the sign-in and the vault', secret, [HOSTS.login, HOSTS.vault]],
    ['leaves out the subdomains of a NO_PROXY entry', { ...secret, NO_PROXY: 'vault.test' }, [HOSTS.login]],
    ['leaves out a login host in no_proxy', { ...secret, no_proxy: 'other, .azure.test' }, [HOSTS.vault]],
    ["never takes a managed identity's endpoint", {}, [HOSTS.vault]],
  ])('HTTPS_PROXY %s', async (_, variables, proxied) => {
    const { port } = new URL(azure.url);
    const proxy = await startConnectProxy(port);
    const env = {
      ...variables,
      HTTPS_PROXY: proxy.address,
      AZURE_AUTHORITY_HOST: `https://${HOSTS.login}:${port}`,
      IDENTITY_ENDPOINT: `https://${HOSTS.identity}:${port}/identity`,
    };
    const args = ['--key-vault-url', `https://{vault}.vault.test:${port}/{vault}`];
    await signIn({ env, args, nodeArgs: azure.nodeArgs }).finally(proxy.stop);
    expect([...proxy.hosts].sort()).toEqual(proxied);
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

  test('500 resources are quiet over ten polls and a restart, and a rotation is one Event for each user', async () => {
    const vault = azure.vault('large');
    const namespace = 'quiet';
    vault.now = () => Date.now() - 3_600_000;
    await box.namespace(namespace);
    for (let i = 0; i < 125; i++) vault.setSecret(`s${i}`, `value ${i}`);
    await times(500, (i) =>
      box.create(
        AzureKeyVaultSecret,
        vaultSecret(`r${i}`, { namespace, vault: 'large', object: { name: `s${i % 125}` } }),
      ),
    );
    const events = () => box.list(Event, { namespace });
    const writes = async () => (await box.writes()).filter((write) => write.namespace === namespace);

    let weir = await start();
    await eventually(async () => (await writes()).length >= 1500, { everyMs: 500, timeoutMs: 100_000 });
    const from = azure.requests.length;
    await polls(azure, 10, 'large');
    const requests = azure.requests.slice(from).filter((request) => request.vault === 'large');
    expect(requests.length / requests.filter(({ startsList }) => startsList).length).toBeLessThan(0.05 * 500);
    await weir.stop();
    const restartedAt = azure.requests.length;
    weir = await start();
    await eventually(() => new Set(azure.requests.slice(restartedAt).map(({ name }) => name)).size > 126);
    await polls(azure, 2, 'large');
    await weir.settled();
    // For each resource: its Secret, its status and its Event.
    expect(await writes()).toHaveLength(1500);
    expect((await events()).map(({ reason }) => reason)).toEqual(Array(500).fill('Created'));

    // The last page, past the empty one.
    vault.now = Date.now;
    vault.setSecret('s124', 'rotated');
    await eventually(async () => (await writes()).length >= 1512, { everyMs: 200 });
    await polls(azure, 2, 'large');
    const news = (await events()).filter(({ reason }) => reason !== 'Created');
    expect(news.map(({ involvedObject }) => involvedObject.name).sort()).toEqual([
      'r124',
      'r249',
      'r374',
      'r499',
    ]);
    expect(await secretData(box, 'quiet/r499')).toEqual({ value: 'rotated' });
    expect(await writes()).toHaveLength(1512);
  }, 240_000);
});
