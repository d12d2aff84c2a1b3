import { execFile } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import * as z from 'zod';
import {
  ConfigMap,
  configKindOf,
  crdOf,
  currentCondition,
  CustomResourceDefinition,
  defineCustomKind,
  parseYamlDocuments,
  Pod,
  Secret,
} from '../../src/streams/index.ts';
import { freePorts, startControlPlane } from '../../src/testing/index.ts';
import { certificate } from '../support/certificates.ts';
import { clientFor } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { startProxy } from '../support/proxy.ts';
import { program, Route, Site, SiteV2 } from '../support/sample-operator.ts';
import { tokenFor } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { spawnWeir } from '../support/weir-process.ts';

const script = fileURLToPath(new URL('../support/sample-operator.ts', import.meta.url));
const NAMESPACE = 'weir-system';

async function printed(...flags) {
  const args = [script, 'manifests', '--image', 'sites:1', '--namespace', NAMESPACE, ...flags];
  return parseYamlDocuments((await promisify(execFile)(process.execPath, args)).stdout);
}

/** Applies the manifests. With no kube-proxy, their Service becomes a name for a loopback port. */
async function install(client, manifests, port) {
  const local = JSON.parse(JSON.stringify(manifests).replaceAll('"port":9443', `"port":${port}`));
  await client.apply(
    local.map((each) =>
      each.kind === 'Service' ? { ...each, spec: { type: 'ExternalName', externalName: 'localhost' } } : each,
    ),
  );
}

async function startReplica(plane, manifests, port, ...more) {
  const kubeconfig = await plane.writeKubeconfig({ token: await tokenFor(plane, 'sites') });
  const [, ...args] = manifests.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers[0]
    .args;
  const local = [
    `--kubeconfig=${kubeconfig}`,
    `--webhook-address=127.0.0.1:${port}`,
    '--webhook-shutdown-delay=0s',
  ];
  return spawnWeir([...args, ...local, ...more], { POD_NAMESPACE: NAMESPACE }, [], script);
}

const servedBy = (port) =>
  new Promise((resolve, reject) => {
    const socket = connect({ port, host: '127.0.0.1', rejectUnauthorized: false }, () => {
      resolve(socket.getPeerCertificate().fingerprint256);
      socket.destroy();
    }).on('error', reject);
  });

describeWith([], 'an operator under its own printed manifests', () => {
  let plane, client, manifests, balancer, ports, replicas;
  let backends = [];

  const site = (name, spec, metadata = {}) => ({
    apiVersion: 'example.com/v1',
    kind: 'Site',
    metadata: { name, ...metadata },
    spec,
  });
  const configure = (settings) =>
    client.apply({ ...program.config, metadata: { name: 'default' }, spec: { site: settings } });
  const pages = async (prefix) =>
    (await client.list(ConfigMap, { namespace: 'default' }))
      .map(({ metadata }) => metadata.name)
      .filter((name) => name.startsWith(prefix));
  const becomes = (name, expected) =>
    eventually(async () => {
      const found = await client.get(Site, `default/${name}`);
      expect([found.status?.observedGeneration, currentCondition(found, 'Ready')]).toMatchObject([
        found.metadata.generation,
        expected,
      ]);
      return found;
    });
  const tryOut = (kind, object, onWarning = undefined) =>
    firstValueFrom(
      plane.cluster.api.request({
        verb: 'create',
        kind,
        namespace: object.metadata.namespace ?? 'default',
        query: { dryRun: 'All' },
        body: object,
        onWarning,
      }),
    );

  beforeAll(async () => {
    plane = await startControlPlane();
    client = clientFor(plane.cluster);
    ports = await freePorts(2);
    let turn = 0;
    balancer = await startProxy(() => backends[turn++ % backends.length] ?? 1);
    manifests = await printed();
    await install(client, manifests, balancer.port);
    // Both start at once, and so race to issue the first certificate.
    replicas = await Promise.all(
      ports.map((port) => startReplica(plane, manifests, port, '--webhook-cert-validity=16s')),
    );
    await Promise.all(replicas.map((replica) => replica.ready()));
    backends = ports;
    await eventually(() =>
      tryOut(SiteV2, { ...site('probe', { pageList: 'a' }), apiVersion: 'example.com/v2' }),
    );
  });
  afterAll(async () => {
    await Promise.all((replicas ?? []).map((replica) => replica.stop()));
    await balancer?.stop();
    await plane?.stop();
  });

  test('with no section it says that nothing is turned on', async () => {
    await eventually(() =>
      expect(replicas[0].output()).toContain(
        'nothing is turned on: give the SitesConfig named default a section',
      ),
    );
    await configure({});
  });

  test('children are applied, repaired and follow the settings, and are pruned only by a run that is ready', async () => {
    await client.apply(site('a', { pages: ['a-1', 'a-2', 'a-3'] }));
    const { metadata } = await becomes('a', { status: 'True' });
    expect((await client.get(ConfigMap, 'default/a-1')).metadata.ownerReferences).toMatchObject([
      { uid: metadata.uid, controller: true },
    ]);
    await client.delete(ConfigMap, 'default/a-1');
    await client.patch(ConfigMap, 'default/a-2', { data: { text: 'edited' } });
    await configure({ text: 'new' });
    for (const name of ['a-1', 'a-2'])
      await eventually(async () => (await client.get(ConfigMap, `default/${name}`))?.data.text === 'new');

    // Its own, but not made by `own`.
    const ownerReferences = [
      { apiVersion: 'example.com/v1', kind: 'Site', name: 'a', uid: metadata.uid, controller: true },
    ];
    await client.create(ConfigMap, { metadata: { name: 'a-made', namespace: 'default', ownerReferences } });
    for (const [then, expected] of [
      ['wait', { reason: 'Told' }],
      ['throw', { reason: 'ReconcileFailed', message: 'it broke' }],
    ]) {
      await client.apply(site('a', { pages: ['a-1'], then }));
      await becomes('a', { status: 'False', ...expected });
      expect(await pages('a-')).toEqual(['a-1', 'a-2', 'a-3', 'a-made']);
    }
    await client.apply(site('a', { pages: ['a-1'] }));
    await becomes('a', { status: 'True' });
    expect(await pages('a-')).toEqual(['a-1', 'a-made']);
  });

  test("it takes over nothing, be it another owner's or nobody's, until that has gone", async () => {
    const theirs = await client.create(ConfigMap, {
      metadata: { name: 'theirs', namespace: 'default' },
      data: { text: 'theirs' },
    });
    for (const name of ['a-1', 'theirs']) {
      await client.apply(site('b', { pages: [name] }));
      await becomes('b', {
        reason: 'NotOwned',
        message: expect.stringContaining(`ConfigMap default/${name} exists`),
      });
    }
    expect((await client.get(ConfigMap, 'default/theirs')).metadata.resourceVersion).toBe(
      theirs.metadata.resourceVersion,
    );
    await client.delete(ConfigMap, 'default/theirs');
    await becomes('b', { status: 'True' });
  });

  test('a Secret that it read wakes it, and a name cannot reach another namespace', async () => {
    await client.create(Secret, {
      metadata: { name: 'key', namespace: 'kube-public' },
      stringData: { value: 'abcdef' },
    });
    await client.apply([site('c', { secret: 'key' }), site('d', { secret: 'kube-public/key' })]);
    await becomes('c', { status: 'True' });
    await client.create(Secret, {
      metadata: { name: 'key', namespace: 'default' },
      stringData: { value: 'abc' },
    });
    await eventually(async () => expect((await client.get(Site, 'default/c')).status.length).toBe(4));
    expect((await becomes('d', { status: 'True' })).status.length).toBe(0);
  });

  test('an optional kind may come and go, and its absence is no problem', async () => {
    const isHealthy = async () =>
      currentCondition(await client.get(configKindOf(program), 'default'), 'Ready').status === 'True';
    await eventually(isHealthy);
    await client.apply(
      crdOf(
        defineCustomKind({
          apiVersion: 'example.com/v1',
          kind: 'Route',
          plural: 'routes',
          scope: 'Namespaced',
          schema: z.object({}),
        }),
      ),
    );
    await eventually(async () => expect(await client.get(Route, 'default/c')).toBeDefined());
    await client.delete(CustomResourceDefinition, 'routes.example.com');
    await eventually(async () => !(await client.get(CustomResourceDefinition, 'routes.example.com')));
    await client.apply(site('c', { pages: ['c-1'] }));
    await becomes('c', { status: 'True' });
    await eventually(isHealthy);
  });

  test('an object that has left the scope is not reconciled, and is still cleaned up', async () => {
    await configure({ text: 'scoped', selector: { matchLabels: { in: 'scope' } } });
    await client.apply(site('e', { pages: ['e-1'] }, { labels: { in: 'scope' } }));
    await becomes('e', { status: 'True' });
    await client.delete(Site, 'default/c');
    await eventually(async () => expect(await client.get(Site, 'default/c')).toBeUndefined());
    expect(await pages('c-farewell-')).toHaveLength(1);
    expect((await client.get(ConfigMap, 'default/a-1')).data.text).toBe('new');
  });

  test('webhooks default, refuse, warn and convert, and a mistake in one is logged and refuses', async () => {
    const warnings = [];
    const made = await tryOut(Site, site('w', { pages: ['old'] }), (warning) => warnings.push(warning));
    expect([made.spec.author, warnings]).toEqual(['admin', ['old is deprecated']]);
    await expect(
      tryOut(SiteV2, { ...site('w', { pageList: 'x,forbidden' }), apiVersion: 'example.com/v2' }),
    ).rejects.toThrow('denied the request: spec.pages: that name is forbidden');
    await expect(tryOut(Site, site('w', { pages: ['crash'] }))).rejects.toThrow('failed calling webhook');
    await eventually(() =>
      expect(replicas.flatMap(({ logs }) => logs)).toContainEqual(
        expect.objectContaining({ stack: expect.stringContaining('sample-operator.ts') }),
      ),
    );
    expect(await client.get(SiteV2, 'default/e')).toMatchObject({
      spec: { pageList: 'e-1' },
      status: { conditions: [{ type: 'Ready' }] },
    });
    const total = async (...args) =>
      (await Promise.all(replicas.map(({ metric }) => metric(...args)))).reduce((a, b) => a + b);
    expect(await total('controller_runtime_webhook_requests_total', { code: '500' })).toBe(1);
    expect(await total('site_runs_total')).toBeGreaterThan(0);
  });

  test("a webhook on pods spares the operator's own, which pass restricted pod security", async () => {
    const { metadata, spec } = manifests.find(({ kind }) => kind === 'Deployment').spec.template;
    await client.namespace(NAMESPACE, { 'pod-security.kubernetes.io/enforce': 'restricted' });
    await tryOut(Pod, { metadata: { ...metadata, name: 'own', namespace: NAMESPACE }, spec });
    await expect(tryOut(Pod, { metadata: { ...metadata, name: 'other' }, spec })).rejects.toThrow('no pods');
  });

  test('the certificate rotates under a stream of requests on two replicas, and none fails', async () => {
    const served = ports.map(() => new Set());
    let requests = 0;
    await eventually(async () => {
      // New connections, or the server would go on with one from before the rotation.
      await balancer.closeAll();
      await tryOut(SiteV2, { ...site('w', { pageList: 'a' }), apiVersion: 'example.com/v2' }).then(
        () => requests++,
        (error) => served[0].add(error),
      );
      for (const [position, port] of ports.entries()) served[position].add(await servedBy(port));
      return served.every(({ size }) => size >= 3);
    });
    expect(served.flatMap((each) => [...each]).filter((each) => typeof each !== 'string')).toEqual([]);
    expect(requests).toBeGreaterThan(20);
    expect(
      Object.keys((await client.get(Secret, `${NAMESPACE}/sites-webhook-tls`)).data).length,
    ).toBeLessThanOrEqual(6);
  });
});

describeWith([], 'an operator that is confined to its namespace', () => {
  test('with a mounted certificate it runs with a Role alone, follows that file, and blocks no pod of its own', async () => {
    await using plane = await startControlPlane();
    const client = clientFor(plane.cluster);
    const [port] = await freePorts(1);
    const [first, second] = [1, 2].map((n) =>
      certificate(`webhook-${n}`, { hosts: [`sites-webhook.${NAMESPACE}.svc`] }),
    );
    const folder = join(plane.folder, 'mounted');
    const mount = ({ cert, key }) =>
      Promise.all([writeFile(join(folder, 'tls.crt'), cert), writeFile(join(folder, 'tls.key'), key)]);
    await mkdir(folder).then(() => mount(first));

    const manifests = await printed('--namespaced', '--webhook-cert-secret=issued');
    expect(manifests.filter(({ kind }) => kind.startsWith('Cluster'))).toEqual([]);
    const injected = JSON.stringify(manifests).replaceAll(
      '"clientConfig":{',
      `"clientConfig":{"caBundle":"${btoa(first.cert + second.cert)}",`,
    );
    await client.namespace(NAMESPACE);
    await install(client, JSON.parse(injected), port);

    const { metadata, spec } = manifests.find(({ kind }) => kind === 'Deployment').spec.template;
    const createPod = (name, labels) =>
      client.create(Pod, { metadata: { name, labels, namespace: NAMESPACE }, spec });
    let attempt = 0;
    await eventually(() =>
      expect(createPod(`other-${attempt++}`, undefined)).rejects.toThrow('failed calling webhook'),
    );
    await createPod('own', metadata.labels);

    const replica = await startReplica(plane, manifests, port, `--webhook-cert-dir=${folder}`);
    await using _ = { [Symbol.asyncDispose]: () => replica.stop() };
    await replica.ready();
    await client.apply({ ...program.config, metadata: { name: 'default' }, spec: { site: {} } }, NAMESPACE);
    const site = {
      apiVersion: 'example.com/v1',
      kind: 'Site',
      metadata: { name: 'a' },
      spec: { pages: ['page'] },
    };
    await client.apply(site, NAMESPACE);
    expect((await client.apply(site, 'default')).spec.author).toBeUndefined();
    await eventually(async () => expect(await client.get(ConfigMap, `${NAMESPACE}/page`)).toBeDefined());
    expect(replica.logs.filter(({ level }) => level !== 'info')).toEqual([]);

    await mount(second);
    await eventually(async () => expect(await servedBy(port)).toBe(second.fingerprint));
  });
});
