import { deepStrictEqual, ok } from 'node:assert';
import { MemberCluster } from '../../../src/reconcilers/kinds/member-cluster.ts';
import { isFinished } from '../../../src/reconcilers/rollout/model/conditions.ts';
import { pendingGate, summaryOf } from '../../../src/reconcilers/rollout/run/describe.ts';
import { ConfigMap, unlessNotFound } from '../../../src/streams/index.ts';
import { APPROVAL, condition, fleetObjects, reasonOf, stage } from '../../support/fleet.ts';
import { configMap, kubeconfigSecret, reachableMember, startMember } from '../../support/members.ts';
import { startProxy } from '../../support/proxy.ts';

const NAME = 'soak-rollout';
const ROLLING = 'soak-rolling';
const NAMES = ['a', 'b', 'c', 'theirs'];
const OVERRIDDEN = 'overridden';

const rollingPlacement = (clusterNames = ['first', 'second']) =>
  fleetObjects(ROLLING).placement({
    policy: { placementType: 'PickFixed', clusterNames },
    strategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1 } },
  });

/** Gives each member a value of its own. With another path the patch fails, which stops the rolling update. */
function override(suffix, path = '/data/value') {
  const patch = { op: 'replace', path, value: `\${MEMBER-CLUSTER-NAME}-${suffix}` };
  return {
    apiVersion: 'placement.kubernetes-fleet.io/v1beta1',
    kind: 'ResourceOverride',
    metadata: { name: OVERRIDDEN, namespace: ROLLING },
    spec: {
      resourceSelectors: [{ group: '', version: 'v1', kind: 'ConfigMap', name: OVERRIDDEN }],
      policy: {
        overrideRules: [{ clusterSelector: { clusterSelectorTerms: [] }, jsonPatchOverrides: [patch] }],
      },
    },
  };
}

export async function start(box) {
  const objects = fleetObjects(NAME);
  const { Run, ApprovalRequest, Binding } = objects.kinds;
  const members = await Promise.all(['first', 'second'].map((name) => startMember(name, {})));
  const [first, second] = members;
  const proxy = await startProxy(second.plane.port);
  await Promise.all([box.namespace(NAME), box.namespace(ROLLING), second.namespace(NAME), first.join(box)]);
  const theirs = await second.apply(configMap('theirs', NAME));
  const credentials = kubeconfigSecret('second', await second.kubeconfig(undefined, proxy.port));
  await box.apply([
    credentials,
    reachableMember('second'),
    objects.placement({
      policy: { placementType: 'PickFixed', clusterNames: ['first', 'second'] },
      revisionHistoryLimit: 3,
    }),
    rollingPlacement(),
    override('healed'),
    configMap(OVERRIDDEN, ROLLING, { value: 'hub' }),
    configMap('a', ROLLING, { value: 'first' }),
    objects.strategy(stage('first', { afterStageTasks: [APPROVAL] }), stage('second')),
  ]);

  // The second member may be bound only by a run whose gate this workload has approved.
  const approvedRuns = new Set();
  const skippedGates = [];
  const auditing = box.plane.cluster.watch(Binding).changes$.subscribe(({ after }) => {
    const runs =
      after?.spec.targetCluster === 'second'
        ? after.metadata.annotations?.['kube-weir.dev/bound-by']
        : undefined;
    skippedGates.push(...(runs?.split(',').filter((uid) => !approvedRuns.has(uid)) ?? []));
  });

  const runs = async () => (await box.list(Run)).filter(({ spec }) => spec.placementName === NAME);
  let count = 0;
  const startRun = async (spec = {}) =>
    (await box.apply(objects.run(`${NAME}-${++count}`, spec))).metadata.name;
  async function approveAll() {
    for (const run of await runs()) {
      const gate = pendingGate(run);
      if (!gate || !(await box.get(ApprovalRequest, gate.requestName))) continue;
      approvedRuns.add(run.metadata.uid);
      await box.patchStatus(ApprovalRequest, gate.requestName, { conditions: [condition('Approved')] });
    }
  }
  const dataOn = async (cluster, namespace = NAME) =>
    Object.fromEntries(
      (await cluster.list(ConfigMap, { namespace })).map(({ metadata, data }) => [
        metadata.name,
        data?.value,
      ]),
    );

  let lastRun;
  return {
    config: { stagedUpdate: {}, placement: {} },
    args: [],
    env: {},
    remoteQueues: ['first', 'second'].map((member) => `placement/${Binding.plural}/${member}`),
    async remoteVersions() {
      const lists = await Promise.all(
        members.flatMap((member) =>
          [NAME, ROLLING].map((namespace) => member.list(ConfigMap, { namespace })),
        ),
      );
      return lists.flat().map(({ metadata }) => metadata.resourceVersion);
    },

    async edit(random) {
      const pick = (items) => items[Math.floor(random() * items.length)];
      const all = await runs();
      const name = pick(NAMES);
      const run = pick(all)?.metadata.name;
      const delivered = `${ROLLING}/${pick([name, OVERRIDDEN])}`;
      const edits = [
        () => box.apply(configMap(name, NAME, { value: `${random()}` })),
        async () => (await box.get(ConfigMap, `${NAME}/${name}`)) && box.delete(ConfigMap, `${NAME}/${name}`),
        () =>
          all.length < 4
            ? startRun({ resourceSnapshotIndex: pick([undefined, undefined, '0', 'bad']) })
            : box.delete(Run, run),
        () => run && box.patch(Run, run, { spec: { state: pick(['Run', 'Run', 'Stop']) } }),
        () => box.apply(random() < 0.3 ? kubeconfigSecret('second', 'not a kubeconfig') : credentials),
        approveAll,
        () => box.apply(configMap(name, ROLLING, { value: `${random()}` })),
        async () =>
          (await box.get(ConfigMap, `${ROLLING}/${name}`)) && box.delete(ConfigMap, `${ROLLING}/${name}`),
        () =>
          pick(members)
            .patch(ConfigMap, delivered, { data: { value: 'drifted' } })
            .catch(unlessNotFound),
        () => pick(members).delete(ConfigMap, delivered).catch(unlessNotFound),
        () => box.apply(override(random(), pick([undefined, undefined, '/data/missing']))),
        () => box.apply(rollingPlacement(pick([undefined, ['first'], ['second']]))),
      ];
      await pick(edits)();
    },

    fault(random) {
      proxy.admit(random() < 0.5 ? 'refuse' : 'pass');
      proxy.reset();
    },

    async heal() {
      proxy.admit('pass');
      lastRun = undefined;
      // Both members, as a restore can lose the binding that would have pruned one.
      await box.apply([credentials, rollingPlacement(), override('healed')]);
      for (const { metadata, spec } of await runs())
        if (spec.state === 'Stop') await box.patch(Run, metadata.name, { spec: { state: 'Run' } });
    },

    // Members change only through runs, so once the others have ended, one more brings them to the hub's state.
    async check() {
      await approveAll();
      const all = await runs();
      deepStrictEqual(
        all.filter((run) => !isFinished(run) || run.metadata.deletionTimestamp).map(summaryOf),
        [],
      );
      lastRun ??= await startRun();
      deepStrictEqual(reasonOf((await box.get(Run, lastRun)).status), 'UpdateRunSucceeded');

      const [wanted, onFirst, onSecond] = await Promise.all([box, ...members].map((each) => dataOn(each)));
      deepStrictEqual(onFirst, wanted);
      deepStrictEqual(onSecond, { theirs: onSecond.theirs, ...wanted });
      ok(
        (await second.get(ConfigMap, `${NAME}/theirs`)).metadata.uid === theirs.metadata.uid,
        'a foreign object was replaced',
      );
      deepStrictEqual(skippedGates, []);
      const onHub = await dataOn(box, ROLLING);
      for (const member of members) {
        deepStrictEqual(await dataOn(member, ROLLING), { ...onHub, [OVERRIDDEN]: `${member.name}-healed` });
        const { status } = await box.get(MemberCluster, member.name);
        deepStrictEqual(reasonOf(status, 'Healthy'), 'MemberClusterReachable');
      }
      // A new leader keeps the last one's failures in the status for a while, and then writes it.
      for (const section of ['placement', 'stagedUpdate'])
        deepStrictEqual((await box.section(section)).failing, undefined);
    },

    async stop() {
      auditing.unsubscribe();
      await Promise.all([proxy, ...members].map((each) => each.stop()));
    },
  };
}
