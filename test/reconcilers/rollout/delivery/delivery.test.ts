import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { dump } from 'js-yaml';
import { BehaviorSubject, merge } from 'rxjs';
import { MemberCluster } from '../../../../src/reconcilers/kinds/member-cluster.ts';
import { placement } from '../../../../src/reconcilers/rollout/placement/index.ts';
import { placementSection } from '../../../../src/reconcilers/rollout/placement/section.ts';
import { stagedUpdate } from '../../../../src/reconcilers/rollout/run/index.ts';
import { stagedUpdatePipeline } from '../../../../src/reconcilers/rollout/run/pipeline.ts';
import { ApiError, ConfigMap, Event, keyOf, Namespace, Secret } from '../../../../src/streams/index.ts';
import { memoryCluster, memoryRuntime } from '../../../../src/testing/index.ts';
import { fleetObjects, reasonOf, stage } from '../../../support/fleet.ts';
import { configMap, kubeconfigSecret, reachableMember } from '../../../support/members.ts';
import { DiscoverableApi } from '../../../support/memory-fleet.ts';

const KUBECONFIG = dump({
  contexts: [{ name: 'one', context: { cluster: 'one', user: 'one' } }],
  clusters: [{ name: 'one', cluster: { server: 'https://127.0.0.1:6443' } }],
  users: [{ name: 'one', user: {} }],
});
const web = configMap('web', 'shop', { from: 'hub' });
let hub, member, controller;

const settle = (ms = 2000) => jest.advanceTimersByTimeAsync(ms);
const onMember = () => member.objects(ConfigMap).map(keyOf);
const failures = ({ kinds }) =>
  hub
    .objects(kinds.Binding)
    .flatMap(({ status }) =>
      status.conditions.flatMap(({ status, message }) => (status === 'False' ? message : [])),
    );

function start(settings = {}) {
  const cluster = memoryCluster(hub);
  const connect = () => memoryCluster(member);
  controller?.unsubscribe();
  controller = merge(
    stagedUpdatePipeline(memoryRuntime(stagedUpdate, { cluster })),
    placementSection({ ...memoryRuntime(placement, { cluster, settings }), connect }),
  ).subscribe();
}

function reset() {
  controller?.unsubscribe();
  [hub, member] = [new DiscoverableApi(), new DiscoverableApi()];
  hub.put(MemberCluster, reachableMember('one'));
  hub.put(Secret, kubeconfigSecret('one', KUBECONFIG));
}

function place(objects, spec = {}) {
  hub.put(objects.kinds.Placement, objects.placement(spec));
  hub.put(objects.kinds.Strategy, objects.strategy(stage('one')));
  return objects;
}

function rollOut({ kinds, snapshot, run }, manifests, index = '0') {
  const { metadata } = hub.put(kinds.Snapshot, snapshot(index, manifests));
  hub.put(kinds.Run, run(metadata.name, { resourceSnapshotIndex: index }));
  return settle();
}

beforeEach(() => (jest.useFakeTimers(), reset(), start()));
afterEach(() => void (controller.unsubscribe(), jest.useRealTimers()));

test.each([
  ['whenToTakeOver is Never', { whenToTakeOver: 'Never' }, {}],
  ['allowCoOwnership is not set', {}, { ownerReferences: [{ uid: 'other' }] }],
])('an object that is already there is left alone: %s', async (cause, applyStrategy, metadata) => {
  const theirs = member.put(ConfigMap, { metadata: { ...web.metadata, ...metadata } });
  const shop = place(fleetObjects('shop'), { strategy: { applyStrategy } });
  await rollOut(shop, [web]);
  expect(failures(shop)).toEqual([expect.stringContaining(cause)]);
  expect(member.objects(ConfigMap)).toEqual([theirs]);
});

test('an object that is not available is listed, with the envelope that it came in', async () => {
  const shop = place(fleetObjects('shop'));
  const envelope = {
    apiVersion: 'placement.kubernetes-fleet.io/v1beta1',
    kind: 'ResourceEnvelope',
    metadata: { name: 'wrap', namespace: 'shop' },
    data: { web },
  };
  await rollOut(shop, [envelope]);
  const [delivered] = member.objects(ConfigMap);
  member.put(ConfigMap, {
    ...delivered,
    metadata: { ...delivered.metadata, finalizers: ['example.com/hold'] },
  });
  member.remove(ConfigMap, delivered.metadata);
  await settle();
  expect(hub.objects(shop.kinds.Binding)[0].status.failedPlacements).toMatchObject([
    {
      name: 'web',
      envelope: { type: 'ResourceEnvelope', name: 'wrap', namespace: 'shop' },
      condition: { type: 'Available', reason: 'ManifestNotAvailableYet', message: 'it is being deleted' },
    },
  ]);
});

test('an object belongs to one placement, until that lets go of it', async () => {
  const [shop, blog] = [place(fleetObjects('shop')), place(fleetObjects('blog'))];
  await rollOut(shop, [web]);
  await rollOut(blog, [web]);
  expect(failures(blog)).toEqual(['cannot apply ConfigMap shop/web: it belongs to the placement shop']);
  await rollOut(shop, [], '1');
  await settle(15_000);
  expect([failures(blog), onMember()]).toEqual([[], ['shop/web']]);
});

test.each([
  ['another namespace', configMap('web', 'other')],
  ['the cluster', { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'other' } }],
])('a namespaced snapshot cannot reach %s', async (_, manifest) => {
  const shop = place(fleetObjects('shop', 'shop'));
  await rollOut(shop, [manifest]);
  expect([failures(shop), member.writes]).toEqual([
    [expect.stringContaining('outside the namespace shop')],
    [],
  ]);
});

test.each([
  ['Abandon', { deleteStrategy: { propagationPolicy: 'Abandon' } }, () => undefined],
  [
    'Abandon, after its binding',
    { deleteStrategy: { propagationPolicy: 'Abandon' } },
    ({ Binding }) => hub.remove(Binding, hub.objects(Binding)[0].metadata),
  ],
  ['its MemberCluster gone', {}, () => hub.remove(MemberCluster, { name: 'one' })],
])('a placement that is deleted with %s leaves its objects', async (_, strategy, prepare) => {
  const shop = place(fleetObjects('shop'), { strategy });
  await rollOut(shop, [web]);
  prepare(shop.kinds);
  await settle();
  hub.remove(shop.kinds.Placement, { name: 'shop' });
  await settle();
  expect([hub.objects(shop.kinds.Placement), onMember(), member.openWatches]).toEqual([[], ['shop/web'], 0]);
});

test.each(['running', 'down'])(
  'a member inherits nothing from the name of one that left while Weir was %s',
  async (state) => {
    const shop = place(fleetObjects('shop'));
    await rollOut(shop, [web]);
    if (state === 'down') controller.unsubscribe();
    hub.remove(MemberCluster, { name: 'one' });
    await settle();
    member = new DiscoverableApi();
    hub.put(MemberCluster, reachableMember('one', 'dev'));
    start();
    await settle(60_000);
    expect([member.writes, hub.objects(shop.kinds.Binding)]).toMatchObject([
      [],
      [{ spec: { state: 'Scheduled' } }],
    ]);
  },
);

test('an edit of alsoPrune writes nothing, and counts from the next pruning', async () => {
  const settings = new BehaviorSubject({});
  start(settings);
  const shop = place(fleetObjects('shop'));
  await rollOut(shop, [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } }, web]);
  const counts = () => [hub.writes.length, member.requests.length, member.objects(Namespace).length];
  const before = counts();
  settings.next({ alsoPrune: ['Namespace'] });
  await settle();
  expect([counts(), before[2]]).toEqual([before, 1]);
  await rollOut(shop, [], '1');
  expect(member.objects(Namespace)).toEqual([]);
});

test('healthy rollouts of many clusters and stages are never taken for a write loop', async () => {
  reset();
  const members = new Map();
  const envs = Array.from({ length: 30 }, (_, position) => `wave${Math.min(position, 15)}`);
  for (const [position, env] of envs.entries()) {
    const name = `m${position}`;
    members.set(name, new DiscoverableApi());
    hub.put(MemberCluster, reachableMember(name, env));
    hub.put(Secret, kubeconfigSecret(name, KUBECONFIG));
  }
  hub.remove(MemberCluster, { name: 'one' });
  const cluster = memoryCluster(hub);
  const connect = (name) => memoryCluster(members.get(name));
  controller = merge(
    stagedUpdatePipeline(memoryRuntime(stagedUpdate, { cluster })),
    placementSection({ ...memoryRuntime(placement, { cluster }), connect }),
  ).subscribe();

  const shop = place(fleetObjects('shop'));
  hub.put(shop.kinds.Strategy, shop.strategy(...[...new Set(envs)].map((env) => stage(env))));
  // Each version updates twelve objects, and replaces a thirteenth.
  for (const version of ['0', '1', '2']) {
    const names = [...'abcdefghijkl', version];
    await rollOut(
      shop,
      names.map((name) => configMap(name, 'shop', { version })),
      version,
    );
    expect(reasonOf(hub.objects(shop.kinds.Run)[version].status)).toBe('UpdateRunSucceeded');
  }
  for (const api of members.values())
    expect(api.objects(ConfigMap).map(({ data }) => data.version)).toEqual(Array(13).fill('2'));
  expect(hub.objects(Event).filter(({ type }) => type === 'Warning')).toEqual([]);
});

test('a dry run writes to neither the hub nor the member', async () => {
  const shop = place(fleetObjects('shop'));
  await rollOut(shop, [web]);
  start({ dryRun: true });
  const before = [member.writes.length, member.requests.length];
  await rollOut(shop, [configMap('other', 'shop')], '1');
  place(fleetObjects('blog'));
  const hubWrites = hub.writes.length;
  await settle(60_000);
  expect([member.writes.length, hub.writes.length]).toEqual([before[0], hubWrites]);
  expect(member.requests.slice(before[1]).some(({ name }) => name === 'other')).toBe(true);
});

test('killed after any one of its writes, it still prunes all that it created and nothing else', async () => {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: web.metadata };
  async function lifeCycle(life) {
    reset();
    let writes = 0;
    hub.intercept = member.intercept = ({ verb }) => {
      if (writes === life) return new ApiError(0, 'killed');
      if (['create', 'patch', 'delete'].includes(verb)) writes++;
    };
    const reviveIfDead = async () => {
      if (writes !== life) return;
      controller.unsubscribe();
      await settle(0);
      life = Infinity;
      start();
      await settle();
    };
    member.put(ConfigMap, configMap('theirs', 'shop'));
    start();
    const shop = place(fleetObjects('shop'));
    for (const [index, manifests] of [
      [namespace, secret, web, configMap('theirs', 'shop')],
      [web],
    ].entries()) {
      await rollOut(shop, manifests, `${index}`);
      await reviveIfDead();
      expect(reasonOf(hub.objects(shop.kinds.Run)[index].status)).toBe('UpdateRunSucceeded');
    }
    expect([onMember(), member.objects(Secret)]).toEqual([['shop/theirs', 'shop/web'], []]);
    hub.remove(shop.kinds.Placement, { name: 'shop' });
    await settle();
    await reviveIfDead();
    expect([onMember(), member.objects(Namespace).length, hub.objects(shop.kinds.Placement)]).toEqual([
      ['shop/theirs'],
      1,
      [],
    ]);
    return writes;
  }
  const writes = await lifeCycle(Infinity);
  expect(writes).toBeGreaterThan(40);
  for (let life = 1; life <= writes; life++) await lifeCycle(life);
});
