import { expect } from '@jest/globals';
import { authority, certificate } from '../../support/certificates.ts';
import { eventually } from '../../support/eventually.ts';
import { secretOf, signedIn } from '../../support/nginx.ts';
import { client, clientRoot, configMapOf, reply, SESSION } from './cases.ts';

const AUTH_URL = 'http://auth.default.svc.cluster.local/check';
const ann = signedIn('ann:one');
const session = (headers = {}) => ({ headers: { ...SESSION, ...headers } });
const showing = ({ chain, key }, more = {}) => ({ tls: { cert: chain.join(''), key, ...more } });
const stranger = certificate('ann', { issuer: authority('strangers') });
/** One Ingress for each set of annotations, at /0, /1 and so on. */
const numbered = (all, service = 'a') =>
  all.map((each, position) => ({ community: each, paths: [[`/${position}`, service]] }));
const allAt = (count, { answer, inTurn }, options = {}) =>
  inTurn(count, (position) => answer(`/${position}`, options));
const asked = async (echo, url, headers = {}) =>
  JSON.parse((await echo(url, session(headers))).headers['x-seen']);

export const cases = [
  {
    title: 'source ranges go by the address of the connection',
    ingresses: numbered([
      { 'whitelist-source-range': '10.0.0.0/8, 127.0.0.1' },
      { 'whitelist-source-range': '10.0.0.0/8' },
      { 'allowlist-source-range': '10.0.0.0/8,\n::1' },
      { 'denylist-source-range': '127.0.0.0/8' },
      { 'denylist-source-range': '10.0.0.0/8' },
      { 'denylist-source-range': '127.0.0.1', 'whitelist-source-range': '127.0.0.0/8' },
      { 'whitelist-source-range': '' },
    ]),
    async check(tools) {
      const headers = { 'x-forwarded-for': '10.0.0.1', 'x-real-ip': '10.0.0.1', forwarded: 'for=10.0.0.1' };
      expect(await allAt(7, tools, { headers })).toEqual(['a', 403, 403, 403, 'a', 403, 503]);
      const seen = (await tools.echo('/0', { headers })).headers;
      expect([seen['x-forwarded-for'], seen['x-real-ip'], seen.forwarded]).toEqual([
        '127.0.0.1',
        '127.0.0.1',
        undefined,
      ]);
    },
  },
  {
    title: "basic authentication, from a Secret of the Ingress's own namespace",
    objects: [secretOf('auth-map', 'default', 'Opaque', { ann: '{PLAIN}one\n' })],
    ingresses: numbered([
      { 'auth-type': 'basic', 'auth-secret': 'auth-file', 'auth-realm': 'Staff only' },
      { 'auth-type': 'Basic', 'auth-secret': 'default/auth-map', 'auth-secret-type': 'auth-map' },
      { 'auth-type': 'basic', 'auth-secret': 'absent' },
      { 'auth-type': 'basic', 'auth-secret': 'other/auth-file' },
      { 'auth-type': 'digest', 'auth-secret': 'auth-file' },
      { 'auth-type': 'basic' },
    ]),
    async check(tools) {
      expect(await allAt(6, tools, ann)).toEqual(['a', 'a', 401, 503, 503, 503]);
      expect(await allAt(2, tools, signedIn('ann:two'))).toEqual([401, 401]);
      expect(await tools.header('www-authenticate', '/0')).toBe('Basic realm="Staff only"');
      expect((await tools.echo('/0', ann)).headers.authorization).toBeUndefined();
      await tools.told(3, 'Rejected', 'must name an object of its own namespace');
    },
  },
  {
    title: 'auth-url decides, and a client cannot forge what it sets or what it is told',
    objects: [configMapOf('auth-headers', { 'X-From-Map': 'on $host' })],
    community: {
      'auth-url': `${AUTH_URL}?for=$host`,
      'auth-method': 'post',
      'auth-response-headers': 'X-User, X-Role, X-Seen',
      'auth-request-redirect': 'https://back.test',
      'auth-proxy-set-headers': 'auth-headers',
      'auth-snippet': 'proxy_set_header X-From-Snippet 42;',
    },
    ingresses: [{ paths: [['/public', 'a']] }],
    async check({ answer, echo, host }) {
      const forged = {
        'x-user': 'root',
        'x-role': 'admin',
        x_role: 'admin',
        'x-original-url': 'http://a/public',
        'x-forwarded-uri': '/public',
      };
      expect(await answer('/', { headers: forged })).toBe(401);
      const { headers, body } = await echo('/', { method: 'PUT', body: 'text', ...session(forged) });
      expect([headers['x-user'], headers['x-role'], headers.x_role, body]).toEqual([
        'ann',
        undefined,
        undefined,
        'text',
      ]);
      expect((await echo('/public', { headers: forged })).headers['x-user']).toBeUndefined();
      expect(await asked(echo, '/a?b', forged)).toMatchObject({
        method: 'POST',
        url: `/check?for=${host}`,
        headers: {
          'x-original-url': `http://${host}/a?b`,
          'x-forwarded-uri': '/a?b',
          'x-original-method': 'GET',
          'x-auth-request-redirect': 'https://back.test',
          'x-from-map': `on ${host}`,
          'x-from-snippet': '42',
        },
      });
    },
  },
  {
    title: 'auth-signin sends a client to sign in, and back to exactly where it was',
    ingresses: numbered([
      {
        'auth-url': AUTH_URL,
        'auth-signin': 'https://$host/oauth2/start?rd=$escaped_request_uri&x=1',
        'proxy-buffer-size': '64k',
      },
      { 'auth-url': AUTH_URL, 'auth-signin': 'https://id.test/login', 'auth-signin-redirect-param': 'next' },
      { 'auth-url': AUTH_URL, 'auth-signin': 'https://id.test/?rd=$request_uri' },
    ]),
    async check({ get, host, answer }) {
      const rest = `/a%20b?x=1&y=%26+z;${'&q=%41'.repeat(500)}`;
      const where = async (url, options = {}) =>
        new URL((await get(url, options)).headers.location).searchParams;
      expect([...(await where(`/0${rest}`))]).toEqual([
        ['rd', `/0${rest}`],
        ['x', '1'],
      ]);
      expect([...(await where('/1?a&b', { method: 'POST', body: 'x' }))]).toEqual([
        ['next', `http://${host}/1?a&b`],
      ]);
      expect([(await where('/2')).get('rd'), await answer('/0'), await answer('/0', session())]).toEqual([
        '/2',
        302,
        'a',
      ]);
    },
  },
  {
    title: "the authentication service's cookie reaches the client, and its answers can be kept",
    ingresses: numbered([
      { 'auth-url': AUTH_URL },
      { 'auth-url': AUTH_URL, 'auth-always-set-cookie': 'true' },
      { 'auth-url': AUTH_URL, 'auth-cache-key': '$http_cookie', 'auth-cache-duration': '200 202 1h' },
    ]),
    async check({ header, answer, recorded, host, inTurn }) {
      const cookie = (url, status) =>
        header('set-cookie', url, reply({ status }, { ...SESSION, 'x-refresh': '1' }));
      expect([await cookie('/0', 200), await cookie('/0', 500), await cookie('/1', 500)]).toEqual([
        ['refreshed=1'],
        undefined,
        ['refreshed=1'],
      ]);
      expect(await inTurn(3, () => answer('/2', session({ 'x-record': host })))).toEqual([...'aaa']);
      expect(await inTurn(2, () => answer('/2', { headers: { 'x-record': host } }))).toEqual([401, 401]);
      expect(await recorded(`auth-${host}`)).toHaveLength(3);
    },
  },
  {
    title: 'connections to the authentication service are kept as it is asked',
    ingresses: numbered(
      [
        { 'auth-keepalive': '8', 'auth-keepalive-timeout': '600' },
        { 'auth-keepalive': '0' },
        { 'auth-keepalive-requests': '1' },
      ].map((each) => ({
        'auth-url': AUTH_URL,
        'auth-response-headers': 'X-Seen',
        ...each,
      })),
    ),
    async check({ echo, inTurn }) {
      const ports = async (url) =>
        new Set(await inTurn(8, async () => (await asked(echo, url)).peerPort)).size;
      expect([(await ports('/0')) <= 4, await ports('/1'), await ports('/2')]).toEqual([true, 8, 8]);
    },
  },
  {
    title: 'an auth-url that names a route goes straight to its backend',
    community: {
      'auth-url': 'https://$host/oauth2/auth',
      'auth-response-headers': 'X-Seen',
      'use-regex': 'true',
    },
    paths: [['/.*', 'a', 'ImplementationSpecific']],
    ingresses: [
      {
        community: { 'rewrite-target': '/inner/$2' },
        paths: [['/oauth2(/|$)(.*)', 'auth', 'ImplementationSpecific']],
      },
      { on: 'sso.HOST', namespace: 'other', paths: [['/', 'auth']] },
      {
        on: 'app.HOST',
        community: {
          'auth-url': 'https://sso.HOST/verify',
          'auth-response-headers': 'X-Seen',
          'auth-snippet': 'proxy_set_header X-Real-IP 10.0.0.1;',
        },
      },
      { on: 'alone.HOST', community: { 'auth-url': 'https://$host/oauth2/auth' } },
    ],
    async check({ echo, answers, host, told }) {
      expect(await asked(echo, '/x')).toMatchObject({ url: '/inner/auth', headers: { host } });
      expect(await asked(echo, 'http://app.HOST')).toMatchObject({
        url: '/verify',
        headers: { host: `sso.${host}`, 'x-real-ip': '127.0.0.1' },
      });
      expect(await answers('/x', 'http://app.HOST', 'http://alone.HOST')).toEqual([401, 401, 503]);
      await told(4, 'Rejected', 'is itself behind this auth-url');
    },
  },
  {
    title: "another namespace's Service or guarded route, and an outside host, need a grant",
    ingresses: [
      ...numbered(
        [
          'http://a.other.svc/',
          'http://guarded.HOST/admin',
          'http://guarded.HOST/ADMIN',
          'https://id.example.com/check',
          'http://192.0.2.3:3003',
          'http://guarded.HOST/$arg_to',
          'http://guarded.HOST/x/../admin',
        ].map((url) => ({ 'auth-url': url })),
      ),
      { community: { 'auth-url': 'http://auth.other.svc' }, paths: [['/granted', 'a']] },
      { community: { 'auth-url': 'http://192.0.2.4:3003/' }, paths: [['/outside', 'a']] },
      { on: 'guarded.HOST', namespace: 'other' },
      {
        on: 'guarded.HOST',
        namespace: 'other',
        community: { 'whitelist-source-range': '127.0.0.1' },
        paths: [['/admin', 'a']],
      },
    ],
    async check(tools) {
      expect(await allAt(7, tools, session())).toEqual(Array(7).fill(503));
      await tools.told(1, 'Rejected', 'no targetGrants entry of other/a for default');
      await tools.told(3, 'Rejected', 'no targetGrants entry of id.example.com for default');
      for (const url of ['/granted', '/outside'])
        expect([await tools.answer(url), await tools.answer(url, session())]).toEqual([401, 'a']);
    },
  },
  {
    title: 'satisfy',
    ingresses: numbered([
      { satisfy: 'any', 'whitelist-source-range': '127.0.0.1', 'auth-secret': 'auth-file' },
      { satisfy: 'any', 'whitelist-source-range': '10.0.0.1', 'auth-secret': 'auth-file' },
      { satisfy: 'all', 'whitelist-source-range': '10.0.0.1', 'auth-secret': 'auth-file' },
      {
        satisfy: 'any',
        'whitelist-source-range': '127.0.0.1',
        'auth-url': AUTH_URL,
        'auth-response-headers': 'X-User',
      },
    ]),
    async check(tools) {
      expect([await allAt(3, tools), await allAt(3, tools, ann)]).toEqual([
        ['a', 401, 403],
        ['a', 'a', 403],
      ]);
      expect((await tools.echo('/3', { headers: { 'x-user': 'root' } })).headers['x-user']).toBeUndefined();
    },
  },
  {
    title: 'no spelling of a path gets past its guard, and routing still goes by letter case',
    ingresses: [
      {},
      {
        community: { 'auth-secret': 'auth-file' },
        paths: [
          ['/admin', 'b'],
          ['/deep/secret', 'b', 'Exact'],
        ],
      },
      { paths: [['/admin/public', 'c']] },
      { community: { 'configuration-snippet': 'return 404;' }, paths: [['/metrics', 'a']] },
      { community: { 'auth-url': 'nonsense' }, paths: [['/broken', 'a']] },
      { community: { 'configuration-snippet': 'rewrite ^/go(.*) /$1 last;' }, paths: [['/go', 'a']] },
      {
        org: { 'path-regex': 'case_sensitive', 'basic-auth-secret': 'users' },
        paths: [['/v[0-9]/keys', 'b', 'ImplementationSpecific']],
      },
    ],
    async check({ answers, answer, echo }) {
      const guarded = [
        '/admin',
        '/ADMIN',
        '/Admin/x',
        '//admin',
        '/%61dmin',
        '/admin;a',
        '/;a/admin',
        '/\\admin',
        '/DEEP;a/secret',
        '/V1/KEYS',
        '/ADMIN/public',
      ];
      expect(await answers(...guarded)).toEqual(guarded.map(() => 401));
      const ambiguous = [
        '/x/../admin',
        '/x/%2e%2e/admin',
        '/x/..%2fadmin',
        '/admin/../x',
        '/admin/%2E%2e/x',
        '/x/..;/admin',
        '/admin/public/..;/',
        '/x\\..\\admin',
        '/go/admin',
      ];
      expect(await answers(...ambiguous)).toEqual(ambiguous.map(() => 400));
      expect(
        await answers('/', '/administer', '/admin/public', '/a//b?to=/../x', '/METRICS', '/BROKEN'),
      ).toEqual(['a', 'a', 'c', 'a', 404, 403]);
      expect([await answer('/admin', ann), await answer('/ADMIN', ann)]).toEqual(['b', 'a']);
      expect(await echo('/ADMIN/a%2Fb?q', { ...ann, method: 'POST', body: 'text' })).toMatchObject({
        url: '/ADMIN/a%2Fb?q',
        body: 'text',
      });
    },
  },
  {
    title: 'a client certificate guards the whole host, on every listener',
    tls: true,
    community: {
      'auth-tls-secret': 'default/client-ca',
      'auth-tls-pass-certificate-to-upstream': 'true',
      'auth-tls-match-cn': 'CN=(ann|bob)$',
      'ssl-redirect': 'false',
    },
    ingresses: [
      { community: { 'ssl-redirect': 'false' }, paths: [['/neighbour', 'b']] },
      { paths: [['/.well-known/acme-challenge/x', 'c']] },
      { on: 'open.HOST', tls: true },
    ],
    async check({ answer, answers, echo, host }) {
      const eve = certificate('eve', { issuer: clientRoot });
      expect(
        await Promise.all([client, eve, stranger].map((each) => answer('https://HOST', showing(each)))),
      ).toEqual(['a', 403, 400]);
      expect(
        await answers(
          'https://HOST',
          'https://HOST/neighbour',
          '/',
          '/neighbour',
          '/.well-known/acme-challenge/x',
        ),
      ).toEqual([400, 400, 403, 403, 'c']);
      expect(await answer('https://open.HOST', { headers: { host } })).toBe(421);
      const { headers } = await echo('https://HOST', {
        ...showing(client),
        headers: { 'ssl-client-subject-dn': 'CN=root' },
      });
      expect([headers['ssl-client-subject-dn'], decodeURIComponent(headers['ssl-client-cert'])]).toEqual([
        'CN=ann',
        client.cert,
      ]);
    },
  },
  {
    title: 'a client certificate may be optional, have a longer chain, or lead to an error page',
    ingresses: Object.entries({
      optional: { 'auth-tls-verify-client': 'optional' },
      shallow: { 'auth-tls-verify-depth': '0' },
      deep: { 'auth-tls-verify-depth': '2' },
      page: { 'auth-tls-error-page': 'https://help.test/certificate' },
      broken: { 'auth-tls-secret': 'auth-file' },
    }).map(([name, each]) => ({
      on: `${name}.HOST`,
      tls: true,
      community: { 'auth-tls-secret': 'client-ca', ...each },
    })),
    async check({ answer, echo, header }) {
      const { headers } = await echo('https://optional.HOST', {
        headers: { 'ssl-client-verify': 'SUCCESS', 'ssl-client-cert': 'x' },
      });
      expect([headers['ssl-client-verify'], headers['ssl-client-cert']]).toEqual(['NONE', undefined]);
      const far = showing(certificate('ann', { issuer: authority('middle', { issuer: clientRoot }) }));
      expect([await answer('https://shallow.HOST', far), await answer('https://deep.HOST', far)]).toEqual([
        400,
        'a',
      ]);
      expect([await header('location', 'https://page.HOST'), await answer('https://broken.HOST')]).toEqual([
        'https://help.test/certificate',
        503,
      ]);
    },
  },
  {
    title: "a backend's certificate is verified, and it is shown one",
    ingresses: numbered(
      [
        {},
        {
          'proxy-ssl-name': 'pod',
          'proxy-ssl-server-name': 'on',
          'proxy-ssl-protocols': 'TLSv1.2',
          'proxy-ssl-ciphers': 'ECDHE-ECDSA-CHACHA20-POLY1305',
        },
        { 'proxy-ssl-name': 'wrong' },
        { 'proxy-ssl-verify-depth': '0' },
        { 'proxy-ssl-secret': 'client-ca' },
        { 'proxy-ssl-secret': 'absent' },
        { 'backend-protocol': 'HTTP' },
      ].map((each) => ({
        'backend-protocol': 'HTTPS',
        'proxy-ssl-secret': 'default/to-pods',
        'proxy-ssl-verify': 'on',
        ...each,
      })),
      'secure',
    ),
    async check(tools) {
      expect(await allAt(7, tools)).toEqual(['c', 'c', 502, 502, 502, 503, 503]);
      expect((await tools.echo('/1')).tls).toEqual({
        client: 'ann',
        name: 'pod',
        version: 'TLSv1.2',
        cipher: 'ECDHE-ECDSA-CHACHA20-POLY1305',
      });
    },
  },
  {
    title: 'rate limits count each Ingress apart',
    ingresses: numbered([
      { 'limit-rpm': '1' },
      { 'limit-rpm': '1', 'limit-burst-multiplier': '1' },
      { 'limit-rpm': '1', 'limit-burst-multiplier': '1', 'limit-whitelist': '127.0.0.0/8' },
      { 'limit-rpm': '1', 'limit-burst-multiplier': '1', 'limit-allowlist': '10.0.0.0/8' },
      { 'limit-rps': '1', 'limit-burst-multiplier': '1' },
      { 'limit-connections': '1' },
    ]),
    async check({ answer, inTurn, hold, release }) {
      const passed = async (url) =>
        (await inTurn(8, () => answer(url))).filter((each) => each === 'a').length;
      expect(await inTurn(4, (position) => passed(`/${position}`))).toEqual([6, 2, 8, 2]);
      await eventually(async () => (await Promise.all([1, 2, 3, 4].map(() => answer('/4')))).includes(503));
      const { response } = await hold('/5');
      expect(await answer('/5')).toBe(503);
      await release();
      expect((await response).status).toBe(200);
    },
  },
  {
    title: 'CORS answers a preflight before the guard, and only for the origins that it names',
    community: {
      'enable-cors': 'true',
      'cors-allow-origin': 'https://*.shop.test, http://app.test:8080/',
      'cors-allow-methods': 'GET, PUT',
      'cors-allow-headers': 'X-One,X-Two',
      'cors-expose-headers': '*, X-Three',
      'cors-allow-credentials': 'false',
      'cors-max-age': '60',
      'auth-secret': 'auth-file',
    },
    ingresses: [{ community: { 'enable-cors': 'true' }, paths: [['/any', 'a']] }],
    async check({ get, header, answer, inTurn }) {
      const { status, headers } = await get('/', {
        method: 'OPTIONS',
        headers: { origin: 'https://a.shop.test' },
      });
      expect([
        status,
        Object.entries(headers)
          .filter(([name]) => name.startsWith('access-'))
          .map(([, value]) => value),
      ]).toEqual([204, ['https://a.shop.test', 'GET, PUT', 'X-One, X-Two', '*, X-Three', '60']]);
      const allowed = (url, origin) =>
        header(
          'access-control-allow-origin',
          url,
          reply({ headers: { 'access-control-allow-origin': 'own' } }, { origin, ...ann.headers }),
        );
      const origins = [
        'http://app.test:8080',
        'https://a.b.shop.test',
        'https://a.shop.test.evil.test',
        'https://ashop.test',
      ];
      expect(await inTurn(4, (position) => allowed('/', origins[position]))).toEqual([
        origins[0],
        undefined,
        undefined,
        undefined,
      ]);
      expect([
        await allowed('/any', 'https://x.test'),
        await answer('/', { headers: { origin: origins[0] } }),
      ]).toEqual(['*', 401]);
    },
  },
  {
    title: 'what stock NGINX cannot do is refused by name, unless it is turned off',
    ingresses: numbered([
      { 'enable-modsecurity': 'true' },
      { 'ssl-passthrough': 'true' },
      { 'whitelist-source-ranges': '10.0.0.0/8' },
      { 'enable-modsecurity': 'false', 'enable-opentelemetry': 'true' },
    ]),
    async check(tools) {
      expect(await allAt(4, tools)).toEqual([503, 503, 503, 'a']);
      await tools.told(
        1,
        'Rejected',
        'ssl-passthrough: is not supported, and not safe to ignore: TLS always ends here: use backend-protocol',
      );
      await tools.told(3, 'AddedOrUpdatedWithWarning', 'enable-opentelemetry has no effect');
    },
  },
];
