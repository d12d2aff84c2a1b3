import { expect } from '@jest/globals';
import { eventually } from '../../support/eventually.ts';
import { backend, echoed, secretOf, serviceAt, signedIn } from '../../support/nginx.ts';
import { CLUSTER_IP } from '../../support/pod-network.ts';
import { client, reply, SERVICES, SESSION } from './cases.ts';
import { sharedCases } from './transport.ts';

const numbered = (all, service = 'a') =>
  all.map((org, position) => ({ org, paths: [[`/${position}`, service]] }));
const policy = (name, spec) => ({ apiVersion: 'k8s.nginx.org/v1', kind: 'Policy', metadata: { name }, spec });

export const cases = [
  ...sharedCases('org'),
  {
    title: 'expressions, rewrites and app-root',
    org: { 'path-regex': 'case_sensitive', 'rewrite-target': '/drinks/$2/$1', 'app-root': '/menu' },
    paths: [['/menu/([^/]+)/([^/]+)', 'a', 'ImplementationSpecific']],
    ingresses: [{ org: { rewrites: 'serviceName=b rewrite=/leaves/' }, paths: [['/tea', 'b']] }],
    check: async ({ echo, answers }) =>
      expect([
        (await echo('/menu/a/b')).url,
        (await echo('/tea/x')).url,
        ...(await answers('/MENU/a/b', '/')),
      ]).toEqual(['/drinks/b/a', '/leaves/x', 404, 302]),
  },
  {
    title: 'each Service has its own protocol',
    org: {
      'ssl-services': 'secure',
      'grpc-services': 'grpc',
      'websocket-services': 'a',
      'use-cluster-ip': 'true',
    },
    paths: [
      ['/secure', 'secure'],
      ['/grpc', 'grpc'],
      ['/a', 'a'],
      ['/b', 'b'],
      ['/virtual', 'virtual', 'Prefix', 3000],
    ],
    async check({ echo, net, host }) {
      expect(await Promise.all(['/secure', '/grpc', '/virtual'].map((url) => echo(url)))).toMatchObject([
        { port: 3443 },
        { httpVersion: '2.0' },
        { pod: CLUSTER_IP },
      ]);
      const socket = await net.upgraded(host, '/a');
      expect([await echoed(socket).finally(() => socket.destroy()), await net.upgraded(host, '/b')]).toEqual([
        'ping',
        200,
      ]);
    },
  },
  {
    title: "a minion has its master's headers, HSTS and password, unless it says otherwise",
    tls: true,
    paths: [],
    org: {
      'mergeable-ingress-type': 'master',
      'kube-weir.dev/minion-namespaces': 'other',
      'proxy-set-headers': 'X-Master: one, X-Both: master, X-Passed',
      'add-header': 'X-Added: https://a.test: always, X-Good: yes',
      'proxy-hide-headers': 'X-Secret',
      'proxy-pass-headers': 'Server',
      'basic-auth-secret': 'users',
      'basic-auth-realm': 'Cafe',
      hsts: 'true',
      'hsts-max-age': '60',
      'hsts-include-subdomains': 'false',
      'hsts-behind-proxy': 'true',
      'ssl-redirect': 'false',
    },
    ingresses: [
      {
        namespace: 'other',
        org: { 'mergeable-ingress-type': 'minion', 'proxy-set-headers': 'X-Both: minion' },
      },
      { org: { 'mergeable-ingress-type': 'minion', 'add-header-inherit': 'off' }, paths: [['/bare', 'a']] },
    ],
    async check({ get, header }) {
      const sent = { ...signedIn('ann:one').headers, 'x-passed': 'on', 'x-forwarded-proto': 'https' };
      const { headers, echo } = await get(
        '/',
        reply({ status: 500, headers: { 'x-secret': 'x', server: 'own' } }, sent),
      );
      expect(echo.headers).toMatchObject({ 'x-master': 'one', 'x-both': 'minion', 'x-passed': 'on' });
      expect(
        ['x-added', 'x-good', 'x-secret', 'server', 'strict-transport-security'].map((name) => headers[name]),
      ).toEqual(['https://a.test', undefined, undefined, 'own', 'max-age=60']);
      expect([await header('x-added', '/bare', { headers: sent }), await header('www-authenticate')]).toEqual(
        [undefined, 'Basic realm="Cafe"'],
      );
    },
  },
  {
    title: 'redirect-to-https and server-tokens',
    org: { 'redirect-to-https': 'true', 'http-redirect-code': '307', 'server-tokens': 'True' },
    check: async ({ get }) =>
      expect(await get('/', { headers: { 'x-forwarded-proto': 'http' } })).toMatchObject({
        status: 307,
        headers: { server: expect.stringMatching(/^nginx\/1/) },
      }),
  },
  {
    title: 'custom-http-errors keeps the status, and takes the body from the default backend',
    org: { 'custom-http-errors': '404, 5xx' },
    defaultBackend: backend('errors'),
    check: async ({ get, inTurn }) =>
      expect(await inTurn(2, (position) => get('/', reply({ status: [507, 400][position] })))).toMatchObject([
        { status: 507, echo: { port: 3001, headers: { 'x-code': '507' } } },
        { status: 400, echo: { port: 3000 } },
      ]),
  },
  {
    title: 'how endpoints are chosen, kept and left out',
    objects: serviceAt('failing', [SERVICES.a, SERVICES.b]),
    ingresses: [
      ...numbered(
        [
          { 'sticky-cookie-services': 'serviceName=pair id expires=1h path=/0 httponly samesite=lax' },
          { 'lb-method': 'ip_hash' },
        ],
        'pair',
      ),
      { org: { keepalive: '0' }, paths: [['/unkept', 'a']] },
      { org: { 'max-conns': '1' }, paths: [['/one', 'a']] },
      {
        org: { 'max-fails': '1', 'fail-timeout': '1h', 'proxy-next-upstream': 'http_503' },
        paths: [['/failing', 'failing']],
      },
    ],
    async check({ get, answer, echo, inTurn, hold, release }) {
      const [cookie] = (await get('/0')).headers['set-cookie'];
      expect(cookie.toLowerCase()).toMatch(/^id=\w+; .*max-age=3600; httponly; samesite=lax; path=\/0$/);
      for (const url of ['/0', '/1'])
        expect(
          new Set(await inTurn(8, () => answer(url, { headers: { cookie: cookie.split(';')[0] } }))).size,
        ).toBe(1);
      expect(new Set(await inTurn(6, async () => (await echo('/unkept')).peerPort)).size).toBe(6);
      const { response } = await hold('/one');
      expect(await answer('/one')).toBe(503);
      await Promise.all([release(), response]);
      await inTurn(2, () => answer('/failing', reply({ status: 503, onlyFrom: SERVICES.a })));
      expect(await inTurn(6, () => answer('/failing'))).toEqual([...'bbbbbb']);
    },
  },
  {
    title: 'rate limits',
    ingresses: numbered(
      [
        { 'limit-req-zone-size': '64k', 'limit-req-log-level': 'info' },
        { 'limit-req-burst': '2', 'limit-req-no-delay': 'true', 'limit-req-reject-code': '420' },
        { 'limit-req-burst': '1', 'limit-req-delay': '1' },
        { 'limit-req-dry-run': 'true' },
        { 'limit-req-key': '${arg_n}' },
      ].map((each) => ({ 'limit-req-rate': '1r/m', ...each })),
    ),
    async check({ answer, inTurn, weir, host }) {
      expect(
        await inTurn(5, async (position) =>
          (await inTurn(4, (n) => answer(`/${position}?n=${n % 2}`))).join(' '),
        ),
      ).toEqual(['a 429 429 429', 'a a a 420', 'a a 429 429', 'a a a a', 'a a 429 429']);
      const logged = (path) =>
        weir.logs.some(({ nginx = '' }) => nginx.includes(host) && nginx.includes(`GET ${path}`));
      await eventually(async () => (await answer('/1')) && logged('/1'));
      expect(logged('/0')).toBe(false);
    },
  },
  {
    title: 'listen-ports keeps a host off the usual ports, and the usual hosts off its own',
    tls: true,
    org: { 'listen-ports': '8001', 'listen-ports-ssl': '8444, 9999', 'ssl-redirect': 'false' },
    async check({ answers, net, host, told }) {
      expect(await answers('/', 'https://HOST')).toEqual([404, 404]);
      expect(
        await Promise.all(
          [`http://${host}`, `https://${host}`, 'http://echo.test'].map((url) => net.extra.status(url)),
        ),
      ).toEqual([200, 200, 404]);
      await told(0, 'AddedOrUpdatedWithWarning', '--nginx-extra-https-ports');
    },
  },
  {
    title: 'Policies',
    objects: (net) => [
      secretOf('pod-ca', 'default', 'nginx.org/ca', { 'ca.crt': net.podAuthority.cert }),
      policy('office', { accessControl: { allow: ['10.0.0.0/8'] } }),
      policy('cors', { cors: { allowOrigin: ['https://a.test'], allowMethods: ['GET'] } }),
      policy('sso', {
        externalAuth: {
          authURI: '/oauth2/auth',
          authServiceName: 'default/auth',
          authSigninURI: '/oauth2/start',
        },
      }),
      policy('egress', {
        egressMTLS: { tlsSecret: 'to-pods', trustedCertSecret: 'pod-ca', verifyServer: true, sslName: 'pod' },
      }),
      policy('mtls', { ingressMTLS: { clientCertSecret: 'client-ca' } }),
      policy('waf', { waf: { enable: true } }),
    ],
    ingresses: [
      ...numbered(['office', 'default/cors', 'sso', 'waf', 'absent'].map((policies) => ({ policies }))),
      { org: { policies: 'egress', 'ssl-services': 'secure' }, paths: [['/egress', 'secure']] },
      { on: 'mtls.HOST', tls: true, org: { policies: 'mtls' } },
    ],
    async check({ answers, answer, header, echo, told }) {
      expect(await answers('/0', '/1', '/2', '/3', '/4', 'https://mtls.HOST')).toEqual([
        403,
        'a',
        302,
        503,
        503,
        400,
      ]);
      expect(
        await header('access-control-allow-origin', '/1', { headers: { origin: 'https://a.test' } }),
      ).toBe('https://a.test');
      expect([await answer('/2', { headers: SESSION }), await header('x-seen', '/oauth2/start')]).toEqual([
        'a',
        expect.stringContaining('/oauth2/start'),
      ]);
      expect([
        (await echo('/egress')).tls.client,
        await answer('https://mtls.HOST', { tls: { cert: client.cert, key: client.key } }),
      ]).toEqual(['ann', 'a']);
      await told(4, 'Rejected', 'Policy default/absent does not exist');
    },
  },
];
