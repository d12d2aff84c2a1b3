import { once } from 'node:events';
import { request } from 'node:http';
import { expect } from '@jest/globals';
import { eventually } from '../../support/eventually.ts';
import { serviceAt } from '../../support/nginx.ts';
import { DEAD_POD, PODS } from '../../support/pod-network.ts';
import { configMapOf, reply, SERVICES } from './cases.ts';

const MB = 1 << 20;
const cookiesOf = async (header, url, options = {}) =>
  (await header('set-cookie', url, options))?.join().toLowerCase();
/** A request that the caller sends and reads at its own pace. */
const open = ({ net, host }, path, headers, method = 'GET') =>
  request({ socketPath: net.sockets.http, path, method, headers: { host, ...headers }, agent: false }).on(
    'error',
    () => undefined,
  );

/** The names that both dialects have. `dialect` is `community` or `org`. */
export const sharedCases = (dialect) => {
  const numbered = (all, service = 'a') =>
    all.map((each, position) => ({ [dialect]: each, paths: [[`/${position}`, service]] }));
  return [
    {
      title: 'timeouts',
      objects: serviceAt('dead', [DEAD_POD]),
      ingresses: [
        { [dialect]: { 'proxy-connect-timeout': '100ms' }, paths: [['/dead', 'dead']] },
        ...numbered([
          { 'proxy-read-timeout': '1' },
          {
            'proxy-send-timeout': '1',
            [dialect === 'org' ? 'client-max-body-size' : 'proxy-body-size']: '0',
          },
        ]),
      ],
      async check({ answer, host, release, weir }) {
        const upload = { method: 'POST', body: Buffer.alloc(16 * MB), headers: { 'x-hold-unread': host } };
        expect(
          await Promise.all([
            answer('/dead'),
            answer('/0', { headers: { 'x-hold': host } }),
            answer('/1', upload),
          ]),
        ).toEqual([504, 504, 504]);
        await release();
        // Its own limit, and not the default of five seconds.
        const line = await eventually(
          () => weir.logs.find((each) => each.host === host && each.path === '/dead') ?? false,
        );
        expect(line.request_time).toBeLessThan(4.9);
      },
    },
    {
      title: 'another endpoint is tried as the Ingress says',
      ingresses: numbered(
        [
          {},
          { 'proxy-next-upstream-tries': '1' },
          { 'proxy-next-upstream-timeout': '1ms' },
          { 'proxy-next-upstream': 'off' },
        ].map((each) => ({ 'proxy-next-upstream': 'error http_503', ...each })),
        'pair',
      ),
      async check({ answer, inTurn, recorded, host }) {
        const tries = async (position) => {
          await answer(
            `/${position}`,
            reply({ status: 503 }, { 'x-record': `${position}${host}`, 'x-delay': '20' }),
          );
          return (await recorded(`${position}${host}`)).length;
        };
        expect(await inTurn(4, tries)).toEqual([2, 1, 1, 1]);
      },
    },
    {
      title: 'buffers hold large headers, and read a response ahead of the client or pass it on at once',
      ingresses: numbered([
        { 'proxy-buffer-size': '16k', 'proxy-busy-buffers-size': '1k', 'client-body-buffer-size': '1k' },
        { 'proxy-buffering': 'off' },
        { 'proxy-buffering': 'on' },
        {
          'proxy-buffering': 'on',
          'proxy-max-temp-file-size': '0',
          [dialect === 'org' ? 'proxy-buffers' : 'proxy-buffers-number']: dialect === 'org' ? '2 4k' : '2',
        },
      ]),
      async check(tools) {
        const { answer, recorded, host, release, echo } = tools;
        const large = { headers: { 'x-cookie-bytes': '6000' } };
        expect([await answer('/0', large), await answer('/1', large)]).toEqual(['a', 502]);
        expect((await echo('/0', { method: 'POST', body: 'x'.repeat(5000) })).headers['content-length']).toBe(
          '5000',
        );
        const [streamed] = await once(
          open(tools, '/1', reply({ thenHolds: host }).headers).end(),
          'response',
        );
        expect(String((await once(streamed, 'data'))[0])).toBe('first');
        await release();
        const unread = ['/3', '/2'].map((path) =>
          open(tools, path, reply({ bytes: 32 * MB }, { 'x-record': host }).headers)
            .on('response', () => undefined)
            .end(),
        );
        await eventually(async () =>
          expect((await recorded()).map(({ url, isSent }) => `${url} ${isSent}`).sort()).toEqual([
            '/2 true',
            '/3 undefined',
          ]),
        );
        for (const each of unread) each.destroy();
      },
    },
    {
      title: "a backend's redirects are rewritten",
      ingresses: numbered([
        { 'proxy-redirect-from': 'http://inner/', 'proxy-redirect-to': 'https://$host/outer/' },
        { 'proxy-redirect-from': '~^http://(\\w+)/(.*)', 'proxy-redirect-to': 'https://$1.test/$2' },
        { 'proxy-redirect-from': 'off' },
      ]),
      check: async ({ header, inTurn, host }) =>
        expect(
          await inTurn(3, (position) =>
            header(
              'location',
              `/${position}`,
              reply({ status: 302, headers: { location: 'http://inner/x' } }),
            ),
          ),
        ).toEqual([`https://${host}/outer/x`, 'https://inner.test/x', 'http://inner/x']),
    },
    {
      title: 'a host has its own ciphers',
      tls: true,
      [dialect]: {
        'ssl-ciphers': 'ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-ECDSA-AES128-GCM-SHA256',
        'ssl-prefer-server-ciphers': 'true',
      },
      async check({ get }) {
        const offering = (ciphers) => get('https://HOST', { tls: { maxVersion: 'TLSv1.2', ciphers } });
        expect((await offering('ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384')).cipher).toBe(
          'ECDHE-ECDSA-AES256-GCM-SHA384',
        );
        await expect(offering('ECDHE-ECDSA-CHACHA20-POLY1305')).rejects.toThrow(/handshake/);
      },
    },
    {
      title: 'a snippet is parsed into headers, rewrites, answers and limits',
      ingresses: numbered(
        [
          `# headers
           more_set_headers "X-Frame-Options: DENY" 'X-Id: $req_id';
           more_clear_headers X-Powered-By; proxy_hide_header X-Secret;
           add_header Content-Security-Policy "default-src 'self'; script-src \\"x\\"" always;
           proxy_set_header X-Path $uri; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";
           server_tokens on; client_max_body_size 10; proxy_read_timeout 1h;`,
          'rewrite ^/1/old/(.*)$ /new/$1 break; rewrite ^(/1)$ $1/ redirect;',
          "return 200 'costs 5 $\\n';",
          'allow 10.0.0.0/8; deny all;',
          'content_by_lua_block { ngx.say(1) }',
          'add_header X-A $weir_route;',
        ].map((text) => ({ [dialect === 'org' ? 'location-snippets' : 'configuration-snippet']: text })),
      ),
      async check({ get, echo, answer, answers, header, told }) {
        const backend = { 'x-frame-options': 'own', 'x-powered-by': 'x', 'x-secret': 'x' };
        const { headers, echo: seen } = await get(
          '/0/a%0d%0ab:c',
          reply({ status: 500, headers: backend }, { 'x-request-id': '7' }),
        );
        expect(Object.keys(backend).map((name) => headers[name])).toEqual(['DENY', undefined, undefined]);
        expect(headers).toMatchObject({
          'x-id': '7',
          server: expect.stringMatching(/^nginx\/1/),
          'content-security-policy': `default-src 'self'; script-src "x"`,
        });
        expect([
          seen.headers['x-path'],
          await answer('/0', { method: 'POST', body: 'x'.repeat(11) }),
        ]).toEqual(['/0/a%0d%0ab:c', 413]);
        expect([
          (await echo('/1/old/x')).url,
          await header('location', '/1'),
          (await get('/2')).content,
        ]).toEqual(['/new/x', '/1/', 'costs 5 $\n']);
        expect(await answers('/3', '/4', '/5')).toEqual([403, 503, 503]);
        await told(4, 'Rejected', 'the directive "content_by_lua_block" is not supported');
      },
    },
    {
      title: 'a server snippet holds for the whole host, and closes it if it is a guard that is refused',
      ingresses: Object.entries({
        headers: 'add_header X-Host yes; rewrite ^/old/(.*) /b/old/$1 last;',
        closed: 'deny all;',
        refused: 'location /b { deny all; }',
        harmless: 'gzip on;',
      }).flatMap(([name, text]) => [
        {
          on: `${name}.HOST`,
          [dialect]: { [dialect === 'org' ? 'server-snippets' : 'server-snippet']: text },
          paths: [['/a', 'a']],
        },
        { on: `${name}.HOST`, paths: [['/b', 'b']] },
      ]),
      async check({ header, echo, answers }) {
        expect([
          await header('x-host', 'http://headers.HOST/b'),
          (await echo('http://headers.HOST/old/x')).url,
        ]).toEqual(['yes', '/b/old/x']);
        expect(
          await answers(...['closed', 'refused', 'harmless'].map((name) => `http://${name}.HOST/b`)),
        ).toEqual([403, 503, 'b']);
      },
    },
  ];
};

export const cases = [
  ...sharedCases('community'),
  {
    title: 'cookie affinity keeps a client on one endpoint',
    paths: [['/shop', 'pair']],
    community: { affinity: 'cookie', 'affinity-mode': 'persistent', 'session-cookie-expires': '60' },
    ingresses: [
      {
        paths: [['/named', 'pair']],
        community: {
          affinity: 'cookie',
          'session-cookie-name': 'route',
          'session-cookie-path': '/',
          'session-cookie-domain': '.test',
          'session-cookie-max-age': '120',
          'session-cookie-expires': '60',
          'session-cookie-secure': 'true',
          'session-cookie-samesite': 'None',
          'session-cookie-conditional-samesite-none': 'true',
        },
      },
    ],
    async check({ get, header, answer, inTurn }) {
      const { headers, echo } = await get('/shop');
      const cookie = headers['set-cookie'][0].split(';')[0];
      expect(
        new Set(await inTurn(10, async () => SERVICES[await answer('/shop', { headers: { cookie } })])),
      ).toEqual(new Set([echo.pod]));
      expect(await cookiesOf(header, '/shop')).toMatch(
        /^ingresscookie=\w+; expires=.*; max-age=60; httponly; path=\/shop$/,
      );
      expect(await cookiesOf(header, '/named')).toMatch(
        /^route=.*max-age=120; domain=.test; httponly; secure; samesite=none; path=\/$/,
      );
      expect(await cookiesOf(header, '/named', { headers: { 'user-agent': 'Chrome/55.0' } })).not.toContain(
        'samesite',
      );
    },
  },
  {
    title: 'endpoints are chosen by a hash, or in turn',
    paths: [['/', 'pair']],
    community: { 'upstream-hash-by': '${arg_user}-x', 'load-balance': 'ewma' },
    ingresses: [{ paths: [['/turn', 'pair']], community: { 'load-balance': 'round_robin' } }],
    async check({ answer, inTurn }) {
      const byUser = await inTurn(20, (user) => answer(`/?user=${user}`));
      expect([await inTurn(20, (user) => answer(`/x?user=${user}`)), new Set(byUser).size]).toEqual([
        byUser,
        2,
      ]);
      expect((await inTurn(6, () => answer('/turn'))).sort().join('')).toBe('aaabbb');
    },
  },
  {
    title: 'a key can be spread over a few endpoints',
    objects: serviceAt('ten', PODS),
    paths: [['/', 'ten']],
    community: {
      'upstream-hash-by': '$arg_user',
      'upstream-hash-by-subset': 'true',
      'upstream-hash-by-subset-size': '2',
    },
    async check({ echo, inTurn }) {
      const spread = await inTurn(
        4,
        async (user) => new Set(await inTurn(15, async () => (await echo(`/?user=${user}`)).pod)).size,
      );
      expect(Math.max(...spread)).toBe(2);
    },
  },
  {
    title: 'a request body has a limit, and can be passed on as it comes',
    community: { 'proxy-body-size': '2K', 'proxy-request-buffering': 'off' },
    async check(tools) {
      expect(await tools.answer('/', { method: 'POST', body: 'x'.repeat(3000) })).toBe(413);
      const upload = open(tools, '/', { 'x-record': tools.host, 'content-length': 2 }, 'POST');
      upload.write('x');
      await eventually(async () => (await tools.recorded()).length === 1);
      expect((await once(upload.end('x'), 'response'))[0].resume().statusCode).toBe(200);
    },
  },
  {
    title: 'a response can be slowed',
    community: { 'limit-rate': '10', 'limit-rate-after': '1', 'proxy-buffering': 'on' },
    ingresses: [
      {
        paths: [['/after', 'a']],
        community: { 'limit-rate': '1', 'limit-rate-after': '200', 'proxy-buffering': 'on' },
      },
    ],
    async check({ get }) {
      const startedAt = performance.now();
      await get('/', reply({ bytes: 30_000 }));
      expect(performance.now() - startedAt).toBeGreaterThan(900);
      // At its rate this would take longer than a request may.
      expect((await get('/after', reply({ bytes: 150_000 }))).content).toHaveLength(150_000);
    },
  },
  {
    title: 'cookies, headers and the HTTP version are changed',
    objects: [configMapOf('headers', { 'X-Own': 'costs $5', 'Content-Type': 'text/x-own' })],
    community: {
      'proxy-cookie-domain': 'inner $host',
      'proxy-cookie-path': '~^/(.*) /outer/$1',
      'proxy-http-version': '1.0',
      'connection-proxy-header': 'keep-alive',
      'custom-headers': 'default/headers',
    },
    async check({ get, host }) {
      expect(
        await get(
          '/',
          reply({ headers: { 'set-cookie': 'a=1; Domain=inner; Path=/x', 'content-type': 'text/plain' } }),
        ),
      ).toMatchObject({
        headers: {
          'set-cookie': [`a=1; Domain=${host}; Path=/outer/x`],
          'x-own': 'costs $5',
          'content-type': 'text/x-own',
        },
        echo: { httpVersion: '1.0', headers: { connection: 'keep-alive' } },
      });
    },
  },
  {
    title: 'an Ingress can be left out of the access log, and is still counted',
    community: { 'enable-access-log': 'false' },
    ingresses: [{ paths: [['/logged', 'a']] }],
    async check({ answer, weir, host }) {
      await answer('/unlogged');
      await eventually(
        async () =>
          (await weir.metric('nginx_ingress_controller_requests', { ingress: `${host.split('.')[0]}-0` })) ===
          1,
      );
      await answer('/logged');
      await eventually(() =>
        expect(weir.logs.filter((line) => line.host === host).map(({ path }) => path)).toEqual(['/logged']),
      );
      expect(weir.output()).not.toContain('\t');
    },
  },
  {
    title: 'annotations of both prefixes work together, unless they disagree',
    community: { 'proxy-body-size': '1k', 'rewrite-target': '/to' },
    org: {
      'client-max-body-size': '1024',
      'add-header': 'X-Org: yes',
      'ingress.kubernetes.io/proxy-body-size': '0',
    },
    ingresses: [
      {
        community: { 'proxy-body-size': '1k' },
        org: { 'client-max-body-size': '2k' },
        paths: [['/both', 'a']],
      },
    ],
    async check({ get, answer, told }) {
      expect([await get('/x'), await answer('/both')]).toMatchObject([
        { headers: { 'x-org': 'yes' }, echo: { url: '/to' } },
        503,
      ]);
      await told(1, 'Rejected', 'disagrees with nginx.');
    },
  },
];
