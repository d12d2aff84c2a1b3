import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { firstValueFrom, map, NEVER, of, startWith, Subscription, toArray } from 'rxjs';
import * as z from 'zod';
import { discoverKinds } from '../../src/streams/api/discovery.ts';
import {
  ConfigMap,
  crdOf,
  defineCustomKind,
  eachObject,
  generationChanged,
  Namespace,
  reconcile,
  Secret,
  wake,
  watchDiscovered,
  watchOnDemand,
  withFinalizer,
} from '../../src/streams/index.ts';
import { reconcileOnce, startControlPlane } from '../../src/testing/index.ts';
import { clientFor, times } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { describeWith } from '../support/suite.ts';

describeWith([], 'the library on a real API server', () => {
  let plane, cluster, client;
  let open = new Subscription();
  const named = (name, rest = {}) => ({ metadata: { name, namespace: 'default' }, ...rest });

  /** Runs once with a real context, and returns what became of its writes. */
  async function writesOf(run) {
    const results = [];
    const observe = ({ type, write }) => type === 'write' && results.push(write.result);
    const report = await firstValueFrom(
      of({ key: 'test', causes: [] }).pipe(
        reconcile((_, context) => run(context).then(() => {}), { cluster, observe }),
      ),
    );
    if (report.outcome.error) throw report.outcome.error;
    return results;
  }

  beforeAll(async () => {
    plane = await startControlPlane();
    cluster = plane.cluster;
    client = clientFor(cluster);
  });
  afterEach(() => {
    open.unsubscribe();
    open = new Subscription();
  });
  afterAll(() => plane?.stop());

  test('a list is paged, and the cache holds no bookkeeping', async () => {
    await client.namespace('paged');
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{"data":"secret"}' };
    await times(520, (n) =>
      client.create(ConfigMap, { metadata: { name: `c${n}`, namespace: 'paged', annotations } }),
    );
    const view = await firstValueFrom(cluster.watch(ConfigMap, { namespace: 'paged' }).view$);
    expect([...view.entries()]).toHaveLength(520);
    expect(JSON.stringify(view.get('paged/c0'))).not.toMatch(/managedFields|last-applied/);

    const request = { verb: 'list', kind: ConfigMap, query: { limit: 1 }, earlyMetadata: true };
    const [early, whole] = await firstValueFrom(cluster.api.request(request).pipe(toArray()));
    expect(early).toEqual({ metadata: whole.metadata });
    expect(early.metadata.continue).toBeTruthy();
  });

  test('each write is in the cache when it returns', async () => {
    const configMaps = cluster.watch(ConfigMap, { namespace: 'default' });
    open.add(configMaps.state$.subscribe());
    await writesOf(async ({ read, write }) => {
      const cached = () => read.get(configMaps, 'default/mine');
      // Synced first, or the object could come from the list, whose items have no apiVersion or kind.
      await cached();
      for (let round = 0; round < 20; round++) {
        const created = await write.create(ConfigMap, named('mine', { data: { n: '0' } }));
        expect(await cached()).toEqual(created);
        await write.update(ConfigMap, created, { ...created, data: { m: '1' } });
        expect((await cached()).data).toEqual({ m: '1' });
        await write.delete(ConfigMap, await cached());
        expect(await cached()).toBeUndefined();
      }
    });
  });

  test('a write from a stale object conflicts, and a delete spares a later object of the same name', async () => {
    const stale = await client.create(ConfigMap, named('contested'));
    await client.delete(ConfigMap, 'default/contested');
    await client.create(ConfigMap, named('contested'));
    await expect(
      writesOf(({ write }) => write.update(ConfigMap, stale, { ...stale, data: { a: 'b' } })),
    ).rejects.toMatchObject({ code: 409 });
    await expect(
      writesOf(({ write }) => write.delete(ConfigMap, stale, { unconditional: true })),
    ).rejects.toMatchObject({ code: 409 });
  });

  test('a Secret is fetched when read, and only a change to what was read wakes the reader', async () => {
    const secrets = watchOnDemand(cluster, Secret);
    const seen = [];
    const run = async (_, { read }) =>
      void seen.push((await read.get(secrets, 'default/token', ({ data }) => atob(data.value))) ?? 'missing');
    open.add(NEVER.pipe(startWith({ key: 'reader', causes: [] }), reconcile(run, { cluster })).subscribe());
    await eventually(() => expect(seen).toEqual(['missing']));
    await client.create(Secret, named('token', { stringData: { value: 'one' } }));
    await eventually(() => expect(seen).toHaveLength(2));
    await client.patch(Secret, 'default/token', { metadata: { labels: { unrelated: 'edit' } } });
    await client.patch(Secret, 'default/token', { stringData: { value: 'two' } });
    await eventually(() => expect(seen).toHaveLength(3));
    const view = await firstValueFrom(secrets.metadata.view$);
    expect(Object.keys(view.get('default/token'))).toEqual(['metadata']);
    await client.delete(Secret, 'default/token');
    await eventually(() => expect(seen).toEqual(['missing', 'one', 'two', 'missing']));
  });

  test("a refused write does not quote a Secret's value", async () => {
    const secret = await client.create(Secret, named('quoted'));
    const error = await writesOf(({ write }) =>
      write.update(Secret, secret, { ...secret, data: { key: 'hunter2 is not base64' } }),
    ).catch((error) => error);
    expect(error.message).toMatch(/^cannot patch Secret quoted/);
    expect(error.message).not.toContain('hunter2');
  });

  test('a lasting failure is one Warning across restarts, and its end is one Normal Event', async () => {
    const subject = await client.create(Namespace, { metadata: { name: 'noisy' } });
    const note = { reason: 'Broken', message: 'it is broken' };
    const say = (method) => writesOf(({ events }) => events[method](Namespace, subject, note));
    const writes = [];
    for (const method of ['recovered', 'failing', 'failing', 'recovered', 'recovered', 'failing'])
      writes.push((await say(method)).length);
    expect(writes).toEqual([0, 1, 0, 1, 0, 1]);
    expect((await client.events(Namespace, 'noisy')).map(({ type }) => type)).toEqual([
      'Warning',
      'Normal',
      'Warning',
    ]);
  });

  test('a kind that is installed later is a reported state, then works, finalizer and all', async () => {
    const Widget = defineCustomKind({
      apiVersion: 'example.com/v2',
      kind: 'Widget',
      plural: 'widgets',
      scope: 'Namespaced',
      schema: z.object({
        spec: z.looseObject({
          size: z.union([z.int(), z.string()]),
          tags: z.record(z.string(), z.string()).optional(),
          speed: z.int().default(3),
        }),
        status: z.object({ raw: z.unknown().optional() }).optional(),
      }),
    });
    const widgets = watchDiscovered(cluster, { group: 'example.com', kind: 'Widget' });
    const cleaned = [];
    const run = withFinalizer(Widget, 'example.com/cleanup', {
      apply: async () => {},
      cleanup: async ({ spec }) => void cleaned.push(spec),
    });
    open.add(
      widgets.changes$
        .pipe(generationChanged(), wake(), reconcile(eachObject(widgets, run), { cluster }))
        .subscribe(),
    );
    const problem = () => firstValueFrom(widgets.state$.pipe(map(({ problem }) => problem?.message)));

    await eventually(async () => expect(await problem()).toContain('does not serve Widget in example.com'));
    const early = await reconcileOnce(
      cluster,
      (_, { read }) => read.get(cluster.watch(Widget), 'default/a'),
      'early',
    );
    expect(early.error.message).toBe('the cluster does not serve widgets.example.com at v2: install its CRD');

    await client.apply(crdOf(Widget));
    await client.apply({
      apiVersion: 'example.com/v2',
      kind: 'Widget',
      ...named('a', { spec: { size: '10%', unmodelled: true } }),
    });
    await eventually(async () =>
      expect((await client.get(Widget, 'default/a')).metadata.finalizers).toEqual(['example.com/cleanup']),
    );
    expect(await problem()).toBeUndefined();
    expect(
      await firstValueFrom(discoverKinds(cluster.api, (group) => group === 'example.com')),
    ).toMatchObject([{ plural: 'widgets' }]);

    await client.delete(Widget, 'default/a');
    await eventually(async () => expect(await client.get(Widget, 'default/a')).toBeUndefined());
    expect(cleaned).toEqual([{ size: '10%', unmodelled: true, speed: 3 }]);
  });
});
