import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { BehaviorSubject, of, throwError } from 'rxjs';
import { settingAgainst, snapshotFields } from '../../../../src/reconcilers/rollout/snapshots/settings.ts';
import { ApiError, ConfigMap, Secret } from '../../../../src/streams/index.ts';
import { messageOf, stage } from '../../../support/fleet.ts';
import { configMap } from '../../../support/members.ts';
import { memoryFleet } from '../../../support/memory-fleet.ts';

const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
const password = { metadata: { name: 'password', namespace: 'shop' }, data: { value: 'aHVzaA==' } };
let fleet, settings, controller;

const release = (name) => fleet.run(name, { resourceSnapshotIndex: undefined });
const said = (name) => messageOf(fleet.status(name), 'Initialized');
const kindsIn = (index) =>
  fleet.get(fleet.kinds.Snapshot, `shop-${index}-snapshot`)?.spec.selectedResources.map(({ kind }) => kind);

beforeEach(() => {
  jest.useFakeTimers();
  fleet = memoryFleet({ a: { env: 'prod' } }, [stage('prod')]);
  fleet.api.put(
    fleet.kinds.Snapshot,
    fleet.objects.snapshot('0', [namespace, configMap('web', 'shop')], { byKubeFleet: true }),
  );
  fleet.api.put(ConfigMap, configMap('web', 'shop'));
  controller = fleet.start((settings = new BehaviorSubject({})));
});
afterEach(() => void (controller.unsubscribe(), jest.useRealTimers()));

test.each([
  [
    { skippedPropagatingAPIs: ['v1/Secret'] },
    ['Namespace', 'ConfigMap'],
    'skippedPropagatingAPIs: Secret shop/password',
  ],
  [
    { allowedPropagatingAPIs: ['v1/Namespace'] },
    ['Namespace'],
    'allowedPropagatingAPIs: Secret shop/password; ConfigMap',
  ],
  [{ skippedPropagatingAPIs: [] }, ['Namespace', 'Secret', 'ConfigMap'], 'Ready to roll out'],
])("a kind that KubeFleet's last snapshot lacked waits for %j", async (decision, kinds, message) => {
  fleet.api.put(Secret, password);
  await release('run');
  expect(said('run')).toMatch(/had no Secret.*stagedUpdate\.skippedPropagatingAPIs/);
  expect([kindsIn(1), fleet.updating()]).toEqual([undefined, []]);
  settings.next(decision);
  await fleet.settle();
  expect([kindsIn(1), said('run')]).toEqual([kinds, expect.stringContaining(message)]);
});

test("it also waits after snapshots of Weir's own", async () => {
  await release('first');
  fleet.api.remove(fleet.kinds.Snapshot, { name: 'shop-0-snapshot' });
  fleet.api.put(Secret, password);
  await release('second');
  expect([kindsIn(1), said('second')]).toEqual([
    ['Namespace', 'ConfigMap'],
    expect.stringContaining('had no Secret'),
  ]);
});

test('a skipped namespace cannot be placed', async () => {
  settings.next({ skippedPropagatingNamespaces: ['shop'] });
  await release('run');
  expect(said('run')).toBe('the namespace shop is in skippedPropagatingNamespaces');
});

test('a broken aggregated API is named, and can be skipped', async () => {
  const read = fleet.api.read.bind(fleet.api);
  fleet.api.read = (path) => {
    if (path === '/apis')
      return of({ groups: [{ name: 'broken.example.com', versions: [{ version: 'v1' }] }] });
    return path.includes('broken')
      ? throwError(() => new ApiError(503, 'the API server answered 503'))
      : read(path);
  };
  await release('run');
  expect(said('run')).toContain('the hub cannot serve the API broken.example.com');
  settings.next({ skippedPropagatingAPIs: ['broken.example.com'] });
  await fleet.settle(1000);
  expect(fleet.updating()).toEqual(['a']);
});

test.each([
  ['apps', true],
  ['apps/v1', true],
  ['apps/v1beta2/DaemonSet,Deployment', true],
  ['apps/v1/DaemonSet', false],
  ['v1/Deployment', false],
])('%s skips a Deployment: %s', (api, isSkipped) => {
  const kind = { group: 'apps', version: 'v1', kind: 'Deployment' };
  expect(settingAgainst({ skippedPropagatingAPIs: [api] }, kind) !== undefined).toBe(isSkipped);
});

test.each(['Secret', 'v1/secrets', 'v1/Secret;batch', 'apps/Deployment', ''])('%p is no API', (api) =>
  expect(snapshotFields.skippedPropagatingAPIs.safeParse([api]).success).toBe(false),
);
