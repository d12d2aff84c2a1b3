import { glob, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import * as z from 'zod';
import { MemberCluster } from '../../src/reconcilers/kinds/member-cluster.ts';
import { clusterKinds } from '../../src/reconcilers/rollout/model/kinds.ts';
import {
  crdOf,
  defineCustomKind,
  defineKind,
  keyOf,
  parseYamlDocuments,
  Service,
} from '../../src/streams/index.ts';
import { eventually } from '../support/eventually.ts';
import { firstConfig } from '../support/first-config.ts';
import { fleetObjects, kindsIn, messageOf } from '../support/fleet.ts';
import { configMap, deployment, startMember } from '../support/members.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';

/** The `examples` folder of a checkout of KubeFleet. */
const folder = process.env.WEIR_KUBEFLEET_EXAMPLES;

// The examples for Kueue name the first two.
const MEMBERS = {
  a: ['ryanzhang-aks-member-2', { color: 'blue', env: 'canary', environment: 'staging', taint: 'yes' }],
  b: [
    'ryanzhang-aks-member-5',
    { color: 'green', env: 'prod', environment: 'staging', taint: 'yes', 'test-key': 'test-value2' },
  ],
  c: ['third', { color: 'red', environment: 'staging', taint: 'yes', 'fleet.azure.com/location': 'eastus' }],
};
const CRD = 'apiextensions.k8s.io/v1 customresourcedefinitions testresources.test.kubernetes-fleet.io';

// The file, an object that it must deliver, and the members that must get it.
const DELIVERED = [
  ['test-crp2.yaml', CRD, 'abc'],
  ['test-crp3.yaml', CRD, 'abc'],
  ['test-crp5.yaml', CRD, 'abc'],
  ['test-crp6.yaml', CRD, 'ab'],
  ['test-crp7.yaml', 'v1 configmaps test-namespace/test-cm', 'b'],
  ['test-crp8.yaml', CRD, 'abc'],
  ['test-crp9.yaml', 'v1 configmaps test-ns/test-cm', 'abc'],
  ['resourceplacement/test-crp.yaml', 'v1 namespaces test-ns', 'abc'],
  ['resourceplacement/rp-cm.yaml', 'v1 configmaps test-ns/test-cm', 'abc'],
  ['resourceplacement/rp-deploy.yaml', 'apps/v1 deployments test-ns/test-nginx', 'ab'],
  ['nginx/place-all-crp.yaml', 'apps/v1 deployments test-afd/test-nginx', 'abc', /v2\.html/, 'c'],
  ['kueue/team-a-crp.yaml', 'kueue.x-k8s.io/v1beta1 localqueues team-a/lq-team-a', 'a'],
  ['kueue/team-b-crp.yaml', 'kueue.x-k8s.io/v1beta1 localqueues team-b/lq-team-b', 'b'],
  ['envelopes/override-inside-envelope.yaml', 'apps/v1 deployments app/ingress', 'abc', /"replicas":3/, 'a'],
  ['stagedupdaterun/example-crp.yaml', 'v1 configmaps test-namespace/test-cm', 'abc'],
].map(([file, object, members, override = /overridden/, overridden = '']) => ({
  file,
  object,
  members,
  override,
  overridden,
}));

const REFUSED = [
  ['migration/crp-1.yaml', 'propertySorter'],
  ['eviction/test-crp.yaml', 'propertySorter'],
  ['test-crp4.yaml', 'propertySorter'],
  ['migration/crp-2.yaml', 'propertySelector'],
  ['test-crp1.yaml', 'numberOfClusters'],
];

const openCrd = (apiVersion, kind, scope) =>
  crdOf(
    defineCustomKind({
      apiVersion,
      kind,
      plural: `${kind.toLowerCase()}s`,
      scope,
      schema: z.object({ spec: z.looseObject({}).optional() }),
    }),
  );
const read = async (file) => parseYamlDocuments(await readFile(join(folder, file), 'utf8')).filter(Boolean);
const isPlacement = ({ kind }) => /^(Cluster)?ResourcePlacement$/.test(kind);

const suite = folder
  ? (name, tests) => describeWith(['kube-controller-manager'], name, tests)
  : describe.skip;

suite("KubeFleet's example placements", () => {
  const members = {};
  let hub;

  const kindOf = ({ metadata }) => kindsIn(metadata.namespace).Placement;
  const shows = (placement, type, text) =>
    eventually(async () => {
      const { status } = await hub.get(kindOf(placement), keyOf(placement));
      expect(messageOf(status, placement.kind + type)).toMatch(text);
    });
  async function withPlacements(file, work) {
    const objects = await read(file);
    const placements = objects.filter(isPlacement);
    await hub.apply(objects);
    await work(placements);
    for (const each of placements) await hub.delete(kindOf(each), keyOf(each));
    for (const each of placements) await eventually(async () => !(await hub.get(kindOf(each), keyOf(each))));
  }

  beforeAll(async () => {
    // The hub's own controllers run too, so that what they add must be left out.
    hub = await startSandbox({
      sections: ['stagedUpdate', 'placement'],
      crds: ['rollout'],
      upstream: 'staged-update',
      audit: false,
      controllers: ['*'],
    });
    for (const [id, [name, labels]] of Object.entries(MEMBERS)) {
      members[id] = await startMember(name);
      members[id].startPods();
      await members[id].join(hub);
      await members[id].namespace('app');
      await hub.patch(MemberCluster, name, { metadata: { labels } });
    }
    const kueue = [
      ['ResourceFlavor', 'Cluster'],
      ['ClusterQueue', 'Cluster'],
      ['LocalQueue', 'Namespaced'],
    ].map(([kind, scope]) => openCrd('kueue.x-k8s.io/v1beta1', kind, scope));
    for (const cluster of [hub, ...Object.values(members)]) await cluster.apply(kueue);
    await hub.applyCrds(openCrd('test.kubernetes-fleet.io/v1', 'TestResource', 'Namespaced'));
    for (const name of ['test-ns', 'test-namespace', 'team-a', 'team-b']) await hub.namespace(name);
    await hub.apply([
      configMap('test-cm', 'test-ns'),
      configMap('test-cm', 'test-namespace'),
      deployment('test-nginx', 'test-ns', 'nginx'),
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: 'test-nginx', namespace: 'test-ns' },
        spec: { ports: [{ port: 80 }] },
      },
    ]);
    for (const name of ['namespace', 'configMap', 'deployment', 'service', 'config-ro'])
      await hub.apply(await read(`nginx/${name}.yaml`));
    for (const name of ['flavors', 'cluster-queue', 'local-queue'])
      await hub.apply(await read(`kueue/${name}.yaml`));
    await firstConfig(hub, { stagedUpdate: {}, placement: {} });
    await hub.startWeir();
  }, 300_000);
  afterAll(() => Promise.all([hub, ...Object.values(members)].map((each) => each?.stop())));

  test('each is in one of the tables, and the manual lists those that are refused', async () => {
    const files = [];
    for await (const file of glob('**/*.yaml', { cwd: folder }))
      if ((await read(file)).some(isPlacement)) files.push(file);
    expect(new Set(files)).toEqual(
      new Set([...DELIVERED.map(({ file }) => file), ...REFUSED.map(([file]) => file)]),
    );
    const manual = await readFile(new URL('../../docs/placement.md', import.meta.url), 'utf8');
    expect(REFUSED.filter(([file]) => !manual.includes(`\`${file}\``))).toEqual([]);
  });

  test.each(DELIVERED)('$file delivers', ({ file, object, members: expected, override, overridden }) =>
    withPlacements(file, async (placements) => {
      const [apiVersion, plural, key] = object.split(' ');
      const kind = defineKind(apiVersion, plural, plural, key.includes('/') ? 'Namespaced' : 'Cluster');
      const membersWith = async (pattern) => {
        const found = await Promise.all(Object.values(members).map((member) => member.get(kind, key)));
        return Object.keys(members)
          .filter(
            (_, at) =>
              found[at]?.metadata.labels?.['kube-weir.dev/delivered'] &&
              pattern.test(JSON.stringify(found[at])),
          )
          .join('');
      };
      const [{ metadata, spec }] = placements;
      if (spec.strategy?.type === 'External') {
        const run = fleetObjects(metadata.name).run('run', { stagedRolloutStrategyName: 'example-strategy' });
        await hub.apply([...(await read('stagedupdaterun/updateStrategy.yaml')), run]);
        await eventually(async () =>
          expect(messageOf((await hub.get(clusterKinds.Run, 'run')).status)).toContain('after stage staging'),
        );
      }
      await eventually(async () =>
        expect([await membersWith(/./), await membersWith(override)]).toEqual([expected, overridden]),
      );
      // This stands in for each cloud's load balancer.
      for (const member of Object.values(members))
        for (const service of await member.list(Service))
          if (service.spec.type === 'LoadBalancer')
            await member.patchStatus(Service, keyOf(service), {
              loadBalancer: { ingress: [{ ip: '192.0.2.1' }] },
            });
      for (const each of placements)
        await shows(each, 'Available', `Available on ${expected.length} of ${expected.length}`);
    }),
  );

  test.each(REFUSED)('%s is refused for its %s', (file, field) =>
    withPlacements(file, ([placement]) => shows(placement, 'Scheduled', field)),
  );
});
