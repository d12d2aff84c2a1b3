import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { clusterKinds, namespacedKinds } from '../../src/reconcilers/rollout/model/kinds.ts';
import { eventually } from '../support/eventually.ts';
import { firstConfig } from '../support/first-config.ts';
import {
  APPROVAL,
  availableStatus,
  condition,
  fleetObjects,
  isAwaitingAgent,
  member,
  messageOf,
  PARENT,
  reasonOf,
  schedule,
  stage,
  startAgents,
  timedWait,
} from '../support/fleet.ts';
import { configMap } from '../support/members.ts';
import { startSandbox, upstreamCrds, upstreamYaml } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { answerOnTerminal, hasTerminal } from '../support/terminal.ts';

describeWith([], 'Staged updates', () => {
  const { Run, ApprovalRequest, Binding, Snapshot } = clusterKinds;
  const CLUSTERS = { t: 'test', c: 'canary', p1: 'prod', p2: 'prod', p3: 'prod' };
  // Without an election, a process that is killed leaves no Lease to wait out.
  const args = ['--enable-leader-election=false'];
  let box, weir, agents;

  const statusOf = async (key, kind = Run) => (await box.get(kind, key)).status;
  const reaches = (key, reason, kind = Run) =>
    eventually(async () => expect(reasonOf(await statusOf(key, kind))).toBe(reason));
  const childrenOf = (kind, name) => box.list(kind, { selector: { matchLabels: { [PARENT]: name } } });
  const boundIn = async (name) =>
    (await childrenOf(Binding, name)).flatMap(({ spec }) =>
      spec.state === 'Bound' ? spec.targetCluster : [],
    );

  async function place(
    name,
    stages,
    { namespace = undefined, clusters = Object.keys(CLUSTERS), ...spec } = {},
  ) {
    const objects = fleetObjects(name, namespace);
    await box.namespace(namespace ?? name);
    await box.apply([objects.placement(spec), objects.strategy(...stages)]);
    await schedule(box, objects, clusters);
    return objects;
  }

  beforeAll(async () => {
    box = await startSandbox({ sections: ['stagedUpdate'], upstream: 'staged-update' });
    const { code, stdout } = await box.weir('crds', 'install', 'rollout');
    expect([code, stdout.match(upstreamCrds ? /kept/g : /created/g).length]).toEqual([0, 21]);
    await box.apply(Object.entries(CLUSTERS).map(([name, env]) => member(name, { env })));
    await firstConfig(box, { stagedUpdate: {} });
    weir = await box.startWeir({ args });
    agents = startAgents(box.plane.cluster, Binding, ({ metadata }) => metadata.labels[PARENT] !== 'crash');
    agents.add(startAgents(box.plane.cluster, namespacedKinds.Binding));
  });
  afterAll(() => (agents?.unsubscribe(), box?.stop()));

  test('a three-stage run passes a timed wait and an approval', async () => {
    const shop = await place('shop', [
      stage('test', { afterStageTasks: [timedWait('1s')] }),
      stage('canary', { afterStageTasks: [APPROVAL] }),
      stage('prod', { maxConcurrency: '67%' }),
    ]);
    await box.apply([configMap('web', 'shop'), configMap('kube-root-ca.crt', 'shop'), shop.run('one')]);
    const watching = box.weir('status', 'one', '--watch');
    await eventually(async () => expect(messageOf(await statusOf('one'))).toContain('one-after-canary'));
    expect(await boundIn('shop')).toEqual(['c', 't']);
    const [first, second] = (await statusOf('one')).stagesStatus;
    expect(Date.parse(second.startTime) - Date.parse(first.startTime)).toBeGreaterThanOrEqual(2000);
    const { spec } = await box.get(Snapshot, 'shop-0-snapshot');
    expect(spec.selectedResources.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
      'Namespace shop',
      'ConfigMap web',
    ]);

    await weir.settled();
    const reconciles = () => weir.reconciles(`stagedUpdate/${Run.plural}`);
    const before = await reconciles();
    await box.patch(ApprovalRequest, 'one-after-canary', { metadata: { labels: { seen: 'yes' } } });
    await box.patchStatus(ApprovalRequest, 'one-after-canary', { conditions: [condition('Approved', 0)] });
    await eventually(async () =>
      expect(await box.events(ApprovalRequest, 'one-after-canary')).toMatchObject([
        { reason: 'ApprovalIgnored' },
      ]),
    );
    expect([before > 0, await reconciles()]).toEqual([true, before]);

    expect(await box.weir('approve', 'one')).toMatchObject({
      code: 0,
      stdout: 'Approved one-after-canary, the gate after stage canary\n',
    });
    await reaches('one', 'UpdateRunSucceeded');
    expect(await boundIn('shop')).toHaveLength(5);
    expect(reasonOf(await statusOf('one-after-canary', ApprovalRequest), 'ApprovalAccepted')).toBeDefined();
    expect(await watching).toMatchObject({ code: 0, stdout: expect.stringMatching(/\nSucceeded\n\n$/) });
    expect(await box.weir('approve', 'one')).toMatchObject({
      code: 1,
      stderr: 'weir: one waits for no approval. Succeeded\n',
    });
    expect(await box.section('stagedUpdate')).toMatchObject({ state: 'Running' });
  });

  test("the API server guards a run's spec", async () => {
    await expect(box.patch(Run, 'one', { spec: { state: 'Initialize' } })).rejects.toMatchObject({
      code: 422,
    });
    await expect(box.patch(Run, 'one', { spec: { placementName: 'other' } })).rejects.toMatchObject({
      code: 422,
    });
  });

  test('the namespaced kinds take the same path, and a deleted run takes its requests along', async () => {
    const { kinds, run } = await place('blog', [stage('test', { beforeStageTasks: [APPROVAL] })], {
      namespace: 'team',
      clusters: ['t'],
    });
    await box.apply([configMap('posts', 'team'), run('two')]);
    await reaches('team/two', 'UpdateRunWaiting', kinds.Run);
    expect((await box.weir('approve', 'two')).stderr).toContain('pass --namespace');
    expect((await box.weir('approve', 'two', '-n', 'team')).code).toBe(0);
    await reaches('team/two', 'UpdateRunSucceeded', kinds.Run);
    await box.delete(kinds.Run, 'team/two');
    await eventually(async () => expect(await box.list(kinds.Run)).toEqual([]));
    expect(await box.list(kinds.ApprovalRequest)).toEqual([]);
  });

  test('of several gates, an approval opens only the one that it names', async () => {
    const stages = [stage('test', { beforeStageTasks: [APPROVAL], afterStageTasks: [APPROVAL] })];
    await box.apply((await place('gates', stages, { clusters: ['t'] })).run('gates'));
    await reaches('gates', 'UpdateRunWaiting');
    expect(await box.weir('approve', 'gates')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('weir approve gates before-test'),
    });
    expect((await box.weir('approve', 'gates', 'before-test')).code).toBe(0);
    await eventually(async () => expect(messageOf(await statusOf('gates'))).toContain('Waiting after'));
    expect((await box.weir('approve', 'gates', 'before-test')).stdout).toBe(
      'gates-before-test is already approved\n',
    );
    expect(await statusOf('gates-after-test', ApprovalRequest)).toBeUndefined();
  });

  (hasTerminal ? test : test.skip)('on a terminal it asks, and only a yes approves', async () => {
    const answer = (keys) => answerOnTerminal(['approve', 'gates'], box.plane.kubeconfig, '[y/N]', keys);
    const refusal = {
      code: 1,
      output: expect.stringMatching(/waits after stage test\. Approve that\?.*nothing was approved/s),
    };
    // Enter, and Ctrl-D.
    expect(await Promise.all(['\r', '\x04'].map(answer))).toEqual([refusal, refusal]);
    expect(await statusOf('gates-after-test', ApprovalRequest)).toBeUndefined();
    expect(await answer(' Yes\r')).toEqual({
      code: 0,
      output: expect.stringContaining('Approved gates-after-test'),
    });
    await reaches('gates', 'UpdateRunSucceeded');
  });

  test('a large selection is split, and is recognised when it has not changed', async () => {
    const big = await place('big', [stage('test')], { clusters: ['t'] });
    await box.apply(['a', 'b'].map((name) => configMap(name, 'big', { text: 'x'.repeat(500_000) })));
    for (const name of ['big1', 'big2']) {
      await box.apply(big.run(name));
      await reaches(name, 'UpdateRunSucceeded');
    }
    expect((await childrenOf(Snapshot, 'big')).map(({ metadata }) => metadata.name)).toEqual([
      'big-0-0',
      'big-0-snapshot',
    ]);
  });

  test.each([
    ['reserved', [{ kind: 'Namespace', name: 'kube-system' }], 'the namespace kube-system cannot be placed'],
    ['unknown', [{ kind: 'Anvil' }], 'does not serve Anvil in v1'],
    ['scope', [{ kind: 'ConfigMap' }], 'which is namespaced'],
    [
      'twice',
      [
        { kind: 'Namespace', name: 'shop' },
        { kind: 'Namespace', name: 'shop' },
      ],
      'Namespace shop twice',
    ],
  ])('a bad selector fails the run: %s', async (name, selectors, cause) => {
    const resourceSelectors = selectors.map((selector) => ({ group: '', version: 'v1', ...selector }));
    await box.apply((await place(name, [stage('test')], { clusters: ['t'], resourceSelectors })).run(name));
    await eventually(async () =>
      expect(reasonOf(await statusOf(name), 'Initialized')).toBe('UpdateRunInitializedFailed'),
    );
    expect(messageOf(await statusOf(name), 'Initialized')).toContain(cause);
  });

  (upstreamCrds ? test : test.skip)("KubeFleet's own examples run", async () => {
    const objects = fleetObjects('example-placement');
    await box.apply([member('s', { environment: 'staging' }), objects.snapshot()]);
    await box.apply(
      await upstreamYaml('examples', 'staged-update', 'example-crp.yaml', 'updateStrategy.yaml'),
    );
    await schedule(box, objects, ['s']);
    await box.apply(await upstreamYaml('examples', 'staged-update', 'clusterStagedUpdateRun.yaml'));
    await box.patch(Run, 'example-run', { spec: { state: 'Run' } });
    await eventually(async () =>
      expect(messageOf(await statusOf('example-run'))).toMatch(/after stage staging until/),
    );
  });

  test('SIGKILL at each turn skips no gate and exceeds no limit, and a settled hub gets no writes', async () => {
    const crash = await place(
      'crash',
      [stage('canary', { afterStageTasks: [APPROVAL] }), stage('prod', { maxConcurrency: 2 })],
      { clusters: ['c', 'p1', 'p2', 'p3'] },
    );
    const makeAvailable = async (name) => {
      const binding = await eventually(async () => {
        const found = await box.get(Binding, `crash-${name}`);
        return isAwaitingAgent(found) && found;
      });
      await box.patchStatus(Binding, `crash-${name}`, availableStatus(binding));
    };
    const turns = [
      [() => box.apply(crash.run('crash')), ['c']],
      [() => makeAvailable('c'), ['c']],
      [
        () => box.patchStatus(ApprovalRequest, 'crash-after-canary', { conditions: [condition('Approved')] }),
        ['c', 'p1', 'p2'],
      ],
      [() => makeAvailable('p2'), ['c', 'p1', 'p2', 'p3']],
      [() => Promise.all(['p1', 'p3'].map(makeAvailable)), ['c', 'p1', 'p2', 'p3']],
    ];
    for (const [act, bound] of turns) {
      await act();
      await weir.stop('SIGKILL');
      weir = await box.startWeir({ args });
      await weir.settled(100);
      await eventually(async () => expect(await boundIn('crash')).toEqual(bound));
    }
    await reaches('crash', 'UpdateRunSucceeded');

    await weir.stop();
    const written = async () => (await box.writes()).filter(({ resource }) => resource !== 'weirconfigs');
    const before = await written();
    await (await box.startWeir({ args })).settled();
    expect(await written()).toEqual(before);
  });
});
