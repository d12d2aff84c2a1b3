import { expect } from '@jest/globals';
import { MemberCluster } from '../../../src/reconcilers/kinds/member-cluster.ts';
import { clusterKinds, namespacedKinds } from '../../../src/reconcilers/rollout/model/kinds.ts';
import { childrenOf } from '../../../src/reconcilers/rollout/model/labels.ts';
import { pendingGate, summaryOf } from '../../../src/reconcilers/rollout/run/describe.ts';
import { ConfigMap, Deployment, keyOf, Namespace, Service } from '../../../src/streams/index.ts';
import { eventually } from '../../support/eventually.ts';
import { APPROVAL, fleetObjects, reasonOf, stage } from '../../support/fleet.ts';
import { configMap, deployment, startMember } from '../../support/members.ts';
import { serviceAt } from '../../support/nginx.ts';
import { inventory } from './inventory.ts';

const [SHOP, TUNED, ROLLING] = ['shop', 'tuned', 'rolling'];
const { Run, Placement, Binding, ApprovalRequest } = clusterKinds;
const on = (...clusterNames) => ({ placementType: 'PickFixed', clusterNames });

/**
 * The sections `stagedUpdate` and `placement`, with three placements:
 * - `shop` has had one run, and its second waits at the gate between the two members.
 * - `tuned` is namespaced, and has an edit on a member that its owner wants to keep.
 * - `rolling` has a strategy that 0.1.0 refused.
 */
export async function start(hub, cleanup, builds) {
  const members = await Promise.all(
    ['first', 'second'].map(async (name) => {
      const member = await startMember(name);
      cleanup.defer(() => member.stop());
      member.startPods();
      return member;
    }),
  );
  const [first, second] = members;
  const [shop, tuned] = [fleetObjects(SHOP), fleetObjects(TUNED, TUNED)];

  const valuesOn = async (member, namespace = SHOP) =>
    Object.fromEntries(
      (await member.list(ConfigMap, { namespace })).map(({ metadata, data }) => [metadata.name, data.value]),
    );
  const succeeded = (key, kind = Run) =>
    eventually(async () => expect(summaryOf(await hub.get(kind, key))).toBe('Succeeded'));
  const atGate = (name) =>
    eventually(
      async () =>
        !!pendingGate(await hub.get(Run, name)) && !!(await hub.get(ApprovalRequest, `${name}-after-first`)),
    );
  const editOn = (member, key) => member.patch(ConfigMap, key, { data: { value: 'edited' } });

  async function release(build, name, spec = {}) {
    await hub.apply(shop.run(name, spec));
    await atGate(name);
    await hub.weir(build, 'approve', name);
    await succeeded(name);
  }

  return {
    config: { stagedUpdate: {}, placement: {} },

    async fill() {
      for (const name of [SHOP, TUNED, ROLLING]) await hub.namespace(name);
      for (const member of members) await member.join(hub);
      await Promise.all([first.namespace(TUNED), second.namespace(SHOP)]);
      await second.apply(configMap('theirs', SHOP, { value: 'theirs' }));
      await hub.apply([
        ...['app', 'dropped', 'drifts', 'theirs'].map((name) => configMap(name, SHOP, { value: 'one' })),
        deployment('web', SHOP, 'web:1'),
        serviceAt('web', [], { namespace: SHOP })[0],
        shop.placement({ policy: on('first', 'second') }),
        shop.strategy(stage('first', { afterStageTasks: [APPROVAL] }), stage('second')),
        configMap('app', TUNED, { value: 'one' }),
        tuned.placement({ policy: on('first') }),
        tuned.strategy(stage('first')),
        tuned.run('tuned-1'),
        configMap('app', ROLLING, { value: 'one' }),
        fleetObjects(ROLLING).placement({ policy: on('first'), strategy: { type: 'RollingUpdate' } }),
      ]);
      await release(builds.old, 'shop-1');
      await succeeded(`${TUNED}/tuned-1`, namespacedKinds.Run);

      await hub.delete(ConfigMap, `${SHOP}/dropped`);
      await hub.apply([configMap('app', SHOP, { value: 'two' }), shop.run('shop-2')]);
      await atGate('shop-2');
      await eventually(async () =>
        expect(await valuesOn(first)).toEqual({ app: 'two', drifts: 'one', theirs: 'one' }),
      );
      await Promise.all([editOn(first, `${SHOP}/drifts`), editOn(first, `${TUNED}/app`)]);
    },

    async stored() {
      const all = Object.assign(
        await inventory(hub, [...Object.values(clusterKinds), ...Object.values(namespacedKinds)]),
        await inventory(first, [ConfigMap], { namespace: TUNED }),
        ...(await Promise.all(
          members.flatMap((member) => [
            inventory(member, [ConfigMap, Deployment, Service], { namespace: SHOP }),
            inventory(member, [Namespace], { name: SHOP }),
          ]),
        )),
      );
      // The upgrade reverts the first, and the next run prunes the second.
      delete all[`first configmaps ${SHOP}/drifts`].content.data;
      delete all[`second configmaps ${SHOP}/dropped`];
      // It follows the edit of the placement in `prepare`.
      delete all[`${namespacedKinds.PolicySnapshot.plural} ${Run.group} ${TUNED}/${TUNED}-0`].content
        .annotations;
      return all;
    },

    async prepare({ placements }) {
      expect(placements).toEqual([
        expect.stringMatching(/^starts +placement +rolling: /),
        expect.stringMatching(/^reverts +placement +shop: on first, .*drifts/),
        expect.stringMatching(/^reverts +placement +tuned\/tuned: on first, .*app/),
      ]);
      await hub.patch(namespacedKinds.Placement, `${TUNED}/${TUNED}`, {
        spec: { strategy: { applyStrategy: { whenToApply: 'IfNotDrifted' } } },
      });
    },

    async takenOver() {
      await eventually(async () => {
        expect(await valuesOn(first)).toEqual({ app: 'two', drifts: 'one', theirs: 'one' });
        expect(await valuesOn(first, ROLLING)).toEqual({ app: 'one' });
        const [{ status }] = await hub.list(namespacedKinds.Binding);
        expect(status.driftedPlacements).toMatchObject([{ name: 'app' }]);
        for (const { name } of members)
          expect(reasonOf((await hub.get(MemberCluster, name)).status, 'Healthy')).toBe(
            'MemberClusterReachable',
          );
      });
      expect(await valuesOn(first, TUNED)).toEqual({ app: 'edited' });
      expect(await valuesOn(second)).toEqual({ app: 'one', dropped: 'one', drifts: 'one', theirs: 'one' });
      expect(pendingGate(await hub.get(Run, 'shop-2'))).toMatchObject({ requestName: 'shop-2-after-first' });
    },

    async edit() {
      const expectOnBoth = (values) =>
        eventually(async () => {
          for (const member of members)
            expect(await valuesOn(member)).toEqual({ drifts: 'one', theirs: 'one', ...values });
        });
      await hub.weir(builds.new, 'approve', 'shop-2');
      await succeeded('shop-2');
      await expectOnBoth({ app: 'two' });

      await hub.apply(configMap('app', SHOP, { value: 'three' }));
      await release(builds.new, 'shop-3');
      await expectOnBoth({ app: 'three' });

      // Back to a snapshot that 0.1.0 took.
      await release(builds.new, 'shop-4', { resourceSnapshotIndex: '0' });
      await expectOnBoth({ app: 'one', dropped: 'one' });

      // No release changed the Deployment's pods, so they were never restarted.
      for (const member of members)
        expect((await member.get(Deployment, `${SHOP}/web`)).metadata.annotations).toMatchObject({
          'deployment.kubernetes.io/revision': '1',
        });
    },

    async remove() {
      await hub.delete(Run, 'shop-1');
      await hub.delete(Placement, SHOP);
      await eventually(async () => {
        expect([await hub.get(Run, 'shop-1'), await hub.get(Placement, SHOP)]).toEqual([
          undefined,
          undefined,
        ]);
        expect((await hub.list(ApprovalRequest)).map(keyOf)).not.toContain('shop-1-after-first');
        expect(await hub.list(Binding, childrenOf({ name: SHOP }))).toEqual([]);
        expect([await valuesOn(first), await valuesOn(second)]).toEqual([{}, { theirs: 'one' }]);
        for (const member of members) expect(await member.list(Deployment, { namespace: SHOP })).toEqual([]);
      });
    },
  };
}
