import { createHash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { AzureKeyVaultSecret } from '../../src/reconcilers/key-vault/kind.ts';
import { ConfigMap, Event, ownerReference, Secret } from '../../src/streams/index.ts';
import { authority, certificate } from '../support/certificates.ts';
import { times } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { firstConfig } from '../support/first-config.ts';
import { startGarbageCollector } from '../support/garbage-collector.ts';
import { startSandbox, upstreamCrds, upstreamYaml } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { polls, reasonsOn, secretData } from '../support/vault-outputs.ts';
import { OPEN_ACCESS, startVaultServer, vaultSecret } from '../support/vault-server.ts';
import { identityTests } from './key-vault/identities.ts';

describeWith(['kube-controller-manager'], 'Key Vault', () => {
  const settings = { pollInterval: '500ms', access: OPEN_ACCESS };
  let box, collector, azure, vault, weir;

  const start = async () => (weir = await box.startWeir({ args: azure.args, env: azure.env }));
  const holds = (name, data) =>
    eventually(async () => expect(await secretData(box, `default/${name}`)).toEqual(data));
  const says = (name, ...reasons) =>
    eventually(async () => expect(await reasonsOn(box, `default/${name}`)).toEqual(reasons));
  const owners = async (name) =>
    ((await box.get(Secret, `default/${name}`)).metadata.ownerReferences ?? []).map((each) => each.name);
  const edit = (name, patch) => box.patch(AzureKeyVaultSecret, `default/${name}`, patch);
  const remove = (name) => box.delete(AzureKeyVaultSecret, `default/${name}`);
  const into = (name, dataKey) => ({ output: { secret: { name, dataKey } } });
  const secret = (name, stringData, metadata = {}, type = undefined) =>
    box.create(Secret, { metadata: { name, namespace: 'default', ...metadata }, stringData, type });
  /** Waits until the vault has been asked for this secret a few more times. */
  const askedAgain = (name, from = azure.requests.length) =>
    eventually(() => azure.requests.slice(from).filter((request) => request.name === name).length >= 3);
  async function configure(section) {
    await box.configure({ keyVault: { ...settings, ...section } });
    await box.section('keyVault');
  }

  beforeAll(async () => {
    azure = await startVaultServer();
    vault = azure.vault();
    box = await startSandbox({
      sections: ['keyVault'],
      crds: ['key-vault'],
      upstream: 'key-vault',
    });
    collector = startGarbageCollector(box.plane);
    await firstConfig(box, { keyVault: settings });
  });
  afterAll(() => Promise.all([collector?.stop(), box?.stop(), azure?.stop()]));

  describe('identities', () => identityTests(() => ({ box, azure })));

  // These stay through the polls, edits of the config and restarts of the tests that follow.
  const quiet = {
    events: () => box.list(Event, { namespace: 'quiet' }),
    writes: async () => (await box.writes()).filter(({ namespace }) => namespace === 'quiet'),
    requests: () => azure.requests.slice(quiet.since).filter((request) => request.vault === 'large'),
  };

  test('500 resources over 125 secrets are synced', async () => {
    const large = azure.vault('large');
    large.now = () => Date.now() - 3_600_000;
    for (let i = 0; i < 125; i++) large.setSecret(`s${i}`, `value ${i}`);
    await box.namespace('quiet');
    const resource = (i) =>
      vaultSecret(`r${i}`, { namespace: 'quiet', vault: 'large', object: { name: `s${i % 125}` } });
    await Promise.all([start(), times(500, (i) => box.create(AzureKeyVaultSecret, resource(i)))]);
    await eventually(async () => (await quiet.writes()).length >= 1500, { everyMs: 500, timeoutMs: 200_000 });
    quiet.since = azure.requests.length;
  }, 240_000);

  test('syncs each type of object, to Secrets and ConfigMaps', async () => {
    const issued = certificate('shop.example.com', {
      keyType: 'rsa',
      issuer: authority('Root', { keyType: 'rsa' }),
    });
    const old = vault.setSecret('db', ' hunter1\n');
    vault.setSecret('db', 'hunter2');
    vault.setSecret('many', 'user: alice\nport: 5432');
    const pinned = vault.setCertificate('cert', issued, 'aes256');
    vault.setKey('signing', issued.privateKey);
    const both = (name, fields) => ({ secret: { name, ...fields }, configMap: { name, dataKey: 'value' } });
    await box.apply([
      vaultSecret('db', { vault: 'Main', object: { name: 'DB' } }),
      vaultSecret('pinned', {
        object: { name: 'db', version: old },
        output: { ...into('pinned', 'value').output, transform: ['trim'] },
      }),
      vaultSecret('many', {
        object: { type: 'multi-key-value-secret', contentType: 'application/x-yaml' },
        output: both('many'),
      }),
      vaultSecret('cert', {
        object: { type: 'certificate', version: pinned },
        output: both('cert', { type: 'kubernetes.io/tls' }),
      }),
      vaultSecret('signing', {
        object: { type: 'key' },
        output: { configMap: { name: 'signing', dataKey: 'n' } },
      }),
    ]);

    await holds('db', { value: 'hunter2' });
    await holds('pinned', { value: 'hunter1' });
    await holds('many', { user: 'alice', port: '5432' });
    await holds('cert', {
      'tls.crt': issued.chain.join(''),
      'tls.key': issued.privateKey.export({ type: 'pkcs1', format: 'pem' }),
    });
    await eventually(async () => {
      expect((await box.get(ConfigMap, 'default/many')).data).toEqual({ user: 'alice', port: '5432' });
      expect((await box.get(ConfigMap, 'default/cert')).data).toEqual({ value: issued.cert });
      const modulus = Buffer.from(issued.privateKey.export({ format: 'jwk' }).n, 'base64url');
      expect((await box.get(ConfigMap, 'default/signing')).binaryData).toEqual({
        n: modulus.toString('base64'),
      });
      const hash = expect.stringMatching(/^[0-9a-f]{32}$/);
      expect((await box.get(AzureKeyVaultSecret, 'default/many')).status).toEqual({
        secretName: 'many',
        secretHash: hash,
        configMapName: 'many',
        configMapHash: hash,
        lastAzureUpdate: expect.any(String),
      });
    });
    await says('db', 'Created');
    expect(azure.requests[0].status).toBe(401);
  });

  test('a rotation is one Event, also with two outputs, and a dropped key is pruned', async () => {
    vault.setSecret('many', 'user: bob');
    await holds('many', { user: 'bob' });
    await eventually(async () =>
      expect((await box.get(ConfigMap, 'default/many')).data).toEqual({ user: 'bob' }),
    );
    await weir.settled();
    await says('many', 'Created', 'Created', 'Updated');
  });

  test('certificates and keys are polled by their own lists', async () => {
    const other = azure.vault('lists');
    other.now = () => Date.now() - 3_600_000;
    const [first, second] = [0, 1].map(() => certificate('a.example.com', { keyType: 'rsa' }));
    for (const name of ['a', 'b']) {
      other.setCertificate(name, first);
      other.setKey(name, first.privateKey);
      for (const type of ['certificate', 'key'])
        await box.apply(vaultSecret(`${type}-${name}`, { vault: 'lists', object: { name, type } }));
    }
    const listed = (collection) =>
      azure.requests.some(
        (each) => each.vault === 'lists' && each.collection === collection && each.startsList,
      );
    await eventually(() => listed('certificates') && listed('keys'));
    other.now = Date.now;
    other.setCertificate('a', second);
    other.setKey('a', second.privateKey);
    await holds('certificate-a', { value: second.cert });
    await says('key-a', 'Created', 'Updated');
  });

  test('an edited or deleted output is repaired, and an annotation forces a refresh, with no poll', async () => {
    await configure({ pollInterval: '1h' });
    await box.patch(Secret, 'default/db', { stringData: { value: 'edited' } });
    await holds('db', { value: 'hunter2' });
    await box.delete(Secret, 'default/db');
    await holds('db', { value: 'hunter2' });

    vault.setSecret('db', 'hunter3');
    await edit('db', { metadata: { annotations: { 'kube-weir.dev/refresh': '1' } } });
    await holds('db', { value: 'hunter3' });
    await says('db', 'Created', 'Updated', 'Created', 'Updated');
  });

  test('weir why takes the short name of the kind', async () => {
    const { stdout } = await box.weir('why', 'akvs/db', '--debug-address', new URL(weir.debugUrl).host);
    expect(stdout).toContain('update Secret default/db');
  });

  test("a resource's own interval polls its object, while the vault is not polled", async () => {
    await configure({ pollInterval: '1h', minPollInterval: '100ms' });
    vault.setSecret('often', 'first');
    await box.apply(vaultSecret('often', { annotations: { 'kube-weir.dev/poll-interval': '100ms' } }));
    await holds('often', { value: 'first' });
    vault.setSecret('often', 'second');
    await holds('often', { value: 'second' });
    await remove('often');
    await holds('often', undefined);
    await configure();
  });

  test('a renamed output goes only once the new one is there, and a removed one clears status', async () => {
    await edit('pinned', { spec: into('Not A Name', 'value') });
    await says('pinned', 'Created', 'ErrInvalidSpec');
    await weir.settled();
    await holds('pinned', { value: 'hunter1' });
    await edit('pinned', { spec: into('renamed', 'other') });
    await holds('renamed', { other: 'hunter1' });
    await holds('pinned', undefined);
    await edit('pinned', { spec: { output: null } });
    await holds('renamed', undefined);
    expect((await box.get(AzureKeyVaultSecret, 'default/pinned')).status.secretName).toBeUndefined();
  });

  test("resources share someone else's Secret, a clash is reported, and nothing foreign is lost", async () => {
    await secret('shared', { theirs: 'x' }, { labels: { team: 'theirs' }, annotations: { note: 'theirs' } });
    for (const name of ['one', 'two', 'three']) vault.setSecret(name, name);
    await box.apply([
      vaultSecret('one', { ...into('shared', 'one'), labels: { team: 'ours', app: 'shop' } }),
      vaultSecret('two', into('shared', 'two')),
    ]);
    await holds('shared', { theirs: 'x', one: 'one', two: 'two' });
    expect((await box.get(Secret, 'default/shared')).metadata.labels).toEqual({
      team: 'theirs',
      app: 'shop',
    });
    await box.apply(vaultSecret('three', into('shared', 'two')));
    await says('three', 'ErrKeyClash');

    await remove('two');
    await holds('shared', { theirs: 'x', one: 'one', two: 'three' });
    await Promise.all([remove('one'), remove('three')]);
    await holds('shared', { theirs: 'x' });
    const { labels, annotations, ownerReferences } = (await box.get(Secret, 'default/shared')).metadata;
    expect({ labels, annotations, ownerReferences }).toEqual({
      labels: { team: 'theirs' },
      annotations: { note: 'theirs' },
    });
  });

  test('a missing or disabled secret, a bad certificate and an outage are one Warning each, and keep the output', async () => {
    const shaky = azure.vault('shaky');
    const issued = certificate('site.example.com');
    shaky.setSecret('far', 'kept');
    vault.setSecret('off', 'kept');
    vault.setCertificate('site', issued);
    await box.apply([
      vaultSecret('far', { vault: 'shaky' }),
      vaultSecret('off'),
      vaultSecret('late'),
      vaultSecret('site', {
        object: { type: 'certificate' },
        output: { secret: { name: 'site', type: 'kubernetes.io/tls' } },
      }),
    ]);
    for (const name of ['far', 'off', 'site']) await says(name, 'Created');

    shaky.fault = 'reset';
    vault.setEnabled('off', false);
    vault.setSecret('site', issued.key);
    vault.setSecret('db', 'hunter4');
    await holds('db', { value: 'hunter4' });
    await says('far', 'Created', 'ErrAzureVault');
    await says('site', 'Created', 'ErrContent');
    shaky.fault = { status: 503, code: 'ServiceUnavailable' };
    await Promise.all(['far', 'off', 'late'].map((name) => askedAgain(name)));
    await holds('far', { value: 'kept' });
    await holds('off', { value: 'kept' });
    expect((await secretData(box, 'default/site'))['tls.crt']).toBe(issued.cert);

    shaky.fault = undefined;
    vault.setEnabled('off', true);
    vault.setCertificate('site', issued);
    vault.setSecret('late', 'here');
    await says('far', 'Created', 'ErrAzureVault', 'Recovered');
    await says('off', 'Created', 'ErrAzureVault', 'Recovered');
    await says('site', 'Created', 'ErrContent', 'Recovered');
    await says('late', 'ErrAzureVault', 'Created', 'Recovered');
    expect((await box.events(AzureKeyVaultSecret, 'default/off'))[1].message).toBe(
      'cannot read main/secrets/off: the vault answered 403 SecretDisabled',
    );
  });

  test('a 429 pauses its vault for as long as it asks, while others go on', async () => {
    const shaky = azure.vault('shaky');
    shaky.fault = { status: 429, code: 'Throttled', headers: { 'retry-after': '2' } };
    const throttled = await eventually(() => azure.requests.find(({ status }) => status === 429) ?? false);
    shaky.fault = undefined;
    shaky.setSecret('far', 'after the pause');
    await holds('far', { value: 'after the pause' });

    const later = azure.requests.slice(
      azure.requests.lastIndexOf(azure.requests.findLast(({ status }) => status === 429)) + 1,
    );
    const resumed = later.findIndex((request) => request.vault === 'shaky');
    expect(later[resumed].at - throttled.at).toBeGreaterThan(1900);
    expect(resumed).toBeGreaterThan(0);
    await says('far', 'Created', 'ErrAzureVault', 'Recovered', 'Updated');
  });

  test('an identity that may not list is served by gets', async () => {
    const strict = azure.vault('strict');
    strict.mayList = false;
    strict.now = () => Date.now() - 3_600_000;
    for (const name of ['x', 'y']) strict.setSecret(name, 'old');
    await box.apply(['x', 'y'].map((name) => vaultSecret(name, { vault: 'strict' })));
    await eventually(() => azure.requests.some((each) => each.vault === 'strict' && each.status === 403));
    strict.setSecret('y', 'new');
    await holds('y', { value: 'new' });
    await says('y', 'Created', 'Updated');
  });

  test('ten polls of the 500 take few requests', async () => {
    const lists = () => quiet.requests().filter(({ startsList }) => startsList).length;
    await eventually(() => lists() > 10, { timeoutMs: 100_000 });
    expect(quiet.requests().length / lists()).toBeLessThan(0.05 * 500);
  });

  test('access rules and bad names keep requests from the vault', async () => {
    await box.namespace('guest');
    await configure({
      access: [
        { vaults: ['*'], namespaces: ['default', 'quiet'] },
        { vaults: ['MAIN'], namespaceSelector: { matchLabels: { trusted: 'yes' } } },
      ],
    });
    vault.setSecret('private', 'p');
    await box.apply([
      vaultSecret('private', { namespace: 'guest' }),
      vaultSecret('known', { namespace: 'guest', object: { name: 'db' } }),
      vaultSecret('bad-path', { object: { name: '../secrets/private' } }),
    ]);
    await says('bad-path', 'ErrInvalidSpec');
    for (const name of ['private', 'known'])
      await eventually(async () =>
        expect(await reasonsOn(box, `guest/${name}`)).toEqual(['ErrAccessDenied']),
      );
    expect(await box.list(Secret, { namespace: 'guest' })).toEqual([]);
    expect(azure.requests.filter(({ name }) => name === 'private')).toEqual([]);

    expect((await box.weir('check')).stdout).toContain(
      "keyVault:\n  access:\n    - { vaults: ['large'], namespaces: ['quiet'] }\n    - { vaults: ['lists', 'shaky', 'strict'], namespaces: ['default'] }\n    - { vaults: ['main'], namespaces: ['default', 'guest'] }\n",
    );
    await eventually(async () =>
      expect(await box.section('keyVault')).toMatchObject({
        state: 'Running',
        message: expect.stringContaining("add { vaults: ['main'], namespaces: ['guest'] } to access"),
      }),
    );

    await box.namespace('guest', { trusted: 'yes' });
    await eventually(async () => expect(await secretData(box, 'guest/private')).toEqual({ value: 'p' }));
    await configure();
  });

  test('leaving the selector and orphaning keep the keys', async () => {
    await box.apply(['one', 'two', 'three'].map((name) => vaultSecret(name, into('trio', name))));
    await holds('trio', { one: 'one', two: 'two', three: 'three' });
    await configure({ selector: { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] } });
    await edit('one', { metadata: { labels: { skip: 'yes' } } });
    const body = { propagationPolicy: 'Orphan' };
    await firstValueFrom(
      box.plane.cluster.api.request({
        verb: 'delete',
        kind: AzureKeyVaultSecret,
        namespace: 'default',
        name: 'two',
        body,
      }),
    );
    await eventually(async () => !(await box.get(AzureKeyVaultSecret, 'default/two')));
    for (const name of ['one', 'two', 'three']) vault.setSecret(name, 'new');
    await holds('trio', { one: 'one', two: 'two', three: 'new' });
    expect(await owners('trio')).toEqual([]);
    await remove('one');
    await holds('trio', { two: 'two', three: 'new' });
    await configure();
  });

  test('while Weir is down, garbage collection takes no output, be it wholly ours or not', async () => {
    await box.patch(Secret, 'default/off', { stringData: { theirs: 'x' } });
    await eventually(async () => expect(await owners('off')).toEqual([]));
    await weir.stop();
    expect(weir.output()).not.toMatch(/hunter|aHVudGVy|PRIVATE KEY/);
    expect(await owners('late')).toEqual(['late', 'default']);
    await box.patch(Secret, 'default/late', { stringData: { typed: 'x' } });
    await Promise.all([remove('off'), remove('late')]);
    await eventually(async () => expect(await owners('late')).toEqual(['default']));
    await holds('off', { theirs: 'x', value: 'kept' });
  });

  test('takes over outputs as upstream leaves them, with no Event', async () => {
    const issued = certificate('old.example.com');
    const tls = {
      'tls.crt': issued.cert,
      'tls.key': issued.privateKey.export({ type: 'sec1', format: 'pem' }),
    };
    const md5 = createHash('md5').update('valuev').digest('hex');
    vault.setSecret('old', 'v');
    vault.setCertificate('old-cert', issued);
    async function leftByUpstream(name, fields, data, type = undefined) {
      const resource = await box.apply(vaultSecret(name, { object: { name: 'old' }, ...fields }));
      const owner = ownerReference(AzureKeyVaultSecret, resource, {
        controller: false,
        blockOwnerDeletion: true,
      });
      await secret(name, data, { ownerReferences: [owner] }, type);
      await box.patchStatus(AzureKeyVaultSecret, `default/${name}`, { secretName: name, secretHash: md5 });
    }
    await leftByUpstream('made', {}, { value: 'v' });
    await leftByUpstream('adopted', {}, { value: 'v', theirs: 'x' });
    await leftByUpstream('unread', { object: { name: 'absent' } }, { value: 'v', theirs: 'x' });
    const typed = {
      object: { name: 'old-cert', type: 'certificate' },
      output: { secret: { name: 'typed', type: 'kubernetes.io/tls' } },
    };
    await leftByUpstream('typed', typed, { ...tls, 'ca.crt': 'theirs' }, 'kubernetes.io/tls');

    quiet.since = azure.requests.length;
    await start();
    const names = ['made', 'adopted', 'unread', 'typed'];
    for (const name of names)
      await eventually(async () =>
        expect((await box.get(AzureKeyVaultSecret, `default/${name}`)).status.secretHash).not.toBe(md5),
      );
    expect(await Promise.all(names.map(owners))).toEqual([['made', 'default'], [], [], []]);
    expect(await Promise.all(names.map((name) => reasonsOn(box, `default/${name}`)))).toEqual([
      [],
      [],
      ['ErrAzureVault'],
      [],
    ]);

    await Promise.all(names.map(remove));
    await holds('made', undefined);
    await holds('adopted', { theirs: 'x' });
    await holds('typed', { 'tls.crt': '', 'tls.key': '', 'ca.crt': 'theirs' });
    await holds('unread', { value: 'v', theirs: 'x' });
  });

  test('the keys of the resources that were deleted meanwhile stay, with an Event', async () => {
    for (const name of ['off', 'late'])
      await eventually(async () =>
        expect(await box.events(Secret, `default/${name}`)).toMatchObject([{ reason: 'KeysKept' }]),
      );
    await weir.settled();
    await holds('off', { theirs: 'x', value: 'kept' });
    await holds('late', { typed: 'x', value: 'here' });
    await says('bad-path', 'ErrInvalidSpec');
  });

  test('the 500 have been quiet, also over the restart, and a rotation is one Event for each user', async () => {
    await eventually(() => new Set(quiet.requests().map(({ name }) => name)).size > 125);
    await polls(azure, 2, 'large');
    await weir.settled();
    // For each resource: its Secret, its status and its Event.
    expect(await quiet.writes()).toHaveLength(1500);
    expect((await quiet.events()).map(({ reason }) => reason)).toEqual(Array(500).fill('Created'));

    // The last page, past the empty one.
    azure.vault('large').now = Date.now;
    azure.vault('large').setSecret('s124', 'rotated');
    await eventually(async () => (await quiet.writes()).length >= 1512, { everyMs: 200 });
    await polls(azure, 2, 'large');
    const news = (await quiet.events()).filter(({ reason }) => reason !== 'Created');
    expect(news.map(({ involvedObject }) => involvedObject.name).sort()).toEqual([
      'r124',
      'r249',
      'r374',
      'r499',
    ]);
    expect(await secretData(box, 'quiet/r499')).toEqual({ value: 'rotated' });
    expect(await quiet.writes()).toHaveLength(1512);
  });

  test('a write that the server refuses is one Warning, and no Event holds a value', async () => {
    await box.create(Secret, { metadata: { name: 'frozen', namespace: 'default' }, immutable: true });
    await box.apply(vaultSecret('frozen', { object: { name: 'db' } }));
    await says('frozen', 'ErrOutput');
    await box.delete(Secret, 'default/frozen');
    await says('frozen', 'ErrOutput', 'Created', 'Recovered');
    expect(JSON.stringify(await box.list(Event))).not.toMatch(/hunter|aHVudGVy|PRIVATE KEY/);
  });

  (upstreamCrds ? test : test.skip)("upstream's examples work unchanged", async () => {
    const theirs = azure.vault('akv2k8sinttestskv');
    const issued = certificate('test.example.com', { keyType: 'rsa' });
    theirs.setSecret('akv2k8s-test-secret', 'first');
    theirs.setSecret('akv2k8s-test-secret-two', 'second');
    theirs.setCertificate('akv2k8s-test-cert', issued, '3des');
    await box.namespace('akv-test');
    await box.apply(await upstreamYaml('examples', 'key-vault'));
    await eventually(async () => {
      expect(await secretData(box, 'akv-test/my-secret-from-akv')).toEqual({ 'secret-value': 'first' });
      expect(await secretData(box, 'akv-test/my-secrets-from-akv')).toEqual({
        'secret-value-1': 'first',
        'secret-value-2': 'second',
      });
      expect((await secretData(box, 'akv-test/my-certificate-from-akv'))['tls.crt']).toBe(issued.cert);
    });
  });
});
