import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { AzureKeyVaultSecret } from '../../../src/reconcilers/key-vault/kind.ts';
import { ApiError, ownerReference, Secret } from '../../../src/streams/index.ts';
import { authority, certificate } from '../../support/certificates.ts';
import { eventually } from '../../support/eventually.ts';
import { memoryVault } from '../../support/memory-vault.ts';
import { OPEN_ACCESS, vaultSecret } from '../../support/vault-server.ts';

const ALLOW = 'kube-weir.dev/allow-overwrite';
const into = (name, secret = {}, fields = {}) =>
  vaultSecret(name, { output: { secret: { name: 'out', dataKey: name, ...secret } }, ...fields });
const ownedBy = (world) => ({
  ownerReferences: world.api
    .objects(AzureKeyVaultSecret)
    .map((each) => ownerReference(AzureKeyVaultSecret, each)),
});

describe('access', () => {
  test('with no rule nothing is read, outputs stay, and the Event and status say what to add', async () => {
    using world = memoryVault({ a: '1', b: '1' });
    await world.put(into('a'));
    await world.start();
    const before = world.secret('out');
    world.stop();
    world.gets.length = 0;
    await world.put(vaultSecret('b'));
    await world.rotate({ a: '2' });
    await world.start({});

    const rule = expect.stringContaining("add { vaults: ['main'], namespaces: ['default'] } to");
    expect([world.gets, world.api.objects(Secret)]).toEqual([[], [before]]);
    expect(world.events('b')).toMatchObject([{ reason: 'ErrAccessDenied', message: rule }]);
    await eventually(() => expect(world.notices).toEqual([{ message: rule, isProblem: true }]));
  });

  test("a denial changes nothing of upstream's, and once there are rules it is no problem of the config's", async () => {
    using world = memoryVault({ a: '2' });
    await world.put({ ...into('a'), status: { secretName: 'out', secretHash: 'theirs' } });
    await world.type('out', { a: '1' }, ownedBy(world));
    await world.start({ access: [{ vaults: ['other'], namespaces: ['default'] }] });
    expect(world.api.writes.map(({ kind }) => kind.kind)).toEqual(['Event']);
    await eventually(() => expect(world.notices).toMatchObject([{ isProblem: false }]));
  });

  test('a dry run says for each vault whether it can be read', async () => {
    using world = memoryVault({ a: '1' });
    await world.put(into('a'), vaultSecret('b', { vault: 'locked' }));
    await world.start({ access: OPEN_ACCESS, dryRun: true });
    await eventually(() =>
      expect(world.notices).toEqual([
        {
          message: 'vault locked: read 0 of 1 objects, and cannot read locked/secrets/b: missing',
          isProblem: true,
        },
        { message: 'vault main: read 1 of 1 objects', isProblem: false },
      ]),
    );
    expect(world.api.writes).toEqual([]);
  });
});

test('a record that a restore of etcd brings back to an output is acted on', async () => {
  using world = memoryVault({ a: '1' });
  await world.type('out', { theirs: 'x' });
  await world.put(into('a'));
  await world.start();
  const { annotations } = world.secret('out').metadata;
  await world.remove('a');
  await world.type('out', { a: '1' }, { annotations });
  expect(world.data('out')).toEqual({ theirs: 'x' });
});

describe('a key that someone typed', () => {
  test('is overwritten only once its owner allows it, and outlives the resource', async () => {
    using world = memoryVault({ a: 'vault' });
    await world.type('out', { a: 'typed' });
    await world.put(into('a', {}, { annotations: { [ALLOW]: '*' } }));
    await world.start();
    expect(world.data('out')).toEqual({ a: 'typed' });
    expect(world.events('a')).toMatchObject([
      { reason: 'ErrKeyExists', message: expect.stringContaining(`${ALLOW}=a`) },
    ]);

    await world.type('out', {}, { annotations: { [ALLOW]: 'other, a' } });
    expect(world.data('out')).toEqual({ a: 'vault' });
    await world.remove('a');
    expect(world.data('out')).toEqual({ a: 'vault' });
  });

  test("with the vault's value is kept up to date, and keeps a Secret that Weir made from being deleted", async () => {
    using world = memoryVault({ a: '1', b: '1' });
    await world.put(into('a'));
    await world.start();
    await world.type('out', { b: '1' });
    await world.put(into('b'));
    await world.rotate({ b: '2' });
    for (const name of ['a', 'b']) await world.remove(name);
    expect(world.data('out')).toEqual({ b: '2' });
  });

  test("is upstream's if its resource owned the Secret, also when the vault answers only after a restart", async () => {
    using world = memoryVault();
    await world.put(into('a'));
    await world.type('out', { a: 'old', b: 'typed' }, ownedBy(world));
    await world.start();
    await world.start();
    await world.put(into('b'));
    await world.rotate({ a: 'new', b: 'new' });
    expect(world.data('out')).toEqual({ a: 'new', b: 'typed' });
    await world.remove('a');
    expect(world.data('out')).toEqual({ b: 'typed' });
  });
});

describe('a deletion that Weir did not see', () => {
  async function shared() {
    const world = memoryVault({ a: '1', b: '1' });
    await world.put(into('a'), into('b'));
    await world.start();
    return world;
  }

  test('keeps the keys, with one Event on the output', async () => {
    using world = await shared();
    world.stop();
    await world.remove('a', { orphan: true });
    await world.start();
    await world.start();
    expect(world.data('out')).toEqual({ a: '1', b: '1' });
    expect(world.events('out')).toMatchObject([
      { reason: 'KeysKept', message: expect.stringMatching(/: a$/) },
    ]);
  });

  test('keeps an output that was wholly ours, with a key that was typed into it meanwhile', async () => {
    using world = await shared();
    world.stop();
    await world.type('out', { typed: 'x' });
    for (const name of ['a', 'b']) await world.remove(name);
    await world.start();
    expect(world.data('out')).toEqual({ a: '1', b: '1', typed: 'x' });
  });

  test('keeps them when a new resource has taken the name, and that updates them', async () => {
    using world = await shared();
    world.stop();
    await world.remove('a', { orphan: true });
    await world.put(into('a'));
    await world.rotate({ a: '2' });
    await world.start();
    await world.remove('a');
    expect([world.data('out'), world.reasons('out')]).toEqual([{ a: '2', b: '1' }, ['KeysKept']]);
  });

  test('keeps them when the watch was down too', async () => {
    using world = await shared();
    world.api.intercept = ({ kind }) =>
      kind === AzureKeyVaultSecret ? new ApiError(503, 'down') : undefined;
    world.api.disconnect();
    await world.remove('a', { orphan: true });
    world.api.compact();
    world.api.intercept = () => undefined;
    await eventually(() => expect(world.reasons('out')).toEqual(['KeysKept']));
    expect(world.data('out')).toEqual({ a: '1', b: '1' });
  });

  test('prunes them if the owner reference is still there, which orphaning would have removed', async () => {
    using world = await shared();
    world.stop();
    world.api.remove(AzureKeyVaultSecret, { namespace: 'default', name: 'a' });
    await world.start();
    expect([world.data('out'), world.events('out')]).toEqual([{ b: '1' }, []]);
  });
});

describe('a TLS Secret', () => {
  const type = 'kubernetes.io/tls';
  const root = authority('Root');
  const [first, second] = [1, 2].map(() => certificate('shop', { issuer: root }));

  test.each([[{ type }], [{}]])('takes ca.crt from an older resource with %j', async (fields) => {
    using world = memoryVault({ ca: root.cert });
    await world.put(into('ca', { ...fields, dataKey: 'ca.crt' }), into('site', { type }));
    await world.start();
    expect(world.secret('out')).toBeUndefined();
    await world.rotate({ site: first.key + first.cert });
    expect(world.secret('out').type).toBe(type);
    expect(world.data('out')).toMatchObject({ 'ca.crt': root.cert, 'tls.crt': first.cert });

    await world.remove('site');
    await world.put(into('site', { type }));
    await world.remove('ca');
    expect(world.data('out')).toEqual({
      'tls.crt': first.cert,
      'tls.key': expect.stringContaining('PRIVATE'),
    });
  });

  test('is not blanked when its resource loses the type', async () => {
    using world = memoryVault({ site: first.key + first.cert });
    await world.put(into('site', { type }));
    await world.start();
    await world.put(into('site'));
    expect([world.data('out')['tls.crt'], world.reasons('site').at(-1)]).toEqual([
      first.cert,
      'ErrResourceExists',
    ]);
  });

  test('keeps its pair until a certificate and a key that come apart match again', async () => {
    const json = (key, value) => JSON.stringify({ [key]: value });
    const object = { type: 'multi-key-value-secret', contentType: 'application/x-json' };
    using world = memoryVault({ crt: json('tls.crt', first.cert), key: json('tls.key', first.key) });
    await world.put(...['crt', 'key'].map((name) => into(name, { type }, { object })));
    await world.start();
    await world.rotate({ crt: json('tls.crt', second.cert) });
    expect(world.data('out')).toEqual({ 'tls.crt': first.cert, 'tls.key': first.key });
    expect(world.reasons('crt')).toEqual(['Created', 'ErrContent']);
    await world.rotate({ key: json('tls.key', second.key) });
    expect(world.data('out')).toEqual({ 'tls.crt': second.cert, 'tls.key': second.key });
    await world.rotate({ key: '{}' });
    expect(world.data('out')['tls.key']).toBe(second.key);
  });
});

test('an error in content names the key', async () => {
  using world = memoryVault({ a: 'hunter2' });
  await world.put(
    vaultSecret('a', { output: { secret: { name: 'out', dataKey: 'k' }, transform: ['base64decode'] } }),
  );
  await world.start();
  expect(world.events('a')[0].message).toBe(
    'cannot use main/secrets/a for key k: it is not base64 with padding',
  );
});

test('a resource with no output is told so once', async () => {
  using world = memoryVault({ a: '1' });
  await world.put(vaultSecret('a', { output: {} }));
  await world.start();
  await world.start();
  expect(world.events('a')).toMatchObject([
    { reason: 'NoOutput', message: expect.stringContaining('env injector') },
  ]);
  await world.put(into('a'));
  expect(world.reasons('a').sort()).toEqual(['Created', 'NoOutput', 'Recovered']);
});

test('a poll interval that cannot be read is a Warning, and the output is still written', async () => {
  using world = memoryVault({ a: '1' });
  await world.put(into('a', {}, { annotations: { 'kube-weir.dev/poll-interval': '5 minutes' } }));
  await world.start();
  expect([world.data('out'), world.reasons('a')]).toEqual([{ a: '1' }, ['Created', 'ErrInvalidSpec']]);
});

test('outputs that 0.1.0 wrote gain only their Namespace as an owner, and are still updated and pruned', async () => {
  // It took over the key `c` of `theirs`, which held another value.
  const { resources, secrets } = JSON.parse(
    readFileSync(new URL('fixtures/0.1.0.json', import.meta.url), 'utf8'),
  );
  using world = memoryVault({ a: '1', b: '1', c: '1', d: '1' });
  await world.put(...resources);
  for (const secret of secrets) world.api.put(Secret, secret);
  await world.start();
  expect(
    world.api.writes.map(({ name, body }) => [name, Object.keys(body), Object.keys(body.metadata).sort()]),
  ).toEqual([['out', ['metadata'], ['ownerReferences', 'resourceVersion', 'uid']]]);
  expect(world.secret('out').metadata.ownerReferences.map(({ name }) => name)).toEqual(['a', 'b', 'default']);

  await world.rotate({ a: '2', c: '2' });
  expect([world.data('out'), world.data('theirs')]).toEqual([
    { a: '2', b: '1' },
    { c: '2', d: '1', typed: 'x' },
  ]);
  for (const name of ['a', 'c']) await world.remove(name);
  expect([world.data('out'), world.data('theirs')]).toEqual([{ b: '1' }, { d: '1', typed: 'x' }]);
});

test('over random edits, owners and restarts, no key is lost that Weir did not add, or that was orphaned', async () => {
  const [name, key] = [fc.constantFrom('a', 'b', 'c'), fc.constantFrom('x', 'y', 'z')];
  const step = fc.oneof(
    { weight: 3, arbitrary: fc.record({ put: name, key }) },
    { weight: 2, arbitrary: fc.record({ remove: name, orphan: fc.boolean() }) },
    { weight: 2, arbitrary: fc.record({ type: key, value: fc.constantFrom('typed', '1') }) },
    fc.record({ rotate: name, value: fc.constantFrom('1', '2') }),
    fc.record({ allow: key }),
    fc.record({ otherOwner: fc.constant(true) }),
    { weight: 2, arbitrary: fc.record({ isUp: fc.boolean() }) },
  );
  const pod = { apiVersion: 'v1', kind: 'Pod', name: 'pod', uid: 'pod' };

  async function play(steps) {
    using world = memoryVault({ a: '1', b: '1', c: '1' });
    const [kept, untouched] = [new Set(), new Set()];
    const owners = () => world.secret('out')?.metadata.ownerReferences ?? [];
    await world.start();
    for (const step of steps) {
      if (step.put) await world.put(into(step.put, { dataKey: step.key }));
      if (step.rotate) await world.rotate({ [step.rotate]: step.value });
      if (step.isUp !== undefined) await (step.isUp ? world.start() : world.stop());
      if (step.otherOwner && !owners().some(({ uid }) => uid === pod.uid))
        await world.type('out', {}, { ownerReferences: [...owners(), pod] });
      if (step.allow) {
        untouched.delete(step.allow);
        await world.type('out', {}, { annotations: { [ALLOW]: step.allow } });
      }
      if (step.remove) {
        const record = JSON.parse(
          world.secret('out')?.metadata.annotations?.['kube-weir.dev/key-vault'] ?? '{}',
        );
        const share = record.shares?.find(({ name }) => name === step.remove);
        const exists = world.api
          .objects(AzureKeyVaultSecret)
          .some(({ metadata }) => metadata.uid === share?.uid);
        if (step.orphan && exists) for (const key of share.keys) kept.add(key);
        await world.remove(step.remove, step);
      }
      if (step.type && !world.data('out')?.[step.type]) {
        kept.add(step.type);
        const isAllowed = world.secret('out')?.metadata.annotations?.[ALLOW] === step.type;
        if (step.value === 'typed' && !isAllowed) untouched.add(step.type);
        await world.type('out', { [step.type]: step.value });
      }
      for (const key of kept) expect(world.data('out')).toHaveProperty(key);
      for (const key of untouched) expect(world.data('out')[key]).toBe('typed');
    }
  }
  await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 16, size: 'max' }), play), {
    seed: 5,
    numRuns: 100,
  });
});
