import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { CapiCluster } from '../../src/reconcilers/cluster-import/cluster-api.ts';
import { FleetAddonConfig, FleetCluster } from '../../src/reconcilers/cluster-import/kinds.ts';
import { apiVersionOf, crdOf, CustomResourceDefinition, Namespace } from '../../src/streams/index.ts';
import { times } from '../support/client.ts';
import {
  addonConfig,
  capiCrds,
  ControlPlane,
  createReadyCluster,
  fleetCrds,
  importedKeys,
  matching,
  openWatches,
  READY,
} from '../support/cluster-import.ts';
import { eventually } from '../support/eventually.ts';
import { firstConfig } from '../support/first-config.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';

describeWith([], "Cluster import's watches", () => {
  const OldCluster = { ...CapiCluster, version: 'v1beta1' };
  const labels = { era: 'old' };
  let box, weir;

  const status = (state, text = '') =>
    eventually(async () => {
      const { message = '', ...line } = await box.section('clusterImport');
      expect({ ...line, message }).toMatchObject({ state, message: expect.stringContaining(text) });
    });
  const imported = (key) => eventually(async () => (await box.get(FleetCluster, key)) ?? false);
  async function removeCrds(crds) {
    for (const { metadata } of crds) await box.delete(CustomResourceDefinition, metadata.name);
    for (const { metadata } of crds)
      await eventually(async () => !(await box.get(CustomResourceDefinition, metadata.name)));
  }

  beforeAll(async () => {
    box = await startSandbox({ sections: ['clusterImport'] });
    await firstConfig(box, { clusterImport: { cluster: { selector: matching(labels) } } });
    // Compiled code is on the heap too, and would hide a small leak.
    weir = await box.startWeir({ nodeArgs: ['--no-opt', '--no-maglev', '--no-sparkplug'] });
  });
  afterAll(() => box?.stop());

  test('Cluster API v1beta1 and Fleet may be installed after Weir has started', async () => {
    await status('Degraded', 'does not serve Cluster in cluster.x-k8s.io');
    await weir.ready();
    await box.applyCrds([...capiCrds('v1beta1'), crdOf(ControlPlane), ...fleetCrds()]);
    await box.apply({
      apiVersion: apiVersionOf(ControlPlane),
      kind: ControlPlane.kind,
      metadata: { namespace: 'default', name: 'one' },
      spec: { replicas: 3 },
    });
    const spec = {
      topology: { class: 'quick' },
      controlPlaneRef: { apiVersion: `${ControlPlane.group}/v1beta2`, kind: ControlPlane.kind, name: 'one' },
      infrastructureRef: { apiVersion: 'v1', kind: 'Secret', name: 'one' },
    };
    await box.apply({
      apiVersion: apiVersionOf(OldCluster),
      kind: 'Cluster',
      metadata: { namespace: 'default', name: 'one', labels },
      spec,
    });
    await box.patchStatus(OldCluster, 'default/one', {
      conditions: [{ type: 'ControlPlaneInitialized', status: 'True' }],
    });

    const { metadata, spec: fleetSpec } = await imported('default/one');
    expect(metadata.ownerReferences).toMatchObject([{ apiVersion: 'cluster.x-k8s.io/v1beta1' }]);
    expect(metadata.labels['clusterclass-namespace.fleet.addons.cluster.x-k8s.io']).toBe('default');
    expect(fleetSpec.templateValues.ControlPlane.spec).toEqual({ replicas: 3 });
    expect((await box.requests()).filter(({ resource }) => resource === 'secrets')).toEqual([]);
    await status('Running');
  });

  test("Fleet's CRDs may go and come back", async () => {
    await removeCrds(fleetCrds());
    await status('Degraded', 'clusters.fleet.cattle.io');
    await box.applyCrds(fleetCrds());
    await imported('default/one');
    await status('Running');
  });

  test('an upgrade of Cluster API that ends v1beta1 is followed', async () => {
    const [old] = capiCrds('v1beta1');
    const [{ spec }] = capiCrds();
    const versions = [{ ...old.spec.versions[0], served: false, storage: false }, ...spec.versions];
    // Ready in both versions' terms beforehand, so that the upgrade alone changes no object.
    await box.patchStatus(OldCluster, 'default/one', READY);
    await box.applyCrds({ ...old, spec: { ...spec, versions } });
    await eventually(async () =>
      expect((await imported('default/one')).spec.templateValues.Cluster.apiVersion).toBe(
        'cluster.x-k8s.io/v1beta2',
      ),
    );
  });

  test("Cluster API's CRDs may go, which no finalizer holds up, and come back", async () => {
    // The API server looks at a CRD's removal every five seconds, which leaves time to make the next test's namespaces.
    await Promise.all([
      removeCrds([...capiCrds(), crdOf(ControlPlane)]),
      times(500, (n) =>
        box.create(Namespace, { metadata: { name: `team-${n}`, labels: { import: 'yes' } } }),
      ),
    ]);
    await status('Degraded', 'cluster.x-k8s.io');
    await box.applyCrds([...capiCrds(), crdOf(FleetAddonConfig)]);
    await createReadyCluster(box, 'default/two', { labels });
    await imported('default/two');
    await status('Running');
  });

  test('200 selector edits over 500 namespaces leave watches and heap as they were, and stayers unwritten', async () => {
    await box.configure({ clusterImport: {} });
    await times(100, (n) => createReadyCluster(box, `team-${5 * n}/stays`));
    for (const side of ['0', '1'])
      await createReadyCluster(box, `default/side-${side}`, { labels: { side } });

    async function edit(n) {
      const side = String(n % 2);
      const namespaceSelector = {
        matchExpressions: [{ key: 'import', operator: 'In', values: ['yes', `edit-${n}`] }],
      };
      await box.apply(addonConfig({ selector: matching({ side }), namespaceSelector }));
      const isHeld = async () =>
        (await box.get(CapiCluster, `default/side-${side}`)).metadata.finalizers !== undefined;
      await eventually(isHeld, { everyMs: 2 });
    }
    async function measure() {
      await weir.settled();
      // One each for the config, Clusters, ClusterClasses and Fleet's three kinds.
      await eventually(async () => expect(await openWatches(box, /x-k8s\.io|cattle\.io/)).toBe(6));
      // Ours, and the API server's own.
      await eventually(async () => expect(await openWatches(box, /"namespaces"/)).toBe(2));
      return weir.memory();
    }

    // The first edits also load the code that they run.
    for (let n = 0; n < 40; n++) await edit(n);
    await eventually(async () => expect(await importedKeys(box)).toHaveLength(104));
    const before = await measure();
    const requests = (await box.requests()).length;
    for (let n = 40; n < 240; n++) await edit(n);
    const after = await measure();

    // The live page's record of these edits takes up to 300 KB. It is bounded, but not yet full.
    expect(after.heapUsed - before.heapUsed).toBeLessThan(500_000);
    const since = (await box.requests())
      .slice(requests)
      .filter(({ verb, resource }) => verb !== 'watch' && resource !== 'leases' && resource !== 'events');
    const all = (await box.requests()).slice(requests);
    expect(
      all.filter(({ resource, name }) => resource === 'events' && name && !name.startsWith('side-')),
    ).toEqual([]);
    expect(new Set(since.map(({ verb, apiGroup, name }) => `${verb} ${apiGroup} ${name}`))).toEqual(
      new Set(
        ['cluster.x-k8s.io', 'fleet.cattle.io'].flatMap((group) => [
          `patch ${group} side-0`,
          `patch ${group} side-1`,
        ]),
      ),
    );
  });

  test("the config's CRD may go, which leaves nothing selected and nothing wrong", async () => {
    await removeCrds([crdOf(FleetAddonConfig)]);
    await status('Running', 'no cluster is imported');
    await eventually(async () =>
      expect((await box.list(CapiCluster)).filter(({ metadata }) => metadata.finalizers)).toEqual([]),
    );
    expect(await importedKeys(box)).toHaveLength(104);
  });
});
