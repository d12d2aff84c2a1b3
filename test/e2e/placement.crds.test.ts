import { createHash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { MemberCluster } from '../../src/reconcilers/kinds/member-cluster.ts';
import { applyBodyFor } from '../../src/reconcilers/rollout/delivery/plan.ts';
import { clusterKinds, namespacedKinds } from '../../src/reconcilers/rollout/model/kinds.ts';
import { ConfigMap, Deployment, defineKind, Event, Namespace, Service } from '../../src/streams/index.ts';
import { capiCrds } from '../support/cluster-import.ts';
import { eventually } from '../support/eventually.ts';
import { firstConfig } from '../support/first-config.ts';
import {
  APPROVAL,
  fleetObjects,
  member as memberCluster,
  messageOf,
  PARENT,
  reasonOf,
  stage,
} from '../support/fleet.ts';
import { configMap, deployment, kubeconfigSecret, reachableMember, startMember } from '../support/members.ts';
import { startProxy } from '../support/proxy.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { builtinKindTests } from './placement/builtin-kinds.ts';
import { importedClusterTests } from './placement/imported-clusters.ts';
import { takeoverTests, workCrd } from './placement/takeover.ts';

const CONTROLLERS = [
  'deployment',
  'replicaset',
  'replicationcontroller',
  'statefulset',
  'daemonset',
  'job',
  'disruption',
  'persistentvolume-binder',
].map((name) => `${name}-controller`);

describeWith(['kube-controller-manager'], 'Placement and delivery', () => {
  const { Run, Placement, Binding } = clusterKinds;
  const shop = fleetObjects('shop');
  let hub, canary, prod, proxy, weir;

  const configure = (placement = {}, stuckAfter = '1ms') =>
    hub.configure({ stagedUpdate: { stuckAfter }, placement });
  const statusOf = async (name, kind = Run) => (await hub.get(kind, name)).status;
  const says = (name, text, kind = Run) =>
    eventually(async () => expect(messageOf(await statusOf(name, kind))).toContain(text));
  const succeeds = (name, kind = Run) => says(name, 'Every stage is done', kind);
  const imageOn = async (member) =>
    (await member.get(Deployment, 'shop/web'))?.spec.template.spec.containers[0].image;
  const configMapsOn = async (member, namespace = 'shop') =>
    (await member.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name);
  const removed = (kind, key) => eventually(async () => expect(await hub.get(kind, key)).toBeUndefined());
  const only = (...clusterNames) => ({ policy: { placementType: 'PickFixed', clusterNames } });
  const isHealthy = (name, reason) =>
    eventually(async () => expect(reasonOf(await statusOf(name, MemberCluster), 'Healthy')).toBe(reason));
  const shows = (type, text) =>
    eventually(async () =>
      expect(messageOf(await statusOf('plain', Placement), Placement.kind + type)).toContain(text),
    );
  async function approve(name) {
    await says(name, 'for the approval');
    expect((await hub.weir('approve', name)).code).toBe(0);
  }

  const fleet = {
    servers: () => ({ hub, canary, weir }),
    async whileStopped(work) {
      await weir.stop();
      await work();
      weir = await hub.startWeir();
    },
    says,
    succeeds,
    removed,
    only,
  };

  beforeAll(async () => {
    await Promise.all([
      startSandbox({
        sections: ['clusterImport', 'stagedUpdate', 'placement'],
        audit: false,
        crds: ['rollout'],
        upstream: 'staged-update',
      }).then((box) => (hub = box)),
      startMember('canary', { controllers: CONTROLLERS }).then((member) => (canary = member)),
      startMember('prod').then((member) => (prod = member)),
    ]);
    await Promise.all([hub.applyCrds([...capiCrds(), workCrd]), firstConfig(hub, {}), hub.namespace('shop')]);
    proxy = await startProxy(prod.plane.port);
    weir = await hub.startWeir();
  });
  afterAll(() => Promise.all([hub, canary, prod, proxy].map((each) => each?.stop())));

  // First, because its placements would pick any other member.
  describe('an imported cluster', () => importedClusterTests(fleet));

  test('a Namespace reaches the canary, waits for availability and approval, then reaches production', async () => {
    await hub.apply(kubeconfigSecret('prod', await prod.kubeconfig(undefined, proxy.port)));
    await Promise.all([canary.join(hub), hub.apply(reachableMember('prod')), configure()]);
    await prod.namespace('shop');
    await prod.apply([configMap('old', 'shop', { owner: 'prod' }), configMap('local', 'shop')]);
    await hub.apply([
      deployment('web', 'shop', 'web:1'),
      configMap('settings', 'shop', { colour: 'red', retired: 'soon' }),
      configMap('old', 'shop'),
      shop.placement(),
      shop.strategy(stage('canary', { afterStageTasks: [APPROVAL] }), stage('prod')),
      shop.run('one'),
    ]);
    await says('one', 'Stuck in stage canary on canary (waiting for Deployment.apps shop/web: ');
    expect([await imageOn(canary), await hub.list(clusterKinds.ApprovalRequest)]).toEqual(['web:1', []]);

    for (const member of [canary, prod]) member.startPods();
    await says('one', 'for the approval');
    await eventually(async () => expect([await imageOn(prod), proxy.connections()]).toEqual([undefined, 0]));
    await isHealthy('prod', 'MemberClusterReachable');
    await approve('one');
    await succeeds('one');
    expect((await prod.get(Deployment, 'shop/web')).status.availableReplicas).toBe(2);
    await eventually(async () => {
      const status = await statusOf('shop', Placement);
      expect(messageOf(status, 'ClusterResourcePlacementAvailable')).toBe('Available on 2 of 2 clusters');
      expect(status.placementStatuses).toMatchObject(
        ['canary', 'prod'].map((clusterName) => ({ clusterName, observedResourceIndex: '0' })),
      );
    });
  });

  test('a second run updates and prunes, but never what was already on a member', async () => {
    await hub.apply([
      deployment('web', 'shop', 'web:2'),
      configMap('settings', 'shop', { colour: 'blue' }),
      configMap('new', 'shop'),
    ]);
    await hub.delete(ConfigMap, 'shop/old');
    const { labels, annotations } = (await canary.get(ConfigMap, 'shop/old')).metadata;
    await canary.create(ConfigMap, { metadata: { name: 'copy', namespace: 'shop', labels, annotations } });
    await hub.apply(shop.run('two'));
    await approve('two');
    await succeeds('two');
    expect([await imageOn(canary), await imageOn(prod)]).toEqual(['web:2', 'web:2']);
    expect((await prod.get(ConfigMap, 'shop/settings')).data).toEqual({ colour: 'blue' });
    expect(await configMapsOn(canary)).toEqual(['copy', 'new', 'settings']);
    expect(await configMapsOn(prod)).toEqual(['local', 'new', 'old', 'settings']);
  });

  test('a third run on index 0 rolls back, and is stuck on a member for as long as that is down', async () => {
    await hub.apply(shop.run('three', { resourceSnapshotIndex: '0' }));
    await says('three', 'for the approval');
    proxy.admit('refuse');
    proxy.reset();
    await approve('three');
    await says('three', 'Stuck in stage prod on prod (');
    await isHealthy('prod', 'MemberClusterUnreachable');
    proxy.admit('pass');
    await eventually(async () => expect(reasonOf(await statusOf('three'))).toBe('UpdateRunSucceeded'));
    await isHealthy('prod', 'MemberClusterReachable');
    expect([await imageOn(canary), await imageOn(prod)]).toEqual(['web:1', 'web:1']);
    expect(await configMapsOn(prod)).toEqual(['local', 'old', 'settings']);
  });

  test('an object that is deleted from a member comes back, and a restart writes nothing anywhere', async () => {
    await canary.delete(ConfigMap, 'shop/settings');
    await eventually(async () => expect(await configMapsOn(canary)).toContain('settings'));
    await eventually(async () =>
      expect((await statusOf('shop', Placement)).conditions.map(({ status }) => status)).toEqual([
        'True',
        'True',
      ]),
    );
    await weir.settled(1100);
    await weir.stop();
    weir = await hub.startWeir();
    await eventually(async () => (await weir.reconciles(`placement/${Binding.plural}/prod`)) > 0);
    await weir.settled();
    expect(await weir.metric('weir_writes_total', { result: 'skipped' })).toBeGreaterThan(0);
    for (const queue of [Placement.plural, `${Binding.plural}/canary`, `${Binding.plural}/prod`])
      expect(
        await weir.metric('weir_writes_total', { controller: `placement/${queue}`, result: 'sent' }),
      ).toBe(0);
  });

  test('an object that appears between the read and the write is not taken for one that Weir created', async () => {
    const body = applyBodyFor(configMap('local', 'shop'), undefined, { placement: 'shop', snapshot: 's' });
    await expect(prod.apply(body)).rejects.toMatchObject({ code: 409 });
  });

  test('a member that hangs delays no other, and new credentials are followed', async () => {
    await configure({ concurrency: 1 });
    const [slow, fast] = [fleetObjects('slow', 'slow'), fleetObjects('fast', 'fast')];
    proxy.admit('stall');
    for (const [objects, member] of [
      [slow, prod],
      [fast, canary],
    ]) {
      const { name } = objects.placement().metadata;
      await Promise.all([hub.namespace(name), member.namespace(name)]);
      await hub.apply([
        configMap('web', name),
        objects.placement(only(member.name)),
        objects.strategy(stage(member.name)),
        objects.run(name),
      ]);
      if (objects === slow) await says('slow/slow', 'Stuck', namespacedKinds.Run);
    }
    await succeeds('fast/fast', namespacedKinds.Run);
    expect(
      await weir.metric('controller_runtime_active_workers', {
        controller: 'placement/resourcebindings/prod',
      }),
    ).toBe(1);

    proxy.admit('pass');
    await hub.apply(kubeconfigSecret('prod', await prod.kubeconfig({ exec: { command: 'true' } })));
    proxy.reset();
    await says('slow/slow', 'users.0.user.exec: is refused', namespacedKinds.Run);
    await hub.apply(kubeconfigSecret('prod', await prod.kubeconfig(undefined, proxy.port), 'kubeconfig'));
    await succeeds('slow/slow', namespacedKinds.Run);
    await hub.delete(namespacedKinds.Placement, 'slow/slow');
    await removed(namespacedKinds.Placement, 'slow/slow');
    expect(await configMapsOn(prod, 'slow')).toEqual([]);
  });

  test('a cluster that leaves is pruned by the next run, but for its Namespace, and its connections close', async () => {
    const affinity = {
      clusterAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          clusterSelectorTerms: [{ labelSelector: { matchLabels: { env: 'canary' } } }],
        },
      },
    };
    await hub.apply([
      shop.placement({ policy: { affinity } }),
      shop.run('four', { resourceSnapshotIndex: '0' }),
    ]);
    await says('four', 'for the approval');
    expect(await imageOn(prod)).toBe('web:1');
    await approve('four');
    await succeeds('four');
    expect([await imageOn(prod), await configMapsOn(prod)]).toEqual([undefined, ['local', 'old']]);
    await eventually(() => proxy.connections() === 0);

    await hub.delete(Placement, 'shop');
    await removed(Placement, 'shop');
    expect([await imageOn(canary), await configMapsOn(canary)]).toEqual([undefined, ['copy']]);
    expect((await canary.get(Namespace, 'shop')).metadata).not.toHaveProperty('deletionTimestamp');
    for (const kind of [Binding, clusterKinds.Snapshot, clusterKinds.PolicySnapshot])
      expect(await hub.list(kind, { selector: { matchLabels: { [PARENT]: 'shop' } } })).toEqual([]);
  });

  test('a CRD arrives before its objects, and only the kinds that are opted in are pruned', async () => {
    await configure({ alsoPrune: ['Namespace'] }, '5m');
    const Anvil = defineKind('example.com/v1', 'Anvil', 'anvils', 'Namespaced');
    const crd = {
      group: 'apiextensions.k8s.io',
      version: 'v1',
      kind: 'CustomResourceDefinition',
      name: 'anvils.example.com',
    };
    await hub.applyCrds(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: anvils.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Anvil, plural: anvils }
  versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]`);
    const forge = fleetObjects('forge');
    const resourceSelectors = [...forge.placement().spec.resourceSelectors, crd];
    await hub.namespace('forge');
    await hub.apply(
      `
{ apiVersion: v1, kind: Service, metadata: { name: web }, spec: { type: NodePort, ports: [{ port: 80 }] } }
---
{ apiVersion: v1, kind: Secret, metadata: { name: web }, stringData: { password: hush } }
---
{ apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: { name: web } }
---
apiVersion: batch/v1
kind: Job
metadata: { name: once }
spec: { template: { spec: { restartPolicy: Never, containers: [{ name: once, image: once }] } } }`,
      'forge',
    );
    await hub.apply([
      { apiVersion: 'example.com/v1', kind: 'Anvil', metadata: { name: 'big', namespace: 'forge' } },
      forge.placement({ resourceSelectors, ...only('canary') }),
      forge.strategy(stage('canary')),
      forge.run('forge'),
    ]);
    await succeeds('forge');
    expect(await canary.list(Anvil)).toHaveLength(1);
    expect(await canary.list(Service, { namespace: 'forge' })).toHaveLength(1);
    await hub.delete(Placement, 'forge');
    await removed(Placement, 'forge');
    expect(await canary.list(Anvil)).toEqual([]);
    expect((await canary.get(Namespace, 'forge')).metadata).toHaveProperty('deletionTimestamp');
  });

  describe('built-in kinds', () => builtinKindTests(fleet));

  test('an ordinary placement follows the hub through an envelope and an override', async () => {
    const plain = fleetObjects('plain');
    const fleetObject = (kind, fields) => ({
      apiVersion: 'placement.kubernetes-fleet.io/v1beta1',
      kind,
      metadata: { name: 'web', namespace: 'plain' },
      ...fields,
    });
    const web = deployment('web', 'plain', 'web:1');
    web.spec.template.spec.containers[0].env = ['info', 'debug'].map((value) => ({ name: 'LEVEL', value }));
    const onCanary = async () =>
      (await canary.get(Deployment, 'plain/web'))?.spec.template.spec.containers[0];
    const rule = {
      clusterSelector: { clusterSelectorTerms: [] },
      jsonPatchOverrides: [{ op: 'add', path: '/data/cluster', value: '${MEMBER-CLUSTER-NAME}' }],
    };
    await hub.namespace('plain');
    await hub.create(Deployment, web);
    await hub.apply([
      fleetObject('ResourceEnvelope', { data: { inner: configMap('inner', 'plain', { a: 'b' }) } }),
      fleetObject('ResourceOverride', {
        spec: {
          resourceSelectors: [{ group: '', version: 'v1', kind: 'ConfigMap', name: 'inner' }],
          policy: { overrideRules: [rule] },
        },
      }),
      plain.placement({ ...only('canary'), strategy: { type: undefined } }),
    ]);
    await shows('Available', 'on 1 of 1');
    expect((await onCanary()).env).toEqual([{ name: 'LEVEL', value: 'debug' }]);
    expect((await canary.get(ConfigMap, 'plain/inner')).data).toEqual({ a: 'b', cluster: 'canary' });
  });

  describe('taking over from KubeFleet', () => takeoverTests(fleet));

  test('a field that cannot change is named, with its object', async () => {
    const relabelled = deployment('other', 'plain', 'web:2');
    await hub.delete(Deployment, 'plain/web');
    await hub.apply({ ...relabelled, metadata: { name: 'web', namespace: 'plain' } });
    await shows('Applied', 'spec.selector cannot be changed, and replacing it could');
    expect((await statusOf('plain', Placement)).placementStatuses[0].failedPlacements).toMatchObject([
      {
        group: 'apps',
        kind: 'Deployment',
        name: 'web',
        condition: { type: 'Applied', reason: 'ManifestApplyFailed' },
      },
    ]);
    await hub.delete(Placement, 'plain');
    await removed(Placement, 'plain');
  });

  test('an integer above 2^53 keeps every digit in the snapshot, in its hash and on the member', async () => {
    const Ledger = defineKind('example.com/v1', 'Ledger', 'ledgers', 'Namespaced');
    const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: ledgers.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Ledger, plural: ledgers }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties: { spec: { type: object, additionalProperties: { type: integer, format: int64 } } }`;
    await Promise.all([
      hub.applyCrds(crd),
      canary.apply(crd),
      hub.namespace('bank'),
      canary.namespace('bank'),
    ]);
    const bank = fleetObjects('bank', 'bank');
    const resourceSelectors = [{ group: 'example.com', version: 'v1', kind: 'Ledger' }];
    await hub.apply([
      bank.placement({ resourceSelectors, ...only('canary') }),
      bank.strategy(stage('canary')),
    ]);

    // The two ids round to the same number, so only their exact digits make the second snapshot.
    for (const [index, id] of ['9223372036854775806', '9223372036854775807'].entries()) {
      const spec = `{"debt":-9007199254740993,"id":${id}}`;
      const json = `{"apiVersion":"example.com/v1","kind":"Ledger","metadata":{"name":"main","namespace":"bank"},"spec":${spec}}`;
      await hub.apply(json);
      await hub.apply(bank.run(`run-${index}`));
      await succeeds(`bank/run-${index}`, namespacedKinds.Run);
      const { metadata } = await hub.get(namespacedKinds.Snapshot, `bank/bank-${index}-snapshot`);
      expect(metadata.annotations['kubernetes-fleet.io/resource-hash']).toBe(
        createHash('sha256').update(`{"selectedResources":[${json}]}`).digest('hex'),
      );
      expect(JSON.stringify((await canary.get(Ledger, 'bank/main')).spec)).toBe(spec);
    }
  });

  test('a rollout of many clusters and stages is never taken for a write loop', async () => {
    const wide = fleetObjects('wide', 'wide');
    // Twelve stages of one cluster, then one of twelve. All of these members are the canary's API server.
    const envs = Array.from({ length: 24 }, (_, position) => `wave${Math.min(position, 12)}`);
    const { annotations } = reachableMember('canary').metadata;
    const members = envs.map((env, position) => memberCluster(`wide-${position}`, { env }, { annotations }));
    const logged = weir.logs.length;
    await Promise.all([hub.namespace('wide'), canary.namespace('wide'), hub.apply(members)]);
    await hub.apply([
      ...Array.from({ length: 15 }, (_, position) => configMap(`part-${position}`, 'wide')),
      wide.placement(only(...members.map(({ metadata }) => metadata.name))),
      wide.strategy(...[...new Set(envs)].map((env) => stage(env))),
    ]);
    await hub.apply(wide.run('wide'));
    await succeeds('wide/wide', namespacedKinds.Run);
    await weir.settled();
    expect(await configMapsOn(canary, 'wide')).toHaveLength(15);
    expect((await hub.list(Event)).filter(({ reason }) => reason === 'WriteLoop')).toEqual([]);
    expect(weir.logs.slice(logged).filter(({ level }) => level === 'warn' || level === 'error')).toEqual([]);
  });

  test('an unsupported field is refused by name, and a run says what it waits for', async () => {
    const spread = fleetObjects('spread');
    const policy = {
      placementType: 'PickN',
      numberOfClusters: 1,
      affinity: {
        clusterAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [
            { weight: 1, preference: { propertySorter: { name: 'cost', sortOrder: 'Ascending' } } },
          ],
        },
      },
    };
    await hub.apply([spread.placement({ policy }), spread.strategy(stage('canary')), spread.run('spread')]);
    await eventually(async () =>
      expect(messageOf(await statusOf('spread'), 'Initialized')).toContain(
        'does not support preference.propertySorter',
      ),
    );
    expect(await hub.list(Binding, { selector: { matchLabels: { [PARENT]: 'spread' } } })).toEqual([]);
  });

  test('it stands by where a member has a KubeFleet agent', async () => {
    expect(await hub.section('placement')).toMatchObject({ state: 'Running' });
    await hub.patch(MemberCluster, 'prod', { metadata: { annotations: null } });
    await hub.patchStatus(MemberCluster, 'prod', { agentStatus: [{ type: 'MemberAgent' }] });
    await eventually(async () =>
      expect((await hub.section('placement')).message).toContain('prod has a KubeFleet agent'),
    );
    await eventually(async () =>
      expect(await (await fetch(`${weir.url}/metrics`)).text()).not.toMatch(/workqueue_depth.*"placement\//),
    );
  });
});
