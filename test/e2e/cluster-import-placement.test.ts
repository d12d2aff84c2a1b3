import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { CapiCluster } from '../../src/reconcilers/cluster-import/cluster-api.ts';
import { clusterKinds } from '../../src/reconcilers/rollout/model/kinds.ts';
import { ConfigMap } from '../../src/streams/index.ts';
import { capiCrds, createReadyCluster, matching } from '../support/cluster-import.ts';
import { eventually } from '../support/eventually.ts';
import { fleetObjects, messageOf } from '../support/fleet.ts';
import { configMap, kubeconfigSecret, startMember } from '../support/members.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';

describeWith([], 'Cluster import with placements', () => {
  const terms = { clusterSelectorTerms: [{ labelSelector: matching({ env: 'prod' }) }] };
  const POLICIES = {
    labelled: { affinity: { clusterAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } } },
    tolerant: { tolerations: [{ operator: 'Exists' }] },
    counted: { placementType: 'PickN', numberOfClusters: 1 },
    fixed: { placementType: 'PickFixed', clusterNames: ['old'] },
  };
  const names = Object.keys(POLICIES);
  let hub, member, weir;

  const release = (name, run) => hub.apply([configMap(run, name), fleetObjects(name).run(`${name}-${run}`)]);
  const says = (run, text, type = undefined) =>
    eventually(async () =>
      expect(messageOf((await hub.get(clusterKinds.Run, run)).status, type)).toContain(text),
    );

  beforeAll(async () => {
    await Promise.all([
      startSandbox({
        sections: ['clusterImport', 'stagedUpdate', 'placement'],
        crds: ['rollout'],
        audit: false,
      }).then((box) => (hub = box)),
      startMember('old', {}).then((started) => (member = started)),
    ]);
    await hub.applyCrds(capiCrds());
    await hub.apply(kubeconfigSecret('old', await member.kubeconfig()));
    await createReadyCluster(hub, 'default/old', { labels: { env: 'prod' } });
    const cluster = { selector: matching({ env: 'prod' }) };
    const clusterImport = { targets: ['MemberCluster'], memberNamespaces: ['default'], cluster };
    await hub.configure({ clusterImport, stagedUpdate: {}, placement: {} });
    weir = await hub.startWeir();
    await eventually(async () => (await hub.events(CapiCluster, 'default/old')).length > 0);
  });
  afterAll(() => Promise.all([hub?.stop(), member?.stop()]));

  test('a cluster that leaves gets nothing new and loses nothing, whatever the policy', async () => {
    for (const name of names) {
      const { placement, strategy } = fleetObjects(name);
      await hub.namespace(name);
      await hub.apply([placement({ policy: POLICIES[name] }), strategy({ name: 'all', labelSelector: {} })]);
      await release(name, 'first');
    }
    for (const name of names) await says(`${name}-first`, 'Every stage is done');

    await hub.patch(CapiCluster, 'default/old', { metadata: { labels: { env: 'retired' } } });
    await eventually(async () => !(await hub.get(CapiCluster, 'default/old')).metadata.finalizers);
    await weir.settled();
    for (const name of names) await release(name, 'second');
    for (const name of ['labelled', 'tolerant']) await says(`${name}-second`, 'Every stage is done');
    const contents = () =>
      Promise.all(
        names.map(async (namespace) =>
          (await member.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name),
        ),
      );
    expect(await contents()).toEqual(names.map(() => ['first']));
    await says('counted-second', 'found 0 of 1 clusters', 'Initialized');
    await says('fixed-second', 'not members: old', 'Initialized');

    for (const name of names) await hub.delete(clusterKinds.Placement, name);
    await eventually(async () => (await hub.list(clusterKinds.Placement)).length === 0);
    expect(await contents()).toEqual(names.map(() => ['first']));
  });
});
