import { describe, expect, test } from '@jest/globals';
import { hostEntriesOf } from '../../../../src/reconcilers/ingress/nginx/plan/host-entries.ts';
import { differencesIn } from '../../../../src/reconcilers/ingress/nginx/plan/differences.ts';
import { parseConfigMap } from '../../../../src/reconcilers/ingress/nginx/dialects/config-map.ts';
import { DEFAULT_GLOBALS as BY_DIALECT } from '../../../../src/reconcilers/ingress/nginx/model/globals.ts';
import { parseIngress } from '../../../../src/reconcilers/ingress/nginx/plan/parse-ingress.ts';
import { routesOf } from '../../../../src/reconcilers/ingress/nginx/plan/routes.ts';
import { resolveHostOwner } from '../../../../src/reconcilers/ingress/nginx/plan/ownership.ts';
import { master, minion, route } from '../../../support/nginx.ts';

const DEFAULT_GLOBALS = BY_DIALECT['nginx.org'];
const COMMUNITY = 'nginx.ingress.kubernetes.io/';
const HOST = 'cafe.test';
const root = [['Prefix', '/', 'web']];
const annotated = (annotations, paths = root) => parseIngress(route('a', HOST, paths, { annotations }));

/** Earlier Ingresses are older. */
function plan(
  ingresses,
  { previous = undefined, minionNamespaces = [], grants = [], earlier = [], overLimit = undefined } = {},
) {
  const stamped = ingresses.map((each, age) => ({
    ...each,
    metadata: { uid: each.metadata.name, creationTimestamp: `200${age}`, ...each.metadata },
  }));
  const entries = hostEntriesOf(HOST, stamped, parseIngress, { previous, overLimit });
  const ownership = resolveHostOwner(HOST, entries, { minionNamespaces, grants }, earlier);
  const { routes, warnings } = routesOf(ownership, DEFAULT_GLOBALS);
  return {
    entries,
    targets: routes.map(({ target }) => target),
    table: Object.fromEntries(
      routes.map(({ match, target }) => [`${match.type} ${match.path}`.trim(), target?.service ?? 503]),
    ),
    unserved: Array.from(ownership.unserved.keys(), ({ ingress }) => ingress.metadata.name),
    warnings: warnings.map(([, { message }]) => message),
  };
}

describe('annotations', () => {
  test.each([
    [
      'proxy-read-timeout',
      [' 90 ', '90s', '1m30s', '1m 30s', '90S\r\n', '90000ms', '90 s'],
      { readTimeout: 90_000 },
    ],
    ['proxy-read-timeout', ['1d', '24h'], { readTimeout: 86_400_000 }],
    ['client-max-body-size', ['8m', '8M', ' 8 m\n', '8192k'], { maxBodySize: 8 << 20 }],
    ['proxy-buffer-size', ['16k', ' 16 K', '16384'], { bufferSize: 16_384 }],
    ['proxy-buffers', ['8 1m', ' 8  1024K\n'], { bufferCount: 8, bodyBuffersSize: 1 << 20 }],
    ['hsts', ['true', 'True', ' TRUE\n', '1', 'On'], { hsts: true }],
    ['lb-method', ['random two', ' Random  TWO '], { balancing: 'random two' }],
    ['ssl-services', ['a,b', ' A , b,\n'], { tlsServices: ['a', 'b'] }],
    [
      'rewrites',
      ['serviceName=a rewrite=/X', ' servicename=a  rewrite=/X;\n'],
      { prefixRewrites: new Map([['a', '/X']]) },
    ],
    [
      `${COMMUNITY}whitelist-source-range`,
      ['10.0.0.0/8,::1', ' 10.0.0.0/8 ,\r\n::1,'],
      { allow: ['10.0.0.0/8', '::1'] },
    ],
    [`${COMMUNITY}backend-protocol`, ['HTTPS', ' https'], { protocol: 'https' }],
    [
      `${COMMUNITY}configuration-snippet`,
      ['deny all;', '# no\r\n  deny\t"all" ;\r\n'],
      { accessRules: [{ action: 'deny', range: 'all' }] },
    ],
    [`${COMMUNITY}configuration-snippet`, ['', ' \n', '# nothing'], {}],
  ])('%s is the same however it is typed: %j', (name, texts, expected) => {
    for (const text of texts) expect(annotated({ [name]: text }).routing.options).toEqual(expected);
  });

  test.each([
    ['proxy-read-timeout', '1M', 'ambiguous'],
    ['proxy-read-timeout', '1 0s', 'must be a duration'],
    ['proxy-read-timeout', '99999d', 'at most 24d'],
    ['client-max-body-size', '1mb', 'must be a size'],
    ['proxy-buffer-size', '1g', 'must be from 1k'],
    ['proxy-buffers', '16k', 'a number and a size'],
    ['proxy-buffers', '9999 1m', 'in all'],
    ['hsts', 'maybe', 'true or false'],
    ['lb-method', 'hash $nonesuch', 'must be round_robin'],
    ['basic-auth-realm', 'off', 'must not be'],
    ['basic-auth-realm', '$host', 'must not contain'],
    ['basic-auth-secret', '', 'lower-case'],
    ['basic-auth-secret', 'other/users', 'its own namespace'],
    ['rewrites', 'a=/b', 'must look like'],
    ['location-snippets', 'deny all', 'needs a ;'],
    ['location-snippets', 'add_header A b\nadd_header C d;', 'lacks its ;'],
    ['location-snippets', 'add_header A "b;', 'stray "'],
    ['location-snippets', 'if ($a) { return 403; }', '"if" is not supported'],
    ['location-snippets', 'proxy_set_header Transfer-Encoding chunked;', 'frames the message'],
    ['location-snippets', 'add_header A "b\\r\\nC: d";', 'control character'],
    ['location-snippets', 'return 301 https://a$1;', 'not a supported variable'],
  ])('%s: %j is refused', (name, text, why) => {
    expect(annotated({ [name]: text }).routing.message).toMatch(new RegExp(`^nginx.org/${name}: .*${why}`));
  });

  test.each([
    'nginx.org/not-invented-yet',
    'nginx.org/limit-req-scale',
    ...[
      'enable-modsecurity',
      'modsecurity-snippet',
      'ssl-passthrough',
      'stream-snippet',
      'global-rate-limit',
      'auth-urls',
    ].map((name) => COMMUNITY + name),
    'nginx.com/jwt-key',
    'nginx.com/policies',
    'appprotect.f5.com/app-protect-enable',
    'appprotectdos.f5.com/app-protect-dos-resource',
    'ingress.kubernetes.io/secure-verify-ca-secret',
  ])('%s refuses its Ingress by name, in any letter case', (name) => {
    for (const written of [name, name.toUpperCase()])
      expect(annotated({ [written]: 'true' }).routing.message).toContain(name);
  });

  test('what restricts nothing is named and ignored, and what is switched off passes', () => {
    const { routing, notes } = annotated({
      'upstream-zone-size': '1m',
      [`${COMMUNITY}ssl-passthrough`]: 'false',
      'cert-manager.io/issuer': 'a',
    });
    expect([routing.message, notes]).toEqual([
      undefined,
      [expect.stringMatching(/^nginx.org.upstream-zone-size has no effect/)],
    ]);
  });

  test.each([
    [{ 'ssl-redirect': 'true', [`${COMMUNITY}ssl-redirect`]: 'false' }],
    [{ 'path-regex': 'case_sensitive', [`${COMMUNITY}use-regex`]: 'true' }],
    [{ 'basic-auth-secret': 'a', [`${COMMUNITY}auth-secret`]: 'b' }],
    [{ 'ssl-services': 'web', [`${COMMUNITY}backend-protocol`]: 'HTTP' }],
    [{ 'client-max-body-size': '1m', 'location-snippets': 'client_max_body_size 2m;' }],
    [{ [`${COMMUNITY}whitelist-source-range`]: '::1', 'location-snippets': 'allow all;' }],
    [
      {
        [`${COMMUNITY}whitelist-source-range`]: '::1',
        'ingress.kubernetes.io/whitelist-source-range': '::2',
      },
    ],
  ])('%j disagree', (annotations) => {
    expect(annotated(annotations).routing.message).toContain('disagree');
  });

  test.each(['nginx.org/hsts', 'ingress.kubernetes.io/ssl-redirect', 'nginx.ingress.kubernetes.io/canary'])(
    '%s cannot be turned off by a second spelling',
    (name) => {
      expect(annotated({ [name.toUpperCase()]: 'false', [name]: 'true' }).routing.message).toContain(name);
    },
  );

  test('too many headers are refused', () => {
    expect(annotated({ 'location-snippets': 'add_header A b;'.repeat(101) }).routing.message).toContain(
      'At most 100 headers',
    );
  });

  test('ssl-redirect beats its older spelling', () => {
    const old = { 'ingress.kubernetes.io/ssl-redirect': 'false' };
    expect(annotated(old).routing.options).toEqual({ sslRedirect: false });
    expect(annotated({ ...old, 'ssl-redirect': 'true' }).routing.options).toEqual({ sslRedirect: true });
  });
});

test.each([
  [
    route('a', HOST, [], { defaultBackend: { resource: { kind: 'Bucket', name: 'b' } } }),
    'must be a Service',
  ],
  [route('a', HOST, [['Prefix', `/${'a'.repeat(254)}`, 'web']]), 'longer than 254 bytes'],
  [route('a', HOST, [['Prefix', '/a%0a', 'web']]), 'control character'],
  [
    route('a', HOST, [['Prefix', '/(', 'web']], { annotations: { 'path-regex': 'case_sensitive' } }),
    'not a regular expression',
  ],
  [
    route('a', HOST, [['Prefix', '/(?<host>.)', 'web']], { annotations: { 'path-regex': 'case_sensitive' } }),
    'may only use',
  ],
  [
    route('a', HOST, root, { annotations: { 'mergeable-ingress-type': 'master' } }),
    'A master must have no paths',
  ],
  [master('a', HOST, { rules: [{ host: HOST }, { host: 'b.test' }] }), 'exactly one rule'],
  [minion('a', HOST, []), 'must have a path'],
  [minion('a', HOST, root, { secret: 'tls' }), 'spec.tls'],
])('malformed Ingress %# is refused', (ingress, why) => {
  expect(parseIngress(ingress).routing.message).toContain(why);
});

describe('a host', () => {
  const plain = (name, options = {}) => route(name, HOST, [['Prefix', '/', name]], options);
  const at = (name, path, options = {}) => minion(name, HOST, [['Prefix', path, name]], options);

  const guest = { namespace: 'guest' };
  const auth = { annotations: { 'basic-auth-secret': 'users' } };
  const only = (name, type, path, options = {}) => route(name, HOST, [[type, path, name]], options);
  const grants = [{ groups: ['*.test'], namespaces: ['guest'] }];

  test('goes to the namespace of the oldest, and on a tie to that of the greater uid', () => {
    expect(plan([plain('a'), plain('b', guest)])).toMatchObject({
      table: { elements: 'default/a' },
      unserved: ['b'],
    });
    const sameAge = [plain('a'), plain('b', guest)].map((each) => ({
      ...each,
      metadata: { ...each.metadata, creationTimestamp: '2000' },
    }));
    expect(plan(sameAge).unserved).toEqual(['a']);
  });

  test('stays with an earlier owner for as long as any of its Ingresses names it', () => {
    const earlier = ['gone', 'guest'];
    expect(plan([plain('a'), plain('b', guest)], { earlier }).table).toEqual({ elements: 'guest/b' });
    expect(plan([plain('a'), at('b', '/b', guest)], { earlier }).table).toEqual({ 'elements /b': 503 });
    expect(plan([plain('a')], { earlier }).table).toEqual({ elements: 'default/a' });
  });

  test('is shared in its namespace, and with a granted one, which can neither take nor close a path', () => {
    const ingresses = [
      plain('older', { ...guest, ...auth }),
      plain('a'),
      only('b', 'Prefix', '/b', auth),
      only('c', 'Exact', '/b'),
      only('g', 'Prefix', '/g', guest),
    ];
    const own = { elements: 'default/a', 'elements /b': 'default/b', 'exact /b': 'default/c' };
    expect(plan(ingresses, { earlier: ['default'] }).table).toEqual(own);
    expect(plan(ingresses, { earlier: ['default'], grants }).table).toEqual({
      ...own,
      'elements /g': 'guest/g',
    });
  });

  test.each([
    [{}, {}, 'default/a'],
    [auth, {}, 'default/a'],
    [auth, auth, 'default/a'],
    [{}, auth, 503],
    [auth, { annotations: { 'basic-auth-secret': 'admins' } }, 503],
    [auth, { annotations: { policies: 'waf' } }, 503],
    [{}, { annotations: { 'lb-method': '?' } }, 'default/a'],
  ])(
    'with a path that one has with %j and a younger asks for with %j, answers %s',
    (older, younger, expected) => {
      expect(plan([plain('a', older), plain('b', younger)]).table).toEqual({ elements: expected });
    },
  );

  test('gives a contested path the redirect that the loser asks for', () => {
    const { targets } = plan([plain('a', { annotations: { 'ssl-redirect': 'false' } }), plain('b')]);
    expect(targets).toMatchObject([{ options: { sslRedirect: true } }]);
  });

  test('takes TLS only from its owner, and does not serve a guest in the clear', () => {
    const ingresses = [plain('a'), only('g', 'Prefix', '/g', { ...guest, secret: 'tls' })];
    expect(plan(ingresses, { grants }).table).toEqual({ elements: 'default/a', 'elements /g': 503 });
  });

  test('is closed to the neighbours of a guarded Ingress that is over a limit', () => {
    const overLimit = new Map([['default/b', 'too big']]);
    expect(plan([plain('a'), only('b', 'Prefix', '/b')], { overLimit }).table).toEqual({
      elements: 'default/a',
    });
    expect(plan([plain('a'), only('b', 'Prefix', '/b', auth)], { overLimit }).table).toEqual({
      elements: 503,
    });
  });

  test('answers 503 while its owner is refused, minions and all', () => {
    const annotations = { policies: 'waf' };
    expect(plan([plain('a', { annotations }), plain('b')]).table).toEqual({ elements: 503 });
    expect(plan([master('m', HOST, { annotations }), at('tea', '/tea')])).toMatchObject({
      table: { elements: 503 },
      unserved: ['tea'],
    });
  });

  test('is not taken by a minion with a mistyped role', () => {
    const typo = at('tea', '/tea', { annotations: { 'mergeable-ingress-type': 'minon' } });
    expect(plan([typo, master('m', HOST), at('all', '/')]).table).toEqual({
      'elements /tea': 503,
      elements: 'default/all',
    });
  });

  test('gives a contested path to the older minion, and the younger keeps the rest', () => {
    const younger = minion('b', HOST, [
      ['Prefix', '/tea/', 'b'],
      ['Exact', '/tea', 'b'],
      ['Prefix', '/cake', 'b'],
    ]);
    const { table, warnings } = plan([master('m', HOST), at('z', '/tea'), younger]);
    expect(table).toEqual({ 'elements /tea': 'default/z', 'elements /cake': 'default/b' });
    expect(warnings).toEqual(['Path /tea/ belongs to default/z', 'Path /tea belongs to default/z']);
  });

  test("lets another namespace's minion neither serve nor block a path, unless the config allows it", () => {
    const ingresses = [
      master('m', HOST),
      at('a', '/a', { namespace: 'guest' }),
      at('b', '/b', { namespace: 'guest', annotations: { hsts: '?' } }),
    ];
    expect(plan(ingresses).table).toEqual({});
    for (const name of ['guest', '*'])
      expect(plan(ingresses, { minionNamespaces: [name] }).table).toEqual({
        'elements /a': 'guest/a',
        'elements /b': 503,
      });
  });

  test('has minions inherit tuning and protection, and override only the tuning', () => {
    const inherited = {
      'proxy-read-timeout': '5s',
      'client-max-body-size': '2m',
      hsts: 'true',
      'basic-auth-secret': 'users',
      'ssl-services': 'tea',
    };
    const own = {
      'client-max-body-size': '3m',
      hsts: 'false',
      'ssl-redirect': 'false',
      'redirect-to-https': 'true',
    };
    const { targets } = plan([
      master('m', HOST, { annotations: inherited }),
      at('tea', '/tea', { annotations: own }),
    ]);
    expect(targets).toMatchObject([
      {
        options: {
          protocol: 'http',
          basicAuth: { secret: 'default/users' },
          readTimeout: 5000,
          maxBodySize: 3 << 20,
          hsts: true,
          sslRedirect: true,
          redirectToHttps: true,
        },
      },
    ]);
  });

  test.each([
    [{}, {}, 'default/a'],
    [{ annotations: { 'basic-auth-secret': 'users' } }, {}, 'default/a'],
    [{}, { annotations: { 'basic-auth-secret': 'users' } }, 503],
    [
      { annotations: { 'basic-auth-secret': 'users' } },
      { annotations: { 'basic-auth-secret': 'admins' } },
      503,
    ],
    [{ annotations: { 'ssl-redirect': 'false' } }, {}, 503],
    [{}, { secret: 'tls' }, 503],
  ])('that was served with %j, and has a bad edit with %j, answers %s', (before, now, expected) => {
    const { entries } = plan([plain('a', before)]);
    const edited = plain('a', { ...now, annotations: { ...now.annotations, 'lb-method': '?' } });
    expect(plan([edited], { previous: entries }).table).toEqual({ elements: expected });
  });
});

describe('the ConfigMap', () => {
  const name = { namespace: 'edge', name: 'config' };
  const read = (data, last = undefined) =>
    parseConfigMap('nginx.org', name, data && { metadata: name, data }, last);

  test('a malformed value stays as it was, and holds new replicas only if it guards', () => {
    const { globals, patches } = read({ hsts: 'True\n', 'proxy-read-timeout': '5s' });
    expect(read({ hsts: 'true', 'proxy-read-timeout': 'x' }, patches)).toMatchObject({
      globals,
      isUnsafe: false,
    });
    expect(read({ hsts: 'x', 'proxy-read-timeout': '5s' }, patches)).toMatchObject({
      globals,
      isUnsafe: true,
    });
    expect(read(undefined, patches)).toMatchObject({ globals, isUnsafe: true });
    expect(read({}, patches)).toMatchObject({ globals: DEFAULT_GLOBALS, errors: [] });
  });

  test.each([
    'http-snippets',
    'main-template',
    'ssl-protocols',
    'server-snippets',
    'limit-req-rate',
    'whitelist-source-range',
    'global-auth-url',
  ])('%s holds new replicas', (key) => {
    expect(read({ [key]: 'x' })).toMatchObject({
      isUnsafe: true,
      errors: [{ message: expect.stringContaining(key) }],
    });
  });

  test.each([
    { 'set-real-ip-from': '10.0.0.0/8; injected on' },
    { 'set-real-ip-from': 'lb.example.com' },
    { 'real-ip-header': 'a; injected on' },
  ])('%j is not taken', (data) => {
    expect(read(data)).toMatchObject({ globals: DEFAULT_GLOBALS, isUnsafe: true });
  });
});

test.each([
  [route('a', HOST, [...root, ['Exact', '/a', 'web'], ['ImplementationSpecific', '/b', 'web']]), []],
  [route('a', HOST, [['Prefix', '/a/', 'web']]), ['Prefix /a/ serves /a, and no longer redirects it']],
  [
    route('a', HOST, [['Prefix', '/', 'web']], { annotations: { rewrites: 'serviceName=web rewrite=/x' } }),
    [expect.stringContaining('one slash')],
  ],
])('Ingress %# differs from upstream where it should', (ingress, expected) => {
  const parsed = parseIngress(ingress);
  expect(differencesIn({ ingress, parsed }, parsed.routing, DEFAULT_GLOBALS)).toEqual(expected);
});
