import { expect } from '@jest/globals';
import { Ingress, IngressClass, Lease, Service } from '../../../src/streams/index.ts';
import { certificate } from '../../support/certificates.ts';
import { eventually } from '../../support/eventually.ts';
import { addressesOf } from '../../support/fixtures.ts';
import {
  backend,
  endpointSlice,
  master,
  minion,
  route,
  serviceAt,
  signedIn,
  tlsSecret,
  usersSecret,
} from '../../support/nginx.ts';
import { PODS, startPodNetwork } from '../../support/pod-network.ts';
import { inventory } from './inventory.ts';

// Ages count in whole seconds and ties go by name, so these sort in the order in which their Ingresses are made.
const [SHOP, TEA, FALLBACK] = ['nginx-shop', 'nginx-tea', 'nginx-unmatched'];
const NAMESPACES = [SHOP, TEA, FALLBACK];
const EDGE = 'weir-system/weir-nginx';

/** The sections `nginx` and `ingressStatus`. Each build has a network of its own, as two pods would. */
export async function start(hub, cleanup) {
  const [before, after] = await Promise.all([startPodNetwork(), startPodNetwork()]);
  cleanup.defer(() => Promise.all([before.stop(), after.stop()]));
  const issued = certificate('shop.test');
  const paths = (path) => [['Prefix', path, 'web', 80]];

  async function expectRoutes(nginx, shopPod = PODS[0]) {
    const podFor = async (url, options) => (await nginx.request(url, options)).echo?.pod;
    expect({
      plain: await podFor('http://plain.test/'),
      redirect: await nginx.status('http://shop.test/'),
      fingerprint: (await nginx.request('https://shop.test/')).fingerprint,
      anonymous: await nginx.status('https://shop.test/admin'),
      signedIn: await podFor('https://shop.test/admin', signedIn('ann:one')),
      minion: await podFor('https://shop.test/tea'),
      noHost: await podFor('http://unknown.test/help'),
      fallback: await podFor('http://unknown.test/'),
    }).toEqual({
      plain: shopPod,
      redirect: 301,
      fingerprint: issued.fingerprint,
      anonymous: 401,
      signedIn: shopPod,
      minion: PODS[1],
      noHost: shopPod,
      fallback: PODS[2],
    });
  }

  async function publish(ip) {
    await hub.patchStatus(Service, EDGE, { loadBalancer: { ingress: [{ ip }] } });
    await eventually(async () => {
      for (const namespace of NAMESPACES)
        expect(new Set((await hub.list(Ingress, { namespace })).map(addressesOf))).toEqual(new Set([ip]));
    });
  }

  return {
    // 0.1.0 has no such flag.
    oldPod: { args: before.args.filter((flag) => !flag.startsWith('--nginx-workers')) },
    newPod: { args: after.args },

    async fill() {
      for (const [at, namespace] of NAMESPACES.entries()) {
        await hub.namespace(namespace);
        await hub.apply(serviceAt('web', [PODS[at]], { namespace }));
      }
      const namespace = SHOP;
      await hub.apply([
        tlsSecret('tls', issued, namespace),
        usersSecret('users', 'ann:{PLAIN}one', namespace),
        route('plain', 'plain.test', paths('/'), { namespace }),
        master('shop', 'shop.test', {
          namespace,
          secret: 'tls',
          annotations: { 'kube-weir.dev/minion-namespaces': TEA },
        }),
        minion('admin', 'shop.test', paths('/admin'), {
          namespace,
          annotations: { 'basic-auth-secret': 'users' },
        }),
        minion('tea', 'shop.test', paths('/tea'), { namespace: TEA }),
        route('help', undefined, paths('/help'), { namespace }),
        route('fallback', undefined, [], {
          namespace: FALLBACK,
          rules: undefined,
          defaultBackend: backend('web'),
        }),
      ]);
      await eventually(() => expectRoutes(before));
      await publish('192.0.2.100');
    },

    stored: async () =>
      Object.assign(
        await inventory(hub, [IngressClass]),
        await inventory(hub, [Service], { namespace: 'weir-system' }),
        ...(await Promise.all(
          NAMESPACES.map((namespace) => inventory(hub, [Ingress], { namespace }, { withStatus: true })),
        )),
      ),

    prepare({ findings }) {
      const refused = findings.filter(({ verdict }) => verdict === 'refused');
      expect(refused).toMatchObject([
        { ingress: `${FALLBACK}/fallback`, message: expect.stringContaining('no grant') },
      ]);
    },

    /** A replica gets traffic as soon as it is ready, so this does not wait. */
    ready: () => expectRoutes(after),

    takenOver: () =>
      eventually(async () => {
        expect(await hub.get(Lease, `weir-system/nginx.nginx.owner.${SHOP}`)).toBeDefined();
        await expectRoutes(after);
      }),

    async edit() {
      await hub.apply([
        endpointSlice('web', [PODS[5]], { namespace: SHOP }),
        route('new', 'new.test', paths('/'), { namespace: TEA }),
      ]);
      await eventually(async () => {
        await expectRoutes(after, PODS[5]);
        expect(await after.status('http://new.test/')).toBe(200);
      });
      await publish('192.0.2.101');
    },

    async remove() {
      await hub.delete(Ingress, `${TEA}/tea`);
      await eventually(async () => expect(await after.status('https://shop.test/tea')).toBe(404));
    },
  };
}
