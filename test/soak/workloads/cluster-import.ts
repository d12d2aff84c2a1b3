import { deepStrictEqual, ok } from 'node:assert';
import { CapiCluster } from '../../../src/reconcilers/cluster-import/cluster-api.ts';
import {
  BundleNamespaceMapping,
  FleetAddonConfig,
  FleetCluster,
} from '../../../src/reconcilers/cluster-import/kinds.ts';
import { MemberCluster } from '../../../src/reconcilers/kinds/member-cluster.ts';
import { crdOf, keyOf, labelMatcher, Namespace } from '../../../src/streams/index.ts';
import {
  addonConfig,
  capiCrds,
  clusterClass,
  ControlPlane,
  createReadyCluster,
  fleetCrds,
  matching,
  READY,
  referenceTo,
  topology,
} from '../../support/cluster-import.ts';

const FINALIZER = 'fleet.addons.cluster.x-k8s.io';
const NAMESPACES = ['import-a', 'import-b'];
const KEYS = NAMESPACES.flatMap((namespace) => ['one', 'two'].map((name) => `${namespace}/${name}`));
const CLASSES = 'import-classes';
const COLOURS = ['red', 'green', 'blue'];

export async function start(box) {
  const configure = (own, inherited) =>
    box.apply(
      addonConfig({
        selector: matching({ colour: own }),
        namespaceSelector: matching({ colour: inherited }),
      }),
    );
  const create = (key, colour) =>
    createReadyCluster(box, key, {
      labels: { colour },
      spec: { ...topology('quick', CLASSES), controlPlaneRef: referenceTo(ControlPlane, 'shared') },
    });

  await box.applyCrds([...capiCrds(), ...fleetCrds(), crdOf(ControlPlane)]);
  for (const namespace of [...NAMESPACES, CLASSES]) await box.namespace(namespace);
  for (const namespace of NAMESPACES)
    await box.create(ControlPlane, { metadata: { namespace, name: 'shared' }, spec: { replicas: 1 } });
  await box.apply(clusterClass(`${CLASSES}/quick`));
  for (const key of KEYS) await create(key, 'red');
  await createReadyCluster(box, `${CLASSES}/never-selected`);
  const foreign = await box.create(FleetCluster, {
    metadata: { namespace: NAMESPACES[0], name: 'foreign' },
    spec: { clientID: 'x' },
  });
  await configure('red', 'green');

  return {
    config: { clusterImport: { targets: ['RancherFleet', 'MemberCluster'], memberNamespaces: NAMESPACES } },
    args: [],
    env: {},

    edit(random) {
      const pick = (list) => list[Math.floor(random() * list.length)];
      const [key, namespace, colour] = [pick(KEYS), pick(NAMESPACES), pick(COLOURS)];
      const ifThere = async (kind, change) => (await box.get(kind, key)) && change();
      return pick([
        () => configure(colour, pick(COLOURS)),
        () => configure(colour, pick(COLOURS)),
        () => box.apply(addonConfig({ selector: { matchExpressions: [{ key: 'colour', operator: 'In' }] } })),
        () => box.namespace(namespace, { colour }),
        () => box.patch(ControlPlane, `${namespace}/shared`, { spec: { replicas: pick([1, 3, 5]) } }),
        () =>
          ifThere(CapiCluster, () =>
            box.patch(CapiCluster, key, { metadata: { labels: { colour: pick([colour, null]) } } }),
          ),
        () => ifThere(FleetCluster, () => box.delete(FleetCluster, key)),
        async () => ((await box.get(CapiCluster, key)) ? box.delete(CapiCluster, key) : create(key, colour)),
      ])();
    },

    async heal() {
      await configure('red', 'green');
      // An outage may have come between a cluster's creation and its status.
      for (const cluster of await box.list(CapiCluster))
        if (!cluster.status) await box.patchStatus(CapiCluster, keyOf(cluster), READY);
    },

    async check() {
      const { selector, namespaceSelector } = (await box.get(FleetAddonConfig, 'fleet-addon-config')).spec
        .cluster;
      const wantedMembers = [];
      for (const { metadata } of await box.list(CapiCluster)) {
        const key = keyOf({ metadata });
        const inherited = (await box.get(Namespace, metadata.namespace)).metadata.labels;
        const isSelected =
          labelMatcher(selector)(metadata.labels) || labelMatcher(namespaceSelector)(inherited);
        ok(!metadata.deletionTimestamp, `the deletion of ${key} hangs`);
        deepStrictEqual(
          { key, finalizers: metadata.finalizers },
          { key, finalizers: isSelected ? [FINALIZER] : undefined },
        );
        const fleet = await box.get(FleetCluster, key);
        if (fleet) deepStrictEqual({ key, paused: !!fleet.spec.paused }, { key, paused: !isSelected });
        if (!isSelected) continue;
        wantedMembers.push(`${key} ${metadata.labels?.colour}`);
        const { spec } = await box.get(ControlPlane, `${metadata.namespace}/shared`);
        deepStrictEqual(
          [
            key,
            fleet?.metadata.labels.colour,
            fleet?.metadata.ownerReferences.map(({ uid }) => uid),
            fleet?.spec.templateValues.ControlPlane?.spec,
          ],
          [key, metadata.labels?.colour, [metadata.uid], spec],
        );
        ok(
          await box.get(BundleNamespaceMapping, `${CLASSES}/${metadata.namespace}`),
          `${key} has no mapping`,
        );
      }
      const members = (await box.list(MemberCluster)).flatMap(({ metadata: { annotations, labels } }) => {
        const key = annotations?.['kube-weir.dev/imported-from'];
        return key ? `${key} ${labels?.colour}` : [];
      });
      deepStrictEqual(members.sort(), wantedMembers.sort());
      deepStrictEqual((await box.section('clusterImport')).failing, undefined);
      ok(!(await box.get(FleetCluster, `${CLASSES}/never-selected`)), 'an unselected cluster was imported');
      deepStrictEqual(
        (await box.get(FleetCluster, keyOf(foreign)))?.metadata.resourceVersion,
        foreign.metadata.resourceVersion,
      );
    },

    stop: async () => undefined,
  };
}
