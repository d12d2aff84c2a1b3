import { expect, test } from '@jest/globals';
import { filter, ignoreElements, map, merge, tap, timer } from 'rxjs';
import { keyVault } from '../../../src/reconcilers/key-vault/index.ts';
import { AzureKeyVaultSecret } from '../../../src/reconcilers/key-vault/kind.ts';
import { keyVaultPipeline } from '../../../src/reconcilers/key-vault/pipeline.ts';
import { Secret } from '../../../src/streams/index.ts';
import { marbles, memoryCluster, memoryRuntime } from '../../../src/testing/index.ts';
import { eventually } from '../../support/eventually.ts';
import { vaultSecret } from '../../support/vault-server.ts';

/** A vault in which every secret holds its name, after `delayMs(name)`. */
const vaultWith = (delayMs) => () => ({
  get: ({ name }) => timer(delayMs(name)).pipe(map(() => ({ id: '1', value: name, updatedMs: 0 }))),
});
const shared = (name) => vaultSecret(name, { output: { secret: { name: 'out', dataKey: name } } });

/** The outputs that vault reads wake, when the Lease is gained at frame 3 and `edit` is made at frame 8. */
function expectWoken(resources, edit, diagram, values) {
  const gets = [];
  marbles(({ cold, expectObservable }) => {
    const cluster = memoryCluster();
    for (const resource of resources) cluster.api.put(AzureKeyVaultSecret, resource);
    const leadership = { leading$: cold('f--t', { f: false, t: true }), isLeading: () => true };
    const edit$ = cold('--------x').pipe(
      tap(() => cluster.api.put(AzureKeyVaultSecret, edit)),
      ignoreElements(),
    );
    const runtime = {
      ...memoryRuntime(keyVault, { cluster, leadership }),
      reconcile: () => (triggers$) => triggers$,
    };
    const get = ({ name }) => {
      const id = String(gets.push(name));
      return timer(2).pipe(map(() => ({ id, value: id, updatedMs: 0 })));
    };
    const woken$ = keyVaultPipeline(runtime, () => ({ get })).pipe(
      filter(({ causes }) => String(causes[0]).endsWith('was read')),
      map(({ key }) => key.replace('secret/default/', '')),
    );
    expectObservable(merge(woken$, edit$), '^ 20ms !').toBe(diagram, values);
  });
  return gets;
}

test('only the leader reads the vault, and an edit that keeps the object does not read it again', () => {
  expect(expectWoken([vaultSecret('a')], shared('a'), '-----a')).toEqual(['a']);
});

test('resources share the reads of one object, which wake the outputs that they name by then', () => {
  const edit = shared('a');
  edit.metadata.annotations = { 'kube-weir.dev/refresh': 'now' };
  const resources = [vaultSecret('a'), vaultSecret('b', { object: { name: 'a' } })];
  expect(expectWoken(resources, edit, '-----(ab)-(ob)', { a: 'a', b: 'b', o: 'out' })).toEqual(['a', 'a']);
});

test('an edit that names another object reads that one', () => {
  const edit = vaultSecret('a', { object: { name: 'other' } });
  expect(expectWoken([vaultSecret('a')], edit, '-----a----a')).toEqual(['a', 'other']);
});

async function run(settings, until) {
  const cluster = memoryCluster();
  const activity = [];
  for (const name of ['quick', 'slow']) cluster.api.put(AzureKeyVaultSecret, shared(name));
  const runtime = memoryRuntime(keyVault, { cluster, settings, observe: (each) => activity.push(each) });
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
