import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { dump } from 'js-yaml';
import { MemberCluster } from '../../../../src/reconcilers/kinds/member-cluster.ts';
import {
  overrideKinds,
  overrideSnapshotKinds,
} from '../../../../src/reconcilers/rollout/model/override-kinds.ts';
import { placement } from '../../../../src/reconcilers/rollout/placement/index.ts';
import { Work } from '../../../../src/reconcilers/rollout/model/kinds.ts';
import { placementSection } from '../../../../src/reconcilers/rollout/placement/section.ts';
import { ApiError, ConfigMap, Event, Namespace, Secret } from '../../../../src/streams/index.ts';
import { memoryCluster, memoryRuntime } from '../../../../src/testing/index.ts';
import { fleetObjects, messageOf, reasonOf } from '../../../support/fleet.ts';
import { configMap, kubeconfigSecret, reachableMember } from '../../../support/members.ts';
import { DiscoverableApi } from '../../../support/memory-fleet.ts';

const KUBECONFIG = dump({
  contexts: [{ name: 'one', context: { cluster: 'one', user: 'one' } }],
  clusters: [{ name: 'one', cluster: { server: 'https://127.0.0.1:6443' } }],
  users: [{ name: 'one', user: {} }],
});
const shop = fleetObjects('shop');
const { Placement, Binding } = shop.kinds;
let hub, members, controller;

const settle = (ms = 4000) => jest.advanceTimersByTimeAsync(ms);
const colours = () => Object.values(members).map((api) => api.objects(ConfigMap)[0]?.data.colour);
const status = () => hub.objects(Placement)[0].status;
const paint = (colour) => (hub.put(ConfigMap, configMap('web', 'shop', { colour })), settle());
const editOn = (api, kind, data) => api.put(kind, { ...api.objects(kind)[0], data });
const place = (strategy = {}, spec = {}) => (
  hub.put(Placement, {
    ...hub.objects(Placement)[0],
    spec: shop.placement({ ...spec, strategy: { type: undefined, ...strategy } }).spec,
    metadata: hub.objects(Placement)[0]?.metadata ?? { name: 'shop' },
  }),
  settle()
);

function start() {
  controller?.unsubscribe();
  const connect = (name) => memoryCluster(members[name]);
  controller = placementSection({
    ...memoryRuntime(placement, { cluster: memoryCluster(hub) }),
    connect,
  }).subscribe();
}

beforeEach(() => {
  jest.useFakeTimers();
  hub = new DiscoverableApi();
  members = Object.fromEntries([...'abc'].map((name) => [name, new DiscoverableApi()]));
  for (const name in members) {
    hub.put(MemberCluster, reachableMember(name));
    hub.put(Secret, kubeconfigSecret(name, KUBECONFIG));
  }
  hub.put(Namespace, { metadata: { name: 'shop' } });
  hub.put(ConfigMap, configMap('web', 'shop', { colour: 'red' }));
  start();
});
afterEach(() => void (controller.unsubscribe(), jest.useRealTimers()));

test('edits on the hub are followed, a bad version stops at the first cluster, and its fix gets past it', async () => {
  await place();
  expect(colours()).toEqual(['red', 'red', 'red']);
  expect(status().conditions.map(({ status }) => status)).toEqual(Array(6).fill('True'));

  for (const api of Object.values(members))
    api.intercept = ({ body }) =>
      body?.data?.colour === 'bad' ? new ApiError(422, 'no such colour') : undefined;
  await paint('bad');
  expect(hub.objects(Binding).map(({ spec }) => spec.resourceSnapshotName[5])).toEqual(['1', '0', '0']);
  expect(messageOf(status(), 'ClusterResourcePlacementRolloutStarted')).toContain('holds back b, c');
  expect(messageOf(status(), 'ClusterResourcePlacementApplied')).toContain(
    'a: cannot apply ConfigMap shop/web: no such colour',
  );
  const failed = () => status().placementStatuses.map(({ failedPlacements }) => failedPlacements);
  const condition = { type: 'Applied', status: 'False', reason: 'ManifestApplyFailed' };
  expect(failed()).toMatchObject([
    [{ kind: 'ConfigMap', namespace: 'shop', name: 'web', condition }],
    undefined,
    undefined,
  ]);
  const writesWhileFailing = hub.writes.length;
  await settle(60_000);
  expect(hub.writes).toHaveLength(writesWhileFailing);
  await paint('blue');
  expect([colours(), status().observedResourceIndex]).toEqual([['blue', 'blue', 'blue'], '2']);
  expect(failed()).toEqual([undefined, undefined, undefined]);

  const writes = () => [hub, ...Object.values(members)].map((api) => api.writes.length);
  const before = writes();
  start();
  await settle(40_000);
  expect(writes()).toEqual(before);
});

test('an update neither lists a member again nor fetches its kubeconfig', async () => {
  await place();
  const verbs = [];
  members.a.intercept = ({ verb }) => void verbs.push(verb);
  hub.intercept = ({ verb, kind }) =>
    void (verb === 'get' && kind.kind === 'Secret' && verbs.push('kubeconfig'));
  await paint('blue');
  expect([colours()[0], verbs]).toEqual(['blue', ['get', 'patch']]);
});

test('old snapshots, of objects and of overrides, go when the last member has moved on from them', async () => {
  const [, Override] = overrideKinds;
  const [, OverrideSnapshot] = overrideSnapshotKinds;
  function override(value) {
    const rule = {
      clusterSelector: { clusterSelectorTerms: [] },
      jsonPatchOverrides: [{ op: 'add', path: '/data/size', value }],
    };
    const resourceSelectors = [{ group: '', version: 'v1', kind: 'ConfigMap', name: 'web' }];
    const metadata = hub.objects(Override)[0]?.metadata ?? { name: 'size', namespace: 'shop' };
    hub.put(Override, { metadata, spec: { resourceSelectors, policy: { overrideRules: [rule] } } });
  }
  const names = () =>
    [shop.kinds.Snapshot, OverrideSnapshot].flatMap((kind) =>
      hub.objects(kind).map(({ metadata }) => metadata.name),
    );
  override('small');
  await place({}, { revisionHistoryLimit: 1 });
  members.a.intercept = () => new ApiError(0, 'connection refused');
  override('large');
  await paint('blue');
  expect(names()).toEqual(['shop-0-snapshot', 'shop-1-snapshot', 'size-0', 'size-1']);
  members.a.intercept = () => undefined;
  await settle(20_000);
  expect(names()).toEqual(['shop-1-snapshot', 'size-1']);
});

test('a placement that moves gets its new cluster before it loses the old', async () => {
  const only = (name) => ({ policy: { placementType: 'PickFixed', clusterNames: [name] } });
  const strategy = { rollingUpdate: { maxUnavailable: 0 } };
  await place(strategy, only('a'));
  members.b.intercept = () => new ApiError(0, 'connection refused');
  members.b.isDown = true;
  await place(strategy, only('b'));
  const health = () => reasonOf(hub.objects(MemberCluster)[1].status, 'Healthy');
  expect([colours(), health()]).toEqual([['red', undefined, undefined], 'MemberClusterUnreachable']);
  Object.assign(members.b, { intercept: () => undefined, isDown: false });
  await settle(30_000);
  expect([colours(), health()]).toEqual([[undefined, 'red', undefined], 'MemberClusterReachable']);
});

test('a member that has nothing to deliver shows whether it can be reached, and why not', async () => {
  const health = () => hub.objects(MemberCluster).map(({ status }) => messageOf(status, 'Healthy'));
  await settle();
  expect(health()).toEqual(['', '', '']);
  members.a.isDown = true;
  hub.remove(Secret, { namespace: 'default', name: 'b-kubeconfig' });
  await settle(60_000);
  expect(health()).toEqual([
    expect.stringContaining('connection refused'),
    expect.stringContaining('b-kubeconfig'),
    '',
  ]);
});

test('a selector whose object is not on the hub is named', async () => {
  await place({}, { resourceSelectors: [{ group: '', version: 'v1', kind: 'Namespace', name: 'shopp' }] });
  expect(messageOf(status(), 'ClusterResourcePlacementRolloutStarted')).toContain(
    'Left out as not on the hub: Namespace shopp.',
  );
});

test('drift is reverted at once, what others add stays, and a fight is slowed', async () => {
  await place();
  editOn(members.a, ConfigMap, { colour: 'pink', theirs: 'kept' });
  await settle(0);
  expect(members.a.objects(ConfigMap)[0].data).toEqual({ colour: 'red', theirs: 'kept' });
  const before = members.a.writes.length;
  for (let round = 0; round < 100; round++) {
    editOn(members.a, ConfigMap, { colour: 'pink' });
    await settle(10);
  }
  expect(members.a.writes.length - before).toBeLessThan(20);
  await settle();
  expect(colours()[0]).toBe('red');
});

test('IfNotDrifted keeps edits before any run has carried it to the bindings', async () => {
  await place();
  controller.unsubscribe();
  editOn(members.a, ConfigMap, { colour: 'pink' });
  await place({ type: 'External', applyStrategy: { whenToApply: 'IfNotDrifted' } });
  start();
  await settle();
  expect(hub.objects(Binding)[0].spec.applyStrategy.whenToApply).toBe('Always');
  expect(colours()).toEqual(['pink', 'red', 'red']);

  await place({ type: 'External' });
  expect(colours()).toEqual(['red', 'red', 'red']);
});

test('IfNotDrifted shows the drift without the values of a Secret, until a new version replaces it', async () => {
  hub.put(Secret, { metadata: { name: 'web', namespace: 'shop' }, data: { password: 'aHVzaA==' } });
  await place({ applyStrategy: { whenToApply: 'IfNotDrifted' } });
  editOn(members.a, ConfigMap, { colour: 'pink' });
  editOn(members.a, Secret, { password: 'b3RoZXI=' });
  await settle();
  expect(status().placementStatuses[0].driftedPlacements).toMatchObject([
    { kind: 'Secret', observedDrifts: [{ path: '/data/password', valueInHub: '(redacted)' }] },
    {
      kind: 'ConfigMap',
      observedDrifts: [{ path: '/data/colour', valueInHub: 'red', valueInMember: 'pink' }],
    },
  ]);
  expect(status().placementStatuses[0].failedPlacements.map(({ condition }) => condition.reason)).toEqual([
    'FoundDrifts',
    'FoundDrifts',
  ]);
  expect(JSON.stringify([Placement, Binding, Event].map((kind) => hub.objects(kind)))).not.toMatch(
    /aHVzaA|b3RoZXI/,
  );
  editOn(members.a, Secret, { password: 'aHVzaA==' });
  await paint('blue');
  expect([colours(), status().placementStatuses[0].driftedPlacements]).toEqual([
    ['blue', 'blue', 'blue'],
    undefined,
  ]);
});

test.each([
  ['PartialComparison', [false, true, true]],
  ['FullComparison', [false, false, true]],
])('IfNoDiff with %s takes over only what is the same', async (comparisonOption, expected) => {
  members.a.put(ConfigMap, configMap('web', 'shop', { colour: 'pink' }));
  members.b.put(ConfigMap, configMap('web', 'shop', { colour: 'red', more: 'yes' }));
  members.c.put(ConfigMap, configMap('web', 'shop', { colour: 'red' }));
  await place({ applyStrategy: { whenToTakeOver: 'IfNoDiff', comparisonOption } });
  expect(
    Object.values(members).map((api) => api.objects(ConfigMap)[0].metadata.labels !== undefined),
  ).toEqual(expected);
  expect(status().placementStatuses.map(({ diffedPlacements }) => !diffedPlacements)).toEqual(expected);
});

test('ReportDiff writes nothing to a member, and follows what changes there', async () => {
  await place({ applyStrategy: { type: 'ReportDiff' } });
  expect(reasonOf(status(), 'ClusterResourcePlacementDiffReported')).toBe('DiffReportingCompleted');
  members.a.put(Namespace, { metadata: { name: 'shop' } });
  members.a.put(ConfigMap, configMap('web', 'shop', { colour: 'red' }));
  await settle(20_000);
  expect(status().placementStatuses.map(({ diffedPlacements }) => diffedPlacements?.length)).toEqual([
    undefined,
    2,
    2,
  ]);
  expect(Object.values(members).flatMap((api) => api.writes)).toEqual([]);
});

test('overrides of both scopes roll out, the namespaced last, and so does their removal', async () => {
  const on = (name) => ({
    clusterSelectorTerms: name
      ? [{ labelSelector: { matchLabels: { 'kubernetes-fleet.io/member-name': name } } }]
      : [],
  });
  const set = (value) => [{ op: 'replace', path: '/data/colour', value }];
  hub.put(overrideKinds[0], {
    metadata: { name: 'all' },
    spec: {
      clusterResourceSelectors: [{ group: '', version: 'v1', kind: 'Namespace', name: 'shop' }],
      policy: {
        overrideRules: [
          {
            clusterSelector: on(),
            jsonPatchOverrides: [
              { op: 'add', path: '/metadata/labels/env', value: '${MEMBER-CLUSTER-LABEL-KEY-env}' },
            ],
          },
        ],
      },
    },
  });
  const { metadata } = hub.put(overrideKinds[1], {
    metadata: { name: 'web', namespace: 'shop' },
    spec: {
      resourceSelectors: [{ group: '', version: 'v1', kind: 'ConfigMap', name: 'web' }],
      policy: {
        overrideRules: [
          { clusterSelector: on('a'), jsonPatchOverrides: set('of ${MEMBER-CLUSTER-NAME}') },
          { clusterSelector: on('b'), overrideType: 'Delete' },
        ],
      },
    },
  });
  await place();
  expect([colours(), members.c.objects(ConfigMap)[0].metadata.labels.env]).toEqual([
    ['of a', undefined, 'red'],
    'c',
  ]);
  hub.remove(overrideKinds[1], metadata);
  await settle();
  expect(colours()).toEqual(['red', 'red', 'red']);
  await settle(300_000);
  expect(hub.objects(overrideSnapshotKinds[1])).toEqual([]);
});

test("KubeFleet's Work objects go once Weir delivers, and a member that it finalized can be deleted", async () => {
  const work = (name, binding) => ({
    metadata: {
      name,
      namespace: 'fleet-member-a',
      finalizers: ['kubernetes-fleet.io/work-cleanup'],
      labels: { 'kubernetes-fleet.io/parent-resource-binding': binding },
    },
  });
  await place();
  hub.put(Binding, fleetObjects('idle').binding('a'));
  hub.put(Work, work('delivered', hub.objects(Binding)[0].metadata.name));
  hub.put(Work, work('idle', 'idle-a'));
  const [a] = hub.objects(MemberCluster);
  hub.put(MemberCluster, {
    ...a,
    metadata: { ...a.metadata, finalizers: ['kubernetes-fleet.io/membercluster-finalizer'] },
  });
  await settle();
  expect(hub.objects(Work).map(({ metadata }) => metadata.name)).toEqual(['idle']);
  hub.remove(MemberCluster, { name: 'a' });
  await settle();
  expect([hub.objects(Work), hub.objects(MemberCluster).length, colours()[0]]).toEqual([[], 2, 'red']);
});
