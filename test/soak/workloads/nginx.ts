import { deepStrictEqual, ok } from 'node:assert';
import { X509Certificate } from 'node:crypto';
import { Agent } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { EndpointSlice, Ingress, Secret } from '../../../src/streams/index.ts';
import { certificate } from '../../support/certificates.ts';
import { eventually } from '../../support/eventually.ts';
import {
  community,
  echoed,
  endpointSlice,
  ingressClass,
  master,
  minion,
  route,
  secretOf,
  serviceAt,
  signedIn,
  tlsSecret,
  usersSecret,
} from '../../support/nginx.ts';
import { canUnshare, PODS, startPodNetwork } from '../../support/pod-network.ts';

const namespace = 'soak-nginx';
const guests = 'soak-nginx-guests';
const ingressClassName = 'soak-nginx';
const NAMES = ['a', 'b', 'c'];
const SERVICES = ['left', 'right'];
const FLAWS = [{ 'proxy-read-timeout': 'soon' }, { policies: 'waf' }, { 'mergeable-ingress-type': 'minon' }];
const COMMUNITY_FLAWS = [{ 'proxy-body-size': 'large' }, { 'configuration-snippet': 'root /etc;' }];
const GUEST_POD = PODS[3];

/** Uses one WebSocket and one kept-alive connection while pods are replaced, and throws at the first failure. */
async function keepBusy(replica, isRunning) {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  const socket = await replica.upgraded('deployed.test');
  socket
    .on('error', () => undefined)
    .on('end', () => socket.emit('error', new Error('the WebSocket was closed')));
  try {
    for (; isRunning(); await sleep(100)) {
      ok(!socket.destroyed, 'the WebSocket was closed');
      deepStrictEqual(
        [await echoed(socket), await replica.status('http://deployed.test', { agent })],
        ['ping', 200],
      );
    }
  } finally {
    socket.destroy();
    agent.destroy();
  }
}

export async function start(box) {
  if (!canUnshare()) {
    console.log('SKIP the nginx workload (needs network namespaces)');
    const nothing = async () => undefined;
    return { edit: nothing, heal: nothing, check: nothing, stop: nothing };
  }
  const replicas = await Promise.all([startPodNetwork(), startPodNetwork()]);
  const pick = (random, items) => items[Math.floor(random() * items.length)];
  const options = (more = {}) => ({ namespace, ingressClassName, ...more });
  const shopPath = (name, service, annotations = {}) =>
    minion(name, 'shop.test', [['Prefix', `/${name}`, service, 'http']], options({ annotations }));
  const guarded = (flaw = {}) => shopPath('guarded', 'right', { 'basic-auth-secret': 'users', ...flaw });
  const rotate = (broken = {}) =>
    box.apply(tlsSecret('tls', { ...certificate('shop.test'), ...broken }, namespace));
  // Plain Ingresses with ingress-nginx's annotations share this host, and a grant lets the guests join it.
  const sharedPath = (name, path, service, annotations = {}) =>
    route(
      name,
      'shared.test',
      [['Prefix', path, service, 'http']],
      options({ annotations: community(annotations) }),
    );
  const admin = (flaw = {}) =>
    sharedPath('admin', '/admin', 'right', { 'auth-type': 'basic', 'auth-secret': 'admins', ...flaw });
  const canary = (header) =>
    sharedPath('canary', '/', 'right', { canary: 'true', 'canary-by-header': header });
  const guest = (host, ...paths) =>
    route(
      host,
      host,
      paths.map((path) => [...path, 'http']),
      options({ namespace: guests }),
    );
  const joining = (...more) => guest('shared.test', ['Prefix', '/guest', 'guest'], ...more);
  // One asks for the owner's path, and one for a host with no grant. If either got it, the answer would be 503.
  const intruders = [joining(['Prefix', '/', 'missing']), guest('untouched.test', ['Exact', '/', 'missing'])];
  const remove = (key) =>
    box.delete(Ingress, key).catch((error) => {
      if (error.code !== 404) throw error;
    });

  await box.namespace(namespace);
  await box.namespace(guests);
  await rotate();
  await box.apply([
    ingressClass(ingressClassName, 'kube-weir.dev/nginx'),
    ...[...SERVICES, 'deployed'].flatMap((name, index) => serviceAt(name, [PODS[index]], { namespace })),
    route('deployed', 'deployed.test', [['Prefix', '/', 'deployed', 'http']], options()),
    usersSecret('users', 'ann:{PLAIN}one', namespace),
    route('untouched', 'untouched.test', [['Prefix', '/', 'left', 'http']], options()),
    master('shop', 'shop.test', options({ secret: 'tls', annotations: { 'ssl-redirect': 'false' } })),
    minion('front', 'shop.test', [['Prefix', '/', 'left', 'http']], options()),
    guarded(),
    secretOf('admins', namespace, 'Opaque', { auth: 'ann:{PLAIN}one' }),
    ...serviceAt('guest', [GUEST_POD], { namespace: guests }),
    sharedPath('shared', '/', 'left'),
    admin(),
  ]);
  // A restored etcd may lack the record of who owns a host. Age then decides, and it is counted in whole seconds.
  const createdAt = Date.now();
  await eventually(() => Date.now() > createdAt + 1000);
  const latecomers = [canary('x-last'), joining()];
  await box.apply(latecomers);

  // From when a replica is ready until it is ended, no request may fail. Before that, one that answers must be right.
  const violations = new Set();
  const lives = [];
  const allowed = {
    'http://untouched.test/': [200],
    'http://shop.test/guarded': [401, 503],
    'http://shared.test/': [200],
    'http://shared.test/ADMIN': [401, 403, 503],
  };
  const watching = setInterval(() => {
    for (const [number, replica] of replicas.entries()) {
      const life = lives[number];
      const wasReady = life?.isReady;
      if (life && !wasReady)
        life.weir.status('/readyz').then(
          (status) => (life.isReady ||= status === 200),
          () => undefined,
        );
      if (wasReady)
        life.traffic ??= keepBusy(replica, () => lives[number] === life).catch(
          (error) => lives[number] === life && violations.add(`deployed.test: ${error.message}`),
        );
      for (const [url, statuses] of Object.entries(allowed))
        replica.status(url).then(
          (status) => statuses.includes(status) || violations.add(`${url} gave ${status}`),
          (error) => wasReady && lives[number] === life && violations.add(`${url} failed: ${error.message}`),
        );
    }
  }, 100);

  const replacePods = (random) =>
    box.apply(
      endpointSlice('deployed', [pick(random, PODS.slice(0, 5)), pick(random, PODS.slice(5))], { namespace }),
    );
  const edits = [
    replacePods,
    replacePods,
    replacePods,
    (random) => box.apply(shopPath(pick(random, NAMES), pick(random, SERVICES))),
    (random) => box.apply(shopPath(pick(random, NAMES), pick(random, SERVICES), pick(random, FLAWS))),
    (random) => remove(`${namespace}/${pick(random, NAMES)}`),
    (random) => box.apply(admin(pick(random, [{}, ...COMMUNITY_FLAWS]))),
    (random) => box.apply(canary(pick(random, ['x-one', 'x-two']))),
    (random) => box.apply(pick(random, [joining(), ...intruders])),
    (random) =>
      remove(pick(random, [`${namespace}/canary`, `${guests}/shared.test`, `${guests}/untouched.test`])),
    (random) => box.apply(guarded(pick(random, [{}, ...FLAWS]))),
    () => rotate(),
    () => rotate({ key: 'not a key' }),
  ];

  async function servicesByName() {
    const ingresses = (await box.list(Ingress, { namespace })).filter(({ metadata }) =>
      NAMES.includes(metadata.name),
    );
    return new Map(
      ingresses.map(({ metadata, spec }) => [
        metadata.name,
        spec.rules[0].http.paths[0].backend.service.name,
      ]),
    );
  }

  async function checkSharedHost(replica) {
    const podOf = async (path, headers = {}) =>
      (await replica.request(`http://shared.test${path}`, { headers })).echo?.pod;
    deepStrictEqual(
      {
        main: await podOf('/'),
        canary: await podOf('/', { 'x-last': 'always' }),
        earlierCanaries: await podOf('/', { 'x-one': 'always', 'x-two': 'always' }),
        guest: await podOf('/guest'),
        stranger: await replica.status('http://shared.test/admin'),
        admin: await podOf('/admin', signedIn('ann:one').headers),
      },
      {
        main: PODS[0],
        canary: PODS[1],
        earlierCanaries: PODS[0],
        guest: GUEST_POD,
        stranger: 401,
        admin: PODS[1],
      },
    );
  }

  return {
    config: {
      nginx: { ingressClass: ingressClassName, grants: [{ groups: ['shared.test'], namespaces: [guests] }] },
    },
    args: (replica) => replicas[replica].args,
    replacing: (replica) => (lives[replica] = undefined),
    replaced: (replica, weir) => (lives[replica] = { weir, isReady: false }),
    env: {},
    edit: (random) => pick(random, edits)(random),
    async heal() {
      await remove(`${guests}/untouched.test`);
      await rotate();
      await box.apply([
        guarded(),
        admin(),
        ...latecomers,
        ...Array.from(await servicesByName(), ([name, service]) => shopPath(name, service)),
      ]);
    },
    async check() {
      deepStrictEqual([...violations], []);
      const services = await servicesByName();
      const { data } = await box.get(Secret, `${namespace}/tls`);
      const { fingerprint256 } = new X509Certificate(Buffer.from(data['tls.crt'], 'base64'));
      const { endpoints } = await box.get(EndpointSlice, `${namespace}/deployed`);
      for (const replica of replicas) {
        const answers = await Promise.all(
          Array.from({ length: 20 }, () => replica.request('http://deployed.test')),
        );
        deepStrictEqual(
          new Set(answers.map(({ echo }) => echo?.pod)),
          new Set(endpoints.map(({ addresses }) => addresses[0])),
        );
        deepStrictEqual(await replica.status('http://shop.test/guarded'), 401);
        await checkSharedHost(replica);
        for (const name of NAMES) {
          const { echo, fingerprint } = await replica.request(`https://shop.test/${name}`);
          deepStrictEqual(
            [name, SERVICES[PODS.indexOf(echo?.pod)], fingerprint],
            [name, services.get(name) ?? 'left', fingerprint256],
          );
        }
      }
    },
    async stop() {
      clearInterval(watching);
      lives.length = 0;
      await Promise.all(replicas.map((replica) => replica.stop()));
    },
  };
}
