import { expect, test } from '@jest/globals';
import { ignoreElements, interval, map, merge, of, take, tap, timer } from 'rxjs';
import { trackDeletions } from '../../../src/reconcilers/key-vault/deletions.ts';
import { keyVault } from '../../../src/reconcilers/key-vault/index.ts';
import { AzureKeyVaultSecret } from '../../../src/reconcilers/key-vault/kind.ts';
import { keyVaultPipeline } from '../../../src/reconcilers/key-vault/pipeline.ts';
import { pollVaultObjects } from '../../../src/reconcilers/key-vault/vault/collection.ts';
import { localCollection, Secret } from '../../../src/streams/index.ts';
import { collectionFrom, marbles, memoryCluster, memoryRuntime } from '../../../src/testing/index.ts';
import { eventually } from '../../support/eventually.ts';
import { OPEN_ACCESS, vaultSecret } from '../../support/vault-server.ts';

/** A vault in which every secret holds its name, after `delayMs(name)`. */
const vaultWith = (delayMs) => () => ({
  get: ({ name }) => timer(delayMs(name)).pipe(map(() => ({ id: '1', value: name, updatedMs: 0 }))),
});
const shared = (name) => vaultSecret(name, { output: { secret: { name: 'out', dataKey: name } } });

/** The vault objects that change, when the Lease is gained at frame 3 and `edit` is made at frame 8. */
function expectPolled(resources, edit, diagram, leading = 'f--t') {
  const gets = [];
  marbles(({ cold, expectObservable }) => {
    const cluster = memoryCluster();
    for (const resource of resources) cluster.api.put(AzureKeyVaultSecret, resource);
    const leadership = { leading$: cold(leading, { f: false, t: true }), isLeading: () => true };
    const edit$ = cold('--------x').pipe(
      tap(() => cluster.api.put(AzureKeyVaultSecret, edit)),
      ignoreElements(),
    );
    const get = ({ name }) => {
      const id = String(gets.push(name));
      return timer(2).pipe(map(() => ({ id, value: id, updatedMs: 0 })));
    };
    const runtime = memoryRuntime(keyVault, { cluster, leadership });
    const objects = pollVaultObjects(runtime, cluster.watch(AzureKeyVaultSecret), () => ({ get }));
    // A capital is a removal.
    const changed$ = objects.changes$.pipe(map(({ key, after }) => (after ? key : key.toUpperCase()).at(-1)));
    expectObservable(merge(changed$, edit$), '^ 20ms !').toBe(diagram);
  });
  return gets;
}

test('only the leader reads the vault, and an edit that keeps the object does not read it again', () => {
  expect(expectPolled([vaultSecret('a')], shared('a'), '-----a')).toEqual(['a']);
});

test('a replica that loses the Lease forgets what it read', () => {
  expect(expectPolled([vaultSecret('a')], vaultSecret('b'), '-----a-A', 'f--t---f')).toEqual(['a']);
});

test('resources share the reads of one object, and either can refresh it', () => {
  const edit = vaultSecret('a', { annotations: { 'kube-weir.dev/refresh': 'now' } });
  const resources = [vaultSecret('a'), vaultSecret('b', { object: { name: 'a' } })];
  expect(expectPolled(resources, edit, '-----a----a')).toEqual(['a', 'a']);
});

test('an edit that names another object reads that one', () => {
  const edit = vaultSecret('a', { object: { name: 'b' } });
  expect(expectPolled([vaultSecret('a')], edit, '-----a--A-b')).toEqual(['a', 'b']);
});

test("a resource's own interval is not the vault's, and is raised to the shortest that is allowed", () => {
  const gets = { plain: 0, slow: 0, quick: 0, greedy: 0 };
  marbles(({ expectObservable }) => {
    const cluster = memoryCluster();
    for (const [name, every] of [['plain'], ['slow', '1h'], ['quick', ' 10s'], ['greedy', '100ms']])
      cluster.api.put(
        AzureKeyVaultSecret,
        vaultSecret(name, { annotations: { 'kube-weir.dev/poll-interval': every } }),
      );
    const get = ({ name }) =>
      timer(1).pipe(map(() => ({ id: String(++gets[name]), value: '', updatedMs: -1e9 })));
    const runtime = memoryRuntime(keyVault, { cluster });
    const objects = pollVaultObjects(runtime, cluster.watch(AzureKeyVaultSecret), () => ({ get }));
    expectObservable(objects.changes$.pipe(ignoreElements()), '^ 61s !').toBe('');
  });
  expect(gets).toEqual({ plain: 3, slow: 1, quick: 7, greedy: 13 });
});

test('a flood of refreshes reads an object twelve times, and once more after a minute', () => {
  const gets = [];
  marbles(({ expectObservable }) => {
    const cluster = memoryCluster();
    const put = (n) =>
      cluster.api.put(
        AzureKeyVaultSecret,
        vaultSecret('a', { annotations: { 'kube-weir.dev/refresh': `${n}` } }),
      );
    put('first');
    const get = () => (gets.push(cluster.clock.elapsed()), of({ id: '1', value: '', updatedMs: -1e9 }));
    const runtime = memoryRuntime(keyVault, { cluster, settings: { pollInterval: '1h' } });
    const objects = pollVaultObjects(runtime, cluster.watch(AzureKeyVaultSecret), () => ({ get }));
    const flood$ = interval(100).pipe(take(100), tap(put));
    expectObservable(merge(objects.changes$, flood$).pipe(ignoreElements()), '^ 200s !').toBe('');
  });
  expect(gets.slice(1)).toEqual([...Array.from({ length: 12 }, (_, n) => 100 * (n + 1)), 60_100]);
});

test('an orphaned resource is remembered until no output records it', () => {
  marbles(({ cold, expectObservable }) => {
    const deleted = (uid, finalizers) => ({
      metadata: { name: uid, uid, finalizers, deletionTimestamp: 'now' },
    });
    const shares = [{ name: 'a', uid: 'a', keys: [], version: '', hash: '' }];
    const record = JSON.stringify({ of: 'out', origin: 'weir', owned: true, shares });
    const contents = {
      d: [deleted('a', ['orphan']), deleted('b', ['orphan']), deleted('c', ['other'])],
      r: [{ metadata: { name: 'out', annotations: { 'kube-weir.dev/key-vault': record } } }],
      e: [],
    };
    const resources = collectionFrom('AzureKeyVaultSecret', cold('-de', contents));
    const outputs = collectionFrom('Secret', cold('r 90s e', contents));
    const deletions = localCollection('deletion');
    const changed$ = merge(
      deletions.changes$.pipe(map(({ key, after }) => (after ? key : key.toUpperCase()))),
      merge(outputs.state$, trackDeletions(resources, [outputs], deletions)).pipe(ignoreElements()),
    );
    expectObservable(changed$, '^ 200s !').toBe('-(ab) 119995ms B 59999ms A');
  });
});

async function run(settings, until) {
  const cluster = memoryCluster();
  const activity = [];
  for (const name of ['quick', 'slow']) cluster.api.put(AzureKeyVaultSecret, shared(name));
  const runtime = memoryRuntime(keyVault, {
    cluster,
    settings: { access: OPEN_ACCESS, ...settings },
    observe: (each) => activity.push(each),
  });
  const running = keyVaultPipeline(
    runtime,
    vaultWith((name) => (name === 'slow' ? 50 : 0)),
  ).subscribe();
  await eventually(() => until(cluster.api, activity)).finally(() => running.unsubscribe());
  return cluster.api;
}

test('sources that answer at different times make one write', async () => {
  const api = await run({}, (api) =>
    api.objects(AzureKeyVaultSecret).every(({ status }) => status?.secretHash),
  );
  expect(api.writes.filter(({ kind }) => kind === Secret).map(({ body }) => body.data)).toEqual([
    { quick: btoa('quick'), slow: btoa('slow') },
  ]);
  expect(api.openWatches).toBe(0);
});

test('a dry run says what it would write, and writes nothing', async () => {
  const wouldWrite = (activity, target) =>
    activity.some(({ write }) => write?.result === 'dry-run' && write.target === target);
  const api = await run(
    { dryRun: true },
    (_, activity) =>
      wouldWrite(activity, 'Secret default/out') &&
      wouldWrite(activity, 'AzureKeyVaultSecret default/slow status'),
  );
  expect(api.writes).toEqual([]);
});
