import { expect } from '@jest/globals';
import { eventually } from '../../support/eventually.ts';
import { serviceAt } from '../../support/nginx.ts';
import { CLUSTER_IP } from '../../support/pod-network.ts';
import { configMapOf, reply, SERVICES } from './cases.ts';

const ANY = 'ImplementationSpecific';
const redirect = async (get, url, options = {}) => {
  const { status, headers } = await get(url, options);
  return `${status} ${headers.location}`;
};
const canary = (annotations, more = {}) => ({
  community: { canary: 'true', ...annotations },
  paths: [['/', 'b']],
  ...more,
});

export const cases = [
  {
    title: 'use-regex holds for its own Ingress, and the longest path wins',
    community: { 'use-regex': 'true' },
    paths: [
      ['/(.*)', 'a', ANY],
      ['/api/v[0-9]+/.+', 'c', ANY],
    ],
    ingresses: [
      {
        paths: [
          ['/api', 'b'],
          ['/a.b', 'b'],
        ],
      },
    ],
    check: async ({ answers }) =>
      expect(
        await answers('/x', '/api', '/api/x', '/API/V2/x', '/api/v2/x', '/API', '/apix', '/axb'),
      ).toEqual([...'abbccaaa']),
  },
  {
    title: 'rewrite-target replaces the path, with the groups of the rule',
    community: { 'rewrite-target': '/to/$2', 'x-forwarded-prefix': '/$1' },
    paths: [
      ['/(shop)(?:/|$)(.*)', 'a', ANY],
      ['/(glued)(.*)', 'a', ANY],
    ],
    ingresses: [
      {
        community: { 'rewrite-target': '/' },
        paths: [
          ['/', 'b'],
          ['/plain', 'b'],
        ],
      },
      {
        community: { 'rewrite-target': '/', 'x-forwarded-prefix': '/$1' },
        paths: [['/raw/([^/]+)', 'a', ANY]],
      },
    ],
    async check({ echo, answer }) {
      expect(await echo('/shop/a%20b?q=1')).toMatchObject({
        url: '/to/a%20b?q=1',
        headers: { 'x-forwarded-prefix': '/shop' },
      });
      expect([(await echo('/kept/x')).url, (await echo('/plain/x')).url]).toEqual(['/kept/x', '/']);
      expect(await answer('/glued../secret')).toBe(400);
      expect((await echo('/raw/a%0d%0aforged:1')).headers['x-forwarded-prefix']).toBe('/a%0D%0Aforged:1');
    },
  },
  {
    title: 'a line break in a path reaches no header through $uri',
    community: { 'rewrite-target': '/to$uri?from=$uri', 'x-forwarded-prefix': '$uri' },
    ingresses: [{ community: { 'rewrite-target': 'https://new.test$uri' }, paths: [['/away', 'a']] }],
    async check({ get, echo }) {
      expect(await echo('/a%0D%0Aforged:1')).toMatchObject({
        url: '/to/a%0D%0Aforged:1?from=/a%0D%0Aforged:1',
        headers: { 'x-forwarded-prefix': '/a%0D%0Aforged:1' },
      });
      const { status, headers } = await get('/away/%0d%0aforged:1');
      expect([status, headers.forged]).toEqual([302, undefined]);
    },
  },
  {
    title: 'app-root redirects the root',
    community: { 'app-root': '/app' },
    ingresses: [{ on: 'short.HOST', community: { 'app-root': '/app', 'relative-redirects': 'true' } }],
    check: async ({ get, answer, host }) =>
      expect([
        await redirect(get, '/'),
        await redirect(get, 'http://short.HOST'),
        await answer('/app'),
      ]).toEqual([`302 http://${host}/app`, '302 /app', 'a']),
  },
  {
    title: 'the redirects need no Service, and come after a guard',
    ingresses: [
      { 'permanent-redirect': 'https://new.test$request_uri' },
      { 'permanent-redirect': 'https://new.test', 'permanent-redirect-code': '308' },
      { 'temporal-redirect': 'https://new.test' },
      { 'temporal-redirect': 'https://new.test', 'temporal-redirect-code': '307' },
      { 'temporal-redirect': 'https://new.test', 'whitelist-source-range': '127.0.0.1' },
      { 'temporal-redirect': 'https://new.test', 'whitelist-source-range': '10.0.0.1' },
    ].map((each, position) => ({ community: each, paths: [[`/${position}`, 'absent']] })),
    check: async ({ get, inTurn }) =>
      expect(await inTurn(6, (position) => redirect(get, `/${position}?q`))).toEqual([
        '301 https://new.test/0?q',
        ...[308, 302, 307, 302].map((status) => `${status} https://new.test`),
        '403 undefined',
      ]),
  },
  {
    title: 'plain HTTP is redirected on a host with TLS, or by force',
    tls: true,
    community: { 'ssl-redirect': 'true' },
    ingresses: [
      { community: { 'ssl-redirect': 'false' }, paths: [['/plain', 'b']] },
      { community: { 'preserve-trailing-slash': 'true' }, paths: [['/slash', 'b']] },
      { on: 'forced.HOST', community: { 'force-ssl-redirect': 'true' } },
    ],
    async check({ get, answer, host, header }) {
      expect(
        await Promise.all(['/', '/x/', '/slash/', 'http://forced.HOST/x'].map((url) => redirect(get, url))),
      ).toEqual(
        [`${host}/`, `${host}/x`, `${host}/slash/`, `forced.${host}/x`].map((rest) => `308 https://${rest}`),
      );
      expect(await answer('http://forced.HOST', { headers: { 'x-forwarded-proto': 'https' } })).toBe(308);
      expect([await answer('/plain'), await header('strict-transport-security', 'https://HOST')]).toEqual([
        'b',
        'max-age=31536000; includeSubDomains',
      ]);
    },
  },
  {
    title: 'from-to-www-redirect goes both ways, and takes no host of another namespace',
    community: { 'from-to-www-redirect': 'true' },
    ingresses: [
      { on: 'www.shop.HOST', community: { 'from-to-www-redirect': 'true' } },
      { on: 'www.taken.HOST', namespace: 'other', isOlder: true },
      { on: 'taken.HOST', community: { 'from-to-www-redirect': 'true' } },
    ],
    async check({ get, host, answers, told }) {
      expect(await redirect(get, 'http://www.HOST/a?b')).toBe(`308 http://${host}/a?b`);
      expect(await redirect(get, 'http://shop.HOST/a')).toBe(`308 http://www.shop.${host}/a`);
      expect(await answers('http://www.taken.HOST', 'http://taken.HOST')).toEqual(['b', 'a']);
      await told(3, 'Rejected', 'belongs to namespace other');
    },
  },
  {
    title:
      "server-alias brings the host's other routes with their guards, and takes no host of another namespace",
    tls: true,
    community: { 'server-alias': 'One.HOST, taken.HOST', 'ssl-redirect': 'false' },
    ingresses: [
      {
        community: { 'whitelist-source-range': '10.0.0.0/8', 'ssl-redirect': 'false' },
        paths: [['/admin', 'a']],
      },
      { on: 'taken.HOST', namespace: 'other', isOlder: true },
    ],
    async check({ answers, told }) {
      expect(
        await answers('http://one.HOST/x', 'https://one.HOST', 'http://one.HOST/admin', 'http://taken.HOST'),
      ).toEqual(['a', 'a', 403, 'b']);
      await told(0, 'Rejected', 'belongs to namespace other');
    },
  },
  {
    title: 'default-backend gives the error pages, and answers for a Service with no endpoints',
    community: { 'default-backend': 'errors', 'custom-http-errors': '404, 403' },
    paths: [
      ['/', 'a'],
      ['/empty', 'empty'],
      ['/absent', 'absent'],
    ],
    ingresses: [
      {
        community: {
          'default-backend': 'errors',
          'custom-http-errors': '404,413',
          'disable-proxy-intercept-errors': 'true',
          'proxy-body-size': '1',
        },
        paths: [['/own', 'a']],
      },
      { community: { 'custom-http-errors': '404' }, paths: [['/bare', 'a']] },
    ],
    async check({ echo, get }) {
      const page = (code, url = '/') => ({
        port: 3001,
        url,
        headers: { 'x-code': code, 'x-namespace': 'default' },
      });
      expect(await echo('/x', reply({ status: 404 }))).toMatchObject(page('404'));
      expect(await get('/x', reply({ status: 500 }))).toMatchObject({ status: 500, echo: { port: 3000 } });
      for (const path of ['/empty', '/absent']) expect(await echo(path)).toMatchObject(page('503', path));
      expect(await get('/own', reply({ status: 404 }))).toMatchObject({ status: 404, echo: { port: 3000 } });
      expect(await echo('/own', { method: 'POST', body: 'xx' })).toMatchObject(page('413'));
      expect(await get('/bare', reply({ status: 404 }))).toMatchObject({ status: 404, echo: undefined });
    },
  },
  {
    title: "a failed endpoint gives 502 and none gives 503, and neither reaches a neighbour's expression",
    objects: serviceAt('refusing', [SERVICES.a], { port: 1 }),
    paths: [
      ['/refusing', 'refusing', 'Exact'],
      ['/empty', 'empty', 'Exact'],
    ],
    ingresses: [{ community: { 'use-regex': 'true' }, paths: [['/a|.*', 'b', ANY]] }],
    async check({ answer, answers }) {
      expect(await answers('/refusing', '/empty', '//gateway')).toEqual([502, 503, 'b']);
      expect(
        await Promise.all(['/refusing', '/empty'].map((url) => answer(url, { method: 'POST', body: 'x' }))),
      ).toEqual([502, 503]);
    },
  },
  {
    title: 'backend-protocol',
    tls: true,
    objects: [configMapOf('php', { SCRIPT_FILENAME: '/app$fastcgi_script_name' })],
    ingresses: [
      ['HTTPS', 'secure'],
      ['grpc', 'grpc'],
      ['AUTO_HTTP', 'secure'],
      ['FCGI', 'fastcgi', { 'fastcgi-index': 'index.php', 'fastcgi-params-configmap': 'php' }],
    ].map(([protocol, service, more]) => ({
      community: { 'backend-protocol': protocol, ...more },
      paths: [[`/${protocol}`, service]],
    })),
    async check({ echo }) {
      for (const path of ['HTTPS', 'AUTO_HTTP'])
        expect(await echo(`https://HOST/${path}`)).toMatchObject({ port: 3443 });
      expect(await echo('https://HOST/grpc')).toMatchObject({ httpVersion: '2.0' });
      expect(
        (await echo('https://HOST/FCGI/?a=1', { headers: { 'x-real-ip': '10.0.0.1' } })).parameters,
      ).toMatchObject({
        SCRIPT_FILENAME: '/app/FCGI/index.php',
        QUERY_STRING: 'a=1',
        HTTPS: 'on',
        HTTP_X_REAL_IP: '127.0.0.1',
      });
    },
  },
  {
    title: 'upstream-vhost and service-upstream',
    community: { 'upstream-vhost': 'inner.test', 'service-upstream': 'true' },
    paths: [['/', 'virtual', 'Prefix', 3000]],
    check: async ({ echo }) =>
      expect(await echo('/')).toMatchObject({ pod: CLUSTER_IP, headers: { host: 'inner.test' } }),
  },
  {
    title: 'a mirror gets a copy, but not in another namespace',
    community: { 'mirror-target': 'http://b.default.svc.cluster.local$request_uri' },
    ingresses: [
      {
        community: {
          'mirror-target': 'http://c/copy',
          'mirror-host': 'copy.test',
          'mirror-request-body': 'off',
        },
        paths: [['/bare', 'a']],
      },
      { community: { 'mirror-target': 'http://a.other.svc$request_uri' }, paths: [['/foreign', 'a']] },
    ],
    async check({ answer, recorded, host, told }) {
      for (const path of ['/foreign', '/x?y', '/bare'])
        expect(await answer(path, { method: 'POST', body: 'text', headers: { 'x-record': host } })).toBe('a');
      await eventually(async () =>
        expect(
          (await recorded())
            .map(({ pod, url, body, headers }) => `${pod.at(-1)} ${headers.host} ${url} ${body}`)
            .filter((line) => !line.startsWith('1'))
            .sort(),
        ).toEqual(['2 b.default.svc.cluster.local /x?y text', '3 copy.test /copy ']),
      );
      await told(2, 'AddedOrUpdatedWithWarning', 'no targetGrants entry of other/a for default');
    },
  },
  {
    title: 'a canary by header, cookie and weight, in that order',
    community: { 'rewrite-target': '/to' },
    ingresses: [
      canary({ 'canary-by-header': 'X-Canary', 'canary-by-cookie': 'my-canary', 'canary-weight': '0' }),
    ],
    async check({ answer, echo }) {
      const [always, never] = ['always', 'never'].map((value) => ({
        header: { 'x-canary': value },
        cookie: { cookie: `a=1; my-canary=${value}` },
      }));
      const sent = [
        {},
        always.header,
        always.cookie,
        { ...never.header, ...always.cookie },
        { ...always.header, ...never.cookie },
        { cookie: 'not-my-canary=always' },
      ];
      expect(await Promise.all(sent.map((headers) => answer('/', { headers })))).toEqual([...'abbaba']);
      expect((await echo('/x', { headers: always.header })).url).toBe('/to');
    },
  },
  {
    title: 'a canary by the value of a header, or its pattern',
    paths: [
      ['/', 'a'],
      ['/pattern', 'a'],
    ],
    ingresses: [
      canary({ 'canary-by-header': 'Region', 'canary-by-header-value': 'eu "$1"' }),
      canary(
        { 'canary-by-header': 'Region', 'canary-by-header-pattern': '^(us|ca)-' },
        { paths: [['/pattern', 'c']] },
      ),
    ],
    check: async ({ answer }) =>
      expect(
        await Promise.all(
          [
            ['/', 'eu "$1"'],
            ['/', 'always'],
            ['/pattern', 'ca-1'],
            ['/pattern', 'eu'],
          ].map(([url, region]) => answer(url, { headers: { region } })),
        ),
      ).toEqual([...'baca']),
  },
  {
    title: 'a canary takes its share, and none while it has no endpoints',
    paths: [
      ['/', 'a'],
      ['/all', 'a'],
      ['/empty', 'a'],
    ],
    ingresses: [
      canary({ 'canary-weight': '300', 'canary-weight-total': '1000' }),
      canary({ 'canary-weight': '100' }, { paths: [['/all', 'b']] }),
      canary({ 'canary-weight': '100' }, { paths: [['/empty', 'empty']] }),
    ],
    async check({ answers, inTurn }) {
      // Six standard deviations either way.
      const count = (await inTurn(6, () => answers(...Array(20).fill('/'))))
        .flat()
        .filter((name) => name === 'b').length;
      expect([count > 6, count < 67, ...(await answers('/all', '/empty'))]).toEqual([true, true, 'b', 'a']);
    },
  },
  {
    title: "a canary is behind its Ingress's guard, and needs the right to the host",
    isOlder: true,
    community: { 'auth-secret': 'auth-file' },
    ingresses: [
      canary({ 'canary-weight': '100' }),
      { isOlder: true, paths: [['/open', 'a']] },
      canary({ 'canary-weight': '100' }, { namespace: 'other', paths: [['/open', 'a']] }),
      canary({ 'canary-weight': '100', 'whitelist-source-range': '10.0.0.1' }, { paths: [['/open', 'b']] }),
      canary({ 'canary-weight': 'half' }, { paths: [['/open', 'b']] }),
    ],
    async check({ answers, told }) {
      expect(await answers('/', '/open')).toEqual([401, 'a']);
      await told(3, 'Rejected', 'belongs to namespace default', 'other');
      await told(4, 'Rejected', 'asks for a guard');
    },
  },
  {
    title: 'a client with an affinity cookie stays on its side of a canary, unless that is turned off',
    community: { affinity: 'cookie' },
    paths: [
      ['/', 'a'],
      ['/legacy', 'a'],
    ],
    ingresses: [
      canary({ 'canary-by-header': 'canary', 'affinity-canary-behavior': 'sticky' }),
      canary(
        { 'canary-by-header': 'canary', 'affinity-canary-behavior': 'legacy' },
        { paths: [['/legacy', 'b']] },
      ),
    ],
    async check({ header, answer }) {
      const cookieFrom = async (url, side) =>
        (await header('set-cookie', url, { headers: { canary: side } }))
          .map((each) => each.split(';')[0])
          .join('; ');
      expect(await answer('/', { headers: { cookie: await cookieFrom('/', 'always') } })).toBe('b');
      expect(
        await answer('/', { headers: { cookie: await cookieFrom('/', 'never'), canary: 'always' } }),
      ).toBe('a');
      expect(await answer('/legacy', { headers: { cookie: await cookieFrom('/legacy', 'always') } })).toBe(
        'a',
      );
    },
  },
];
