import { readdir, readFile, stat } from 'node:fs/promises';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ConfigMap, Ingress, IngressClass, Lease, Secret } from '../../src/streams/index.ts';
import { certificate } from '../support/certificates.ts';
import { eventually } from '../support/eventually.ts';
import { addressConfigMap, addressesOf } from '../support/fixtures.ts';
import {
  backend,
  community,
  echoed,
  endpointSlice,
  ingressClass,
  master,
  minion,
  route,
  serviceAt,
  signedIn,
  tlsSecret,
  usersSecret,
} from '../support/nginx.ts';
import { reloaded } from '../support/nginx-workers.ts';
import { DEAD_POD, IPV6_POD, podNetworkNeeds, PODS, startPodNetwork } from '../support/pod-network.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';

describeWith(podNetworkNeeds(), 'NGINX routing', () => {
  const SERVICES = { a: PODS[0], b: PODS[1], c: PODS[2] };
  const configMap = { namespace: 'default', name: 'nginx-config' };
  const all = (service) => [['Prefix', '/', service]];
  let box, net, weir;

  /** The Service that answered, or else the status. */
  async function answer(url, options = {}) {
    const { status, echo } = await net.request(url, options);
    return Object.keys(SERVICES).find((name) => SERVICES[name] === echo?.pod) ?? status;
  }
  async function soon(read, expected) {
    await eventually(async () => expect(await read()).toEqual(expected));
    await reloaded(weir.pid);
  }
  const answers = (url, expected, options = {}) => soon(() => answer(url, options), expected);
  const serves = (url, expected, options = {}) =>
    soon(() => net.request(url, options), expect.objectContaining(expected));
  const told = (key, reason, message) =>
    soon(
      async () => (await box.events(Ingress, key)).at(-1),
      expect.objectContaining({ reason, message: expect.stringContaining(message) }),
    );
  const address = async (key) => addressesOf(await box.get(Ingress, key));
  const configure = (nginx = {}) =>
    box.configure({ nginx: { configMap, ...nginx }, ingressStatus: { configMap } });
  const setKeys = (data) => box.patch(ConfigMap, 'default/nginx-config', { data });

  const loads = () => weir.metric('nginx_ingress_controller_success');

  const nginxFolder = async () =>
    join(
      net.folder,
      (await readdir(net.folder)).find((name) => name.startsWith('weir-nginx-')),
    );

  async function keyFiles() {
    const folder = await nginxFolder();
    const names = (await readdir(folder)).filter((name) => name.endsWith('.pem'));
    const describe = async (path) => ({
      content: await readFile(path, 'utf8'),
      mode: (await stat(path)).mode & 0o777,
    });
    return Promise.all(names.map((name) => describe(join(folder, name))));
  }

  beforeAll(async () => {
    [box, net] = await Promise.all([
      startSandbox({ sections: ['nginx', 'ingressStatus'] }),
      startPodNetwork(),
    ]);
    await box.namespace('guest');
    await box.apply([
      ingressClass(),
      ingressClass('weir', 'kube-weir.dev/nginx'),
      ingressClass('other', 'example.com/other'),
      addressConfigMap('198.51.100.1'),
      usersSecret('users', 'ann:{PLAIN}one\r\n'),
      ...Object.entries(SERVICES).flatMap(([name, pod]) => serviceAt(name, [pod])),
      ...serviceAt('c', [SERVICES.c], { namespace: 'guest' }),
      route('exact', 'exact.test', [['Exact', '/foo', 'a']]),
      route('slash', 'slash.test', [['Exact', '/foo/', 'a']]),
      route('root', 'root.test', all('a')),
      route('prefix', 'prefix.test', [['Prefix', '/aaa', 'a']]),
      route('deep', 'deep.test', [['Prefix', '/aaa/bbb/', 'a']]),
      route('named', 'foo.bar.com', [['Prefix', '/', 'a', 'http']]),
      route('wildcard', '*.foo.com', all('a')),
      route('specific', 'one.foo.com', all('b')),
      route('mixed', 'mixed.test', [
        ['Prefix', '/foo', 'a'],
        ['Exact', '/foo', 'b'],
        ['Prefix', '/foo/bar', 'c'],
        ['ImplementationSpecific', '/img', 'b'],
        ['Prefix', '/a%20b/"; x', 'c'],
      ]),
      route('fallback', 'fallback.test', [['Prefix', '/a', 'a']], { defaultBackend: backend('b') }),
      route('ours', 'ours.test', all('a'), { ingressClassName: 'weir' }),
      route('theirs', 'theirs.test', all('a'), { ingressClassName: 'other' }),
    ]);
    await configure();
    weir = await box.startWeir({ args: net.args, env: { TMPDIR: net.folder } });
    await weir.ready();
  });
  afterAll(async () => {
    await box?.stop();
    await net?.stop();
  });

  // No waiting here: a ready replica serves everything.
  test.each([
    ['exact.test', { '/foo': 'a', '/foo/': 404, '/FOO': 404, '/bar': 404 }],
    ['slash.test', { '/foo/': 'a', '/foo': 404, '/foo/%0A': 404 }],
    ['root.test', { '/': 'a', '/any/thing?q': 'a' }],
    ['prefix.test', { '/aaa': 'a', '/aaa/': 'a', '/aaa/ccc': 'a', '/aaaccc': 404, '/AAA': 404 }],
    ['deep.test', { '/aaa/bbb': 'a', '/aaa/bbb/': 'a', '/aaa/bbbx': 404 }],
    ['foo.bar.com', { '/': 'a' }],
    ['subdomain.bar.com', { '/': 404 }],
    ['bar.foo.com', { '/': 'a' }],
    ['BAR.Foo.com:80', { '/': 'a' }],
    ['one.foo.com', { '/': 'b' }],
    ['baz.bar.foo.com', { '/': 404 }],
    ['foo.com', { '/': 404 }],
    ['mixed.test', { '/foo': 'b', '/foo/': 'a', '/foo/bar/x': 'c', '/imgs': 'b', '/a%20b/%22;%20x': 'c' }],
    ['fallback.test', { '/a': 'a', '/other': 'b' }],
    ['ours.test', { '/': 'a' }],
    ['theirs.test', { '/': 404 }],
  ])('%s routes %j', async (host, expected) => {
    const seen = {};
    for (const path of Object.keys(expected)) seen[path] = await answer(`http://${host}${path}`);
    expect(seen).toEqual(expected);
  });

  test('the method, path and Host arrive unchanged, with the forwarding headers', async () => {
    const headers = { 'x-forwarded-for': '203.0.113.5', 'x-forwarded-proto': 'https' };
    expect((await net.request('http://root.test/a%2Fb?x=1', { method: 'PUT', headers })).echo).toMatchObject({
      method: 'PUT',
      url: '/a%2Fb?x=1',
      httpVersion: '1.1',
      headers: {
        host: 'root.test',
        'x-real-ip': '127.0.0.1',
        'x-forwarded-for': '203.0.113.5, 127.0.0.1',
        'x-forwarded-host': 'root.test',
        'x-forwarded-port': '80',
        'x-forwarded-proto': 'http',
      },
    });
  });

  test('a defaultBackend alone, and a rule with no host, serve the hosts that no Ingress names', async () => {
    await box.apply(route('alone', '', [], { rules: undefined, defaultBackend: backend('b') }));
    await answers('http://anything.test/x', 'b');
    await box.apply(route('hostless', undefined, [['Prefix', '/x', 'c']]));
    await answers('http://anything.test/x', 'c');
    await answers('http://baz.bar.foo.com/x', 'c');
    await answers('http://anything.test/y', 'b');
    expect(await answer('http://exact.test/x')).toBe(404);
    await box.delete(Ingress, 'default/hostless');
    await box.delete(Ingress, 'default/alone');
    await answers('http://anything.test/y', 404);
  });

  test('requests are balanced over the ready endpoints of all slices', async () => {
    const reached = async () => {
      const echoes = await Promise.all(Array.from({ length: 100 }, () => net.request('http://many.test')));
      return new Set(echoes.map(({ echo }) => echo?.pod));
    };
    await box.apply([
      ...serviceAt('many', PODS.slice(0, 6)),
      endpointSlice('many', PODS.slice(6), { name: 'many-2' }),
      route('many', 'many.test', all('many')),
    ]);
    await soon(reached, new Set(PODS));
    await box.apply(endpointSlice('many', PODS.slice(0, 6), { ready: false }));
    await soon(reached, new Set(PODS.slice(6)));
    await box.apply(
      route('many', 'many.test', all('many'), {
        annotations: { 'lb-method': 'hash $request_uri consistent' },
      }),
    );
    await soon(async () => (await reached()).size, 1);
    await box.apply([endpointSlice('many', [PODS[0]]), endpointSlice('many', [], { name: 'many-2' })]);
    await soon(reached, new Set([PODS[0]]));
  });

  test('a deploy needs no reload, fails no request and closes no WebSocket', async () => {
    const pod = async () => (await net.request('http://deploy.test')).echo?.pod;
    await box.apply([...serviceAt('deploy', [PODS[0]]), route('deploy', 'deploy.test', all('deploy'))]);
    await soon(pod, PODS[0]);
    await soon(() => address('default/deploy'), '198.51.100.1');
    const [before, socket] = [await loads(), await net.upgraded('deploy.test', '/', 'websocket')];
    for (const next of PODS.slice(1, 3)) {
      await box.apply(endpointSlice('deploy', [next]));
      const seen = new Set();
      await eventually(async () => seen.add(await pod()).has(next));
      expect(seen).not.toContain(undefined);
    }
    const terminating = (serving) => ({
      ...endpointSlice('deploy', []),
      endpoints: [{ addresses: [PODS[3]], conditions: { ready: false, terminating: true, serving } }],
    });
    await box.apply(terminating(true));
    await soon(pod, PODS[3]);
    await box.apply(terminating(false));
    await answers('http://deploy.test', 503);
    expect([await echoed(socket), await loads()]).toEqual(['ping', before]);
    socket.destroy();
  });

  test('a route moves to a Service that is new to NGINX with no failed request', async () => {
    await box.apply([...serviceAt('green', [SERVICES.b]), route('switch', 'switch.test', all('a'))]);
    await answers('http://switch.test', 'a');
    await box.apply(route('switch', 'switch.test', all('green')));
    const seen = new Set(['a']);
    await eventually(async () => seen.add(await answer('http://switch.test')).has('b'), { everyMs: 0 });
    expect([...seen]).toEqual(['a', 'b']);
  });

  test('backend connections are reused, a dead endpoint is passed over, and a refusing one gives 502', async () => {
    const ports = new Set();
    for (let count = 0; count < 20; count++) ports.add((await net.request('http://root.test')).echo.peerPort);
    expect(ports.size).toBeLessThan(10);
    const annotations = { 'lb-method': 'round_robin' };
    await box.apply([
      ...serviceAt('half', [DEAD_POD, SERVICES.a]),
      ...serviceAt('closed', [SERVICES.a], { port: 1 }),
      route('half', 'half.test', [...all('half'), ['Prefix', '/closed', 'closed']], { annotations }),
    ]);
    await answers('http://half.test/closed', 502);
    const post = () => answer('http://half.test', { method: 'POST', body: 'x' });
    expect(await Promise.all([post(), post()])).toEqual(['a', 'a']);
  });

  test('a Service may have IPv6 endpoints, ports that differ, or thousands of endpoints', async () => {
    // The namespace has no route to these, so NGINX passes over each at once.
    const absent = (slice) =>
      Array.from({ length: 1000 }, (_, index) => `10.${slice}.${index >> 8}.${index & 255}`);
    await box.apply([
      ...serviceAt('six', []).slice(0, 1),
      { ...endpointSlice('six', [IPV6_POD]), addressType: 'IPv6' },
      ...serviceAt('ports', [SERVICES.a]),
      endpointSlice('ports', [SERVICES.b], { name: 'ports-2', port: 3001 }),
      ...serviceAt('big', absent(0)),
      ...[1, 2, 3, 4].map((slice) => endpointSlice('big', absent(slice), { name: `big-${slice}` })),
      route(
        'kinds',
        'kinds.test',
        ['six', 'ports', 'big'].map((name) => ['Prefix', `/${name}`, name]),
      ),
    ]);
    await serves('http://kinds.test/six', { echo: expect.objectContaining({ pod: IPV6_POD }) });
    await box.apply({ ...endpointSlice('six', [IPV6_POD], { ready: false }), addressType: 'IPv6' });
    await answers('http://kinds.test/six', 503);
    for (const port of [3000, 3001])
      await serves('http://kinds.test/ports', { echo: expect.objectContaining({ port }) });
    await eventually(async () => {
      await net.request('http://kinds.test/big');
      const tried = weir.logs
        .filter(({ route }) => route === 'default/kinds/big')
        .map((line) => line.upstream_addr);
      expect(new Set(tried.join().match(/\b10\.\d(?=\.\d+\.)/g)).size).toBe(5);
    });
    await box.delete(Ingress, 'default/kinds');
  });

  test('an Ingress answers by the time that it has an address', async () => {
    for (const name of ['first', 'second', 'third']) {
      await box.apply([...serviceAt(name, [SERVICES.a]), route(name, `${name}.test`, all(name))]);
      await eventually(async () => (await address(`default/${name}`)) !== '', { everyMs: 0 });
      expect(await answer(`http://${name}.test`)).toBe('a');
    }
  });

  test('requests are logged without their query or credentials, and counted by Ingress', async () => {
    await net.request('http://fallback.test/a/"x?token=hunter2', {
      method: 'PURGE',
      ...signedIn('hunter2:hunter2'),
    });
    const line = await eventually(() => weir.logs.find(({ method }) => method === 'PURGE') ?? false);
    expect(line).toMatchObject({
      route: 'default/fallback/a',
      host: 'fallback.test',
      path: '/a/"x',
      status: '200',
    });
    expect(weir.output()).not.toContain('hunter2');
    const labels = { namespace: 'default', ingress: 'fallback', service: 'a' };
    const metric = (name, more = {}) =>
      weir.metric(`nginx_ingress_controller_${name}`, { ...labels, ...more });
    expect(await metric('requests', { method: 'other', status: '200' })).toBe(1);
    expect(await metric('request_duration_seconds_count')).toBe(await metric('requests'));
    expect(await metric('response_size_sum')).toBeGreaterThan(line.bytes_sent);
    await eventually(
      async () =>
        (await weir.metric('nginx_ingress_controller_nginx_process_connections', { state: 'active' })) > 0,
    );
    await box.delete(Ingress, 'default/fallback');
    await soon(() => metric('requests'), 0);
  });

  test('hosts that differ only in name share a server, and each is logged as its own Ingress', async () => {
    // Two of these are words of NGINX's `map`.
    const hosts = ['twin.test', 'default', 'include'];
    await box.apply(hosts.map((host) => route(`of-${host}`, host, all('b'))));
    for (const host of hosts) await answers(`http://${host}`, 'b');
    for (const host of hosts) await net.request(`http://${host.toUpperCase()}.:80`, { method: 'TWIN' });
    await soon(
      () =>
        weir.logs
          .filter(({ method }) => method === 'TWIN')
          .map(({ route }) => route)
          .sort(),
      hosts.map((host) => `default/of-${host}/b`).sort(),
    );
    const config = await readFile(join(await nginxFolder(), 'nginx.conf'), 'utf8');
    const server = config.split('\nserver {').find((block) => block.includes('server_name "twin.test"'));
    expect(server).toMatch(/server_name "include";[^]*proxy_pass/);
  });

  test("Ingresses share a host: a guard holds against its neighbours, and cert-manager's solver is reached", async () => {
    const ranges = (text) => ({
      annotations: { 'nginx.ingress.kubernetes.io/whitelist-source-range': text },
    });
    const challenge = '/.well-known/acme-challenge/token';
    await box.apply([
      route('site', 'site.test', [['ImplementationSpecific', '/.*', 'a']], {
        annotations: { 'path-regex': 'case_sensitive' },
      }),
      route('site-admin', 'site.test', [['Prefix', '/admin', 'a']], ranges('192.0.2.0/24')),
      route('site-staff', 'site.test', [['Prefix', '/staff', 'b']], {
        annotations: { 'basic-auth-secret': 'users' },
      }),
      route('sso', 'site.test', [['Exact', '/login', 'c']], {
        annotations: { 'proxy-buffer-size': '16k', 'proxy-buffers': '2 4k' },
      }),
      route('secure-site', 'new.test', all('a'), { secret: 'not-issued-yet' }),
      route('solver', 'new.test', [['ImplementationSpecific', challenge, 'b']], ranges('0.0.0.0/0,::/0')),
    ]);
    await answers(`http://new.test${challenge}`, 'b');
    await answers('http://new.test/', 301);
    await answers('http://site.test/login', 'c', { headers: { 'x-cookie-bytes': '6000' } });
    await soon(
      () => Promise.all(['/', '/admin/x', '/staff/x'].map((path) => answer(`http://site.test${path}`))),
      ['a', 403, 401],
    );
  });

  test('a wildcard in tls.hosts, or no hosts, gives TLS, and the host decides whatever the SNI', async () => {
    const wild = certificate('*.apps.test');
    const tls = (hosts) => ({ namespace: 'guest', tls: [{ hosts, secretName: 'wild' }] });
    await box.apply([
      tlsSecret('wild', wild, 'guest'),
      route('plain', 'plain.apps.test', all('a')),
      route('shop', 'shop.apps.test', all('c'), tls(['*.apps.test'])),
      route('rest', '*.apps.test', all('c'), tls(undefined)),
    ]);
    await serves('https://shop.apps.test', { status: 200, fingerprint: wild.fingerprint });
    await answers('https://any.apps.test', 'c');
    await answers('http://plain.apps.test', 'a');
    expect(await answer('https://shop.apps.test', { headers: { host: 'plain.apps.test' } })).toBe(421);
    await expect(net.request('https://plain.apps.test')).rejects.toThrow(/unrecognized name/);
    expect(
      await weir.metric('nginx_ingress_controller_ssl_expire_time_seconds', { host: 'shop.apps.test' }),
    ).toBeGreaterThan(Date.now() / 1000);
    for (const name of ['shop', 'rest']) await box.delete(Ingress, `guest/${name}`);
  });

  test('a missing Service answers 503, and recovers', async () => {
    await box.apply(route('late', 'late.test', [...all('a'), ['Prefix', '/late', 'late']]));
    await answers('http://late.test/late', 503);
    await told('default/late', 'AddedOrUpdatedWithWarning', 'Service default/late does not exist');
    await box.apply(serviceAt('late', [SERVICES.b]));
    await answers('http://late.test/late', 'b');
    await told('default/late', 'AddedOrUpdated', 'served as written');
  });

  test('an ExternalName backend is refused by default', async () => {
    const spec = { type: 'ExternalName', externalName: 'localhost' };
    await box.apply([
      { apiVersion: 'v1', kind: 'Service', metadata: { name: 'outside' }, spec },
      route('outside', 'outside.test', [['Prefix', '/', 'outside', 8000]]),
    ]);
    await told('default/outside', 'AddedOrUpdatedWithWarning', 'needs allowExternalName');
    await answers('http://outside.test', 503);
  });

  test('TLS goes by SNI, follows a rotation, survives a bad one, and leaves no unused key', async () => {
    const [first, second, other] = ['tls.test', 'tls.test', 'other.test'].map((name) => certificate(name));
    await box.apply([
      tlsSecret('tls', first),
      tlsSecret('other', other),
      route('tls', 'tls.test', all('a'), {
        secret: 'tls',
        annotations: { hsts: 'True', 'hsts-max-age': '60' },
      }),
      route('other', 'other.test', all('b'), { secret: 'other', annotations: { 'ssl-redirect': 'false' } }),
    ]);
    await serves('https://tls.test', {
      status: 200,
      fingerprint: first.fingerprint,
      headers: expect.objectContaining({ 'strict-transport-security': 'max-age=60' }),
    });
    await serves('https://other.test', { status: 200, fingerprint: other.fingerprint });
    await answers('http://other.test', 'b');
    await serves('http://tls.test/a?b', {
      status: 301,
      headers: expect.objectContaining({ location: 'https://tls.test/a?b' }),
    });
    await expect(net.request('https://unknown.test')).rejects.toThrow(/unrecognized name/);

    await box.apply(tlsSecret('tls', second));
    await serves('https://tls.test', { fingerprint: second.fingerprint });
    await box.apply(tlsSecret('tls', { cert: first.cert, key: other.key }));
    await told('default/tls', 'AddedOrUpdatedWithWarning', 'does not match');
    await serves('https://tls.test', { fingerprint: second.fingerprint });

    await box.delete(Secret, 'default/tls');
    await eventually(() => expect(net.request('https://tls.test')).rejects.toThrow(/unrecognized name/));
    await soon(keyFiles, [{ content: expect.stringContaining(other.key), mode: 0o600 }]);
    expect(weir.output()).not.toContain('PRIVATE KEY');
  });

  test('the default and wildcard Secrets', async () => {
    const [fallback, wildcard] = [certificate('default'), certificate('*.test')];
    await box.apply([
      tlsSecret('default', fallback),
      tlsSecret('wildcard', wildcard),
      route('shared', 'shared.test', all('a'), { secret: '' }),
    ]);
    await told('default/shared', 'AddedOrUpdatedWithWarning', 'wildcardTlsSecret is not set');
    const named = (name) => ({ namespace: 'default', name });
    await configure({ defaultTlsSecret: named('default'), wildcardTlsSecret: named('wildcard') });
    await serves('https://shared.test', { status: 200, fingerprint: wildcard.fingerprint });
    await serves('https://unknown.test', { status: 404, fingerprint: fallback.fingerprint });
    await answers('https://shared.test', 'a', { headers: { host: 'plain.apps.test' } });
  });

  test('WebSockets pass, to the Services that websocket-services names if it is set, which may take other upgrades but h2c', async () => {
    async function upgrade(path, protocol = 'WebSocket') {
      const socket = await net.upgraded('ws.test', path, protocol);
      return typeof socket === 'number' ? socket : echoed(socket).finally(() => socket.destroy());
    }
    const paths = [
      ['Prefix', '/a', 'a'],
      ['Prefix', '/b', 'b'],
    ];
    await box.apply(route('ws', 'ws.test', paths));
    await soon(() => upgrade('/b'), 'ping');
    await soon(() => upgrade('/b', 'h2c'), 200);
    await box.apply(route('ws', 'ws.test', paths, { annotations: { 'websocket-services': 'c, a' } }));
    await soon(() => upgrade('/b'), 200);
    const protocols = ['websocket', 'tailscale-control-protocol', 'h2c', 'websocket, H2C'];
    expect(await Promise.all(protocols.map((each) => upgrade('/a', each)))).toEqual([
      'ping',
      'ping',
      200,
      200,
    ]);
  });

  test('annotations for size, time, rewriting, expressions, backend TLS and redirects', async () => {
    const limits = {
      'client-max-body-size': ' 1K',
      'proxy-read-timeout': '1',
      'proxy-send-timeout': '1m',
      'proxy-connect-timeout': '30S',
      'proxy-buffering': 'False',
    };
    const rewrites = 'serviceName=a rewrite=/;serviceName=b rewrite=/beans/';
    await box.apply([
      ...serviceAt('secure', [SERVICES.c], { port: 3443 }),
      route('limits', 'limits.test', all('a'), { annotations: limits }),
      route(
        'rewrites',
        'rewrites.test',
        [
          ['Prefix', '/tea', 'a'],
          ['ImplementationSpecific', '/coffee', 'b'],
        ],
        { annotations: { rewrites } },
      ),
      route('regex', 'regex.test', [['ImplementationSpecific', '/v\\d{1,2}/(a|b)$', 'a']], {
        annotations: { 'path-regex': 'case_insensitive' },
      }),
      route('secure', 'secure.test', all('secure'), { annotations: { 'ssl-services': 'secure' } }),
      route('behind', 'behind.test', all('a'), {
        annotations: { 'redirect-to-https': 'true', 'http-redirect-code': '308' },
      }),
    ]);
    await answers('http://limits.test', 413, { method: 'POST', body: 'x'.repeat(2000) });
    await answers('http://limits.test', 504, { headers: { 'x-delay': '20000' } });
    const received = async (path) => (await net.request(`http://rewrites.test${path}`)).echo?.url;
    await soon(
      () => Promise.all(['/tea?q', '/tea/green?q', '/coffeex'].map(received)),
      ['/?q', '/green?q', '/beans/x'],
    );
    await answers('http://rewrites.test/coffee../secret', 400);
    await answers('http://regex.test/V12/b', 'a');
    await answers('http://regex.test/x/v1/a', 404);
    await answers('http://secure.test', 'c');
    await answers('http://behind.test', 308, { headers: { 'x-forwarded-proto': 'http' } });
    await answers('http://behind.test', 'a', { headers: { 'x-forwarded-proto': 'https' } });
  });

  test("minions attach to a master, whose authentication guards them, and another namespace's needs consent", async () => {
    const guarded = { 'basic-auth-secret': 'users', 'basic-auth-realm': 'Café; {x}' };
    const ann = signedIn('ann:one');
    await box.apply(minion('tea', 'cafe.test', [['Prefix', '/tea', 'a']]));
    await told('default/tea', 'NoIngressMasterFound', 'has no master');
    await answers('http://cafe.test/tea', 503);
    expect(await address('default/tea')).toBe('');

    await box.apply([
      master('cafe', 'cafe.test', { annotations: guarded }),
      minion('cake', 'cafe.test', [['Prefix', '/cake', 'c']], { namespace: 'guest' }),
    ]);
    await answers('http://cafe.test/tea', 401);
    await answers('http://cafe.test/tea', 'a', ann);
    await told('guest/cake', 'Rejected', 'does not list guest');
    await soon(
      () => Promise.all(['default/cafe', 'default/tea', 'guest/cake'].map(address)),
      ['198.51.100.1', '198.51.100.1', ''],
    );
    await answers('http://cafe.test/cake', 404, ann);

    await box.apply(
      master('cafe', 'cafe.test', {
        annotations: { ...guarded, 'kube-weir.dev/minion-namespaces': 'guest' },
      }),
    );
    await answers('http://cafe.test/cake', 'c', ann);
    await answers('http://cafe.test/cake', 401);
    await soon(() => address('guest/cake'), '198.51.100.1');

    await box.delete(Secret, 'default/users');
    await answers('http://cafe.test/tea', 401, ann);
  });

  test('a host has one owner, and passes on when that goes', async () => {
    const { metadata } = await box.get(Ingress, 'default/prefix');
    await eventually(() => Date.now() > Date.parse(metadata.creationTimestamp) + 1000);
    await box.apply(route('rival', 'prefix.test', all('c'), { namespace: 'guest' }));
    await told('guest/rival', 'Rejected', 'belongs to namespace default');
    expect([await answer('http://prefix.test/aaa'), await address('guest/rival')]).toEqual(['a', '']);
    await box.delete(Ingress, 'default/prefix');
    await answers('http://prefix.test/aaa', 'c');
    await soon(() => address('guest/rival'), '198.51.100.1');
  });

  test('an older Ingress cannot take a host, even from a new replica, and joins it by a grant', async () => {
    const hostsOf = async (namespace) => {
      const { metadata } = await box.get(Lease, `weir-system/nginx.default.owner.${namespace}`);
      return metadata.annotations['kube-weir.dev/record'].match(/\S+/g) ?? [];
    };
    await eventually(async () => {
      const [host] = await hostsOf('guest');
      return !!host && !(await hostsOf('default')).includes(host);
    });
    await weir.stop();
    await box.apply(route('exact', 'prefix.test', [['Prefix', '/taken', 'a']]));
    weir = await box.startWeir({ args: net.args, env: { TMPDIR: net.folder } });
    await weir.ready();
    expect(await answer('http://prefix.test/taken')).toBe('c');
    await told('default/exact', 'Rejected', 'belongs to namespace guest');
    await configure({ grants: [{ groups: ['prefix.test'], namespaces: ['default'] }] });
    await answers('http://prefix.test/taken', 'a');
    expect(await answer('http://prefix.test/')).toBe('c');
  });

  test('a replica is not ready without its section, and no mistake in the settings stops routes or endpoints', async () => {
    await weir.stop();
    await box.configure({});
    weir = await box.startWeir({ args: net.args, env: { TMPDIR: net.folder } });
    await eventually(() => expect(weir.output()).toContain('nothing is turned on'));
    expect(await weir.status('/readyz')).toBe(503);
    await configure();
    await weir.ready();
    expect(await answer('http://root.test')).toBe('a');

    await configure({ ingressClass: 'ngnix', namespaces: ['defualt'] });
    await box.delete(IngressClass, 'nginx');
    await soon(
      async () => (await box.section('nginx')).message,
      expect.stringMatching(/is still served.*defualt does not exist.*named ngnix/),
    );
    await box.apply([
      route('meanwhile', 'meanwhile.test', all('green')),
      endpointSlice('green', [SERVICES.c]),
    ]);
    await answers('http://meanwhile.test', 'c');
    await box.apply(ingressClass());
    await configure();
  });

  test('a password hash that would block every worker lets nobody in, and stops nobody', async () => {
    await box.apply([
      usersSecret('slow', 'ann:$6$rounds=999999999$salt$x\nbob:{PLAIN}two'),
      route('slow', 'slow.test', all('a'), { annotations: { 'basic-auth-secret': 'slow' } }),
    ]);
    await answers('http://slow.test', 'a', signedIn('bob:two'));
    expect([await answer('http://slow.test', signedIn('ann:one')), await answer('http://root.test')]).toEqual(
      [401, 'a'],
    );
    await told('default/slow', 'AddedOrUpdatedWithWarning', 'too slow');
  });

  test('an Ingress that is over a limit, or whose error has a line separator, stops no other', async () => {
    const options = { namespace: 'guest', annotations: { 'path-regex': 'case_sensitive' } };
    const paths = Array.from({ length: 400 }, (_, index) => [
      'ImplementationSpecific',
      `/${index}${'(a|b)'.repeat(190)}`,
      'c',
    ]);
    await box.apply([
      route('huge', 'huge.foo.com', paths, options),
      route('odd', 'odd.test', [['ImplementationSpecific', '/a\u2028[[:foo:]]', 'c']], options),
      route('later', 'later.test', all('c'), { namespace: 'guest' }),
    ]);
    await told('guest/huge', 'Rejected', 'namespaceLimits.expressionBytes');
    await told('guest/odd', 'Rejected', 'NGINX rejected it');
    await answers('http://later.test', 'c');
    await answers('http://huge.foo.com/1', 503);
    await soon(() => weir.metric('weir_nginx_refused_ingresses', { namespace: 'guest' }), 2);
  });

  test("last good routes count toward their namespace's limits", async () => {
    await box.namespace('hoarder');
    // Each of these takes more than half of the variables that a namespace may read.
    const reading = (name, more = {}) => {
      const headers = Array.from({ length: 26 }, (_, line) =>
        Array.from({ length: 10 }, (_, each) => `$http_${name}_${line}_${each}`),
      );
      const snippet = headers.map((names, line) => `add_header X-${line} ${names.join('')};`).join('');
      const annotations = community({ 'configuration-snippet': snippet, ...more });
      return route(name, `${name}.test`, all('c'), { namespace: 'hoarder', annotations });
    };
    await box.apply([...serviceAt('c', [SERVICES.c], { namespace: 'hoarder' }), reading('kept')]);
    await answers('http://kept.test', 'c');
    await box.apply(reading('kept', { 'configuration-snippet': '', 'proxy-body-size': 'large' }));
    await told('hoarder/kept', 'Rejected', 'proxy-body-size');
    // Age is counted in whole seconds.
    const { creationTimestamp } = (await box.get(Ingress, 'hoarder/kept')).metadata;
    await eventually(() => Date.now() > Date.parse(creationTimestamp) + 1000);
    await box.apply(reading('more'));
    await told('hoarder/more', 'Rejected', 'namespaceLimits.variables');
    await answers('http://kept.test', 'c');
    await box.delete(Ingress, 'hoarder/kept');
    await answers('http://more.test', 'c');
    await box.delete(Ingress, 'hoarder/more');
  });

  test('a bad edit keeps the last good routes, unless it asks for more protection, and nothing falls through', async () => {
    const admin = (annotations, ...more) =>
      minion('admin', 'shop.test', [['Prefix', '/admin', 'b'], ...more], { annotations });
    await box.apply([master('shop', 'shop.test'), minion('front', 'shop.test', all('a')), admin({})]);
    await answers('http://shop.test/admin', 'b');

    await box.apply(admin({ 'proxy-read-timeout': 'soon' }, ['Prefix', '/new', 'b']));
    await told('default/admin', 'Rejected', 'nginx.org/proxy-read-timeout: must be a duration');
    await answers('http://shop.test/new', 503);
    expect(await answer('http://shop.test/admin')).toBe('b');

    const allowList = { 'nginx.ingress.kubernetes.io/whitelist-source-range': '10.0.0.0/88' };
    await box.apply([
      admin(allowList),
      route('never', 'never.foo.com', all('b'), { annotations: { 'server-snippets': 'auth_jwt on;' } }),
    ]);
    await told('default/admin', 'Rejected', 'nginx.ingress.kubernetes.io/whitelist-source-range');
    await answers('http://shop.test/admin/x', 503);
    await answers('http://never.foo.com', 503);
    expect(await answer('http://shop.test/')).toBe('a');
    await weir.settled();
    expect([await address('default/admin'), await address('default/never')]).toEqual(['198.51.100.1', '']);
  });

  test('what NGINX itself rejects keeps its last good routes, and holds up nobody', async () => {
    const api = (path) =>
      minion('api', 'shop.test', [['ImplementationSpecific', path, 'c']], {
        annotations: { 'path-regex': 'case_sensitive' },
      });
    await box.apply(api('/api/v\\d'));
    await answers('http://shop.test/api/v1', 'c');
    // JavaScript takes this expression, and PCRE does not.
    await box.apply([
      api('/next/\\u0041'),
      minion('extra', 'shop.test', [['Prefix', '/extra', 'b']]),
      route('after', 'after.test', all('a')),
    ]);
    await told('default/api', 'Rejected', 'NGINX rejected it: pcre');
    await answers('http://after.test', 'a');
    await answers('http://shop.test/extra', 'b');
    await answers('http://shop.test/next/A', 503);
    expect(await answer('http://shop.test/api/v1')).toBe('c');
  });

  test('the ConfigMap gives defaults, HTTP/2 for gRPC, and the real address', async () => {
    await box.apply([
      ...serviceAt('grpc', [SERVICES.a], { port: 3002 }),
      route('grpc', 'grpc.test', all('grpc'), { secret: 'other', annotations: { 'grpc-services': 'grpc' } }),
    ]);
    await told('default/grpc', 'AddedOrUpdatedWithWarning', 'needs http2');
    await setKeys({ http2: 'true', 'client-max-body-size': '10', 'map-hash-max-size': '4' });
    await answers('http://root.test', 413, { method: 'POST', body: 'x'.repeat(11) });
    await soon(async () => {
      const options = {
        path: net.sockets.https,
        servername: 'grpc.test',
        ALPNProtocols: ['h2'],
        rejectUnauthorized: false,
      };
      const session = connectHttp2('https://grpc.test', { createConnection: () => connectTls(options) });
      // Until this host is reloaded too, NGINX speaks HTTP/1.1 to the backend, which may then never answer.
      const stream = session
        .on('error', () => undefined)
        .request({ ':path': '/' }, { signal: AbortSignal.timeout(2000) });
      const body = await text(stream).finally(() => session.destroy());
      return JSON.parse(body).httpVersion;
    }, '2.0');
    await soon(
      () => box.section('nginx'),
      expect.objectContaining({
        name: 'nginx',
        state: 'Running',
        message: 'ConfigMap keys with no effect: map-hash-max-size',
      }),
    );

    await setKeys({
      'proxy-protocol': 'True',
      'real-ip-header': 'proxy_protocol',
      'set-real-ip-from': '127.0.0.0/8, ::1',
    });
    await soon(() => {
      const socket = connect(net.sockets.http);
      socket.write('PROXY TCP4 203.0.113.9 127.0.0.1 1 80\r\nGET / HTTP/1.0\r\nHost: root.test\r\n\r\n');
      return text(socket);
    }, expect.stringContaining('"x-real-ip":"203.0.113.9"'));
  });
});
