import { execFileSync } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { load, loadAll } from 'js-yaml';
import { firstValueFrom } from 'rxjs';
import {
  createCluster,
  defineKind,
  Deployment,
  httpApi,
  Ingress,
  IngressClass,
  Lease,
  loadKubeConfig,
  Pod,
  Service,
} from '../../src/streams/index.ts';
import { freePorts, startControlPlane } from '../../src/testing/index.ts';
import { helm } from '../support/chart.ts';
import { clientFor } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { extractFirstRelease, FIRST_RELEASE, hasFirstRelease } from '../support/first-release.ts';
import { addressConfigMap, addressesOf, ingress } from '../support/fixtures.ts';
import { ingressClass, loopbackNginx, route, startLocalBackend } from '../support/nginx.ts';
import { tokenFor, WeirConfig } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { toolPath } from '../support/tools.ts';
import { runWeir, spawnWeir } from '../support/weir-process.ts';

const shipped = (path) => readFile(new URL(`../../deploy/${path}`, import.meta.url), 'utf8');

describeWith(['helm', 'nginx', 'lua'], 'the Helm chart', () => {
  const Review = defineKind(
    'authorization.k8s.io/v1',
    'SubjectAccessReview',
    'subjectaccessreviews',
    'Cluster',
  );
  const ingressStatus = { ingressClass: 'legacy', configMap: { namespace: 'default', name: 'nginx-config' } };
  const values = {
    controller: {
      config: { ingressStatus },
      serviceAccountAnnotations: { 'azure.workload.identity/client-id': 'id' },
    },
    nginx: { enabled: true },
  };
  let plane, client, weir;

  async function may(account, verb, resource, group = '', more = {}) {
    const spec = {
      user: `system:serviceaccount:weir-system:${account}`,
      resourceAttributes: { verb, resource, group, ...more },
    };
    return (await firstValueFrom(plane.cluster.api.request({ verb: 'create', kind: Review, body: { spec } })))
      .status.allowed;
  }
  const podOf = async (name) => (await client.get(Deployment, `weir-system/${name}`)).spec.template;
  const render = async (values) => loadAll(await helm(plane, 'template', values)).filter(Boolean);
  const crdsInstall = (...families) =>
    runWeir(['crds', 'install', ...families], { KUBECONFIG: plane.kubeconfig });
  const states = async (name) =>
    (await client.get(WeirConfig, name)).status.reconcilers.flatMap(({ name, state }) =>
      state === 'Off' ? [] : `${name} ${state}`,
    );

  /** Runs what a Deployment's pod would, in place of the process before. */
  async function runPod(name, ...more) {
    await weir?.stop();
    const [, ...args] = (await podOf(name)).spec.containers[0].args;
    const kubeconfig = await plane.writeKubeconfig({ token: await tokenFor(plane, name) });
    weir = await spawnWeir([...args, '--kubeconfig', kubeconfig, ...more], { POD_NAMESPACE: 'weir-system' });
  }

  beforeAll(async () => {
    plane = await startControlPlane();
    client = clientFor(plane.cluster);
    await client.namespace('weir-system', { 'pod-security.kubernetes.io/enforce': 'restricted' });
    // Helm applies the CRD too, and must not run into this command's claim to it.
    await crdsInstall();
    await helm(plane, 'install', values);
  });
  afterAll(async () => {
    await weir?.stop();
    await plane?.stop();
  });

  test.each(['weir', 'weir-nginx'])('the pods of %s pass restricted pod security', async (name) => {
    const { spec } = await podOf(name);
    expect(
      (await client.create(Pod, { metadata: { name, namespace: 'weir-system' }, spec })).metadata.uid,
    ).toBeDefined();
  });

  test('each account is granted what its sections need, and NGINX gets no identity', async () => {
    expect([
      await may('weir', 'watch', 'configmaps'),
      await may('weir', 'get', 'secrets'),
      await may('weir', 'patch', 'ingresses', 'networking.k8s.io'),
    ]).toEqual([true, false, false]);
    expect([
      await may('weir-nginx', 'watch', 'endpointslices', 'discovery.k8s.io'),
      await may('weir-nginx', 'create', 'secrets'),
    ]).toEqual([true, false]);
    expect(
      [(await podOf('weir')).metadata.labels, (await podOf('weir-nginx')).metadata.labels].map(
        (labels) => labels['azure.workload.identity/use'],
      ),
    ).toEqual(['true', undefined]);
  });

  test('NGINX has its own config, class and Service', async () => {
    expect((await client.get(WeirConfig, 'nginx')).spec).toEqual({
      nginx: { ingressClass: 'nginx' },
      ingressStatus: {
        ingressClass: 'nginx',
        externalService: { namespace: 'weir-system', name: 'weir-nginx' },
      },
    });
    expect((await client.get(IngressClass, 'nginx')).spec.controller).toBe('kube-weir.dev/nginx');
  });

  test("with the Deployment's arguments and account it reconciles, and an upgrade grants a section that status showed as denied", async () => {
    await runPod('weir');
    await client.apply([addressConfigMap('192.0.2.1'), ingress('web', { className: 'legacy' })]);
    await eventually(async () =>
      expect(addressesOf(await client.get(Ingress, 'default/web'))).toBe('192.0.2.1'),
    );

    const message = async () => (await client.get(WeirConfig, 'default')).status.conditions[0].message;
    await client.patch(WeirConfig, 'default', { spec: { stagedUpdate: {} } });
    await eventually(async () =>
      expect(await message()).toContain(
        'may not list and watch clusterstagedupdateruns.placement.kubernetes-fleet.io',
      ),
    );
    await helm(plane, 'upgrade', {
      ...values,
      controller: { ...values.controller, extraSections: ['stagedUpdate'] },
    });
    await eventually(async () => expect(await message()).not.toContain('may not'));
    await client.patch(WeirConfig, 'default', { spec: { stagedUpdate: null } });
  });

  test("NGINX's account can write its own Leases and status, and not the controller's", async () => {
    const kubeconfig = await plane.writeKubeconfig({ token: await tokenFor(plane, 'weir-nginx') });
    const api = httpApi(() => loadKubeConfig(kubeconfig));
    using _ = { [Symbol.dispose]: api.close };
    const nginx = clientFor(createCluster(api));
    const create = (name) => nginx.create(Lease, { metadata: { name, namespace: 'weir-system' } });
    await eventually(() =>
      expect(nginx.patch(Lease, 'weir-system/weir-default', {})).rejects.toThrow('only its own Leases'),
    );
    await expect(create('weir-other')).rejects.toThrow('only its own Leases');
    await create('nginx.nginx.example.com');
    await expect(nginx.patchStatus(WeirConfig, 'default', {})).rejects.toThrow('may not patch');
  });

  test('the server takes what an edge deployment sets, and its keys are in memory', async () => {
    const service = {
      loadBalancerSourceRanges: ['192.0.2.0/24'],
      loadBalancerIP: '198.51.100.7',
      nodePorts: { http: 30080, https: 30443 },
    };
    const pod = {
      priorityClassName: 'edge',
      affinity: {
        podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'zone' }] },
      },
      volumes: [{ name: 'ca', configMap: { name: 'ca' } }],
    };
    const container = {
      env: [{ name: 'TZ', value: 'UTC' }],
      volumeMounts: [{ name: 'ca', mountPath: '/ca' }],
    };
    const nginx = {
      enabled: true,
      kind: 'DaemonSet',
      hostPorts: { http: 80 },
      service,
      ...pod,
      ...container,
    };
    await helm(plane, 'upgrade', { nginx });
    const DaemonSet = defineKind('apps/v1', 'DaemonSet', 'daemonsets', 'Namespaced');
    const { spec } = (await client.get(DaemonSet, 'weir-system/weir-nginx')).spec.template;
    expect(spec).toMatchObject({
      ...pod,
      volumes: [{ name: 'tmp', emptyDir: { medium: 'Memory' } }, { name: 'spool' }, ...pod.volumes],
    });
    expect(spec.containers[0]).toMatchObject({
      env: [{}, {}, ...container.env],
      volumeMounts: [{ mountPath: '/tmp' }, {}, ...container.volumeMounts],
      ports: [{}, { hostPort: 80 }, {}],
    });
    expect((await client.get(Service, 'weir-system/weir-nginx')).spec).toMatchObject({
      loadBalancerSourceRanges: service.loadBalancerSourceRanges,
      loadBalancerIP: service.loadBalancerIP,
      ports: [{ nodePort: 30080 }, { nodePort: 30443 }],
    });

    await helm(plane, 'upgrade', {
      nginx: { enabled: true, autoscaling: { enabled: true, maxReplicas: 7 } },
    });
    const Autoscaler = defineKind(
      'autoscaling/v2',
      'HorizontalPodAutoscaler',
      'horizontalpodautoscalers',
      'Namespaced',
    );
    expect((await client.get(Autoscaler, 'weir-system/weir-nginx')).spec).toMatchObject({
      minReplicas: 2,
      maxReplicas: 7,
    });
  });

  test("the API server reaches the webhook through the chart's Service, with a certificate that outlives an upgrade", async () => {
    const Configuration = defineKind(
      'admissionregistration.k8s.io/v1',
      'MutatingWebhookConfiguration',
      'mutatingwebhookconfigurations',
      'Cluster',
    );
    const kinds = async (alb) => (await render({ controller: { config: { alb } } })).map(({ kind }) => kind);
    expect(await kinds({ injectReadinessGates: true })).toContain(Configuration.kind);
    expect(await kinds({})).not.toContain(Configuration.kind);

    const controller = { webhooks: { enabled: true } };
    await helm(plane, 'upgrade', { controller });
    const [port] = await freePorts(1);
    await runPod('weir', `--webhook-address=127.0.0.1:${port}`, '--webhook-shutdown-delay=0s');
    await weir.ready();
    await helm(plane, 'upgrade', { controller: { ...controller, replicas: 3 } });
    const { spec: service } = await client.get(Service, 'weir-system/weir-webhook');
    const { metadata, spec } = await podOf('weir');
    expect(metadata.labels).toMatchObject(service.selector);
    expect(spec.containers[0].ports).toContainEqual(
      expect.objectContaining({ name: service.ports[0].targetPort, containerPort: 9443 }),
    );

    // No pod runs, so the Service becomes a name for this machine.
    await client.patch(Service, 'weir-system/weir-webhook', {
      spec: { type: 'ExternalName', externalName: 'localhost' },
    });
    const { webhooks } = await client.get(Configuration, 'weir-weir-system');
    expect(webhooks[0].clientConfig.service.port).toBe(service.ports[0].port);
    await client.patch(Configuration, 'weir-weir-system', {
      webhooks: webhooks.map((each) => ({
        ...each,
        clientConfig: { ...each.clientConfig, service: { ...each.clientConfig.service, port } },
      })),
    });
    await client.namespace('gated', { 'elbv2.k8s.aws/pod-readiness-gate-inject': 'enabled' });
    await client.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } }, 'gated');
    const pod = {
      metadata: { generateName: 'app-', namespace: 'gated' },
      spec: { containers: [{ name: 'app', image: 'app' }] },
    };
    await eventually(async () => {
      await client.create(Pod, pod).catch(() => undefined);
      return (await weir.metric('controller_runtime_webhook_requests_total', { code: 200 })) > 0;
    });
    expect(await may('weir', 'create', 'secrets', '', { namespace: 'weir-system' })).toBe(false);
  });

  test.each([
    [{ nginx: { service: { loadBalancerSourceRange: [] } } }, "'loadBalancerSourceRange' not allowed"],
    [
      { nginx: { enabled: true, service: { type: 'NodePort', loadBalancerSourceRanges: ['192.0.2.0/24'] } } },
      'needs the type LoadBalancer',
    ],
    [
      { nginx: { enabled: true, kind: 'DaemonSet', autoscaling: { enabled: true } } },
      'cannot have nginx.autoscaling',
    ],
    [{ controller: { config: { nginx: {} } } }, 'NGINX has a Deployment of its own'],
    [{ nginx: { enabled: true, config: { keyVault: {} } } }, 'keyVault does not belong beside NGINX'],
    [{ controller: { config: { keyvault: {} } } }, 'there is no section called keyvault'],
  ])('the values %j are refused', async (bad, message) => {
    await expect(helm(plane, 'template', bad)).rejects.toThrow(message);
  });

  test('it uninstalls, and installs beside another controller in some namespaces, whose class it then takes over', async () => {
    await weir.stop();
    await helm(plane, 'uninstall');
    expect(await client.list(WeirConfig)).toEqual([]);
    await Promise.all(['shop', 'blog'].map((name) => client.namespace(name)));
    const backend = await startLocalBackend('web', 'shop', (_, response) => response.end());
    using _ = { [Symbol.dispose]: backend.stop };
    const site = (name, namespace) =>
      route(name, `${name}.example.com`, [['Prefix', '/', 'web', 'http']], { namespace });
    await client.apply([ingressClass(), backend.service, site('cart', 'shop'), site('outside', 'default')]);
    await client.patchStatus(Ingress, 'shop/cart', { loadBalancer: { ingress: [{ ip: '192.0.2.9' }] } });
    await expect(helm(plane, 'install', values)).rejects.toThrow('set nginx.ingressClass.create=false');

    const beside = {
      enabled: true,
      ingressClass: { create: false },
      config: { nginx: { namespaces: ['shop', 'blog'], allowExternalName: true } },
    };
    await helm(plane, 'install', { nginx: beside });
    await client.patchStatus(Service, 'weir-system/weir-nginx', {
      loadBalancer: { ingress: [{ ip: '198.51.100.1' }] },
    });
    const nginx = await loopbackNginx();
    await runPod('weir-nginx', ...nginx.args);
    await weir.settled();
    await eventually(async () => (await nginx.status('http://cart.example.com')) === 200);
    expect(await nginx.status('http://outside.example.com')).toBe(404);
    await eventually(async () => expect(await states('nginx')).toEqual(['nginx Running']));
    expect(addressesOf(await client.get(Ingress, 'shop/cart'))).toBe('192.0.2.9');
    const mayGetSecrets = (namespace) => may('weir-nginx', 'get', 'secrets', '', { namespace });
    expect(await Promise.all(['shop', 'default', 'weir-system'].map(mayGetSecrets))).toEqual([
      true,
      false,
      false,
    ]);

    await helm(plane, 'upgrade', { nginx: { ...beside, publishStatus: true } });
    await eventually(async () =>
      expect(addressesOf(await client.get(Ingress, 'shop/cart'))).toBe('198.51.100.1'),
    );
    await eventually(async () =>
      expect(await states('nginx')).toEqual(['ingressStatus Running', 'nginx Running']),
    );
    expect((await client.get(IngressClass, 'nginx')).spec).toEqual(ingressClass().spec);
    expect(await mayGetSecrets('weir-system')).toBe(false);
  });

  test('monitoring is made on request, and the process has each metric that its alerts and dashboard name', async () => {
    const on = { enabled: true };
    const [objects, plain] = await Promise.all([
      render({ serviceMonitor: on, prometheusRule: on, dashboard: on }),
      render({}),
    ]);
    const [monitor, rule, dashboard] = ['ServiceMonitor', 'PrometheusRule', 'ConfigMap'].map((wanted) => {
      expect(plain.map(({ kind }) => kind)).not.toContain(wanted);
      return objects.find(({ kind }) => kind === wanted);
    });
    expect(monitor.spec.endpoints).toEqual([{ port: 'metrics' }]);
    const queries = [
      ...rule.spec.groups.flatMap(({ rules }) => rules),
      ...JSON.parse(dashboard.data['weir.json']).panels.flatMap(({ targets = [] }) => targets),
    ].map(({ expr }) => expr);
    // Every selector has braces, as each is limited to Weir's jobs.
    const named = new Set(queries.flatMap((query) => query.match(/\w+(?=\{)/g)));
    const exported = (await (await fetch(`${weir.url}/metrics`)).text())
      .matchAll(/^# TYPE (\S+) (\S+)/gm)
      .map(([, name, type]) => (type === 'histogram' ? `${name}_bucket` : name));
    expect([...named.difference(new Set(exported))]).toEqual(['up']);
  });

  test("Argo CD's health check follows the status", async () => {
    const [script] = Object.values(load(await shipped('argocd-health.yaml')).data);
    const lua = (value) =>
      typeof value === 'object'
        ? `{${Object.entries(value).map(([key, inner]) => `[${Array.isArray(value) ? Number(key) + 1 : lua(key)}]=${lua(inner)}`)}}`
        : JSON.stringify(value);
    const health = (object) =>
      execFileSync(toolPath('lua'), ['-'], {
        input: `obj = ${lua(object)} io.write((function() ${script} end)().status)`,
        encoding: 'utf8',
      });
    expect(health(await client.get(WeirConfig, 'nginx'))).toBe('Healthy');
    expect(health(await client.get(WeirConfig, 'default'))).toBe('Progressing');
    await client.patch(WeirConfig, 'nginx', { spec: { ingressStatus: { ingressClass: ' ' } } });
    await eventually(async () => expect(health(await client.get(WeirConfig, 'nginx'))).toBe('Degraded'));
    await weir.stop();
    await helm(plane, 'uninstall');
    await client.delete(IngressClass, 'nginx');
  });

  (hasFirstRelease() ? test : test.skip)(
    `a release of the chart of ${FIRST_RELEASE} upgrades in place`,
    async () => {
      extractFirstRelease(plane.folder, 'deploy/chart');
      await helm({ ...plane, chart: join(plane.folder, 'deploy/chart') }, 'install', values);
      const uids = () =>
        Promise.all(
          [
            [Service, 'weir-system/weir-nginx'],
            [Deployment, 'weir-system/weir-nginx'],
            [IngressClass, 'nginx'],
            [WeirConfig, 'nginx'],
          ].map(async ([kind, key]) => (await client.get(kind, key)).metadata.uid),
        );
      const before = await uids();
      expect((await crdsInstall()).stdout).toContain('updated');
      await helm(plane, 'upgrade', {}, '--reuse-values');
      expect(await uids()).toEqual(before);
      expect(Object.keys((await client.get(WeirConfig, 'nginx')).spec)).toEqual(['ingressStatus', 'nginx']);

      await runPod('weir');
      await client.apply(addressConfigMap('192.0.2.2'));
      await eventually(async () =>
        expect(addressesOf(await client.get(Ingress, 'default/web'))).toBe('192.0.2.2'),
      );
      await helm(plane, 'uninstall');
    },
  );

  test('the plain manifests apply', async () => {
    await client.apply(await shipped('weir.yaml'));
    expect((await client.get(Deployment, 'weir-system/weir')).spec.replicas).toBe(2);
    await eventually(() => may('weir', 'watch', 'ingresses', 'networking.k8s.io'));
  });
});
