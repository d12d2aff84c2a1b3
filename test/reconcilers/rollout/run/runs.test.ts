import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { BehaviorSubject } from 'rxjs';
import { MemberCluster } from '../../../../src/reconcilers/kinds/member-cluster.ts';
import { describeRun } from '../../../../src/reconcilers/rollout/run/describe.ts';
import { overrideSnapshotKinds } from '../../../../src/reconcilers/rollout/model/override-kinds.ts';
import { ApiError, ConfigMap, timestamp } from '../../../../src/streams/index.ts';
import { APPROVAL, condition, messageOf, reasonOf, stage, timedWait } from '../../../support/fleet.ts';
import { memoryFleet } from '../../../support/memory-fleet.ts';

const MINUTE = 60_000;
const CLUSTERS = { a: { env: 'canary' }, b: { env: 'prod' }, c: { env: 'prod' } };
const PLAIN = [stage('canary'), stage('prod')];
const GATED = [stage('canary', { afterStageTasks: [APPROVAL] }), stage('prod')];
const GATE = 'run-after-canary';

let fleet, api, kinds, controller;

function hub(stages = PLAIN, { clusters = CLUSTERS, settings = {}, ...options } = {}) {
  fleet = memoryFleet(clusters, stages, options);
  ({ api, kinds } = fleet);
  controller = fleet.start(settings);
}
async function reachGate() {
  hub(GATED);
  await fleet.run();
  await fleet.makeAvailable('a');
}
const unschedule = (cluster) =>
  fleet.edit(kinds.Binding, `shop-${cluster}`, ({ spec }) => (spec.state = 'Unscheduled'));
const relabel = (cluster, labels) =>
  fleet.edit(MemberCluster, cluster, ({ metadata }) => (metadata.labels = labels));
const progress = (name = 'run') => reasonOf(fleet.status(name));

beforeEach(() => void jest.useFakeTimers({ now: Date.parse('2030-01-01T00:00:00.900Z') }));
afterEach(() => {
  controller.unsubscribe();
  jest.useRealTimers();
});

describe('initialization', () => {
  test('orders a stage by its label as an integer, then by name, and holds until the state is Run', async () => {
    const clusters = { a: { env: 'prod', n: '10' }, c: { env: 'prod', n: '9' }, b: { env: 'prod', n: '9' } };
    hub([{ name: 'nobody' }, { name: 'all', labelSelector: {}, sortingLabelKey: 'n' }], { clusters });
    await fleet.run('run', { state: 'Initialize' });
    const names = fleet
      .status()
      .stagesStatus.map(({ clusters }) => clusters.map(({ clusterName }) => clusterName));
    expect(names).toEqual([[], ['b', 'c', 'a']]);
    expect(fleet.status()).toMatchObject({ policyObservedClusterCount: 3, resourceSnapshotIndexUsed: '0' });
    expect(fleet.updating()).toEqual([]);

    await fleet.setState('Run');
    expect(fleet.updating()).toEqual(['b']);
    expect(fleet.status().conditions.map(({ observedGeneration }) => observedGeneration)).toEqual([2, 2]);
  });

  test.each([
    ['7', 'no resource snapshot with index 7'],
    ['-1', 'must be a number'],
    ['1.5', 'must be a number'],
    ['shop-3-snapshot', 'must be a number such as "3"'],
  ])('the index %p fails with its cause', async (resourceSnapshotIndex, cause) => {
    hub();
    await fleet.run('run', { resourceSnapshotIndex });
    expect(reasonOf(fleet.status(), 'Initialized')).toBe('UpdateRunInitializedFailed');
    expect(messageOf(fleet.status(), 'Initialized')).toContain(cause);
    expect(fleet.events().map(({ type }) => type)).toEqual(['Warning']);
  });

  test.each([' 0 ', '00'])('the index %p is index 0', async (resourceSnapshotIndex) => {
    hub();
    await fleet.run('run', { resourceSnapshotIndex });
    expect(fleet.get(kinds.Binding, 'shop-a').spec.resourceSnapshotName).toBe('shop-0-snapshot');
  });

  test.each([
    [[stage('canary')], 'in no stage: b, c'],
    [[...PLAIN, { name: 'all', labelSelector: {} }], 'a is in two stages, canary and all'],
    [[...PLAIN, { name: 'prod' }], 'prod is named twice'],
    [[stage('canary', { sortingLabelKey: 'env' }), stage('prod')], 'a needs an integer in its label env'],
    [[stage('canary', { afterStageTasks: [timedWait('0s')] })], 'waitTime above zero'],
    [[stage('canary', { afterStageTasks: [APPROVAL, APPROVAL] })], 'two tasks of one type'],
    [[stage('canary', { beforeStageTasks: [timedWait('1s')] })], 'only have an Approval before'],
    [[stage('canary', { afterStageTask: [APPROVAL] })], 'unknown field afterStageTask'],
    [[stage('canary', { maxConcurrency: '0%' })], 'stages.0.maxConcurrency'],
  ])('a bad strategy fails with its cause (%#)', async (stages, cause) => {
    hub(stages);
    await fleet.run();
    expect(reasonOf(fleet.status(), 'Initialized')).toBe('UpdateRunInitializedFailed');
    expect(messageOf(fleet.status(), 'Initialized')).toContain(cause);
  });

  test('waits for scheduling, and outlasts an API error', async () => {
    hub();
    api.remove(kinds.PolicySnapshot, { name: 'shop-0' });
    await fleet.run();
    await fleet.settle(10 * MINUTE);
    expect(messageOf(fleet.status(), 'Initialized')).toBe('Waiting for the placement shop to be scheduled');

    api.intercept = ({ kind }) =>
      overrideSnapshotKinds.includes(kind) ? new ApiError(500, 'busy') : undefined;
    api.put(kinds.PolicySnapshot, fleet.objects.policy());
    await fleet.settle(1000);
    expect(messageOf(fleet.status(), 'Initialized')).toBe('Trying again: busy');
    api.intercept = () => undefined;
    await fleet.settle(5000);
    expect(fleet.updating()).toEqual(['a']);
  });

  test('gives a placement a few seconds to appear, and then fails', async () => {
    hub();
    const run = fleet.objects.run('run', { placementName: 'absent' });
    api.put(kinds.Run, { ...run, metadata: { name: 'run', creationTimestamp: timestamp(Date.now()) } });
    await fleet.settle(1000);
    expect(reasonOf(fleet.status(), 'Initialized')).toBe('UpdateRunInitializing');
    await fleet.settle(5000);
    expect(messageOf(fleet.status(), 'Initialized')).toBe('the placement absent does not exist');
  });

  test('with no index, each run snapshots what is there now, and history keeps what is in use', async () => {
    hub(PLAIN, { placement: { revisionHistoryLimit: 1 } });
    const indexAfter = async (run, colour) => {
      api.put(ConfigMap, { metadata: { name: 'web', namespace: 'shop' }, data: { colour } });
      await fleet.run(run, { resourceSnapshotIndex: undefined, state: 'Initialize' });
      return fleet.status(run).resourceSnapshotIndexUsed;
    };
    expect([await indexAfter('one', 'red'), await indexAfter('two', 'red')]).toEqual(['1', '1']);
    await fleet.edit(kinds.Binding, 'shop-a', ({ spec }) => (spec.resourceSnapshotName = 'shop-2-snapshot'));
    for (const colour of ['green', 'blue']) {
      await indexAfter(colour, colour);
      api.remove(kinds.Run, { name: colour });
    }
    expect(await indexAfter('last', 'grey')).toBe('4');
    const snapshots = api
      .objects(kinds.Snapshot)
      .map(({ metadata: { name, labels } }) => [name, labels['kubernetes-fleet.io/is-latest-snapshot']]);
    expect(snapshots).toEqual([
      ['shop-1-snapshot', 'false'],
      ['shop-2-snapshot', 'false'],
      ['shop-4-snapshot', 'true'],
    ]);
  });

  test('a namespaced run takes the overrides of its own placement, and not those of a namesake', async () => {
    hub(PLAIN, { namespace: 'team' });
    const target = { group: '', version: 'v1', kind: 'ConfigMap', name: 'web' };
    const manifest = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'web', namespace: 'team' } };
    api.put(kinds.Snapshot, fleet.objects.snapshot('0', [manifest]));
    const clusterSelector = { clusterSelectorTerms: [{ labelSelector: { matchLabels: { env: 'canary' } } }] };
    for (const scope of ['Namespaced', 'Cluster']) {
      api.put(overrideSnapshotKinds[1], {
        metadata: {
          name: scope,
          namespace: 'team',
          labels: { 'kubernetes-fleet.io/is-latest-snapshot': 'true' },
        },
        spec: {
          overrideSpec: {
            placement: { name: 'shop', scope },
            resourceSelectors: [target],
            policy: { overrideRules: [{ clusterSelector }] },
          },
        },
      });
    }
    await fleet.run();
    await fleet.makeAvailable('a');
    const overridesOn = (name) => fleet.get(kinds.Binding, name).spec.resourceOverrideSnapshots;
    expect(overridesOn('shop-a')).toEqual([{ name: 'Namespaced', namespace: 'team' }]);
    expect(overridesOn('shop-b')).toBeUndefined();
  });
});

describe('clusters', () => {
  test.each([
    [2, 2],
    ['50%', 2],
    ['1%', 1],
    ['100%', 5],
  ])('maxConcurrency %p of five is a sliding window of %p', async (maxConcurrency, slots) => {
    const names = ['a', 'b', 'c', 'd', 'e'];
    hub([stage('prod', { maxConcurrency })], {
      clusters: Object.fromEntries(names.map((name) => [name, { env: 'prod' }])),
    });
    await fleet.run();
    expect(fleet.updating()).toEqual(names.slice(0, slots));
    await fleet.makeAvailable('a');
    expect(fleet.updating()).toEqual(names.slice(1, slots + 1));
  });

  test('a slow cluster makes the run stuck, with no request meanwhile, and that clears by itself', async () => {
    hub();
    await fleet.run();
    await fleet.edit(kinds.Binding, 'shop-a', ({ metadata, status }) =>
      status.conditions.push(condition('Available', metadata.generation, 'False', 'no replicas')),
    );
    // A watch of Events asks for the server's version each time that it reconnects, as it gets no bookmarks.
    const isWatching = ({ verb, kind, query }) =>
      verb === 'watch' || (verb === 'list' && kind.kind === 'Event' && query?.limit === 1);
    const requests = () => api.requests.filter((request) => !isWatching(request)).length;
    const before = requests();
    await fleet.settle(5 * MINUTE - 1);
    expect([progress(), requests()]).toEqual(['UpdateRunProgressing', before]);
    await fleet.settle(1000);
    expect(messageOf(fleet.status())).toBe('Stuck in stage canary on a (no replicas)');
    await fleet.makeAvailable('a');
    expect([progress(), fleet.updating()]).toEqual(['UpdateRunProgressing', ['b']]);
  });

  test('an edit of stuckAfter reaches a run that is waiting for a cluster', async () => {
    const settings = new BehaviorSubject({});
    hub(PLAIN, { settings });
    await fleet.run();
    await fleet.settle(2 * MINUTE);
    expect(progress()).toBe('UpdateRunProgressing');
    settings.next({ stuckAfter: '1m' });
    await fleet.settle();
    expect(progress()).toBe('UpdateRunStuck');
  });

  test('a second run on the same snapshot succeeds without touching a binding', async () => {
    hub();
    await fleet.run();
    for (const name of 'abc') await fleet.makeAvailable(name);
    const bindings = api.objects(kinds.Binding);
    await fleet.run('again');
    expect([progress('again'), api.objects(kinds.Binding)]).toEqual(['UpdateRunSucceeded', bindings]);
  });

  test('a run whose binding another run takes fails, and does not take it back', async () => {
    hub();
    api.put(kinds.Snapshot, fleet.objects.snapshot('1'));
    await fleet.run();
    await fleet.run('later', { resourceSnapshotIndex: '1' });
    const [canary] = fleet.status().stagesStatus;
    expect([progress(), reasonOf(canary), reasonOf(canary.clusters[0], 'Succeeded')]).toEqual([
      'UpdateRunFailed',
      'StageUpdatingFailed',
      'ClusterUpdatingFailed',
    ]);
    expect(progress('later')).toBe('UpdateRunProgressing');
    expect(fleet.get(kinds.Binding, 'shop-a').spec.resourceSnapshotName).toBe('shop-1-snapshot');
  });

  test('a run that is rolled back during its wait goes no further', async () => {
    hub([stage('canary', { afterStageTasks: [timedWait('1h')] }), stage('prod')]);
    api.put(kinds.Snapshot, fleet.objects.snapshot('1'));
    await fleet.run('run', { resourceSnapshotIndex: '1' });
    await fleet.makeAvailable('a');
    await fleet.settle(30 * MINUTE);
    await fleet.run('rollback');
    await fleet.settle(31 * MINUTE);
    expect(messageOf(fleet.status())).toBe(
      'another run has moved a, which this run had updated, to shop-0-snapshot',
    );
    expect([progress(), fleet.updating()]).toEqual(['UpdateRunFailed', ['a']]);
  });

  test('a member that takes the name of one in the run is not updated by it', async () => {
    hub(GATED, { settings: { onFleetChange: 'Continue' } });
    await fleet.run();
    await fleet.makeAvailable('a');
    api.remove(MemberCluster, { name: 'b' });
    fleet.join('b', { env: 'prod' });
    await fleet.approve(GATE);
    expect(fleet.updating()).toEqual(['c']);
  });

  test('an approval that a run never reached ends with that run', async () => {
    hub(GATED);
    api.put(kinds.ApprovalRequest, {
      metadata: { name: GATE },
      spec: { parentStageRollout: 'run', targetStage: 'canary' },
    });
    await fleet.approve(GATE);
    await fleet.run();
    api.remove(kinds.Run, { name: 'run' });
    await fleet.settle();
    expect(api.objects(kinds.ApprovalRequest)).toEqual([]);
  });

  test("a cluster that KubeFleet's controller started goes on without starting again", async () => {
    hub();
    await fleet.run();
    controller.unsubscribe();
    await fleet.edit(kinds.Binding, 'shop-a', (binding) => {
      binding.metadata.annotations = undefined;
      binding.spec.resourceOverrideSnapshots = [];
      binding.status.conditions = [condition('RolloutStarted', binding.metadata.generation + 1)];
    });
    const { spec, status } = fleet.get(kinds.Binding, 'shop-a');
    controller = fleet.start();
    await fleet.settle();
    expect(fleet.get(kinds.Binding, 'shop-a')).toMatchObject({ spec, status });
    await fleet.makeAvailable('a');
    expect(fleet.updating()).toEqual(['b']);
  });

  test('Stop lets started clusters finish and starts no more, until Run', async () => {
    hub();
    await fleet.run();
    await fleet.setState('Stop');
    expect(progress()).toBe('UpdateRunStopping');
    await fleet.makeAvailable('a');
    expect([progress(), fleet.updating()]).toEqual(['UpdateRunStopped', []]);
    await fleet.setState('Run');
    expect(fleet.updating()).toEqual(['b']);
  });

  test('a run that only removes clusters can stop before it does, and succeeds when the last is gone', async () => {
    hub();
    await fleet.edit(kinds.Binding, 'shop-c', ({ metadata }) => (metadata.finalizers = ['test/agent']));
    for (const name of 'abc') await unschedule(name);
    await fleet.run('run', { state: 'Stop' });
    expect([progress(), api.objects(kinds.Binding).length]).toEqual(['UpdateRunStopped', 3]);
    await fleet.setState('Run');
    expect([progress(), api.objects(kinds.Binding).length]).toEqual(['UpdateRunProgressing', 1]);
    await fleet.edit(kinds.Binding, 'shop-c', ({ metadata }) => (metadata.finalizers = []));
    expect(progress()).toBe('UpdateRunSucceeded');
  });

  test('a dry run writes nothing', async () => {
    hub(GATED, { settings: { dryRun: true } });
    await fleet.run('run', { resourceSnapshotIndex: undefined });
    await fleet.settle(10 * MINUTE);
    expect(api.requests.some(({ kind }) => kind.kind === 'ConfigMap')).toBe(true);
    expect(api.writes).toEqual([]);
  });
});

describe('gates', () => {
  test('an accepted approval stands, and each transition is one Event', async () => {
    await reachGate();
    expect([progress(), fleet.updating()]).toEqual(['UpdateRunWaiting', []]);
    expect(describeRun(fleet.get(kinds.Run, 'run')).split('\n')).toEqual([
      'Run run: placement shop, snapshot 0',
      '  canary                       waiting (1/1)',
      '    a                          succeeded',
      '    approval run-after-canary  waiting',
      '  prod                         pending (0/2)',
      '    b                          pending',
      '    c                          pending',
      'Waiting after stage canary for the approval of run-after-canary',
    ]);
    await fleet.approve(GATE);
    expect(reasonOf(fleet.get(kinds.ApprovalRequest, GATE).status, 'ApprovalAccepted')).toBe(
      'ApprovalRequestApprovalAccepted',
    );
    await fleet.approve(GATE, condition('Approved', 1, 'False'));
    for (const name of 'bc') await fleet.makeAvailable(name);
    expect(fleet.events().map(({ message }) => message)).toEqual([
      'Ready to roll out resource snapshot 0',
      'Updating stage canary',
      'Waiting after stage canary for the approval of run-after-canary',
      'run-after-canary was approved',
      'Stage canary is done',
      'Updating stage prod',
      'Stage prod is done',
      'Every stage is done',
    ]);
  });

  test.each([
    [undefined, 'missing'],
    [7, '7'],
  ])(
    'an approval for generation %p does not count, and an Event says why',
    async (observedGeneration, shown) => {
      await reachGate();
      await fleet.approve(GATE, { ...condition('Approved'), observedGeneration });
      expect(progress()).toBe('UpdateRunWaiting');
      expect(fleet.events(GATE).map(({ message }) => message)).toEqual([
        `The approval does not count: its observedGeneration is ${shown}, and must be 1`,
      ]);
    },
  );

  test('a request that is deleted while pending comes back, and goes with its run', async () => {
    await reachGate();
    api.remove(kinds.ApprovalRequest, { name: GATE });
    await fleet.settle();
    expect(fleet.get(kinds.ApprovalRequest, GATE)).toBeDefined();
    api.remove(kinds.Run, { name: 'run' });
    await fleet.settle();
    expect([api.objects(kinds.Run), api.objects(kinds.ApprovalRequest)]).toEqual([[], []]);
  });

  test('an approval made in advance passes one run, and not the next of the same name', async () => {
    hub(GATED);
    api.put(kinds.ApprovalRequest, {
      metadata: { name: GATE },
      spec: { parentStageRollout: 'run', targetStage: 'canary' },
    });
    await fleet.approve(GATE);
    await fleet.run();
    await fleet.makeAvailable('a');
    expect(fleet.updating()).toEqual(['b']);

    await fleet.edit(kinds.Run, 'run', ({ metadata }) => (metadata.finalizers = []));
    api.remove(kinds.Run, { name: 'run' });
    await fleet.run();
    expect(progress()).toBe('UpdateRunWaiting');
    expect(fleet.get(kinds.ApprovalRequest, GATE).status).toBeUndefined();
  });

  test("another run's request under the gate's name aborts", async () => {
    hub(GATED);
    api.put(kinds.ApprovalRequest, {
      metadata: { name: GATE },
      spec: { parentStageRollout: 'other', targetStage: 'canary' },
    });
    await fleet.run();
    await fleet.makeAvailable('a');
    expect(messageOf(fleet.status())).toContain('is for another run or stage');
  });

  test('an empty stage is skipped with its tasks', async () => {
    hub([stage('empty', { beforeStageTasks: [APPROVAL] }), ...PLAIN]);
    await fleet.run();
    expect([reasonOf(fleet.status().stagesStatus[0]), fleet.updating()]).toEqual([
      'StageUpdatingSkippedNoClusters',
      ['a'],
    ]);
  });

  test('a timed wait is never short, and neither a Stop nor a restart sets it back', async () => {
    hub([stage('canary', { afterStageTasks: [timedWait('1.5h')] }), stage('prod')]);
    await fleet.run();
    await fleet.makeAvailable('a');
    await fleet.settle(30 * MINUTE);
    await fleet.setState('Stop');
    await fleet.settle(30 * MINUTE);
    await fleet.setState('Run');
    controller.unsubscribe();
    const writes = api.writes.length;
    controller = fleet.start();
    await fleet.settle(30 * MINUTE - 1);
    expect(api.writes).toHaveLength(writes);
    await fleet.settle(1000);
    expect(fleet.updating()).toEqual(['b']);
  });
});

describe('a fleet that changes', () => {
  const newPolicy = () =>
    fleet.edit(
      kinds.PolicySnapshot,
      'shop-0',
      ({ metadata }) => (metadata.labels['kubernetes-fleet.io/policy-index'] = '1'),
    );

  test.each([
    ['clusters joined the placement: d', () => fleet.join('d', { env: 'prod' })],
    ['clusters left the placement: c', () => unschedule('c')],
    ['clusters left the placement: b', () => api.remove(MemberCluster, { name: 'b' })],
    ['the clusters of the stage canary, or their order, changed', () => relabel('b', { env: 'canary' })],
    ['policy changed', newPolicy],
    [
      'apply strategy changed',
      () =>
        fleet.edit(
          kinds.Placement,
          'shop',
          ({ spec }) => (spec.strategy.applyStrategy = { type: 'ServerSideApply' }),
        ),
    ],
    ['the placement shop does not exist', () => api.remove(kinds.Placement, { name: 'shop' })],
    [
      'began out of turn',
      async () => {
        await fleet.edit(
          kinds.Run,
          'run',
          ({ status }) => (status.stagesStatus[1].clusters[0].conditions = [condition('Started')]),
        );
        await fleet.approve(GATE);
      },
    ],
  ])('aborts: %s', async (cause, change) => {
    await reachGate();
    await change();
    await fleet.settle();
    expect(reasonOf(fleet.status(), 'Succeeded')).toBe('UpdateRunFailed');
    expect(messageOf(fleet.status())).toContain(cause);
  });

  test('a changed number of clusters aborts a PickN run, even with Continue', async () => {
    hub(PLAIN, { settings: { onFleetChange: 'Continue' } });
    const pick = (count) =>
      api.put(
        kinds.PolicySnapshot,
        fleet.objects.policy(
          '0',
          { placementType: 'PickN' },
          { 'kubernetes-fleet.io/number-of-clusters': count },
        ),
      );
    api.remove(kinds.PolicySnapshot, { name: 'shop-0' });
    pick('3');
    await fleet.run();
    pick('4');
    await fleet.settle();
    expect(messageOf(fleet.status())).toBe('the number of clusters changed from 3 to 4');
  });

  test('Continue keeps the membership, skips leavers, and spares a cluster that came back', async () => {
    hub(PLAIN, { settings: { onFleetChange: 'Continue' }, clusters: { ...CLUSTERS, back: { env: 'prod' } } });
    await unschedule('back');
    await fleet.run();
    fleet.join('d', { env: 'prod' });
    await fleet.edit(kinds.Binding, 'shop-back', ({ spec }) => (spec.state = 'Scheduled'));
    await relabel('c', { env: 'canary' });
    for (const name of 'ab') await unschedule(name);
    expect(fleet.updating()).toEqual(['c']);
    await fleet.makeAvailable('c');
    expect(progress()).toBe('UpdateRunSucceeded');
    const ends = fleet
      .status()
      .stagesStatus.flatMap(({ clusters }) => clusters.map((each) => reasonOf(each, 'Succeeded')));
    expect(ends).toEqual(['ClusterUpdatingSkipped', 'ClusterUpdatingSkipped', 'ClusterUpdatingSucceeded']);
    expect(['d', 'back'].map((name) => fleet.get(kinds.Binding, `shop-${name}`).spec.state)).toEqual([
      'Scheduled',
      'Scheduled',
    ]);
  });

  test('a cache that lags behind the scheduler neither shrinks a run nor aborts it', async () => {
    hub();
    await fleet.settle();
    api.intercept = ({ verb, kind }) =>
      verb === 'watch' && kind === kinds.Binding ? new ApiError(0, 'down') : undefined;
    api.disconnect();
    fleet.join('d', { env: 'prod' });
    await fleet.run();
    await fleet.settle(2000);
    expect([progress(), fleet.status().policyObservedClusterCount]).toEqual(['UpdateRunProgressing', 4]);
  });
});
