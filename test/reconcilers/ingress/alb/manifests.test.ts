import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { throwError } from 'rxjs';
import { checkAlb } from '../../../../src/reconcilers/ingress/alb/check.ts';
import { balancerName, targetGroupName } from '../../../../src/reconcilers/ingress/alb/names.ts';
import { Secret, TerminalError } from '../../../../src/streams/index.ts';
import {
  albClass,
  albIngress,
  albService,
  classParams,
  HTTP_AND_HTTPS,
  HTTPS,
  oidc,
  oidcSecret,
} from '../../../support/alb-fixtures.ts';
import { subnet } from './strict-aws.ts';
import { createWorld } from './world.ts';

const CERTIFICATE = { 'certificate-arn': 'arn:certificate/a' };
const JWT = { jwksEndpoint: 'https://idp.example.com/keys', issuer: 'idp' };
let world, aws;
beforeEach(() => ({ aws } = world = createWorld()) && undefined);
afterEach(() => world.stop());

const patterns = () =>
  aws.rules
    .toSorted((a, b) => a.Priority - b.Priority)
    .map(({ Conditions }) => Conditions.at(-1).PathPatternConfig);
function withPaths(annotations, ...paths) {
  const ingress = albIngress('a', annotations);
  const [{ backend }] = ingress.spec.rules[0].http.paths;
  ingress.spec.rules[0].http.paths = paths.map(([pathType, path]) => ({ pathType, path, backend }));
  return ingress;
}

test("names are upstream's", () => {
  expect(balancerName({ cluster: '', name: 'explicit-group' }, 'internal')).toBe(
    'k8s-explicitgroup-5bf9e53c23',
  );
  expect(balancerName({ cluster: '', name: 'awesome-ns/ing-1' }, 'internet-facing')).toBe(
    'k8s-awesomen-ing1-43b698093c',
  );
  expect(
    targetGroupName('ns-1', 'name-1', ['ns-1', 'name-1', 'my-uuid', 'http', 8080, 'ip', 'HTTP', 'HTTP1']),
  ).toBe('k8s-ns1-name1-2c37289a00');
});

test('within an entry, Exact comes first, then Prefix by length, then the rest as written', async () => {
  await world.apply(
    withPaths({}, ['ImplementationSpecific', '/z*'], ['Prefix', '/'], ['Prefix', '/long/'], ['Exact', '/e']),
  );
  expect(patterns().map(({ Values }) => Values.join())).toEqual(['/e', '/long,/long/*', '/*', '/z*']);
});

test('a path can be a regular expression', async () => {
  await world.apply(withPaths({ 'use-regex-path-match': 'T' }, ['ImplementationSpecific', '/^/v[0-9]+']));
  expect(patterns()).toEqual([{ RegexValues: ['^/v[0-9]+'] }]);
});

test('actions and conditions are read in any letter case, and settle', async () => {
  const weighted = [
    { ServiceName: 'web', ServicePort: '80', Weight: 80 },
    { serviceName: 'api', servicePort: 'http', weight: 20 },
  ];
  const annotations = {
    'actions.split': {
      Type: 'Forward',
      ForwardConfig: {
        TargetGroups: weighted,
        TargetGroupStickinessConfig: { Enabled: true, DurationSeconds: 60 },
      },
    },
    'actions.away': {
      TYPE: 'redirect',
      redirectconfig: { host: 'b.example.com', port: 8080, statusCode: 'http_302' },
    },
    'actions.teapot': {
      type: 'fixed-response',
      fixedResponseConfig: { statusCode: '418', messageBody: 'ref:LoadBalancer' },
    },
    'conditions.teapot': [{ Field: 'host-header', HostHeaderConfig: { Values: ['tea.example.com'] } }],
    'conditions.api': [
      { field: 'source-ip', sourceIpConfig: { values: ['10.1.2.3/8'] } },
      { field: 'http-header', httpHeaderConfig: { httpHeaderName: 'X-Beta', values: ['on'] } },
    ],
  };
  const paths = {
    '/s': 'split:use-annotation',
    '/a': 'away:use-annotation',
    '/t': 'teapot:use-annotation',
    '/m': 'missing:use-annotation',
    '/c': 'api',
  };
  await world.apply(albIngress('a', annotations, { paths }));
  expect(['s', 'a', 't', 'm'].map((path) => aws.answer(`http://a.example.com/${path}`))).toEqual([
    'default/a-api:http+default/a-web:80',
    'redirect(8080)',
    '418',
    '503',
  ]);
  expect(aws.answer('http://tea.example.com/t')).toBe('418');
  expect(aws.rules[0].Actions[0].ForwardConfig).toMatchObject({
    TargetGroups: [{ Weight: 20 }, { Weight: 80 }],
    TargetGroupStickinessConfig: { Enabled: true, DurationSeconds: 60 },
  });
  expect(aws.rules.at(-1).Conditions).toContainEqual({
    Field: 'source-ip',
    SourceIpConfig: { Values: ['10.0.0.0/8'] },
  });
  aws.writes = [];
  await world.restart();
  expect(aws.writes).toEqual([]);
});

test('ssl-redirect empties the HTTP listeners of the whole group', async () => {
  const both = { 'group.name': 'g', ...HTTP_AND_HTTPS, ...CERTIFICATE };
  await world.apply(albIngress('a', { ...both, 'ssl-redirect': ' 443\n' }), albIngress('b', both));
  expect([aws.answer('http://b.example.com'), aws.answer('https://b.example.com')]).toEqual([
    'redirect(443)',
    'default/b-web:80',
  ]);
  expect(aws.rules).toHaveLength(2);
});

test('the older redirect idiom works, also while its Ingress is refused', async () => {
  const redirect = {
    Type: 'redirect',
    RedirectConfig: { Protocol: 'HTTPS', Port: '443', StatusCode: 'HTTP_301' },
  };
  const ingress = (more) => {
    const result = albIngress(
      'a',
      { ...HTTP_AND_HTTPS, ...CERTIFICATE, 'actions.ssl-redirect': redirect, ...more },
      { paths: { '/': 'ssl-redirect:use-annotation' } },
    );
    result.spec.rules.push(albIngress('a', {}, { paths: { '/shop': 'web' } }).spec.rules[0]);
    return result;
  };
  await world.apply(ingress());
  expect([aws.answer('http://a.example.com/shop'), aws.answer('https://a.example.com/shop')]).toEqual([
    'redirect(443)',
    'default/a-web:80',
  ]);
  expect(aws.rules).toHaveLength(2);
  expect(await world.apply(ingress({ 'success-codes': 'ok' }))).toEqual([]);
});

test('a default backend is the default of its listeners, with its authentication', async () => {
  const ingress = albIngress('a', { ...HTTP_AND_HTTPS, ...CERTIFICATE, ...oidc('login') });
  ingress.spec = {
    ingressClassName: 'alb',
    defaultBackend: { service: { name: 'web', port: { number: 80 } } },
  };
  await world.apply(ingress, oidcSecret('login', 'one '));
  expect([aws.answer('http://any'), aws.answer('https://any')]).toEqual([
    'redirect(443)',
    'oidc(one ) default/a-web:80',
  ]);
  expect(await world.apply(oidcSecret('login', 'two'))).toEqual(['RemoveTags', 'ModifyListener', 'AddTags']);
});

test("a Service's annotations beat its Ingress's, and a class's beat both", async () => {
  const params = {
    scheme: 'internet-facing',
    tags: [{ key: 'c', value: 'class' }],
    inboundCIDRs: ['192.0.2.0/24'],
    targetType: 'ip',
  };
  await world.apply(
    albClass('alb', 'p'),
    classParams('p', params),
    albService('web', {
      'healthcheck-path': '/service',
      'backend-protocol': 'https',
      'target-type': 'instance',
      tags: 'b=service,c=service',
    }),
    albIngress('a', {
      scheme: 'internal',
      'healthcheck-path': '/ingress',
      'healthcheck-port': 'http',
      tags: ' a = x\\,y , b=ingress,',
    }),
  );
  expect(aws.balancers[0]).toMatchObject({
    Scheme: 'internet-facing',
    tags: { a: 'x,y', b: 'ingress', c: 'class' },
  });
  expect(aws.groups[0]).toMatchObject({
    TargetType: 'ip',
    Port: 8080,
    HealthCheckPath: '/service',
    HealthCheckPort: '8080',
    HealthCheckProtocol: 'HTTPS',
    tags: { b: 'service', c: 'class' },
  });
  expect(world.grants('k8s-default-a')).toEqual(['80-80 192.0.2.0/24']);
});

test('certificates are discovered by host, and a wildcard covers one label', async () => {
  const names = { c: '*.example.com', b: 'A.example.com', a: 'example.com' };
  aws.certificates = Object.entries(names).map(([arn, name]) => ({
    CertificateArn: `arn:${arn}`,
    SubjectAlternativeNameSummaries: [name],
  }));
  await world.apply(albIngress('a', HTTPS), albIngress('deep', HTTPS, { host: 'x.y.example.com' }));
  expect(aws.listeners).toMatchObject([{ Certificates: [{ CertificateArn: 'arn:b' }], extras: ['arn:c'] }]);
  expect(world.warnings('deep')).toBe('no issued certificate in ACM covers x.y.example.com');
});

test('untagged subnets are judged by their routes, one for each zone, and a load balancer keeps its own', async () => {
  aws.subnets = [
    subnet('subnet-1', 'a', {}, { AvailableIpAddressCount: 7 }),
    subnet('subnet-2', 'a', { 'kubernetes.io/cluster/other': 'owned' }),
    subnet('subnet-3', 'a'),
    subnet('subnet-4', 'a'),
    subnet('subnet-5', 'b'),
    subnet('subnet-6', 'b', { 'kubernetes.io/cluster/test': 'shared' }),
    subnet('subnet-7', 'c', { Name: 'public' }),
  ];
  aws.routeTables = [
    { Associations: [{ Main: true }] },
    { Associations: [{ SubnetId: 'subnet-7' }], Routes: [{ GatewayId: 'igw-1' }] },
  ];
  await world.apply(albIngress('a'), albIngress('b', { scheme: 'internet-facing' }));
  expect(aws.balancers).toMatchObject([{ Subnets: ['subnet-3', 'subnet-6'] }]);
  expect(world.warnings('b')).toMatch(/no usable subnets in two zones/);
  aws.subnets.push(subnet('subnet-8', 'd'));
  expect(await world.apply(albIngress('a', { 'group.order': '1' }))).toEqual([]);
  await world.apply(albIngress('a', { subnets: 'public, subnet-3' }));
  expect(aws.balancers[0].Subnets).toEqual(['subnet-3', 'subnet-7']);
});

const values = (count) => Array.from({ length: count }, (_, n) => `v${n}`);
test.each([
  [{ 'jwt-validation': '{}' }, /jwt-validation: jwksendpoint/],
  [{ 'jwt-validation': JWT }, /jwt-validation: authentication needs an HTTPS port/],
  [{ 'jwt-validation': { ...JWT, additionalClaim: [] } }, /additionalclaim/],
  [{ 'jwt-validation': JWT, ...oidc('login') }, /cannot be combined/],
  [{ 'mutual-authentication': [{ port: 80, mode: 'passthrough' }] }, /80 is not an HTTPS port/],
  [{ 'mutual-authentication': [{ port: 80, mode: 'verify' }] }, /needs trustStore/],
  [{ 'wafv2-acl-name': 'absent' }, /no web ACL in the region is called absent/],
  [{ 'listener-attributes.HTTP-80': 'oops' }, /HTTP-80: "oops" is not key=value/],
  [{ 'listener-attributes.HTTP-80': 'unknown=1' }, /not recognized/],
  [{ 'shield-advanced-protection': 'yes' }, /shield-advanced-protection: must be true or false/],
  [{ 'shield-protection': 'true' }, /shield-protection: Weir does not implement/],
  [{ 'Auth-Type': 'oidc' }, /Auth-Type: Weir does not implement/],
  [{ 'conditions.Web': '[]' }, /conditions.Web: .*Names must be in lower case/],
  [{ 'transforms.web': [{ type: 'url-rewrite' }] }, /transforms.web: 0: lacks the configuration/],
  [oidc('login'), /needs an HTTPS port/],
  [{ ...oidc('login'), 'auth-type': '' }, /auth-type: is needed/],
  [{ 'auth-type': 'oidc' }, /auth-idp-oidc: is needed/],
  [{ 'conditions.web': [{ field: 'cookie' }] }, /conditions.web: 0.field/],
  [{ 'conditions.web': [{ field: 'source-ip' }] }, /has no values/],
  [
    { 'conditions.web': [{ field: 'host-header', hostHeaderConfig: { values: values(4) } }] },
    /allows 5 condition values in a rule/,
  ],
  [{ 'conditions.web': '[{' }, /is not valid JSON/],
  [{ 'inbound-cidrs': '10.0.0.0/33' }, /inbound-cidrs: 0: /],
  [{ 'inbound-cidrs': '10.0.0.0/8', 'security-groups': 'own' }, /no effect with security-groups/],
  [{ 'security-groups': 'absent' }, /no security group in vpc-1 is called absent/],
  [{ 'ssl-redirect': '443' }, /not an HTTPS port/],
  [{ 'listen-ports': [{ HTTP: 80 }, { https: 80 }] }, /two protocols/],
  [{ 'group.order': '1001' }, /group.order: must be a whole number/],
  [{ 'target-type': 'instance' }, /has no node port/],
  [{ tags: 'elbv2.k8s.aws/cluster=other' }, /is reserved/],
])('%j is refused by name, its path answers 503, and its neighbour is served', async (annotations, cause) => {
  aws.CreateSecurityGroup({
    GroupName: 'own',
    TagSpecifications: [{ Tags: [{ Key: 'Name', Value: 'own' }] }],
  });
  const catchAll = albIngress('z', { 'group.name': 'g' }, { host: '' });
  await world.apply(
    oidcSecret('login', 'one'),
    albIngress('a', { 'group.name': 'g', ...annotations }),
    catchAll,
  );
  expect(world.warnings('a')).toMatch(cause);
  expect([aws.answer('http://a.example.com'), aws.answer('http://z.example.com')]).toEqual([
    '503',
    'default/z-web:80',
  ]);
  expect(world.ingress('a').status).toBeUndefined();
});

test("a Service's guard is never ignored", async () => {
  const split = {
    type: 'forward',
    forwardConfig: {
      targetGroups: ['web', 'api'].map((serviceName) => ({ serviceName, servicePort: 80, weight: 1 })),
    },
  };
  await world.apply(
    albService('api', oidc('login')),
    albService('inner', { 'inbound-cidrs': '10.0.0.0/8' }),
    albIngress('a', { 'actions.split': split }, { paths: { '/': 'split:use-annotation' } }),
    albIngress('b', {}, { paths: { '/': 'inner' } }),
  );
  expect(world.warnings('a')).toMatch(/Service api asks for authentication/);
  expect(world.warnings('b')).toMatch(/inbound-cidrs: has no effect on Service inner/);
  expect(aws.balancers).toEqual([]);
});

test('the check names what would be refused or ignored, and nothing of other classes', async () => {
  await world.apply(
    albIngress('fine'),
    albIngress('shielded', { 'waf-acl-id': 'x' }),
    albIngress('extra', { 'customer-owned-ipv4-pool': 'x' }),
    albIngress('other', { 'waf-acl-id': 'x' }, { className: 'nginx' }),
  );
  expect(
    (await checkAlb(world.cluster)).map(({ ingress, verdict }) => `${ingress} ${verdict}`).sort(),
  ).toEqual(['default/extra differs', 'default/shielded refused']);
  expect([world.warnings('extra'), world.warnings('other')]).toEqual([
    expect.stringMatching(/customer-owned-ipv4-pool/),
    '',
  ]);
});

test('the check refuses only the Ingress whose Secret name the client cannot send', async () => {
  await world.apply(albIngress('a', { ...CERTIFICATE, ...oidc('a%b') }), albIngress('fine'));
  const { cluster } = world;
  const get = (kind, name) =>
    kind === Secret ? throwError(() => new TerminalError('not a valid name')) : cluster.get(kind, name);
  expect(await checkAlb({ list: (kind) => cluster.list(kind), get })).toEqual([
    { ingress: 'default/a', verdict: 'refused', message: expect.stringMatching(/not a valid name/) },
  ]);
});

test('a name that is not in lower case has no effect, as upstream', async () => {
  await world.apply(albIngress('a', { Scheme: 'internet-facing', 'Group.Name': 'g' }));
  expect(aws.balancers).toMatchObject([
    { Scheme: 'internal', tags: { 'ingress.k8s.aws/stack': 'default/a' } },
  ]);
  expect(world.warnings('a')).toMatch(/without effect: .*Scheme, .*Group\.Name/);
});

test('a guard whose prefix is in the wrong case is refused', async () => {
  const ingress = albIngress('a');
  ingress.metadata.annotations['ALB.ingress.kubernetes.io/inbound-cidrs'] = '10.0.0.0/8';
  await world.apply(ingress);
  expect([aws.balancers, world.warnings('a')]).toEqual([[], expect.stringMatching(/^ALB.*in lower case/)]);
});

test('one condition may have four of the five values of a rule', async () => {
  const ranges = [1, 2, 3, 4].map((n) => `10.${n}.0.0/16`);
  await world.apply(
    albIngress(
      'a',
      { 'conditions.web': [{ field: 'source-ip', sourceIpConfig: { values: ranges } }] },
      { host: '' },
    ),
  );
  expect(aws.rules[0].Conditions).toContainEqual({ Field: 'source-ip', SourceIpConfig: { Values: ranges } });
});

test.each([
  ['a missing Service', albIngress('a', {}, { paths: { '/': 'absent' } }), /Service absent does not exist/],
  [
    'a missing action',
    albIngress('a', {}, { paths: { '/': 'x:use-annotation' } }),
    /actions annotation is missing/,
  ],
  ['conditions for no backend', albIngress('a', { 'conditions.wbe': '[]' }), /conditions.wbe has no effect/],
  ['an unused action', albIngress('a', { 'actions.web': '{}' }), /web with the port name use-annotation/],
  [
    'attributes of no listener',
    albIngress('a', { 'listener-attributes.HTTPS-443': 'a=b' }),
    /no such listener/,
  ],
  ['no paths', albIngress('a', {}, { paths: {} }), /no paths/],
  [
    'a hidden path',
    withPaths({}, ['Prefix', '/'], ['ImplementationSpecific', '/x']),
    /path a.example.com\/x gets no requests/,
  ],
])('%s gets a Warning', async (_, ingress, warning) => {
  await world.apply(ingress);
  expect(world.warnings('a')).toMatch(warning);
});

test.each([['absent'], ['web:81']])("the 503 for %s hides no neighbour's route", async (backend) => {
  const inGroup = (name, options) => albIngress(name, { 'group.name': 'g' }, options);
  await world.apply(inGroup('a', { host: '', paths: { '/': backend, '/api': backend } }), inGroup('shop'));
  const urls = ['shop.example.com/', 'shop.example.com/api', 'other/'];
  expect(urls.map((url) => aws.answer(`http://${url}`))).toEqual([
    'default/shop-web:80',
    'default/shop-web:80',
    '503',
  ]);
  expect([!!world.warnings('a'), world.warnings('shop')]).toEqual([true, '']);
});

async function expectSettled() {
  aws.writes = [];
  await world.restart();
  expect([aws.writes, world.warnings('a')]).toEqual([[], '']);
}

test("listener attributes are applied, and a class's win", async () => {
  const listeners = [
    { protocol: 'HTTPS', port: 443, listenerAttributes: [{ key: 'server', value: 'false' }] },
  ];
  const attributes = 'hsts=max-age=600; preload, server=true, allow=a\\,b';
  await world.apply(
    classParams('p', { listeners }),
    albClass('alb', 'p'),
    albIngress('a', { ...CERTIFICATE, 'listener-attributes.HTTPS-443': attributes }),
  );
  expect(aws.listeners[0].attributes).toEqual({
    hsts: 'max-age=600; preload',
    server: 'false',
    allow: 'a,b',
  });
  await expectSettled();
});

test('mutual TLS comes before the rules that need it, and goes only when it is switched off', async () => {
  const withMode = (entry, paths) =>
    albIngress(
      'a',
      { ...CERTIFICATE, ...(entry && { 'mutual-authentication': [{ port: 443, ...entry }] }) },
      { paths },
    );
  const verify = { mode: 'verify', trustStore: 'clients' };
  await world.apply(withMode());
  expect(await world.apply(withMode(verify, { '/': 'web', '/x': 'web' }))).toEqual([
    'ModifyListener',
    'AddTags',
    'CreateRule',
  ]);
  await expectSettled();
  await world.apply(withMode(undefined, { '/': 'web', '/x': 'web' }));
  expect(aws.listeners[0].MutualAuthentication).toMatchObject({
    Mode: 'verify',
    TrustStoreArn: 'arn:truststore/clients',
  });
  expect((await world.apply(withMode({ mode: 'off' }))).slice(-2)).toEqual(['DeleteRule', 'ModifyListener']);
  expect(aws.listeners[0].MutualAuthentication).toEqual({ Mode: 'off' });
  await world.apply(withMode({ ...verify, trustStore: 'absent' }));
  expect([aws.answer('https://a.example.com'), world.warnings('a')]).toEqual([
    '503',
    expect.stringMatching(/no trust store/),
  ]);
});

test('a token is validated over HTTPS, and HTTP redirects there', async () => {
  const additionalClaims = [{ name: 'Scope', format: 'string-array', values: ['b', 'a'] }];
  await world.apply(
    albIngress('a', { ...HTTP_AND_HTTPS, ...CERTIFICATE, 'jwt-validation': { ...JWT, additionalClaims } }),
  );
  expect([aws.answer('http://a.example.com'), aws.answer('https://a.example.com')]).toEqual([
    'redirect(443)',
    'jwt-validation default/a-web:80',
  ]);
  expect(aws.rules[0].Actions[0].JwtValidationConfig.AdditionalClaims).toEqual([
    { Name: 'Scope', Format: 'string-array', Values: ['a', 'b'] },
  ]);
  await expectSettled();
});

test('transforms are added, settle, and are removed', async () => {
  const rewrites = [{ regex: '^/api/(.+)$', replace: '/$1' }];
  const transforms = [
    { type: 'url-rewrite', urlRewriteConfig: { rewrites } },
    { Type: 'host-header-rewrite', HostHeaderRewriteConfig: { Rewrites: rewrites } },
  ];
  await world.apply(albIngress('a', { 'transforms.web': transforms }));
  expect(aws.rules[0].Transforms).toContainEqual({
    Type: 'url-rewrite',
    UrlRewriteConfig: { Rewrites: [{ Regex: '^/api/(.+)$', Replace: '/$1' }] },
  });
  await expectSettled();
  await world.apply(albIngress('a'));
  expect(aws.rules.map(({ Transforms }) => Transforms)).toEqual([undefined]);
});

test('a web ACL is found by its name, which does not override the ARN of a class', async () => {
  await world.apply(albIngress('a', { 'wafv2-acl-name': 'second' }));
  expect(aws.balancers[0].webAcl).toBe('arn:acl/second');
  await expectSettled();
  await world.apply(albIngress('a', { 'wafv2-acl-name': 'none' }));
  expect(aws.balancers[0].webAcl).toBeUndefined();
  await world.apply(classParams('p', { wafv2AclArn: 'arn:acl/first' }), albClass('alb', 'p'));
  expect(aws.balancers[0].webAcl).toBe('arn:acl/first');
});
