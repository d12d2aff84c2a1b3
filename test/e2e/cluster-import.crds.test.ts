import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { CapiCluster, ClusterClass } from '../../src/reconcilers/cluster-import/cluster-api.ts';
import {
  BundleNamespaceMapping,
  ClusterGroup,
  FleetAddonConfig,
  FleetCluster,
} from '../../src/reconcilers/cluster-import/kinds.ts';
import { MemberCluster } from '../../src/reconcilers/kinds/member-cluster.ts';
import { crdOf, Event, Namespace } from '../../src/streams/index.ts';
import {
  addonConfig,
  capiCluster,
  capiCrds,
  clusterClass,
  ControlPlane,
  createReadyCluster,
  fleetCrds,
  importedKeys,
  Infrastructure,
  matching,
  NONE,
  openWatches,
  READY,
  referenceTo,
  topology,
} from '../support/cluster-import.ts';
import { eventually } from '../support/eventually.ts';
import { firstConfig } from '../support/first-config.ts';
import { startSandbox, upstreamCrds, upstreamYaml } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';

const FINALIZER = 'fleet.addons.cluster.x-k8s.io';
const WORKSPACE = 'field.cattle.io/allow-fleetworkspace-creation-for-existing-namespace';
const CLASS_LABELS = {
  'clusterclass-name.fleet.addons.cluster.x-k8s.io': 'quick',
  'clusterclass-namespace.fleet.addons.cluster.x-k8s.io': 'classes',
};

describeWith([], 'Cluster import', () => {
  const labels = { import: '' };
  const union = { selector: matching(labels), namespaceSelector: matching(labels), hostNetwork: true };
  let box, weir;

  const sees = (read, expected) => eventually(async () => expect(await read()).toEqual(expected));
  const metadataOf = async (kind, key) => (await box.get(kind, key)).metadata;
  const finalizersOf = async (key) => (await metadataOf(CapiCluster, key)).finalizers;
  const valuesOf = async (key) => (await box.get(FleetCluster, key)).spec.templateValues;
  const imported = (key) => eventually(async () => (await box.get(FleetCluster, key)) ?? false);
  const reasons = async (kind, key) => (await box.events(kind, key)).map(({ reason }) => reason);
  const says = (text) =>
    eventually(async () => expect((await box.section('clusterImport')).message).toContain(text));
  const relabel = (key, labels) => box.patch(CapiCluster, key, { metadata: { labels } });
  const applyAs = (fieldManager, kind, body) =>
    firstValueFrom(
      box.plane.cluster.api.request({
        verb: 'patch',
        patchType: 'apply',
        kind,
        ...body.metadata,
        query: { fieldManager },
        body: { apiVersion: [kind.group, kind.version].filter(Boolean).join('/'), kind: kind.kind, ...body },
      }),
    );
  async function remove(key) {
    await box.delete(CapiCluster, key);
    await sees(() => box.get(CapiCluster, key), undefined);
  }
  async function restart(meanwhile = async () => undefined) {
    await weir.settled();
    await weir.stop();
    await meanwhile();
    const before = (await box.writes()).length;
    weir = await box.startWeir();
    await weir.settled();
    return (await box.writes()).slice(before);
  }

  beforeAll(async () => {
    box = await startSandbox({
      sections: ['clusterImport'],
      crds: ['cluster-import'],
      upstream: 'cluster-import',
    });
    await box.apply([ControlPlane, Infrastructure].map(crdOf));
    await box.applyCrds(
      upstreamCrds
        ? await upstreamYaml('crds', 'staged-update', 'cluster.kubernetes-fleet.io_memberclusters.yaml')
        : [...capiCrds(), ...fleetCrds(), crdOf(MemberCluster)],
    );
    await box.namespace('open', labels);
    for (const name of ['plain', 'classes', 'team', 'old']) await box.namespace(name);
    for (const key of ['open/both', 'plain/own']) await createReadyCluster(box, key, { labels });
    for (const key of ['open/inherits', 'plain/neither'])
      await createReadyCluster(box, key, { labels: { tier: 'edge' } });
    await box.apply(capiCluster('plain/unready', { labels }));
    await firstConfig(box, { clusterImport: {} });
    weir = await box.startWeir();
  });
  afterAll(() => box?.stop());

  test('with neither source of settings nothing is imported, and status says so', async () => {
    await says('no cluster is imported');
    await weir.settled();
    expect((await box.writes()).filter(({ resource }) => resource !== 'weirconfigs')).toEqual([]);
  });

  test('a dry run writes nothing', async () => {
    await box.configure({ clusterImport: { dryRun: true } });
    await says('dry run');
    await box.apply(
      upstreamCrds
        ? await upstreamYaml('examples', 'cluster-import')
        : addonConfig(union, { install: { followLatest: true }, config: { server: { inferLocal: true } } }),
    );
    await eventually(() => expect(weir.output()).toContain('would apply Cluster plain/own'));
    await weir.settled();
    expect((await box.writes()).filter(({ resource }) => resource !== 'weirconfigs')).toEqual([]);
  });

  test("upstream's example imports exactly the ready clusters in the union", async () => {
    await box.configure({ clusterImport: {} });
    await sees(() => importedKeys(box), ['open/both', 'open/inherits', 'plain/own']);
    await weir.settled();
    expect(await importedKeys(box)).toHaveLength(3);
    expect(await box.section('clusterImport')).toMatchObject({
      state: 'Running',
      message: 'not acted on in FleetAddonConfig fleet-addon-config: spec.install, spec.config',
    });
    const { uid } = await metadataOf(CapiCluster, 'plain/own');
    expect(await box.get(FleetCluster, 'plain/own')).toMatchObject({
      metadata: {
        labels,
        ownerReferences: [{ apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Cluster', uid }],
      },
      spec: { kubeConfigSecret: 'own-kubeconfig', agentNamespace: 'fleet-addon-agent', hostNetwork: true },
    });
    expect((await metadataOf(Namespace, 'plain')).annotations).toEqual({ [WORKSPACE]: 'true' });
    expect(
      await Promise.all(['own', 'neither', 'unready'].map((name) => finalizersOf(`plain/${name}`))),
    ).toEqual([[FINALIZER], undefined, undefined]);
    expect(await reasons(CapiCluster, 'plain/own')).toEqual(['Imported']);

    await box.patchStatus(CapiCluster, 'plain/unready', READY);
    await imported('plain/unready');
  });

  test('a selector edit reconciles only the clusters whose membership it changes', async () => {
    await weir.settled();
    const [reconciles, writes] = [await weir.reconciles('clusterImport'), (await box.writes()).length];
    await box.patch(FleetAddonConfig, 'fleet-addon-config', {
      spec: { cluster: { namespaceSelector: { matchLabels: { other: 'x' } } } },
    });
    await sees(() => finalizersOf('open/inherits'), undefined);
    await weir.settled();
    // Pausing its Fleet Cluster wakes the one cluster a second time.
    expect(await weir.reconciles('clusterImport')).toBe(reconciles + 2);
    expect((await box.writes()).slice(writes)).toMatchObject([
      { apiGroup: 'fleet.cattle.io', name: 'inherits' },
      { resource: 'events' },
      { apiGroup: 'cluster.x-k8s.io', name: 'inherits' },
    ]);
    expect(await importedKeys(box)).toContain('open/inherits');
    await box.apply(addonConfig({ ...union, namespaceSelector: matching({ ...labels }) }));
    await box.patch(FleetAddonConfig, 'fleet-addon-config', {
      spec: { cluster: { namespaceSelector: { matchLabels: { other: null } } } },
    });
    await sees(() => finalizersOf('open/inherits'), [FINALIZER]);
    await sees(() => reasons(CapiCluster, 'open/inherits'), ['Imported', 'Left', 'Rejoined']);
  });

  test('relabelling a Namespace or a Cluster changes what is imported', async () => {
    await box.namespace('plain', labels);
    await imported('plain/neither');
    await box.namespace('plain');
    await sees(() => finalizersOf('plain/neither'), undefined);
    await relabel('plain/neither', labels);
    await sees(() => finalizersOf('plain/neither'), [FINALIZER]);
  });

  test('a cluster that leaves is paused with the labels that keep its bundles, and resumes with its new ones', async () => {
    const stateOf = async (key) => {
      const { metadata, spec } = await box.get(FleetCluster, key);
      return [metadata.labels.env, spec.paused];
    };
    const keys = ['plain/retires', 'plain/held', 'plain/lapsed'];
    for (const key of keys) await createReadyCluster(box, key, { labels: { ...labels, env: 'prod' } });
    for (const key of keys) await imported(key);
    for (const key of keys.slice(1)) await box.patch(FleetCluster, key, { spec: { paused: true } });
    for (const key of keys) await relabel(key, { import: null, env: 'retired' });
    for (const key of keys) await sees(() => finalizersOf(key), undefined);
    expect(await stateOf('plain/retires')).toEqual(['prod', true]);
    for (const key of keys) await sees(() => reasons(CapiCluster, key), ['Imported', 'Left']);

    // Whoever paused this one before it left resumes it, and it must still get nothing new.
    await box.patch(FleetCluster, 'plain/lapsed', { spec: { paused: null } });
    await sees(() => stateOf('plain/lapsed'), ['prod', true]);

    for (const key of keys) await relabel(key, labels);
    await sees(
      () => Promise.all(keys.map(stateOf)),
      [
        ['retired', undefined],
        ['retired', true],
        ['retired', undefined],
      ],
    );
    for (const key of keys) await remove(key);
  });

  test('an unselected cluster gets nothing through the Fleet Cluster of a deleted one of its name', async () => {
    const key = 'plain/namesake';
    await createReadyCluster(box, key, { labels });
    await imported(key);
    // No garbage collector runs here, so the Fleet Cluster stays, as it does without setOwnerReferences.
    await remove(key);
    await weir.settled();
    await createReadyCluster(box, key);
    await sees(async () => (await box.get(FleetCluster, key)).spec.paused, true);
    await remove(key);
  });

  test('a label or annotation that the cluster loses goes, and one that Fleet adds stays', async () => {
    await box.patch(FleetCluster, 'plain/neither', { metadata: { labels: { fleet: 'yes' } } });
    await box.patch(CapiCluster, 'plain/neither', { metadata: { annotations: { note: 'x' } } });
    await sees(async () => (await metadataOf(FleetCluster, 'plain/neither')).annotations, { note: 'x' });
    await box.patch(CapiCluster, 'plain/neither', {
      metadata: { labels: { tier: null }, annotations: null },
    });
    await sees(async () => (await metadataOf(FleetCluster, 'plain/neither')).labels, {
      ...labels,
      fleet: 'yes',
    });
    expect((await metadataOf(FleetCluster, 'plain/neither')).annotations).toBeUndefined();
  });

  test('templateValues follows the objects that a cluster refers to, and keeps one that cannot be read', async () => {
    const watches = () => openWatches(box, /testcontrolplanes|testsites/);
    expect(await watches()).toBe(0);
    const metadata = { namespace: 'plain', name: 'own' };
    await box.create(ControlPlane, { metadata, spec: { replicas: 1 } });
    await box.create(Infrastructure, { metadata, spec: { region: 'north' } });
    await box.patchStatus(ControlPlane, 'plain/own', { ready: true });
    const spec = {
      controlPlaneRef: referenceTo(ControlPlane, 'own'),
      infrastructureRef: referenceTo(Infrastructure, 'own'),
    };
    await box.patch(CapiCluster, 'plain/own', { spec });
    await sees(async () => (await valuesOf('plain/own')).InfrastructureCluster?.spec, { region: 'north' });
    await box.patch(ControlPlane, 'plain/own', { spec: { replicas: 3 } });
    await sees(async () => (await valuesOf('plain/own')).ControlPlane.spec, { replicas: 3 });
    expect(JSON.stringify(await valuesOf('plain/own'))).not.toMatch(
      /status|ready|managedFields|resourceVersion/,
    );
    expect(await watches()).toBe(2);

    await box.delete(ControlPlane, 'plain/own');
    await sees(() => reasons(CapiCluster, 'plain/own'), ['Imported', 'ValuesUnreadable']);
    await relabel('plain/own', { more: 'yes' });
    await sees(async () => (await valuesOf('plain/own')).Cluster.metadata.labels.more, 'yes');
    expect((await valuesOf('plain/own')).ControlPlane.spec).toEqual({ replicas: 3 });

    await box.patch(CapiCluster, 'plain/own', { spec: { controlPlaneRef: null, infrastructureRef: null } });
    await sees(async () => Object.keys(await valuesOf('plain/own')), ['Cluster']);
    await sees(watches, 0);
  });

  test('classes get groups, which follow their labels', async () => {
    await box.apply(clusterClass('classes/quick', { labels: { cni: 'calico' } }));
    for (const name of ['a', 'b'])
      await createReadyCluster(box, `team/${name}`, { labels, spec: topology('quick', 'classes') });
    for (const [key, owners] of [
      ['classes/quick', ['quick']],
      ['team/quick.classes', ['a', 'b']],
    ]) {
      await eventually(async () => {
        const { metadata, spec } = await box.get(ClusterGroup, key);
        expect(metadata.labels).toEqual({ ...CLASS_LABELS, cni: 'calico' });
        expect(metadata.ownerReferences.map(({ name }) => name).sort()).toEqual(owners);
        expect(spec).toEqual({ selector: matching(CLASS_LABELS) });
      });
    }
    expect((await metadataOf(FleetCluster, 'team/a')).labels).toEqual({ ...labels, ...CLASS_LABELS });
    expect(await box.get(BundleNamespaceMapping, 'classes/team')).toMatchObject({
      bundleSelector: {},
      namespaceSelector: matching({ 'kubernetes.io/metadata.name': 'team' }),
    });

    await box.apply(clusterClass('classes/quick'));
    for (const key of ['classes/quick', 'team/quick.classes'])
      await sees(async () => (await metadataOf(ClusterGroup, key)).labels, CLASS_LABELS);
  });

  test('a class that was seen while clusterClass was off gets its group once it is on', async () => {
    await box.patch(FleetAddonConfig, 'fleet-addon-config', { spec: { clusterClass: null } });
    await weir.settled();
    await box.apply(clusterClass('classes/late'));
    await weir.settled();
    expect(await box.get(ClusterGroup, 'classes/late')).toBeUndefined();
    await box.apply(addonConfig(union));
    await eventually(() => metadataOf(ClusterGroup, 'classes/late'));
  });

  test('what someone deletes comes back', async () => {
    const objects = [
      [FleetCluster, 'team/a'],
      [ClusterGroup, 'team/quick.classes'],
      [ClusterGroup, 'classes/quick'],
      [BundleNamespaceMapping, 'classes/team'],
    ];
    for (const [kind, key] of objects) await box.delete(kind, key);
    for (const [kind, key] of objects) await eventually(() => metadataOf(kind, key));
  });

  test("a restart writes nothing, and neither does taking over upstream's objects", async () => {
    const takeOver = async () => {
      const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
      const { status: _, ...source } = await createReadyCluster(box, 'old/one', {
        labels,
        annotations,
        finalizers: [FINALIZER],
      });
      const { managedFields: _fields, resourceVersion: _version, ...metadata } = source.metadata;
      const ownerReferences = [
        { apiVersion: source.apiVersion, kind: 'Cluster', name: 'one', uid: metadata.uid },
      ];
      const effect = 'NoSchedule';
      await applyAs('addon-provider-fleet', FleetCluster, {
        metadata: { name: 'one', namespace: 'old', labels, annotations, ownerReferences },
        spec: {
          kubeConfigSecret: 'one-kubeconfig',
          agentNamespace: 'fleet-addon-agent',
          hostNetwork: true,
          agentTolerations: [
            { key: 'node.kubernetes.io/not-ready', operator: 'Exists', effect },
            { key: 'node.cluster.x-k8s.io/uninitialized', operator: 'Exists', effect },
            {
              key: 'node.cloudprovider.kubernetes.io/uninitialized',
              operator: 'Equal',
              value: 'true',
              effect,
            },
          ],
          templateValues: { Cluster: { ...source, metadata: { ...metadata, annotations } } },
        },
      });
      await applyAs('namespace-addon-provider-fleet', Namespace, {
        metadata: { name: 'old', annotations: { [WORKSPACE]: 'true' } },
      });
    };
    expect(await restart(takeOver)).toEqual([]);
    await relabel('old/one', { taken: 'over' });
    await sees(async () => (await valuesOf('old/one')).Cluster.metadata.labels.taken, 'over');
  });

  test("a group with someone else's label costs one apply at a restart, which changes nothing", async () => {
    const shared = ['classes/quick', 'team/quick.classes'];
    const state = async () => ({
      versions: (await box.list(ClusterGroup)).map(({ metadata }) => metadata.resourceVersion),
      events: await box.list(Event),
    });
    for (const key of shared) await box.patch(ClusterGroup, key, { metadata: { labels: { theirs: 'x' } } });
    await weir.settled();
    const before = await state();
    const writes = await restart();
    expect(writes.map(({ resource, namespace, name }) => `${resource} ${namespace}/${name}`).sort()).toEqual(
      shared.map((key) => `clustergroups ${key}`),
    );
    expect(await state()).toEqual(before);

    // Once settled, neither status nor a change that is not copied causes a write.
    const count = (await box.writes()).length;
    for (const key of shared) await box.patchStatus(ClusterGroup, key, { clusterCount: 2 });
    await box.patch(ClusterClass, 'classes/quick', { metadata: { annotations: { note: 'x' } } });
    await box.patchStatus(FleetCluster, 'team/a', { namespace: 'registered' });
    await box.patch(Namespace, 'team', { metadata: { annotations: { note: 'x' } } });
    await weir.settled();
    expect((await box.writes()).slice(count)).toEqual([]);
    await box.patch(Namespace, 'team', { metadata: { annotations: { note: null } } });
    for (const key of shared) await box.patch(ClusterGroup, key, { metadata: { labels: { theirs: null } } });
  });

  test('a dry run over objects that are right names only what differs', async () => {
    await restart(async () => {
      await box.configure({ clusterImport: { dryRun: true } });
      await relabel('team/b', { dry: 'yes' });
    });
    expect(new Set(weir.output().match(/would \w+ \w+ [^\s"]+/g))).toEqual(
      new Set(['would apply Cluster team/b']),
    );
    await box.configure({ clusterImport: {} });
    await sees(async () => (await metadataOf(FleetCluster, 'team/b')).labels.dry, 'yes');
  });

  test('a cluster that stops matching or is deleted while Weir is down loses the finalizer', async () => {
    await restart(async () => {
      await relabel('plain/neither', { import: null });
      await relabel('old/one', { import: null });
      await box.delete(CapiCluster, 'old/one');
    });
    expect(await finalizersOf('plain/neither')).toBeUndefined();
    expect(await importedKeys(box)).toContain('plain/neither');
    expect(await box.get(CapiCluster, 'old/one')).toBeUndefined();
    expect((await metadataOf(Namespace, 'old')).annotations).toBeUndefined();
  });

  test('a field that someone else has taken is one Warning, and the end of that one Event', async () => {
    await box.patch(FleetCluster, 'open/both', { spec: { agentNamespace: 'mine' } });
    await sees(() => reasons(CapiCluster, 'open/both'), ['Imported', 'ReconcileFailed']);
    expect((await box.events(CapiCluster, 'open/both'))[1].message).toMatch(
      /^clusters\.fleet\.cattle\.io open\/both: .*\.spec\.agentNamespace/,
    );
    await box.patch(FleetCluster, 'open/both', { spec: { agentNamespace: null } });
    await sees(() => reasons(CapiCluster, 'open/both'), ['Imported', 'ReconcileFailed', 'Reconciled']);
  });

  test('new naming applies to new imports, and makes no second Fleet Cluster', async () => {
    const before = await importedKeys(box);
    await box.apply(addonConfig({ ...union, naming: { prefix: 'capi-' } }));
    await eventually(async () => expect(await reasons(CapiCluster, 'team/b')).toContain('NameKept'));
    await weir.settled();
    expect(await importedKeys(box)).toEqual(before);
    await box.delete(FleetCluster, 'team/b');
    expect((await imported('team/capi-b')).spec.kubeConfigSecret).toBe('b-kubeconfig');
  });

  test('the mapping and the annotation go with the last cluster that needs them', async () => {
    await createReadyCluster(box, 'classes/unrelated', { spec: topology('quick', 'classes') });
    const { uid } = await metadataOf(BundleNamespaceMapping, 'classes/team');
    await remove('team/a');
    expect((await metadataOf(BundleNamespaceMapping, 'classes/team')).uid).toBe(uid);
    expect((await metadataOf(Namespace, 'team')).annotations).toEqual({ [WORKSPACE]: 'true' });
    await remove('team/b');
    expect(await box.get(BundleNamespaceMapping, 'classes/team')).toBeUndefined();
    expect((await metadataOf(Namespace, 'team')).annotations).toBeUndefined();
  });

  test("a cluster that changes class namespace gives up the old mapping, but never someone else's", async () => {
    const namespaceSelector = matching({ 'kubernetes.io/metadata.name': 'team' });
    await box.create(BundleNamespaceMapping, {
      metadata: { namespace: 'old', name: 'team' },
      bundleSelector: {},
      namespaceSelector,
    });
    await createReadyCluster(box, 'team/c', { labels, spec: topology('quick', 'classes') });
    await eventually(() => metadataOf(BundleNamespaceMapping, 'classes/team'));
    await box.patch(CapiCluster, 'team/c', { spec: topology('quick', 'old') });
    await sees(() => box.get(BundleNamespaceMapping, 'classes/team'), undefined);
    await sees(() => reasons(ClusterGroup, 'team/quick.old'), ['ClassNotFound']);
    await remove('team/c');
    expect(await box.get(BundleNamespaceMapping, 'old/team')).toBeDefined();
  });

  test("upstream's finalizer holds up neither a class nor a group", async () => {
    await box.patch(ClusterGroup, 'classes/quick', { metadata: { finalizers: [FINALIZER] } });
    await sees(async () => (await metadataOf(ClusterGroup, 'classes/quick')).finalizers, undefined);
    await box.patch(ClusterClass, 'classes/quick', { metadata: { finalizers: [FINALIZER] } });
    await box.delete(ClusterClass, 'classes/quick');
    await sees(() => box.get(ClusterClass, 'classes/quick'), undefined);
  });

  test('without patchResource a Fleet Cluster is made and never updated', async () => {
    await box.apply(addonConfig({ ...union, patchResource: false, setOwnerReferences: false }));
    await eventually(async () => expect(await reasons(CapiCluster, 'plain/own')).toContain('Named'));
    await createReadyCluster(box, 'open/once');
    const { metadata } = await imported('open/once');
    expect(metadata.ownerReferences).toBeUndefined();
    await relabel('open/once', { late: 'yes' });
    await weir.settled();
    expect((await metadataOf(FleetCluster, 'open/once')).resourceVersion).toBe(metadata.resourceVersion);
  });

  test('an invalid config is reported on itself, and lets go of nothing', async () => {
    await box.apply(addonConfig({ selector: { matchExpressions: [{ key: 'import', operator: 'In' }] } }));
    await says('cluster.selector.matchExpressions.0: In and NotIn need values');
    await sees(() => reasons(FleetAddonConfig, 'fleet-addon-config'), ['Invalid']);
    await weir.settled();
    expect(await finalizersOf('plain/own')).toEqual([FINALIZER]);
    await remove('open/once');
    await box.apply(addonConfig({ selector: matching(labels) }));
    await sees(() => finalizersOf('open/inherits'), undefined);
  });

  // Upstream's CRD prunes the field before anyone can see it.
  (upstreamCrds ? test.skip : test)('a mistyped selector in the config imports nothing', async () => {
    const select = (selector) =>
      box.patch(FleetAddonConfig, 'fleet-addon-config', { spec: { cluster: { selector } } });
    await select({ matchLabels: null, matchLabel: labels });
    await says('cluster.selector: Unrecognized key: "matchLabel"');
    await weir.settled();
    expect(await importedKeys(box)).not.toContain('classes/unrelated');
    await select({ matchLabels: labels, matchLabel: null });
  });

  test('deleting the config does not widen the selection to that of the section, even after a restart', async () => {
    await box.configure({ clusterImport: { cluster: { selector: {} } } });
    await eventually(async () =>
      expect((await metadataOf(Namespace, 'weir-system')).annotations).toBeDefined(),
    );
    await box.delete(FleetAddonConfig, 'fleet-addon-config');
    await says('only clusters that the deleted FleetAddonConfig');
    await restart();
    expect(await importedKeys(box)).not.toContain('classes/unrelated');
    expect(await finalizersOf('plain/own')).toEqual([FINALIZER]);

    await box.configure({ clusterImport: { cluster: { selector: NONE, namespaceSelector: {} } } });
    await imported('classes/unrelated');
    await sees(async () => (await metadataOf(Namespace, 'weir-system')).annotations, undefined);
  });

  test('with the MemberCluster target, labelling a cluster makes it a member', async () => {
    const members = async () =>
      Object.fromEntries(
        (await box.list(MemberCluster)).map(({ metadata }) => [
          metadata.name,
          metadata.annotations['kube-weir.dev/kubeconfig-secret'],
        ]),
      );
    await box.configure({
      clusterImport: {
        targets: ['MemberCluster'],
        memberNamespaces: ['plain', 'team'],
        cluster: { selector: matching({ rollout: 'on' }) },
      },
    });
    await sees(() => finalizersOf('classes/unrelated'), undefined);
    await createReadyCluster(box, 'plain/prod');
    await relabel('plain/prod', { rollout: 'on', stage: 'canary' });
    await sees(members, { prod: 'plain/prod-kubeconfig' });
    await createReadyCluster(box, 'team/prod', { labels: { rollout: 'on' } });
    await sees(members, { prod: 'plain/prod-kubeconfig', 'team-prod': 'team/prod-kubeconfig' });
    expect(await importedKeys(box)).not.toContain('plain/prod');

    await box.patch(MemberCluster, 'prod', { metadata: { labels: { order: '1' } } });
    await relabel('plain/prod', { stage: null });
    await sees(async () => (await metadataOf(MemberCluster, 'prod')).labels, { rollout: 'on', order: '1' });

    const taints = [{ key: 'slow', effect: 'NoSchedule' }];
    await box.patch(MemberCluster, 'prod', { spec: { taints } });
    await relabel('plain/prod', { rollout: null });
    await sees(() => finalizersOf('plain/prod'), undefined);
    await remove('team/prod');
    expect(await members()).toEqual({});
    await relabel('plain/prod', { rollout: 'on' });
    await eventually(async () =>
      expect(await box.get(MemberCluster, 'prod')).toMatchObject({
        metadata: { labels: { order: '1' } },
        spec: { taints },
      }),
    );
    await sees(async () => (await metadataOf(CapiCluster, 'plain/prod')).annotations, undefined);
    expect(await reasons(CapiCluster, 'plain/prod')).toEqual(['Imported', 'Left', 'Imported']);
  });

  test("a cluster's own labels are no grant, and a member that exists stays and gains no labels", async () => {
    const configure = (memberNamespaces) =>
      box.configure({
        clusterImport: {
          targets: ['MemberCluster'],
          memberNamespaces,
          cluster: { selector: matching({ rollout: 'on' }), namespaceSelector: matching({ members: 'yes' }) },
        },
      });
    await box.namespace('tenant');
    await configure(['team']);
    for (const key of ['tenant/claims', 'weir-system/home'])
      await createReadyCluster(box, key, { labels: { rollout: 'on', env: 'prod' } });
    await sees(() => reasons(CapiCluster, 'tenant/claims'), ['NotGranted']);
    await eventually(() => metadataOf(MemberCluster, 'home'));
    await eventually(async () => expect(await reasons(CapiCluster, 'plain/prod')).toContain('NotGranted'));
    await relabel('plain/prod', { env: 'prod' });
    await weir.settled();
    expect([await box.get(MemberCluster, 'claims'), await finalizersOf('tenant/claims')]).toEqual([
      undefined,
      undefined,
    ]);
    expect((await metadataOf(MemberCluster, 'prod')).labels).toEqual({ rollout: 'on', order: '1' });
    expect((await box.weir('check')).stdout).toContain('memberNamespaces: ["plain","weir-system"]');

    await box.namespace('tenant', { members: 'yes' });
    await eventually(() => metadataOf(MemberCluster, 'claims'));
    await configure(['team', 'plain']);
    await sees(async () => (await metadataOf(MemberCluster, 'prod')).labels.env, 'prod');
    for (const key of ['tenant/claims', 'weir-system/home']) await remove(key);
  });

  test('the member of a cluster that left under 0.1.0 goes, and cannot be reached while a finalizer holds it', async () => {
    await createReadyCluster(box, 'team/retired', { labels: { env: 'retired' } });
    const annotations = {
      'kube-weir.dev/imported-from': 'team/retired',
      'kube-weir.dev/imported-labels': 'env,rollout',
    };
    await box.create(MemberCluster, {
      metadata: {
        name: 'retired',
        labels: { env: 'prod', rollout: 'on' },
        annotations: { ...annotations, 'kube-weir.dev/kubeconfig-secret': 'team/retired-kubeconfig' },
        finalizers: ['example.com/hold'],
      },
      spec: { identity: { kind: 'User', name: 'kube-weir.dev:no-agent' } },
    });
    await sees(() => reasons(CapiCluster, 'team/retired'), ['Left']);
    const { labels, annotations: left } = await metadataOf(MemberCluster, 'retired');
    expect([labels, Object.keys(left)]).toEqual([undefined, Object.keys(annotations)]);
    await box.patch(MemberCluster, 'retired', { metadata: { finalizers: null } });
    await sees(() => box.get(MemberCluster, 'retired'), undefined);
  });

  test('a member that someone registered is left alone, and so is that of a cluster which moves away', async () => {
    const annotations = { 'kube-weir.dev/kubeconfig-secret': 'team/known-kubeconfig' };
    const spec = { identity: { kind: 'User', name: 'agent' } };
    await box.create(MemberCluster, { metadata: { name: 'by-hand', annotations }, spec });
    const moving = { 'clusterctl.cluster.x-k8s.io/delete-for-move': '' };
    await createReadyCluster(box, 'team/known', { labels: { rollout: 'on' } });
    await createReadyCluster(box, 'team/moves', { labels: { rollout: 'on' }, annotations: moving });
    await eventually(() => metadataOf(MemberCluster, 'moves'));
    for (const key of ['team/known', 'team/moves']) await remove(key);
    expect((await box.list(MemberCluster)).map(({ metadata }) => metadata.name)).toEqual([
      'by-hand',
      'moves',
      'prod',
    ]);
  });

  test('no request was refused for want of a rule', async () => {
    expect((await box.requests()).filter(({ code }) => code === 403)).toEqual([]);
  });
});
