import { once } from 'node:events';
import { readdir, readFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { CONFIG_MAP_KEYS } from '../../../src/reconcilers/ingress/nginx/dialects/config-map-keys.ts';
import {
  ANNOTATIONS,
  INGRESS_NGINX,
  NGINX_ORG,
} from '../../../src/reconcilers/ingress/nginx/dialects/annotations.ts';
import { ConfigMap, Ingress, IngressClass } from '../../../src/streams/index.ts';
import { times } from '../../support/client.ts';
import { eventually } from '../../support/eventually.ts';
import { addressesOf } from '../../support/fixtures.ts';
import { ingressClass } from '../../support/nginx.ts';
import { reloaded } from '../../support/nginx-workers.ts';
import { configMapOf, ingressesOf, reply, SESSION, toolsFor } from './cases.ts';

export const CONFIG_MAP = { namespace: 'default', name: 'nginx-config' };
const HOST = 'keys.test';

/** RFC 7919's ffdhe2048. */
const DH_PARAMETERS = `-----BEGIN DH PARAMETERS-----
MIIBCAKCAQEA//////////+t+FRYortKmq/cViAnPTzx2LnFg84tNpWp4TZBFGQz
+8yTnc4kmz75fS/jY2MMddj2gbICrsRhetPfHtXV/WVhJDP1H18GbtCFY2VVPe0a
87VXE15/V8k1mE8McODmi3fipona8+/och3xWKE2rec1MKzKT0g6eXq8CrGCsyT7
YdEIqUuyyOP7uWrat2DX9GgdT0Kj3jlN9K5W7edjcrsZCwenyO4KbXCeAvzhzffi
7MA0BM0oNC9hkXL+nOmFg/+OTxIy7vKBg8P+OxtMb61zO7X8vC7CIAXFjvGDfRaD
ssbzSibBsu/6iGtCOGEoXJf//////////wIBAg==
-----END DH PARAMETERS-----`;

/** Keys whose effect no request shows. Each must give its directive, in a configuration that NGINX serves. */
const BOTH_TUNED = {
  'worker-processes': ['1', 'worker_processes 2;'],
  'worker-shutdown-timeout': ['240s', 'worker_shutdown_timeout 240000ms;'],
  'worker-cpu-affinity': ['auto', 'worker_cpu_affinity auto;'],
  'error-log-level': ['crit', 'error.log crit;'],
};
const TUNED = {
  'ingress-nginx': {
    ...BOTH_TUNED,
    'upstream-keepalive-connections': ['320', 'keepalive 320;'],
    'upstream-keepalive-timeout': ['60', 'keepalive_timeout 60000ms;'],
    'upstream-keepalive-requests': ['9000', 'keepalive_requests 9000;'],
    'keep-alive': ['70', 'keepalive_timeout 70000ms;'],
    'keep-alive-requests': ['900', 'keepalive_requests 900;'],
    'client-body-timeout': ['50', 'client_body_timeout 50000ms;'],
    'client-header-timeout': ['50', 'client_header_timeout 50000ms;'],
    'client-header-buffer-size': ['2k', 'client_header_buffer_size 2048;'],
    'http2-max-concurrent-streams': ['64', 'http2_max_concurrent_streams 64;'],
    'ssl-ecdh-curve': ['X25519:prime256v1', 'ssl_ecdh_curve X25519:prime256v1;'],
    'ssl-session-tickets': ['false', 'ssl_session_tickets off;'],
    'ssl-session-timeout': ['10m', 'ssl_session_timeout 600;'],
    'ssl-buffer-size': ['4k', 'ssl_buffer_size 4096;'],
    'ssl-reject-handshake': ['true', 'ssl_reject_handshake on;'],
    'gzip-level': ['5', 'gzip_comp_level 5;'],
    'max-worker-connections': ['1000', 'worker_connections 1000;'],
    'max-worker-open-files': ['1024', 'worker_rlimit_nofile 1024;'],
    'enable-multi-accept': ['true', 'multi_accept on;'],
    'use-http2': ['true', 'http2 on;'],
    'retry-non-idempotent': ['true', 'non_idempotent;'],
    'limit-conn-status-code': ['429', 'limit_conn_status 429;'],
  },
  'nginx.org': {
    ...BOTH_TUNED,
    'keepalive-timeout': ['70s', 'keepalive_timeout 70000ms;'],
    'keepalive-requests': ['900', 'keepalive_requests 900;'],
    'worker-connections': ['1000', 'worker_connections 1000;'],
    'worker-rlimit-nofile': ['1024', 'worker_rlimit_nofile 1024;'],
    'ssl-dhparam-file': [DH_PARAMETERS, 'ssl_dhparam '],
    http2: ['true', 'http2 on;'],
  },
};

const TLS_KEYS = {
  'ssl-protocols': 'TLSv1.2',
  'ssl-ciphers': 'ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-ECDSA-AES128-GCM-SHA256',
};

/** Each is the whole ConfigMap for a while. */
const STEPS = [
  {
    title: 'gives defaults, headers, TLS and compression',
    keys: {
      ...TLS_KEYS,
      'proxy-body-size': '10',
      'hsts-preload': 'true',
      'add-headers': 'default/added',
      'proxy-set-headers': 'default/sent',
      'hide-headers': 'X-Secret',
      'allow-backend-server-header': 'true',
      'server-snippet': 'add_header X-Server yes;',
      'location-snippet': 'add_header X-Location yes;',
      'no-tls-redirect-locations': '/plain',
      'proxy-add-original-uri-header': 'true',
      'generate-request-id': 'false',
      'large-client-header-buffers': '4 16k',
      'use-gzip': 'true',
      'gzip-min-length': '10',
      'gzip-types': 'text/x-own',
      'default-type': 'text/x-default',
      'limit-req-status-code': '429',
      'log-format-upstream': '{"own":"$request_uri","host":"$host"}',
      'log-format-escape-json': 'true',
      'enable-access-log-for-default-backend': 'false',
    },
    async check({ get, answer, answers, header, weir, net }) {
      const sent = { 'accept-encoding': 'gzip', 'x-long': 'x'.repeat(10_000) };
      const { headers, cipher } = await get(
        'https://HOST',
        reply({ headers: { 'x-secret': 'x', server: 'own', 'content-type': 'text/x-own' } }, sent),
      );
      expect(headers).toMatchObject({
        'x-added': 'yes',
        'x-server': 'yes',
        'x-location': 'yes',
        server: 'own',
        'content-encoding': 'gzip',
      });
      expect([headers['x-secret'], headers['strict-transport-security'], cipher]).toEqual([
        undefined,
        expect.stringContaining('preload'),
        expect.stringMatching(/^ECDHE/),
      ]);
      const { echo } = await get('https://HOST/a?"b');
      expect([echo.headers['x-sent'], echo.headers['x-original-uri'], echo.headers['x-request-id']]).toEqual([
        HOST,
        '/a?"b',
        undefined,
      ]);
      expect(await answer('https://HOST', { method: 'POST', body: 'x'.repeat(11) })).toBe(413);
      expect(await answers('/', '/plain', ...Array(3).fill('http://limited.HOST'))).toEqual(
        expect.arrayContaining([308, 'a', 429]),
      );
      expect(await header('content-type', 'http://snippet.HOST')).toBe('text/x-default');
      await net.request('http://unknown.test');
      await eventually(() => weir.logs.some(({ own }) => own === '/a?"b'));
      expect(weir.logs.some(({ own, host }) => own && host === 'unknown.test')).toBe(false);
    },
  },
  {
    title: 'guards every host',
    keys: {
      'global-auth-url': 'http://auth.other.svc.cluster.local/global',
      'global-auth-signin': 'https://id.test',
      'global-auth-response-headers': 'X-User',
      'no-auth-locations': '/plain',
      'ssl-redirect': 'false',
      'block-user-agents': 'Bad Bot,~*scraper',
      'block-referers': '~spam',
      'enable-underscores-in-headers': 'true',
      'allow-snippet-annotations': 'false',
      'annotation-value-word-blocklist': 'forbidden',
      'global-allowed-response-headers': 'X-Other',
      'disable-access-log': 'true',
    },
    async check({ answer, answers, echo }) {
      expect(
        await answers('/', '/plain', 'http://exempt.HOST', 'http://word.HOST/new', 'http://headers.HOST'),
      ).toEqual([302, 'a', 'a', 404, 503]);
      const { headers } = await echo('/', { headers: { ...SESSION, x_user: 'root', x_other: 'kept' } });
      expect([headers['x-user'], headers.x_user, headers.x_other]).toEqual(['ann', undefined, 'kept']);
      for (const sent of [
        { 'user-agent': 'bad bot' },
        { 'user-agent': 'A Scraper' },
        { referer: 'http://spam.test' },
      ])
        expect(await answer('/plain', { headers: sent })).toBe(403);
    },
    told: [
      ['allow-snippet-annotations off', 3],
      ['annotation-value-word-blocklist', 5],
    ],
  },
  {
    title: "takes the client's address and scheme from a trusted proxy",
    keys: {
      'use-forwarded-headers': 'true',
      'compute-full-forwarded-for': 'true',
      'block-cidrs': '203.0.113.66',
      'whitelist-source-range': '203.0.113.0/24',
    },
    async check({ answer, echo }) {
      const from = (addresses, scheme = 'https') => ({
        headers: { 'x-forwarded-for': addresses, 'x-forwarded-proto': scheme },
      });
      expect((await echo('/', from('203.0.113.9, 10.0.0.1'))).headers).toMatchObject({
        'x-real-ip': '203.0.113.9',
        'x-forwarded-proto': 'https',
        'x-forwarded-for': expect.stringContaining('10.0.0.1'),
      });
      const others = [from('203.0.113.9', 'http'), from('203.0.113.9, 198.51.100.1'), from('203.0.113.66')];
      expect(await Promise.all(others.map((each) => answer('/', each)))).toEqual([308, 403, 403]);
    },
  },
  {
    title: 'takes nothing from a proxy that is not trusted',
    keys: {
      'use-forwarded-headers': 'true',
      'enable-real-ip': 'true',
      'forwarded-for-header': 'X-Client',
      'proxy-real-ip-cidr': '10.0.0.0/8',
    },
    async check({ answer, echo }) {
      const forged = { headers: { 'x-client': '203.0.113.9', 'x-forwarded-proto': 'https' } };
      expect([await answer('/', forged), (await echo('https://HOST', forged)).headers['x-real-ip']]).toEqual([
        308,
        '127.0.0.1',
      ]);
    },
  },
  {
    title: 'takes them from the PROXY protocol',
    keys: { 'use-proxy-protocol': 'true' },
    check: async ({ net }) =>
      expect(await viaProxy(net)).toMatch(/"x-real-ip":"203.0.113.9".*"x-forwarded-proto":"https"/),
  },
  {
    dialect: 'nginx.org',
    title: "has the NGINX Ingress Controller's keys on its class",
    keys: {
      ...TLS_KEYS,
      'ssl-prefer-server-ciphers': 'true',
      'disable-forwarded-headers': 'true',
      'default-server-return': '302 https://home.test',
      'default-server-access-log-off': 'true',
      'log-format': '{"org":"$request_uri",\n "host":"$host"}',
      'log-format-escaping': 'json',
      'set-real-ip-from': '127.0.0.1, 10.0.0.0/8',
      'real-ip-header': 'X-Forwarded-For',
      'real-ip-recursive': 'true',
    },
    async check({ get, header, answer, weir }) {
      const { echo, cipher } = await get('https://HOST/org', {
        headers: { 'x-forwarded-for': '203.0.113.9, 10.0.0.1' },
      });
      expect([echo.headers['x-real-ip'], echo.headers['x-forwarded-host'], cipher]).toEqual([
        '203.0.113.9',
        undefined,
        'ECDHE-ECDSA-AES256-GCM-SHA384',
      ]);
      expect([await header('location', 'http://unknown.test'), await answer('/')]).toEqual([
        'https://home.test',
        301,
      ]);
      await eventually(() => weir.logs.some(({ org }) => org === '/org'));
    },
  },
  {
    dialect: 'nginx.org',
    title: 'and its PROXY protocol',
    keys: {
      'proxy-protocol': 'true',
      'real-ip-header': 'proxy_protocol',
      'set-real-ip-from': '127.0.0.1',
      'ssl-redirect': 'false',
      'access-log-off': 'true',
    },
    check: async ({ net }) => expect(await viaProxy(net)).toContain('"x-real-ip":"203.0.113.9"'),
  },
];

async function viaProxy(net) {
  const socket = connect(net.sockets.http);
  await once(socket, 'connect');
  socket.write(`PROXY TCP4 203.0.113.9 127.0.0.1 1 443\r\nGET / HTTP/1.0\r\nHost: ${HOST}\r\n\r\n`);
  return text(socket);
}

/** The keys that are in no step, and are not read as an annotation of the same name is. */
export const keysInTests = {
  missing: Object.entries(CONFIG_MAP_KEYS).flatMap(([dialect, table]) => {
    const used = STEPS.filter((step) => (step.dialect ?? 'ingress-nginx') === dialect).flatMap(({ keys }) =>
      Object.keys(keys),
    );
    const isAnnotation = (key) =>
      [INGRESS_NGINX, NGINX_ORG].some(
        (prefix) => ANNOTATIONS.get(prefix + key.replace(/^global-/, ''))?.read === table[key].read,
      );
    return Object.keys(table).filter(
      (key) => !used.includes(key) && !(key in TUNED[dialect]) && !isAnnotation(key),
    );
  }),
};

export function configMapTests(world) {
  async function loadedConfig() {
    const folder = (await readdir(world.net.folder)).find((name) => name.startsWith('weir-nginx-'));
    return readFile(join(world.net.folder, folder, 'nginx.conf'), 'utf8');
  }

  test('with watchIngressWithoutClass, an Ingress with no class is served and gets its address', async () => {
    const { box, net, section } = world;
    // The steps below reload NGINX, which is quicker with few hosts.
    const old = await box.list(Ingress);
    await times(old.length, (position) =>
      box.delete(Ingress, `${old[position].metadata.namespace}/${old[position].metadata.name}`),
    );
    const ingresses = [
      {
        tls: true,
        paths: [
          ['/', 'a'],
          ['/plain', 'a'],
        ],
      },
      { on: 'exempt.HOST', community: { 'enable-global-auth': 'false' } },
      {
        on: 'limited.HOST',
        community: { 'limit-rpm': '1', 'limit-burst-multiplier': '1', 'limit-connections': '100' },
      },
      { on: 'snippet.HOST', community: { 'configuration-snippet': 'return 200 ok;' } },
      { on: 'headers.HOST', community: { 'custom-headers': 'added' } },
      { on: 'word.HOST', community: { 'upstream-vhost': 'forbidden' }, paths: [['/old', 'a']] },
      { on: 'classless.HOST', ingressClassName: undefined },
    ];
    await box.apply([
      configMapOf('added', { 'X-Added': 'yes' }),
      configMapOf('sent', { 'X-Sent': '$host' }),
      ...ingressesOf({ ingresses }, HOST),
    ]);
    await eventually(async () => (await net.status(`http://word.${HOST}/old`)) === 200);
    expect(await net.status(`http://classless.${HOST}`)).toBe(404);
    await box.configure({
      nginx: { ...section, watchIngressWithoutClass: true },
      ingressStatus: { configMap: CONFIG_MAP },
    });
    await eventually(async () => addressesOf(await box.get(Ingress, 'default/keys-6')) === '198.51.100.1');
    await reloaded(world.weir.pid);
    expect(await net.status(`http://classless.${HOST}`)).toBe(200);
  });

  test.each(STEPS)('$title', async ({ dialect = 'ingress-nginx', keys, check, told = [] }) => {
    const { box } = world;
    if (
      dialect === 'nginx.org' &&
      (await box.get(IngressClass, 'nginx')).spec.controller !== ingressClass().spec.controller
    ) {
      await box.delete(IngressClass, 'nginx');
      await box.apply(ingressClass());
    }
    const tuned = Object.entries(TUNED[dialect]);
    const { data } = await box.get(ConfigMap, 'default/nginx-config');
    const none = Object.fromEntries(Object.keys(data).map((key) => [key, null]));
    await box.patch(ConfigMap, 'default/nginx-config', {
      data: { ...none, ...Object.fromEntries(tuned.map(([key, [value]]) => [key, value])), ...keys },
    });
    const tools = toolsFor(world, HOST);
    await eventually(() => check(tools));
    for (const [message, position] of told) await tools.told(position, 'Rejected', message);
    await eventually(async () => {
      const config = await loadedConfig();
      expect(tuned.filter(([, [, directive]]) => !config.includes(directive))).toEqual([]);
    });
    await eventually(async () => expect(await box.section('nginx')).toMatchObject({ state: 'Running' }));
  });
}
