import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { filter, firstValueFrom, of, Subscription } from 'rxjs';
import * as z from 'zod';
import {
  ConfigMap,
  createCluster,
  crdOf,
  defineCustomKind,
  Deployment,
  eachObject,
  keyOf,
  reconcile,
  Service,
  withCondition,
  withFinalizer,
} from '../../src/streams/index.ts';
import { startControlPlane } from '../../src/testing/index.ts';
import { clientFor } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { describeWith } from '../support/suite.ts';

const Widget = defineCustomKind({
  apiVersion: 'example.com/v1',
  kind: 'Widget',
  plural: 'widgets',
  scope: 'Namespaced',
  schema: z.object({ spec: z.looseObject({}), status: z.looseObject({}).optional() }),
});
const named = (name, rest = {}, metadata = {}) => ({
  metadata: { name, namespace: 'default', ...metadata },
  ...rest,
});
const minimal = ({ metadata: { name, namespace, uid, resourceVersion } }) => ({
  metadata: { name, namespace, uid, resourceVersion },
});
const labels = { app: 'web' };
const deployment = (name, containers = [{ name: 'web', image: 'web:1' }], spec = {}) =>
  named(name, {
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers } },
      ...spec,
    },
  });

describeWith([], 'writes on a real API server', () => {
  let plane, cluster, other, requests;
  let open = new Subscription();

  /** Runs once with a real context, and returns what `run` did. */
  async function once(run, key = 'test') {
    let result;
    const { outcome } = await firstValueFrom(
      of({ key, causes: [] }).pipe(
        reconcile(async (...args) => void (result = await run(...args)), { cluster }),
      ),
    );
    if (outcome.error) throw outcome.error;
    return result;
  }
  async function watch(kind, options) {
    const collection = cluster.watch(kind, options);
    open.add(collection.state$.subscribe());
    await firstValueFrom(collection.view$);
    return collection;
  }
  const caughtUp = (collection, object) =>
    firstValueFrom(
      collection
        .object$(keyOf(object))
        .pipe(filter((found) => found?.metadata.resourceVersion === object.metadata.resourceVersion)),
    );

  beforeAll(async () => {
    plane = await startControlPlane();
    const { api } = plane.cluster;
    requests = [];
    cluster = createCluster({ ...api, request: (request) => (requests.push(request), api.request(request)) });
    other = clientFor(plane.cluster);
    await other.apply(crdOf(Widget));
    await other.apply({ apiVersion: 'example.com/v1', kind: 'Widget', ...named('first', { spec: {} }) });
  });
  afterEach(() => {
    open.unsubscribe();
    open = new Subscription();
  });
  afterAll(() => plane?.stop());

  test("under the minimal projection a finalizer spares the others', and cleans up", async () => {
    await other.create(ConfigMap, named('held', {}, { finalizers: ['example.com/theirs'] }));
    const configMaps = await watch(ConfigMap, { project: minimal });
    const done = [];
    const steps = {
      apply: async () => void done.push('apply'),
      cleanup: async () => void done.push('cleanup'),
    };
    const run = () =>
      once(eachObject(configMaps, withFinalizer(ConfigMap, 'example.com/ours', steps)), 'default/held');
    const finalizers = async () => (await other.get(ConfigMap, 'default/held')).metadata.finalizers;

    await run();
    expect(await finalizers()).toEqual(['example.com/theirs', 'example.com/ours']);
    await caughtUp(configMaps, await other.delete(ConfigMap, 'default/held'));
    await run();
    expect([await finalizers(), done]).toEqual([['example.com/theirs'], ['apply', 'cleanup']]);
  });

  test.each([
    ['a projection of the watch', { project: minimal }, undefined],
    ['a watch of metadata', { metadataOnly: true }, undefined],
    ['a projection of the read', {}, minimal],
  ])('owners, conditions and named items that %s hid are kept', async (_, options, project) => {
    const owner = (name) => ({ apiVersion: 'v1', kind: 'Node', name, uid: name });
    const theirs = withCondition([], { type: 'Theirs', status: 'True', reason: 'R', message: '' }, 0);
    const ours = withCondition([], { type: 'Ours', status: 'True', reason: 'R', message: '' }, 0);
    const items = [{ name: 'a', size: 1, colour: 'red' }, { name: 'b' }];
    const key = keyOf(
      await other.create(
        Widget,
        named(undefined, { spec: { items } }, { generateName: 'w', ownerReferences: [owner('a')] }),
      ),
    );
    await other.patchStatus(Widget, key, { conditions: theirs });
    const widgets = await watch(Widget, options);

    await once(async (_, { read, write }) => {
      const seen = await read.get(widgets, key, project);
      const ownerReferences = [...(seen.metadata.ownerReferences ?? []), owner('b')];
      await write.update(Widget, seen, {
        metadata: { ...seen.metadata, ownerReferences },
        spec: { items: [{ name: 'a', size: 2 }] },
      });
    });
    await once(async (_, { read, write }) =>
      write.updateStatus(Widget, await read.get(widgets, key, project), { conditions: ours }),
    );
    const { metadata, spec, status } = await other.get(Widget, key);
    expect(metadata.ownerReferences).toEqual([owner('a'), owner('b')]);
    expect(spec.items).toEqual([{ name: 'a', size: 2, colour: 'red' }, { name: 'b' }]);
    expect(status.conditions).toEqual([...theirs, ...ours]);
  });

  test('removing a map that was seen in part spares the rest, and such a list of nameless items is refused', async () => {
    const spec = { map: { mine: 1, theirs: 2 }, list: [1, 2, 3] };
    await other.create(Widget, named('partial', { spec }));
    const project = ({ metadata, spec }) => ({
      metadata,
      spec: { map: { mine: spec.map?.mine }, list: spec.list?.slice(0, 1) },
    });
    const widgets = await watch(Widget, { project });
    const change = (edit) =>
      once(
        eachObject(widgets, (seen, { write }) =>
          write.update(Widget, seen, { ...seen, spec: { ...seen.spec, ...edit } }),
        ),
        'default/partial',
      );
    await change({ map: undefined });
    await expect(change({ list: [9] })).rejects.toThrow('would replace the list spec.list');
    expect((await other.get(Widget, 'default/partial')).spec).toEqual({
      map: { theirs: 2 },
      list: [1, 2, 3],
    });
  });

  test('the answer to a scale, or to a server-side dry run, enters no cache', async () => {
    const created = await other.create(Deployment, deployment('scaled'));
    const deployments = await watch(Deployment);
    const seen = [];
    open.add(
      deployments
        .object$('default/scaled')
        .subscribe(({ spec }) => seen.push([spec.replicas, !!spec.template])),
    );
    await once((_, { write }) =>
      write.request(Deployment, created, { subresource: 'scale', body: { spec: { replicas: 3 } } }),
    );
    await eventually(() =>
      expect(seen).toEqual([
        [1, true],
        [3, true],
      ]),
    );

    await firstValueFrom(
      cluster.send(
        { verb: 'delete', kind: Deployment, ...created.metadata, query: { dryRun: 'All' } },
        created,
      ),
    );
    expect(seen).toHaveLength(2);
  });

  test('integers above 2^53 keep their digits through a read and a write', async () => {
    const items = [{ id: { toJSON: () => JSON.rawJSON('9007199254740993') } }];
    await other.create(Widget, named('large', { spec: { items } }));
    const widgets = await watch(Widget);
    await once(async (_, { read, write }) => {
      const found = await read.get(widgets, 'default/large');
      const copy = structuredClone(found.spec.items[0].id);
      await write.update(Widget, found, { ...found, spec: { items: [...found.spec.items, { id: copy }] } });
    });
    expect(JSON.stringify((await other.get(Widget, 'default/large')).spec.items)).toBe(
      '[{"id":9007199254740993},{"id":9007199254740993}]',
    );
  });

  test('several writes in one run may start from the same object, and still conflict with another client', async () => {
    const created = await other.patchStatus(
      Widget,
      keyOf(await other.create(Widget, named('steps', { spec: {} }))),
      { phase: 'Done' },
    );
    await once(async (_, { write }) => {
      await write.updateStatus(Widget, created, { phase: 'Working', steps: [1] });
      await write.update(Widget, created, { ...created, spec: { a: 1 } });
      await Promise.all([
        write.updateStatus(Widget, created, { steps: [1, 2] }),
        write.updateStatus(Widget, created, { phase: 'Done' }),
      ]);
    });
    const found = await other.get(Widget, 'default/steps');
    expect([found.spec, found.status]).toEqual([{ a: 1 }, { phase: 'Done' }]);

    const interrupted = once(async (_, { write }) => {
      await write.updateStatus(Widget, found, { phase: 'Working' });
      await other.patchStatus(Widget, 'default/steps', { theirs: true });
      await write.updateStatus(Widget, found, { phase: 'Again' });
    });
    await expect(interrupted).rejects.toMatchObject({ code: 409 });
  });

  test('an apply with a uid spares an object that it did not expect', async () => {
    for (const kind of [ConfigMap, Widget]) {
      const object = named('guarded', kind === Widget ? { spec: { a: 1 } } : { data: { a: '1' } });
      const applyIf = (uid) =>
        once((_, { write }) => write.apply(kind, object, { fieldManager: 'weir', force: true, uid }));
      const { metadata } = await applyIf(null);
      await expect(applyIf(null)).rejects.toMatchObject({ code: 409 });
      await applyIf(metadata.uid);
      await other.delete(kind, 'default/guarded');
      await expect(applyIf(metadata.uid)).rejects.toMatchObject({ code: 409 });
      await other.create(kind, object);
      await expect(applyIf(metadata.uid)).rejects.toMatchObject({ code: 409 });
    }
  });

  test('generateName, apply for status, propagation policies and field selectors', async () => {
    const others = await watch(Widget, { fieldSelector: 'metadata.name!=first' });
    const made = await once(async (_, { read, write }) => {
      const create = () =>
        write.create(Widget, { metadata: { generateName: 'made-', namespace: 'default' }, spec: {} });
      const [one, two] = [await create(), await create()];
      expect([await read.get(others, keyOf(one)), await read.get(others, 'default/first')]).toEqual([
        one,
        undefined,
      ]);
      await write.applyStatus(Widget, one, { a: 1, b: 1 }, { fieldManager: 'a' });
      await write.applyStatus(Widget, one, { c: 1 }, { fieldManager: 'c' });
      await write.applyStatus(Widget, one, { a: 2 }, { fieldManager: 'a' });
      await write.delete(Widget, two, { propagationPolicy: 'Orphan' });
      return [one, two];
    });
    const [one, two] = await Promise.all(made.map((each) => other.get(Widget, keyOf(each))));
    expect([one.status, two.metadata.finalizers]).toEqual([{ a: 2, c: 1 }, ['orphan']]);
  });

  /** The verbs of the requests that an apply makes for its kind. */
  async function apply(kind, object) {
    const from = requests.length;
    const result = await once((_, { write }) =>
      write.apply(kind, object, { fieldManager: 'weir', force: true }),
    );
    return {
      result,
      verbs: requests
        .slice(from)
        .filter((request) => request.kind === kind)
        .map(({ verb }) => verb),
    };
  }

  test('an apply that the server normalises is sent once, with no GET, whatever becomes of the status', async () => {
    const deployments = await watch(Deployment);
    const object = deployment('normalised', [
      { name: 'web', image: 'web:1', resources: { limits: { cpu: '0.5' } } },
    ]);
    expect((await apply(Deployment, object)).verbs).toEqual(['patch']);
    await caughtUp(deployments, await other.patchStatus(Deployment, 'default/normalised', { replicas: 1 }));
    expect(await apply(Deployment, object)).toMatchObject({ verbs: [], result: { status: { replicas: 1 } } });

    open.unsubscribe();
    expect((await apply(Deployment, object)).verbs).toEqual(['patch']);
  });

  test("an apply takes away a key that someone added to a Service's selector", async () => {
    const services = await watch(Service);
    const object = named('selecting', { spec: { selector: labels, ports: [{ port: 80 }] } });
    await apply(Service, object);
    await caughtUp(
      services,
      await other.patch(Service, 'default/selecting', { spec: { selector: { extra: 'key' } } }),
    );
    expect((await apply(Service, object)).result.spec.selector).toEqual(labels);
  });

  test('skipped or sent, an apply leaves what a real one would, under random edits by another manager', async () => {
    const value = fc.constantFrom('1', '2');
    const map = fc.dictionary(fc.constantFrom('a', 'b'), value, { maxKeys: 2, noNullPrototype: true });
    const body = fc.record({ labels: map, nodeSelector: map, env: map, cpu: fc.constantFrom('0.5', '1') });
    const bodyFor = (name, { labels, nodeSelector, env, cpu }) => {
      const container = {
        name: 'web',
        image: 'web:1',
        env: Object.entries(env).map(([name, value]) => ({ name, value })),
        resources: { limits: { cpu } },
      };
      const { metadata, spec } = deployment(name, [container]);
      spec.template.spec.nodeSelector = nodeSelector;
      return {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { ...metadata, labels: { ...labels, app: 'web' } },
        spec,
      };
    };
    const step = fc.oneof(
      { weight: 5, arbitrary: fc.record({ do: fc.constant('ours'), which: fc.constantFrom(0, 0, 0, 1) }) },
      { weight: 2, arbitrary: fc.record({ do: fc.constantFrom('apply', 'patch'), body }) },
      {
        weight: 2,
        arbitrary: fc.record({ do: fc.constantFrom('status', 'status', 'disown', 'delete'), n: fc.nat(9) }),
      },
    );
    const world = fc.record({
      bodies: fc.tuple(body, body),
      steps: fc.array(step, { minLength: 8, maxLength: 16 }),
      options: fc.constantFrom({}, { project: minimal }, { metadataOnly: true }),
    });
    const send = (request) =>
      firstValueFrom(plane.cluster.api.request({ kind: Deployment, namespace: 'default', ...request }));
    // A repeated apply of a value that the server normalises may renew its manager's time, and with it the version.
    const essence = ({ metadata, ...rest }) => {
      const managedFields = metadata.managedFields.map(({ time, ...entry }) => JSON.stringify(entry)).sort();
      return { ...rest, metadata: { ...metadata, resourceVersion: undefined, managedFields } };
    };
    const counts = { sent: 0, skipped: 0, worlds: 0 };

    const holds = async ({ bodies, steps, options }) => {
      const name = `random-${counts.worlds++}`;
      const deployments = await watch(Deployment, { ...options, namespace: 'default', name });
      const applyAs = (fieldManager, body) =>
        send({
          verb: 'patch',
          patchType: 'apply',
          name,
          body: bodyFor(name, body),
          query: { fieldManager, force: true },
        });
      let live;
      for (const each of steps) {
        if (each.do === 'ours') {
          const { result, verbs } = await apply(Deployment, bodyFor(name, bodies[each.which]));
          expect(verbs).not.toContain('get');
          counts[verbs.length > 0 ? 'sent' : 'skipped']++;
          const left = await send({ verb: 'get', name });
          live = await applyAs('weir', bodies[each.which]);
          expect(essence(left)).toEqual(essence(live));
          expect(result).toEqual({ ...left, metadata: { ...left.metadata, managedFields: undefined } });
        } else if (each.do === 'apply') live = await applyAs('other', each.body);
        else if (!live) continue;
        else if (each.do === 'patch')
          live = await send({ verb: 'patch', name, body: bodyFor(name, each.body) });
        else if (each.do === 'status')
          live = await send({
            verb: 'patch',
            name,
            subresource: 'status',
            body: { status: { replicas: each.n } },
          });
        else if (each.do === 'disown')
          live = await send({ verb: 'patch', name, body: { metadata: { managedFields: [{}] } } });
        else live = void (await send({ verb: 'delete', name }));
        const version = live?.metadata.resourceVersion;
        await firstValueFrom(
          deployments
            .object$(`default/${name}`)
            .pipe(filter((found) => found?.metadata.resourceVersion === version)),
        );
      }
    };
    await fc.assert(fc.asyncProperty(world, holds), { seed: 2027, numRuns: 40, endOnFailure: true });
    expect(Math.min(counts.sent, counts.skipped)).toBeGreaterThan(30);
  });
});
