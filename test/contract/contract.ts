import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { firstValueFrom, filter, take, toArray } from 'rxjs';
import { discoverKind } from '../../src/streams/api/discovery.ts';
import {
  allow,
  apiVersionOf,
  ConfigMap,
  Deployment,
  ownerReference,
  Secret,
} from '../../src/streams/index.ts';
import { TestClient } from '../../src/testing/index.ts';
import { Guest, GuestV2, Widget } from './program.ts';

/** What the simulated and the real server must both do. `start` gives `{ api, apiWith(rules), stop }`. */
export function contract(start) {
  let server, client;
  beforeAll(async () => {
    server = await start();
    client = new TestClient(server.api);
  });
  afterAll(() => server?.stop());

  const send = (request, api = server.api) =>
    firstValueFrom(api.request({ namespace: 'default', ...request }));
  const typed = (kind, object) => ({ apiVersion: apiVersionOf(kind), kind: kind.kind, ...object });
  const create = (kind, name, fields = {}, more = {}) =>
    send({
      verb: 'create',
      kind,
      body: typed(kind, { ...fields, metadata: { name, ...fields.metadata } }),
      ...more,
    });
  const applying = (fieldManager, kind, name, fields, { force, ...more } = {}) => ({
    verb: 'patch',
    patchType: 'apply',
    kind,
    name,
    query: { fieldManager, force },
    body: typed(kind, { ...fields, metadata: { name, ...fields.metadata } }),
    ...more,
  });
  const apply = (...args) => send(applying(...args));
  const refusalOf = (promise) =>
    promise.then(
      () => ({ code: 200 }),
      ({ code, reason, message }) => ({ code, reason, message }),
    );
  const untilGone = (kind, name) => client.eventually(async () => !(await client.get(kind, name)));

  describe('objects', () => {
    test('are copied in and out', async () => {
      const data = { a: '1' };
      const created = await create(ConfigMap, 'copied', { data });
      data.a = '2';
      created.data.a = '3';
      (await send({ verb: 'get', kind: ConfigMap, name: 'copied' })).data.a = '4';
      expect(await client.get(ConfigMap, 'copied')).toMatchObject({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { namespace: 'default', uid: expect.any(String), creationTimestamp: expect.any(String) },
        data: { a: '1' },
      });
    });

    test('need a free and valid name, valid labels and a namespace', async () => {
      await create(ConfigMap, 'taken');
      expect(await refusalOf(create(ConfigMap, 'taken'))).toEqual({
        code: 409,
        reason: 'AlreadyExists',
        message: 'configmaps "taken" already exists',
      });
      expect(await refusalOf(create(ConfigMap, 'Upper'))).toMatchObject({ code: 422 });
      expect(await refusalOf(create(ConfigMap, 'l', { metadata: { labels: { a: 'b c' } } }))).toMatchObject({
        code: 422,
      });
      expect(await refusalOf(create(ConfigMap, 'a', {}, { namespace: 'nowhere' }))).toEqual({
        code: 404,
        reason: 'NotFound',
        message: 'namespaces "nowhere" not found',
      });
    });

    test('get a new name from generateName each time', async () => {
      const make = async () =>
        (await client.apply(ConfigMap, { metadata: { generateName: 'job-' } })).metadata.name;
      const names = [await make(), await make()];
      expect(names).toEqual([expect.stringMatching(/^job-\w{5}$/), expect.stringMatching(/^job-\w{5}$/)]);
      expect(names[0]).not.toBe(names[1]);
    });

    test("have a Secret's stringData as data", async () => {
      const secret = await create(Secret, 'plain', {
        data: { a: 'YQ==', b: 'YQ==' },
        stringData: { b: 'b' },
      });
      expect(secret).toMatchObject({ type: 'Opaque', data: { a: 'YQ==', b: 'Yg==' } });
      expect(secret.stringData).toBeUndefined();
    });

    test('are selected by field and by label', async () => {
      const metadata = { labels: { selected: 'true' } };
      await create(Secret, 'typed', { type: 'test/a', metadata });
      await create(Secret, 'untyped', { metadata });
      const names = async (fieldSelector) =>
        (await client.list(Secret, { fieldSelector, selector: { matchLabels: metadata.labels } })).map(
          (each) => each.metadata.name,
        );
      expect(await names(undefined)).toEqual(['typed', 'untyped']);
      expect(await names('type=test/a')).toEqual(['typed']);
      expect(await names('metadata.name!=typed')).toEqual(['untyped']);
      expect(await refusalOf(client.list(Widget, { fieldSelector: 'spec.size=1' }))).toMatchObject({
        code: 400,
      });
    });

    test('enter and leave a watch with their labels', async () => {
      const { resourceVersion } = (await create(ConfigMap, 'watched')).metadata;
      for (const labels of [{ on: 'a' }, { on: 'b' }, null])
        await client.patch(ConfigMap, 'watched', { metadata: { labels } });
      const query = { resourceVersion, labelSelector: 'on', timeoutSeconds: 30 };
      const events = await firstValueFrom(
        server.api.watch({ verb: 'watch', kind: ConfigMap, query, metadataOnly: true }).pipe(
          filter(({ object }) => object),
          take(3),
          toArray(),
        ),
      );
      expect(events.map(({ type }) => type)).toEqual(['ADDED', 'MODIFIED', 'DELETED']);
      expect(events[0].object.kind).toBe('PartialObjectMetadata');
    });

    test('take JSON and strategic patches, and dry runs', async () => {
      await create(ConfigMap, 'patched', { data: { a: '1', b: '2' } });
      const patch = (patchType, body, query) =>
        send({ verb: 'patch', kind: ConfigMap, name: 'patched', patchType, body, query });
      await patch('json', [{ op: 'replace', path: '/data/a', value: '3' }]);
      await patch('strategic', { data: { b: null } });
      expect((await patch('merge', { data: { c: '4' } }, { dryRun: 'All' })).data).toEqual({
        a: '3',
        c: '4',
      });
      expect(await refusalOf(patch('json', [{ op: 'test', path: '/data/a', value: '1' }]))).toMatchObject({
        code: 422,
      });
      expect((await client.get(ConfigMap, 'patched')).data).toEqual({ a: '3' });
    });

    test('have kinds that discovery finds', async () => {
      const find = (kind) => firstValueFrom(discoverKind(server.api, { group: 'contract.test', kind }));
      expect(await find('Widget')).toMatchObject({ version: 'v1', plural: 'widgets', namespaced: true });
      expect(await find('Nothing')).toBeUndefined();
    });
  });

  describe('a schema', () => {
    test('gives defaults, and prunes with a warning', async () => {
      const warnings = [];
      const spec = { colour: null, note: null, typo: 1, parts: [{ name: 'a' }], extra: { kept: [1] } };
      const widget = await create(Widget, 'pruned', { spec }, { onWarning: (text) => warnings.push(text) });
      expect(widget.spec).toEqual({
        size: 3,
        note: null,
        parts: [{ name: 'a', count: 1 }],
        extra: { kept: [1] },
      });
      expect(warnings).toEqual([
        `unknown field "spec.typo", which it dropped: check its spelling and the kind's schema`,
      ]);
    });

    test.each([
      [undefined, 'spec: Required value'],
      [{ size: 0 }, 'spec.size: Invalid value: 0: spec.size in body should be greater than or equal to 1'],
      [{ size: 'big' }, 'spec.size in body must be of type integer'],
      [{ colour: 'green' }, 'spec.colour: Unsupported value: "green": supported values: "red", "blue"'],
      [{ code: 'A' }, "spec.code in body should match '^[a-z]+$'"],
      [{ code: 'abcde' }, 'spec.code: '],
      [{ tags: ['a', 'b', 'c'] }, 'spec.tags: '],
      [{ parts: [{ name: 'a' }, { name: 'a' }] }, 'spec.parts[1]: Duplicate value'],
    ])('refuses %j', async (spec, text) => {
      const { code, message } = await refusalOf(create(Widget, 'bad', { spec }));
      expect(code).toBe(422);
      expect(message).toMatch(/^Widget.contract.test "bad" is invalid: /);
      expect(message).toContain(text);
    });

    test('refuses an apply of an unknown field', async () => {
      expect(await refusalOf(apply('a', Widget, 'typo', { spec: { typo: 1 } }))).toMatchObject({
        code: 500,
        message: expect.stringContaining('.spec.typo: field not declared in schema'),
      });
    });
  });

  describe('an update', () => {
    test('keeps status and the rest apart, and counts generations', async () => {
      const state = ({ spec, status, metadata }) => [spec.size, status?.phase, metadata.generation];
      expect(state(await create(Widget, 'apart', { spec: {}, status: { phase: 'a' } }))).toEqual([
        3,
        undefined,
        1,
      ]);
      const body = { spec: { size: 4 }, status: { phase: 'b' } };
      expect(
        state(await send({ verb: 'patch', kind: Widget, name: 'apart', subresource: 'status', body })),
      ).toEqual([3, 'b', 1]);
      expect(state(await client.patch(Widget, 'apart', { ...body, status: { phase: 'c' } }))).toEqual([
        4,
        'b',
        2,
      ]);
      expect(state(await client.patch(Widget, 'apart', { metadata: { labels: { a: 'b' } } }))).toEqual([
        4,
        'b',
        2,
      ]);
      expect((await create(ConfigMap, 'uncounted')).metadata.generation).toBeUndefined();
    });

    test('that changes nothing keeps the version', async () => {
      const { metadata } = await create(Widget, 'same', { spec: {} });
      const again = await client.patch(Widget, 'same', { spec: { size: null }, metadata: { labels: {} } });
      expect(again.metadata.resourceVersion).toBe(metadata.resourceVersion);
    });

    test('and a deletion honour their preconditions', async () => {
      const { uid, resourceVersion } = (await create(Widget, 'guarded', { spec: {} })).metadata;
      await client.patch(Widget, 'guarded', { metadata: { uid, resourceVersion }, spec: { size: 1 } });
      const patch = (metadata) => refusalOf(client.patch(Widget, 'guarded', { metadata, spec: { size: 2 } }));
      const remove = (preconditions) =>
        refusalOf(send({ verb: 'delete', kind: Widget, name: 'guarded', body: { preconditions } }));
      expect(await patch({ resourceVersion })).toMatchObject({ code: 409, reason: 'Conflict' });
      expect(await patch({ uid: 'other' })).toMatchObject({ code: 409 });
      expect(await remove({ resourceVersion })).toMatchObject({ code: 409, reason: 'Conflict' });
      expect(await remove({ uid: 'other' })).toMatchObject({ code: 409, reason: 'Conflict' });
      expect(await remove({ uid })).toEqual({ code: 200 });
      expect(await remove({ uid })).toMatchObject({ code: 404, reason: 'NotFound' });
    });
  });

  describe('an apply', () => {
    test('drops what it stops naming, and keeps what others name', async () => {
      const spec = {
        size: 5,
        colour: 'red',
        code: 'a',
        limits: { cpu: 1 },
        parts: [{ name: 'a' }, { name: 'b' }],
      };
      await apply('a', Widget, 'dropped', { metadata: { labels: { a: 'a' } }, spec });
      await apply('b', Widget, 'dropped', { spec: { colour: 'red', parts: [{ name: 'c' }] } });
      await client.patch(Widget, 'dropped', { spec: { note: 'kept' } });
      const after = await apply('a', Widget, 'dropped', { spec: { parts: [{ name: 'b', count: 2 }] } });
      expect(after.metadata.labels).toBeUndefined();
      expect(after.spec).toEqual({
        size: 3,
        colour: 'red',
        note: 'kept',
        parts: [
          { name: 'b', count: 2 },
          { name: 'c', count: 1 },
        ],
      });
    });

    test('conflicts with another manager, unless it is forced', async () => {
      await apply('a', Widget, 'fought', { spec: { size: 1, tags: ['a'] } });
      expect(await refusalOf(apply('b', Widget, 'fought', { spec: { size: 2 } }))).toEqual({
        code: 409,
        reason: 'FieldManagerConflict',
        message: 'Apply failed with 1 conflict: conflict with "a": .spec.size',
      });
      await apply('b', Widget, 'fought', { spec: { size: 2, tags: ['b'] } }, { force: true });
      expect((await apply('a', Widget, 'fought', { spec: {} })).spec).toEqual({ size: 2, tags: ['b'] });
      await client.patch(Widget, 'fought', { spec: { size: 4 } });
      expect((await refusalOf(apply('b', Widget, 'fought', { spec: { size: 2 } }))).message).toBe(
        'Apply failed with 1 conflict: conflict with "test" using contract.test/v1: .spec.size',
      );
    });

    test('is recorded in managedFields, and again changes nothing', async () => {
      const fields = { spec: { limits: { cpu: 1 }, parts: [{ name: 'a' }] } };
      const { metadata } = await apply('a', Widget, 'recorded', fields);
      expect(
        metadata.managedFields.map(({ manager, operation, fieldsV1 }) => [manager, operation, fieldsV1]),
      ).toEqual([
        [
          'a',
          'Apply',
          {
            'f:spec': {
              'f:limits': { 'f:cpu': {} },
              'f:parts': { 'k:{"name":"a"}': { '.': {}, 'f:name': {} } },
            },
          },
        ],
      ]);
      expect((await apply('a', Widget, 'recorded', fields)).metadata.resourceVersion).toBe(
        metadata.resourceVersion,
      );
    });

    test("merges a pod's containers by name", async () => {
      const labels = { app: 'a' };
      const deployment = (...containers) => ({
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
      });
      await apply(
        'a',
        Deployment,
        'merged',
        deployment({ name: 'app', image: 'a', env: [{ name: 'A', value: '1' }] }),
      );
      await apply('b', Deployment, 'merged', deployment({ name: 'sidecar', image: 'b' }));
      const { spec, metadata } = await apply(
        'a',
        Deployment,
        'merged',
        deployment({ name: 'app', image: 'c' }),
      );
      expect(spec.template.spec.containers.map(({ name, image, env }) => [name, image, env])).toEqual([
        ['app', 'c', undefined],
        ['sidecar', 'b', undefined],
      ]);
      expect(metadata.generation).toBe(3);
    });

    test('of the status has managers of its own, and creates nothing', async () => {
      const applyStatus = (manager, status) =>
        apply(manager, Widget, 'shared', { status }, { subresource: 'status' });
      expect(await refusalOf(applyStatus('a', { phase: 'a' }))).toMatchObject({ code: 404 });
      await apply('a', Widget, 'shared', { spec: { size: 1 } });
      await applyStatus('a', { phase: 'a' });
      expect((await applyStatus('b', { seen: 1 })).status).toEqual({ phase: 'a', seen: 1 });
      expect(await applyStatus('a', { seen: 1 })).toMatchObject({
        spec: { size: 1 },
        metadata: { generation: 1 },
      });
      expect((await apply('a', Widget, 'shared', { spec: { size: 2 } })).status).toEqual({ seen: 1 });
    });

    test('honours a uid, and a resourceVersion unless it creates', async () => {
      const guarded = (metadata) => apply('a', ConfigMap, 'first', { metadata });
      expect(await refusalOf(guarded({ uid: 'other' }))).toMatchObject({ code: 409, reason: 'Conflict' });
      const { uid } = (await guarded({ resourceVersion: '1' })).metadata;
      expect(await refusalOf(guarded({ resourceVersion: '1' }))).toMatchObject({
        code: 409,
        reason: 'Conflict',
      });
      expect(await refusalOf(guarded({ uid: 'other' }))).toMatchObject({ code: 409 });
      expect(await refusalOf(guarded({ uid }))).toEqual({ code: 200 });
    });
  });

  test('a role allows what it names and no more', async () => {
    const api = await server.apiWith(allow(['read', 'patch'], Widget));
    await create(Widget, 'allowed', { spec: {} });
    const as = (request) => refusalOf(send({ kind: Widget, name: 'allowed', ...request }, api));
    await client.eventually(async () => (await as({ verb: 'get' })).code === 200);
    expect(await as(applying('a', Widget, 'allowed', { spec: {} }))).toEqual({ code: 200 });
    const denial = (what) => ({
      code: 403,
      reason: 'Denied',
      message: `system:serviceaccount:default:limited may not ${what} in namespace default: grant that in its role`,
    });
    expect(await as({ verb: 'delete' })).toEqual(denial('delete widgets.contract.test'));
    expect(await as({ verb: 'patch', subresource: 'status', body: {} })).toEqual(
      denial('patch widgets.contract.test/status'),
    );
    expect(await as({ verb: 'list', kind: Secret, name: undefined })).toEqual(
      denial('list and watch secrets'),
    );
    expect(await as(applying('a', Widget, 'new', { spec: {} }))).toMatchObject({ code: 403 });
  });

  describe('a deletion', () => {
    const finalizers = ['contract.test/hold'];
    const release = (name) => client.patch(ConfigMap, name, { metadata: { finalizers: null } });
    const childOf = (name, owners, more = {}) => {
      const ownerReferences = owners.map((owner) =>
        ownerReference(ConfigMap, owner, { blockOwnerDeletion: true }),
      );
      return create(ConfigMap, name, { metadata: { ownerReferences, ...more } });
    };
    // The real collector acts on what its own watch has shown it. Once it has removed this, it has seen all before.
    const collectorCaughtUp = async () => {
      await childOf('ownerless', [{ metadata: { name: 'none', uid: 'none' } }]);
      await untilGone(ConfigMap, 'ownerless');
    };

    test('waits for finalizers, and takes no new one', async () => {
      await create(Widget, 'held', { metadata: { finalizers }, spec: {} });
      await client.delete(Widget, 'held');
      expect((await client.get(Widget, 'held')).metadata).toMatchObject({
        deletionTimestamp: expect.any(String),
        generation: 2,
      });
      const hold = (finalizers) => client.patch(Widget, 'held', { metadata: { finalizers } });
      expect(await refusalOf(hold([...finalizers, 'contract.test/late']))).toMatchObject({ code: 422 });
      await hold([]);
      expect(await client.get(Widget, 'held')).toBeUndefined();
    });

    test('in the background takes descendants that have no other owner', async () => {
      const [owner, other] = [await create(ConfigMap, 'owner'), await create(ConfigMap, 'other')];
      await childOf('grandchild', [await childOf('child', [owner])]);
      await childOf('common', [owner, other]);
      await client.delete(ConfigMap, 'owner');
      await untilGone(ConfigMap, 'grandchild');
      const common = await client.waitFor(
        ConfigMap,
        'common',
        ({ metadata }) => metadata.ownerReferences.length === 1,
      );
      expect(common.metadata.ownerReferences[0].name).toBe('other');
      expect(await client.get(ConfigMap, 'child')).toBeUndefined();
    });

    test('in the foreground keeps the owner until its children have gone', async () => {
      await childOf('slow', [await create(ConfigMap, 'patient')], { finalizers });
      await collectorCaughtUp();
      await client.delete(ConfigMap, 'patient', { propagationPolicy: 'Foreground' });
      await client.waitFor(ConfigMap, 'slow', ({ metadata }) => metadata.deletionTimestamp);
      expect((await client.get(ConfigMap, 'patient')).metadata.finalizers).toEqual(['foregroundDeletion']);
      await release('slow');
      await untilGone(ConfigMap, 'patient');
    });

    test('can orphan the children', async () => {
      await childOf('orphan', [await create(ConfigMap, 'leaver')]);
      await collectorCaughtUp();
      await client.delete(ConfigMap, 'leaver', { propagationPolicy: 'Orphan' });
      await untilGone(ConfigMap, 'leaver');
      expect((await client.get(ConfigMap, 'orphan')).metadata.ownerReferences).toBeUndefined();
    });
  });

  describe('webhooks', () => {
    test('convert between versions, and mutate in either', async () => {
      const created = await create(GuestV2, 'ada', { spec: { fullName: 'Ada' } });
      expect(created).toMatchObject({
        apiVersion: 'contract.test/v2',
        metadata: { labels: { by: 'admin' } },
      });
      expect((await client.get(Guest, 'ada')).spec).toEqual({ name: 'Ada' });
      await client.patch(Guest, 'ada', { spec: { name: 'Lovelace' } });
      expect(client.warnings).toContain('renamed');
      expect((await client.list(GuestV2)).map(({ spec }) => spec)).toEqual([{ fullName: 'Lovelace' }]);
    });

    test('refuse, for the checks of the schema too', async () => {
      const refusal = (fullName) => refusalOf(create(GuestV2, 'refused', { spec: { fullName } }));
      expect(await refusal('mallory')).toMatchObject({
        code: 403,
        message:
          'admission webhook "contract-2.guests.contract.test.contract" denied the request: spec.name: is not welcome',
      });
      expect(await refusal('x')).toMatchObject({
        code: 403,
        message: expect.stringContaining('is too short'),
      });
      expect(await refusal('bug')).toMatchObject({
        code: 500,
        message: expect.stringContaining('failed calling webhook'),
      });
      expect(await client.get(Guest, 'refused')).toBeUndefined();
    });

    test('are called for their operations and labels', async () => {
      await create(Guest, 'kept', { metadata: { labels: { keep: 'true' } }, spec: { name: 'Kept' } });
      expect(await refusalOf(client.delete(Guest, 'kept'))).toMatchObject({ code: 403 });
      await client.patch(Guest, 'kept', { metadata: { labels: { keep: null } } });
      expect(await refusalOf(client.delete(Guest, 'kept'))).toEqual({ code: 200 });
    });
  });
}
