import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ConfigMap, Ingress, Lease, Service } from '../../src/streams/index.ts';
import { eventually } from '../support/eventually.ts';
import { addressConfigMap, addressesOf, ingress } from '../support/fixtures.ts';
import { startSandbox, WeirConfig } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';

describeWith([], 'Ingress status', () => {
  const configMap = { namespace: 'default', name: 'nginx-config' };
  const externalService = { namespace: 'weir-system', name: 'edge' };
  let box, weir;

  const published = async (key) => addressesOf(await box.get(Ingress, key));
  const becomes = (key, addresses) => eventually(async () => expect(await published(key)).toBe(addresses));
  const setBalancer = (...entries) =>
    box.patchStatus(Service, 'weir-system/edge', { loadBalancer: { ingress: entries } });
  async function configure(section) {
    await box.configure({ ingressStatus: section });
    await box.section('ingressStatus');
    await weir.settled();
    return box.section('ingressStatus');
  }

  beforeAll(async () => {
    box = await startSandbox({ sections: ['ingressStatus'] });
    await box.namespace('shop', { tier: 'public' });
    await box.apply([
      addressConfigMap('192.0.2.1'),
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: externalService,
        spec: { type: 'LoadBalancer', ports: [{ port: 80 }] },
      },
      ingress('web', { labels: { team: 'web' } }),
      ingress('api', { labels: { team: 'api' } }),
      ingress('cart', { namespace: 'shop' }),
      ingress('annotated', { className: null, annotations: { 'kubernetes.io/ingress.class': 'nginx' } }),
      ingress('foreign', { className: 'traefik' }),
      ingress('classless', { className: null }),
    ]);
    await setBalancer({ hostname: 'lb.example.com' }, { ip: '192.0.2.9' });
    await box.patchStatus(Ingress, 'default/foreign', {
      loadBalancer: { ingress: [{ ip: '198.51.100.1' }] },
    });
    weir = await box.startWeir();
  });
  afterAll(() => box?.stop());

  test('with no config, nothing runs', async () => {
    await weir.settled();
    expect(await box.writes()).toEqual([]);
  });

  test('a selector edit takes effect in the same process, and reconciles only what it adds', async () => {
    await configure({ configMap, externalService, selector: { matchLabels: { team: 'web' } } });
    await becomes('default/web', '192.0.2.1');
    expect(await published('default/api')).toBe('');
    const before = await weir.reconciles('ingressStatus');

    await configure({ configMap, externalService, selector: { matchLabels: { team: 'api' } } });
    expect(await published('default/api')).toBe('192.0.2.1');
    expect(await published('default/web')).toBe('192.0.2.1');
    expect(await weir.reconciles('ingressStatus')).toBe(before + 1);
  });

  test('a namespace selector follows Namespace labels', async () => {
    await configure({ configMap, externalService, namespaceSelector: { matchLabels: { tier: 'edge' } } });
    expect(await published('shop/cart')).toBe('');
    await box.namespace('shop', { tier: 'edge' });
    await becomes('shop/cart', '192.0.2.1');
    expect(await published('default/annotated')).toBe('');
  });

  test('removing the key falls back to the Service', async () => {
    expect(await configure({ configMap, externalService })).toEqual({
      name: 'ingressStatus',
      state: 'Running',
    });
    await becomes('default/annotated', '192.0.2.1');
    await box.patch(ConfigMap, 'default/nginx-config', { data: null });
    await becomes('default/web', 'lb.example.com,192.0.2.9');
  });

  test('an edited status is repaired', async () => {
    await box.patchStatus(Ingress, 'default/web', { loadBalancer: { ingress: [{ ip: '203.0.113.7' }] } });
    await becomes('default/web', 'lb.example.com,192.0.2.9');
  });

  test.each([
    [{ externalService: { ...externalService, name: 'egde' } }, 'Service weir-system/egde does not exist'],
    [{ configMap: { ...configMap, name: 'typo' }, externalService }, 'ConfigMap default/typo does not exist'],
    [{}, 'neither configMap nor externalService is set'],
  ])('with sources %j, status is left alone and the config says why', async (section, why) => {
    await configure(section);
    await eventually(async () =>
      expect(await box.section('ingressStatus')).toMatchObject({
        state: 'Degraded',
        message: expect.stringContaining(why),
      }),
    );
    expect((await box.get(WeirConfig, 'default')).status.conditions).toMatchObject([
      { type: 'Ready', status: 'False' },
      { type: 'Reconciling', status: 'True' },
    ]);
    expect(await published('default/web')).toBe('lb.example.com,192.0.2.9');
  });

  test('a pending load balancer clears no address, and sources that give none say so', async () => {
    await configure({ configMap, externalService });
    const says = (text) =>
      eventually(async () => expect((await box.section('ingressStatus')).message).toContain(text));
    await setBalancer();
    await says('still waiting for its load balancer');
    await weir.settled();
    expect(await published('default/web')).toBe('lb.example.com,192.0.2.9');
    await configure({ configMap });
    await becomes('default/web', '');
    await says('gives no address');
    await configure({ configMap, externalService });
    await setBalancer({ ip: '192.0.2.10' });
    await becomes('default/web', '192.0.2.10');
  });

  test('a dry run logs its writes and makes none, and leaving it makes them', async () => {
    await configure({ configMap, externalService, dryRun: true });
    await setBalancer({ ip: '192.0.2.11' });
    await eventually(() =>
      expect(weir.output()).toContain('dry run: would update Ingress default/web status'),
    );
    await weir.settled();
    expect(await published('default/web')).toBe('192.0.2.10');
    await configure({ configMap, externalService });
    expect(await published('default/web')).toBe('192.0.2.11');
  });

  test('a bad edit keeps the last good settings, also across a restart, which writes nothing', async () => {
    const broken = { matchExpressions: [{ key: 'team', operator: 'In' }] };
    expect(await configure({ configMap, externalService, selector: broken })).toMatchObject({
      state: 'Degraded',
      message: expect.stringContaining('selector.matchExpressions.0: In and NotIn need values'),
    });
    const writes = await box.writes();
    expect(await weir.stop()).toBe(0);
    weir = await box.startWeir();
    await weir.settled();
    expect(await box.writes()).toEqual(writes);

    await setBalancer({ ip: '192.0.2.12' });
    await becomes('default/web', '192.0.2.12');
  });

  test('deleting the config stops the reconciler, closes its watches and takes nothing down', async () => {
    await box.delete(WeirConfig, 'default');
    await eventually(async () =>
      expect(await (await fetch(`${weir.url}/metrics`)).text()).not.toContain('watch="ingresses'),
    );
    await setBalancer({ ip: '192.0.2.13' });
    await weir.settled();
    expect(await published('default/web')).toBe('192.0.2.12');
    await weir.stop();
  });

  test("NGINX's flags work in its spelling, and the resource overrides them", async () => {
    const args = [
      '-report-ingress-status',
      '-external-service',
      'edge',
      '-nginx-configmaps=default/nginx-config',
      '--ingress-class=nginx',
    ];
    weir = await box.startWeir({
      args: [
        ...args,
        '-leader-election-lock-name=nginx-lock',
        '-watch-namespace=shop, other',
        '-watch-namespace-label=tier in (edge)',
      ],
    });
    await becomes('shop/cart', '192.0.2.13');
    await weir.settled();
    expect(await published('default/web')).toBe('192.0.2.12');
    expect((await box.get(Lease, 'weir-system/nginx-lock')).spec.holderIdentity).toBeTruthy();

    await configure({ namespaces: ['default'], namespaceSelector: {} });
    await becomes('default/web', '192.0.2.13');
  });

  test('other classes were never touched', async () => {
    const names = new Set(
      (await box.writes()).filter(({ resource }) => resource === 'ingresses').map(({ name }) => name),
    );
    expect([...names].sort()).toEqual(['annotated', 'api', 'cart', 'web']);
    expect(await published('default/foreign')).toBe('198.51.100.1');
  });
});
