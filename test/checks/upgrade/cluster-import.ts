import { expect } from '@jest/globals';
import { CapiCluster } from '../../../src/reconcilers/cluster-import/cluster-api.ts';
import {
  BundleNamespaceMapping,
  ClusterGroup,
  FleetAddonConfig,
  FleetCluster,
} from '../../../src/reconcilers/cluster-import/kinds.ts';
import { MemberCluster } from '../../../src/reconcilers/kinds/member-cluster.ts';
import { crdOf, keyOf, Namespace } from '../../../src/streams/index.ts';
import {
  addonConfig,
  capiCrds,
  clusterClass,
  ControlPlane,
  createReadyCluster,
  fleetCrds,
  matching,
  referenceTo,
  topology,
} from '../../support/cluster-import.ts';
import { eventually } from '../../support/eventually.ts';
import { inventory } from './inventory.ts';

const [namespace, CLASSES] = ['import', 'import-classes'];
const [STAYS, LEFT] = [`${namespace}/stays`, `${namespace}/left`];
const WORKSPACE = 'field.cattle.io/allow-fleetworkspace-creation-for-existing-namespace';

/** An imported cluster, and one that left the selection, whose MemberCluster 0.1.0 kept. */
export async function start(hub) {
  await hub.apply([...capiCrds(), ...fleetCrds(), crdOf(ControlPlane)]);
  const controlPlane = (replicas) => ({
    apiVersion: `${ControlPlane.group}/${ControlPlane.version}`,
    kind: ControlPlane.kind,
    metadata: { namespace, name: 'shared' },
    spec: { replicas },
  });
  const finalizers = async (key) => (await hub.get(CapiCluster, key)).metadata.finalizers;
  const annotations = async () =>
    Object.keys((await hub.get(Namespace, namespace)).metadata.annotations ?? {});

  async function expectImported(name, tier, replicas) {
    const { metadata, spec } = await hub.get(FleetCluster, `${namespace}/${name}`);
    expect([metadata.labels.tier, spec.templateValues.ControlPlane.spec, spec.paused]).toEqual([
      tier,
      { replicas },
      undefined,
    ]);
    expect((await hub.get(MemberCluster, name)).metadata.labels.tier).toBe(tier);
    expect(await finalizers(`${namespace}/${name}`)).toEqual(['fleet.addons.cluster.x-k8s.io']);
    expect((await hub.list(ClusterGroup)).map(keyOf).sort()).toEqual([
      `${CLASSES}/quick`,
      `${namespace}/quick.${CLASSES}`,
    ]);
    expect(
      (await hub.get(ClusterGroup, `${namespace}/quick.${CLASSES}`)).metadata.ownerReferences,
    ).toContainEqual(expect.objectContaining({ name }));
    expect(await hub.list(BundleNamespaceMapping)).toHaveLength(1);
    expect(await annotations()).toContain(WORKSPACE);
  }

  return {
    config: { clusterImport: { targets: ['RancherFleet', 'MemberCluster'] } },

    async fill() {
      for (const name of [namespace, CLASSES]) await hub.namespace(name);
      await hub.apply([
        controlPlane(1),
        clusterClass(`${CLASSES}/quick`),
        addonConfig({ selector: matching({ import: 'yes' }) }),
      ]);
      const spec = { ...topology('quick', CLASSES), controlPlaneRef: referenceTo(ControlPlane, 'shared') };
      for (const key of [STAYS, LEFT])
        await createReadyCluster(hub, key, { labels: { import: 'yes', tier: 'silver' }, spec });
      for (const name of ['stays', 'left']) await eventually(() => expectImported(name, 'silver', 1));
      await hub.patch(CapiCluster, LEFT, { metadata: { labels: { import: null } } });
      await eventually(async () => expect(await finalizers(LEFT)).toBeUndefined());
    },

    async stored() {
      const kinds = [CapiCluster, FleetCluster, ClusterGroup, BundleNamespaceMapping, FleetAddonConfig];
      return {
        ...(await inventory(hub, kinds)),
        ...(await inventory(hub, [MemberCluster], { name: 'stays' })),
        ...(await inventory(hub, [Namespace], { name: namespace })),
      };
    },

    prepare: ({ grants }) => expect(grants.clusterImport).toEqual({ memberNamespaces: [namespace] }),

    takenOver: () =>
      eventually(async () => {
        expect(await hub.get(MemberCluster, 'left')).toBeUndefined();
        expect((await hub.get(FleetCluster, LEFT)).spec.paused).toBe(true);
      }),

    async edit() {
      await hub.apply(controlPlane(3));
      await hub.patch(CapiCluster, STAYS, { metadata: { labels: { tier: 'gold' } } });
      await eventually(() => expectImported('stays', 'gold', 3));
    },

    async remove() {
      await hub.delete(CapiCluster, LEFT);
      await eventually(async () => expect(await hub.get(CapiCluster, LEFT)).toBeUndefined());
      await hub.delete(CapiCluster, STAYS);
      await eventually(async () => {
        for (const kind of [CapiCluster, FleetCluster, BundleNamespaceMapping])
          expect(await hub.list(kind)).toEqual([]);
        expect(await hub.get(MemberCluster, 'stays')).toBeUndefined();
        expect(await annotations()).not.toContain(WORKSPACE);
      });
    },
  };
}
