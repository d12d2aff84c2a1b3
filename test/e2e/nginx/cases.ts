import { expect } from '@jest/globals';
import { Ingress } from '../../../src/streams/index.ts';
import { authority, certificate } from '../../support/certificates.ts';
import { eventually } from '../../support/eventually.ts';
import {
  community,
  endpointSlice,
  route,
  secretOf,
  serviceAt,
  tlsSecret,
  usersSecret,
} from '../../support/nginx.ts';
import { CLUSTER_IP, PODS } from '../../support/pod-network.ts';

export const SERVICES = { a: PODS[0], b: PODS[1], c: PODS[2] };
export const clientRoot = authority('clients');
export const client = certificate('ann', { issuer: clientRoot });
export const siteCertificate = certificate('site');

export const reply = (how, headers = {}) => ({ headers: { 'x-reply': JSON.stringify(how), ...headers } });
export const SESSION = { cookie: 'session=ok' };
export const configMapOf = (name, data, namespace = 'default') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
  data,
});

/** What the cases share. */
export const commonObjects = (net) => [
  ...Object.entries(SERVICES).flatMap(([name, pod]) => serviceAt(name, [pod])),
  ...serviceAt('pair', [SERVICES.a, SERVICES.b]),
  ...serviceAt('empty', []),
  ...Object.entries({ errors: 3001, grpc: 3002, auth: 3003, fastcgi: 3004, secure: 3443 }).flatMap(
    ([name, port]) => serviceAt(name, [SERVICES.c], { port }),
  ),
  ...['a', 'auth'].flatMap((name) =>
    serviceAt(name, [SERVICES.b], { namespace: 'other', port: name === 'a' ? 3000 : 3003 }),
  ),
  {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'virtual' },
    spec: { clusterIP: CLUSTER_IP, ports: [{ name: 'http', port: 3000 }] },
  },
  endpointSlice('virtual', [SERVICES.a]),
  tlsSecret('site', siteCertificate),
  usersSecret('users', 'ann:{PLAIN}one'),
  secretOf('auth-file', 'default', 'Opaque', { auth: 'ann:{PLAIN}one\r\n' }),
  secretOf('auth-file', 'other', 'Opaque', { auth: 'ann:{PLAIN}one\r\n' }),
  secretOf('client-ca', 'default', 'Opaque', { 'ca.crt': clientRoot.cert }),
  secretOf('to-pods', 'default', 'Opaque', {
    'ca.crt': net.podAuthority.cert,
    'tls.crt': client.cert,
    'tls.key': client.key,
  }),
];

/**
 * A case is a host of its own. Each of its `ingresses` has `community` or `org` annotations by their short names, and
 * `paths` as [path, service, pathType, port]. The first may be given in the case itself.
 */
export function ingressesOf({ ingresses = [], objects: _, title: __, check: ___, ...first }, host) {
  return [...(Object.keys(first).length > 0 ? [first] : []), ...ingresses].map((each, position) => {
    const { community: theirs = {}, org = {}, paths = [['/', 'a']], tls, on = host, ...rest } = each;
    const named = (text) => text.replaceAll('HOST', host);
    const annotations = Object.fromEntries(
      Object.entries({ ...community(theirs), ...org }).map(([name, value]) => [name, named(value)]),
    );
    const list = paths.map(([path, service, type = 'Prefix', port]) => [type, path, service, port]);
    return route(`${host.split('.')[0]}-${position}`, named(on), list, {
      annotations,
      ...(tls && { tls: [{ secretName: 'site' }] }),
      ...rest,
    });
  });
}

/** What a case's `check` gets. An address that starts with a slash is on the case's host, over plain HTTP. */
export function toolsFor({ box, net, weir }, host) {
  const get = (url, options = {}) =>
    net.request(url.startsWith('/') ? `http://${host}${url}` : url.replace('HOST', host), options);
  const answer = async (url, options = {}) => {
    const { status, echo } = await get(url, options);
    return (status === 200 && Object.keys(SERVICES).find((name) => SERVICES[name] === echo?.pod)) || status;
  };
  const inTurn = async (count, work) => {
    const results = [];
    while (results.length < count) results.push(await work(results.length));
    return results;
  };
  const recorded = async (name = host) => (await net.request(`http://echo.test/recorded/${name}`)).echo.all;
  return {
    host,
    net,
    weir,
    box,
    get,
    /** The Service that answered, or else the status. */
    answer,
    answers: (...urls) => Promise.all(urls.map((url) => answer(url))),
    inTurn,
    /** What the backend was sent. */
    echo: async (url, options = {}) => (await get(url, options)).echo,
    header: async (name, url = '/', options = {}) => (await get(url, options)).headers[name],
    /** The requests that came with `x-record: HOST`. */
    recorded,
    release: () => net.request(`http://echo.test/release/${host}`),
    /** Starts a request that a pod keeps until `release`, and waits for it to arrive. */
    async hold(url = '/') {
      const before = (await recorded()).length;
      const response = get(url, { headers: { 'x-hold': host, 'x-record': host } });
      await eventually(async () => (await recorded()).length > before);
      return { response };
    },
    told: (position, reason, message, namespace = 'default') =>
      eventually(async () =>
        expect(await box.events(Ingress, `${namespace}/${host.split('.')[0]}-${position}`)).toContainEqual(
          expect.objectContaining({ reason, message: expect.stringContaining(message) }),
        ),
      ),
  };
}
