import { expect, test } from '@jest/globals';
import { CapiCluster } from '../../../src/reconcilers/cluster-import/cluster-api.ts';
import { MemberCluster } from '../../../src/reconcilers/kinds/member-cluster.ts';
import { clusterKinds } from '../../../src/reconcilers/rollout/model/kinds.ts';
import { ConfigMap } from '../../../src/streams/index.ts';
import { createReadyCluster, matching } from '../../support/cluster-import.ts';
import { eventually } from '../../support/eventually.ts';
import { fleetObjects, messageOf } from '../../support/fleet.ts';
import { configMap, kubeconfigSecret } from '../../support/members.ts';

const { Placement, Run } = clusterKinds;
const terms = { clusterSelectorTerms: [{ labelSelector: matching({ env: 'prod' }) }] };
const POLICIES = {
  labelled: { affinity: { clusterAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } } },
  tolerant: { tolerations: [{ operator: 'Exists' }] },
  counted: { placementType: 'PickN', numberOfClusters: 1 },
  fixed: { placementType: 'PickFixed', clusterNames: ['old'] },
};
const STAGED = Object.keys(POLICIES);
const NAMES = [...STAGED, 'rolling'];

/** The hub must have no members. Each placement has a namespace of its own name. */
export function importedClusterTests({ servers, succeeds }) {
  test('gets nothing new once it leaves, and loses nothing, whatever the policy or the strategy', async () => {
    const { hub, canary, weir } = servers();
    const release = (run) =>
      Promise.all(
        NAMES.map((name) =>
          hub.apply([configMap(run, name), name in POLICIES && fleetObjects(name).run(`${name}-${run}`)]),
        ),
      );
    const waits = (run, text) =>
      eventually(async () =>
        expect(messageOf((await hub.get(Run, run)).status, 'Initialized')).toContain(text),
      );
    const contents = () =>
      Promise.all(
        NAMES.map(async (namespace) =>
          (await canary.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name),
        ),
      );
    const onlyFirst = NAMES.map(() => ['first']);

    await hub.apply(kubeconfigSecret('old', await canary.kubeconfig()));
    await createReadyCluster(hub, 'default/old', { labels: { env: 'prod' } });
    const cluster = { selector: matching({ env: 'prod' }) };
    const clusterImport = { targets: ['MemberCluster'], memberNamespaces: ['default'], cluster };
    await hub.configure({ clusterImport, stagedUpdate: {}, placement: {} });
    await eventually(async () => (await hub.events(CapiCluster, 'default/old')).length > 0);
    for (const name of NAMES) {
      const { placement, strategy } = fleetObjects(name);
      const spec = {
        policy: POLICIES[name],
        strategy: { type: name in POLICIES ? 'External' : 'RollingUpdate' },
      };
      await hub.namespace(name);
      await hub.apply([placement(spec), strategy({ name: 'all', labelSelector: {} })]);
    }
    await release('first');
    for (const name of STAGED) await succeeds(`${name}-first`);
    await eventually(async () => expect(await contents()).toEqual(onlyFirst));

    await hub.patch(CapiCluster, 'default/old', { metadata: { labels: { env: 'retired' } } });
    await eventually(async () => !(await hub.get(CapiCluster, 'default/old')).metadata.finalizers);
    await weir.settled();
    await release('second');
    for (const name of ['labelled', 'tolerant']) await succeeds(`${name}-second`);
    await waits('counted-second', 'found 0 of 1 clusters');
    await waits('fixed-second', 'not members: old');
    await eventually(async () =>
      expect((await hub.get(Placement, 'rolling')).status.selectedResources).toHaveLength(3),
    );
    expect([await contents(), await hub.list(MemberCluster)]).toEqual([onlyFirst, []]);

    for (const name of NAMES) await hub.delete(Placement, name);
    await eventually(async () => (await hub.list(Placement)).length === 0);
    expect(await contents()).toEqual(onlyFirst);
  });
}
