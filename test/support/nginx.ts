import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { text } from 'node:stream/consumers';
import { freePorts } from '../../src/testing/index.ts';
import { eventually } from './eventually.ts';
import { toolPath } from './tools.ts';

/** Sends requests for any host to one NGINX. A URL's host is only a header: it is never looked up. */
export function clientOf(plain, secure) {
  async function request(
    url,
    { method = 'GET', headers = {}, body = undefined, agent = false, tls = {} } = {},
  ) {
    const [, scheme, host, path] = /^(https?):\/\/([^/]+)(.*)$/.exec(url);
    const options = { method, path: path || '/', agent, headers: { host, ...headers }, timeout: 30_000 };
    const sent =
      scheme === 'http'
        ? http.request({ ...plain, ...options })
        : https.request({ ...secure, ...options, servername: host, rejectUnauthorized: false, ...tls });
    sent.on('timeout', () => sent.destroy(new Error(`no answer for ${url}`))).on('error', () => undefined);
    const [response] = await once(sent.end(body), 'response');
    const fingerprint = response.socket.getPeerCertificate?.().fingerprint256;
    const cipher = response.socket.getCipher?.()?.name;
    const content = await text(response);
    const echo = content.startsWith('{') ? JSON.parse(content) : undefined;
    return { status: response.statusCode, headers: response.headers, content, echo, fingerprint, cipher };
  }
  /** Returns the socket if the backend took the upgrade, and otherwise the status. */
  async function upgraded(host, path = '/', protocol = 'websocket') {
    const headers = { host, connection: 'Upgrade', upgrade: protocol, 'sec-websocket-key': 'a2V5' };
    const sent = http.request({ ...plain, path, headers, agent: false }).end();
    const [response, socket] = await Promise.race([once(sent, 'upgrade'), once(sent, 'response')]);
    return socket ?? response.resume().statusCode;
  }
  return { request, upgraded, status: async (url, options = {}) => (await request(url, options)).status };
}

/** What comes back for a ping on an upgraded connection. */
export const echoed = async (socket) => (socket.write('ping'), String((await once(socket, 'data'))[0]));

/** Flags for an NGINX on free loopback ports, and its client. */
export async function loopbackNginx() {
  const [httpPort, httpsPort] = await freePorts(2);
  const flags = {
    nginxBinary: toolPath('nginx'),
    nginxHttpAddress: `127.0.0.1:${httpPort}`,
    nginxHttpsAddress: `127.0.0.1:${httpsPort}`,
    nginxShutdownDelay: '0s',
  };
  return {
    ...clientOf({ host: '127.0.0.1', port: httpPort }, { host: '127.0.0.1', port: httpsPort }),
    httpPort,
    flags,
    args: Object.entries(flags).map(
      ([name, value]) => `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}=${value}`,
    ),
  };
}

/** A backend on loopback, and the ExternalName Service that leads to it. */
export async function startLocalBackend(name, namespace, respond) {
  const server = http.createServer(respond).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  return {
    port,
    service: {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, namespace },
      spec: { type: 'ExternalName', externalName: 'localhost', ports: [{ name: 'http', port }] },
    },
    stop: () => void server.close().closeAllConnections(),
  };
}

export function ingressClass(name = 'nginx', controller = 'nginx.org/ingress-controller') {
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'IngressClass',
    metadata: { name },
    spec: { controller },
  };
}

export const backend = (name, port = 80) => ({
  service: { name, port: typeof port === 'number' ? { number: port } : { name: port } },
});

/** `paths` are [pathType, path, service, port]. Annotations with no prefix are `nginx.org/` ones. */
export function route(
  name,
  host,
  paths,
  { namespace = 'default', annotations = {}, secret = undefined, ...spec } = {},
) {
  const list = paths.map(([pathType, path, service, port]) => ({
    pathType,
    path,
    backend: backend(service, port),
  }));
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: {
      name,
      namespace,
      annotations: Object.fromEntries(
        Object.entries(annotations).map(([key, value]) => [
          key.includes('/') ? key : `nginx.org/${key}`,
          value,
        ]),
      ),
    },
    spec: {
      ingressClassName: 'nginx',
      tls: secret === undefined ? undefined : [{ hosts: [host], secretName: secret || undefined }],
      rules: [{ host, http: list.length > 0 ? { paths: list } : undefined }],
      ...spec,
    },
  };
}

const mergeable = (type, { annotations, ...options }) => ({
  ...options,
  annotations: { 'mergeable-ingress-type': type, ...annotations },
});
export const master = (name, host, options = {}) => route(name, host, [], mergeable('master', options));
export const minion = (name, host, paths, options = {}) =>
  route(name, host, paths, mergeable('minion', options));

export function endpointSlice(
  service,
  addresses,
  { name = service, namespace = 'default', port = 3000, ready = true } = {},
) {
  return {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name, namespace, labels: { 'kubernetes.io/service-name': service } },
    addressType: 'IPv4',
    ports: [{ name: 'http', port }],
    endpoints: addresses.map((address) => ({ addresses: [address], conditions: { ready } })),
  };
}

/** A Service whose port 80 is called http, and its EndpointSlice. */
export function serviceAt(name, addresses, options = {}) {
  const metadata = { name, namespace: options.namespace ?? 'default' };
  return [
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata,
      spec: { clusterIP: 'None', ports: [{ name: 'http', port: 80 }] },
    },
    endpointSlice(name, addresses, options),
  ];
}

export function secretOf(name, namespace, type, data) {
  const encoded = Object.entries(data).map(([key, value]) => [key, Buffer.from(value).toString('base64')]);
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace },
    type,
    data: Object.fromEntries(encoded),
  };
}

export const tlsSecret = (name, { cert, key }, namespace = 'default') =>
  secretOf(name, namespace, 'kubernetes.io/tls', { 'tls.crt': cert, 'tls.key': key });

export const usersSecret = (name, htpasswd, namespace = 'default') =>
  secretOf(name, namespace, 'nginx.org/htpasswd', { htpasswd });

/** Annotations of ingress-nginx, from their short names. */
export const community = (annotations) =>
  Object.fromEntries(
    Object.entries(annotations).map(([name, value]) => [`nginx.ingress.kubernetes.io/${name}`, value]),
  );

export const signedIn = (credentials) => ({ headers: { authorization: `Basic ${btoa(credentials)}` } });

/** A stand-in for the NGINX Ingress Controller's CRD, which takes any spec. */
export async function installPolicyCrd(box) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await box.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'policies.k8s.nginx.org' },
    spec: {
      group: 'k8s.nginx.org',
      scope: 'Namespaced',
      names: { kind: 'Policy', plural: 'policies' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
  await eventually(() =>
    box.apply({ apiVersion: 'k8s.nginx.org/v1', kind: 'Policy', metadata: { name: 'first' } }),
  );
}
