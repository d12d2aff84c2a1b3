import { expect } from '@jest/globals';
import { Ingress, Node, Pod } from '../../../src/streams/index.ts';
import {
  albClass,
  albIngress,
  albService,
  HTTPS,
  oidc,
  oidcSecret,
  podSlice,
} from '../../support/alb-fixtures.ts';
import { startAws } from '../../support/aws.ts';
import { eventually } from '../../support/eventually.ts';
import { addressesOf } from '../../support/fixtures.ts';
import { inventory } from './inventory.ts';

const [SHOP, BLOG] = ['alb-shop', 'alb-blog'];
const GATE = 'target-health.elbv2.k8s.aws/web';
const GROUPS = { [`${SHOP}/shop`]: 'shared', [`${BLOG}/blog`]: 'shared', [`${SHOP}/solo`]: `${SHOP}/solo` };

/** A group of two namespaces, which 0.1.0 served without a grant, and an Ingress with a load balancer of its own. */
export async function start(hub, cleanup) {
  const aws = await startAws();
  cleanup.defer(() => aws.stop());
  const shared = {
    ...HTTPS,
    'certificate-arn': await aws.importCertificate('*.example.com'),
    'group.name': 'shared',
    tags: 'team=web',
  };
  const shop = (paths) => albIngress('shop', shared, { namespace: SHOP, paths });
  const ingresses = () => Promise.all(Object.keys(GROUPS).map((key) => hub.get(Ingress, key)));
  const targets = async (resource) => (await aws.targetGroup(resource)).targets;
  let callsOfOldBuild;

  /** A pod whose containers are ready, and which waits for its target to be healthy. */
  async function replacePod(name, address) {
    await hub.create(Pod, {
      metadata: { name, namespace: SHOP },
      spec: {
        nodeName: 'node',
        containers: [{ name, image: name }],
        readinessGates: [{ conditionType: GATE }],
      },
    });
    const conditions = [{ type: 'ContainersReady', status: 'True' }];
    await hub.patchStatus(Pod, `${SHOP}/${name}`, { podIP: address, conditions });
    await hub.apply(
      podSlice(
        'web',
        { [name]: { address, nodeName: 'node', conditions: { ready: false } } },
        { namespace: SHOP },
      ),
    );
  }

  async function expectServed(pod, address, routes) {
    expect(await aws.routes('shared', 443)).toEqual(['blog.example.com/* web:80', ...routes]);
    expect(await aws.routes(`${SHOP}/solo`)).toEqual(['solo.example.com/* web:80']);
    for (const name of ['shop', 'solo'])
      expect(await targets(`${SHOP}/${name}-web:80`)).toEqual([`${address}:8080`]);
    expect(await targets(`${BLOG}/blog-web:80`)).toEqual(['10.0.0.20:8080']);
    for (const [key, group] of Object.entries(GROUPS))
      expect((await aws.balancers(group)).map(({ DNSName }) => DNSName.toLowerCase())).toEqual([
        addressesOf(await hub.get(Ingress, key)),
      ]);
    expect((await hub.get(Pod, `${SHOP}/${pod}`)).status.conditions).toContainEqual(
      expect.objectContaining({ type: GATE, status: 'True' }),
    );
  }

  async function awsInventory() {
    const { LoadBalancers } = await aws.elb.describeLoadBalancers({});
    const { TargetGroups } = await aws.elb.describeTargetGroups({});
    const resources = [
      ...LoadBalancers.map(({ State: _state, ...each }) => [each.LoadBalancerArn, each]),
      ...TargetGroups.map((each) => [each.TargetGroupArn, each]),
    ];
    for (const { LoadBalancerArn } of LoadBalancers)
      for (const listener of (await aws.elb.describeListeners({ LoadBalancerArn })).Listeners) {
        const { Rules } = await aws.elb.describeRules({ ListenerArn: listener.ListenerArn });
        const rules = Rules.filter(({ IsDefault }) => !IsDefault).map((each) => [each.RuleArn, each]);
        resources.push([listener.ListenerArn, listener], ...rules);
      }
    const stored = {};
    for (const [id, fields] of resources)
      stored[id] = { id, content: { ...fields, tags: await aws.tagsOf(id) } };
    for (const content of await aws.securityGroups())
      stored[content.GroupId] = { id: content.GroupId, content };
    return stored;
  }

  return {
    config: { alb: { ...aws.section, debounce: '100ms' } },
    env: aws.env,

    async fill() {
      for (const namespace of [SHOP, BLOG]) await hub.namespace(namespace);
      await hub.create(Node, {
        metadata: { name: 'node' },
        status: { conditions: [{ type: 'Ready', status: 'True' }] },
      });
      await hub.apply([
        { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace: SHOP } },
        albClass(),
        oidcSecret('login', 'first', SHOP),
        albService('admin', oidc('login'), { namespace: SHOP }),
        albService('web', {}, { namespace: SHOP }),
        albService('web', {}, { namespace: BLOG }),
        podSlice('web', { pod: '10.0.0.20' }, { namespace: BLOG }),
      ]);
      await replacePod('old', '10.0.0.10');
      await hub.apply([
        shop({ '/': 'web', '/admin': 'admin' }),
        albIngress('blog', shared, { namespace: BLOG }),
        albIngress('solo', {}, { namespace: SHOP }),
      ]);
      await eventually(
        () =>
          expectServed('old', '10.0.0.10', [
            'shop.example.com/admin oidc(first) admin:80',
            'shop.example.com/* web:80',
          ]),
        { everyMs: 500 },
      );
    },

    stored: async () => ({
      ...(await inventory(hub, [Ingress, Pod], { namespace: SHOP }, { withStatus: true })),
      ...(await inventory(hub, [Ingress], { namespace: BLOG }, { withStatus: true })),
      ...(await awsInventory()),
    }),

    prepare: () => void (callsOfOldBuild = aws.calls.length),

    async takenOver() {
      await eventually(async () => {
        for (const { metadata } of await ingresses())
          expect(Object.keys(metadata.annotations)).toContain('kube-weir.dev/alb-accepted');
      });
      expect(aws.writes(callsOfOldBuild)).toEqual([]);
    },

    async edit() {
      await hub.apply([
        oidcSecret('login', 'second', SHOP),
        shop({ '/': 'web', '/admin': 'admin', '/cart': 'web' }),
      ]);
      await replacePod('new', '10.0.0.11');
      const routes = ['admin oidc(second) admin:80', 'cart web:80', '* web:80'].map(
        (each) => `shop.example.com/${each}`,
      );
      await eventually(() => expectServed('new', '10.0.0.11', routes), { everyMs: 500 });
    },

    async remove() {
      for (const key of Object.keys(GROUPS)) await hub.delete(Ingress, key);
      await eventually(async () => expect((await ingresses()).filter(Boolean)).toEqual([]));
      await eventually(async () => expect(await aws.leftovers()).toEqual([]), { everyMs: 500 });
    },
  };
}
