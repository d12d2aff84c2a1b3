import { afterEach, expect, test } from '@jest/globals';
import { createPacer } from '../../../../src/reconcilers/ingress/alb/aws/pacing.ts';
import { Ingress } from '../../../../src/streams/index.ts';
import { albClass, albIngress, classParams, oidc, oidcSecret } from '../../../support/alb-fixtures.ts';
import { eventually } from '../../../support/eventually.ts';
import { createWorld } from './world.ts';

let world, aws;
const start = (section) => void ({ aws } = world = createWorld(section));
afterEach(() => world.stop());

const member = (name, annotations = {}, options = {}) =>
  albIngress(name, { 'group.name': 'g', ...annotations }, options);
const SECURE = { 'certificate-arn': 'arn:certificate/a' };
const at = (name, path = '', scheme = 'http') => aws.answer(`${scheme}://${name}.example.com/${path}`);

test('a bad member keeps the paths that it had, loses those that it dropped, and gets 503 for new ones', async () => {
  start();
  await world.apply(
    member('a', {}, { paths: { '/kept': 'web', '/dropped': 'web' } }),
    member('z', {}, { host: '' }),
  );
  await world.apply(member('a', {}, { paths: { '/kept': 'api', '/new': 'web:81' } }));
  await world.restart();
  expect(['kept', 'dropped', 'new'].map((path) => at('a', path))).toEqual([
    'default/a-web:80',
    'default/z-web:80',
    '503',
  ]);
  expect(world.warnings('a')).toBe('path a.example.com/new: Service web has no TCP port 81');
});

test('a bad member holds the scheme, ports, certificates and sources that it asked for', async () => {
  start();
  const asked = { ...SECURE, scheme: 'internet-facing', 'inbound-cidrs': '192.0.2.0/24', tags: 'a=b' };
  await world.apply(member('a', asked), member('b'));
  expect(
    await world.apply(member('a', { ...asked, 'listen-ports': '[', tags: 'oops', 'group.order': 'last' })),
  ).toEqual([]);
  await world.apply(member('a', { ...asked, 'inbound-cidrs': 'oops' }));
  expect(at('a', '', 'https')).toBe('503');
  expect(world.grants('k8s-g-')).toEqual(['443-443 192.0.2.0/24', '80-80 0.0.0.0/0']);
});

test('a member whose order cannot be read stays where it is', async () => {
  start();
  await world.apply(member('a', { 'group.order': '9' }, { host: '' }), member('b', { 'group.order': '5' }));
  expect(await world.apply(member('a', { 'group.order': '9th' }, { host: '' }))).toEqual([]);
});

test('of two that disagree, the one that asks for the change is refused until both do', async () => {
  start();
  await world.apply(member('a', { scheme: 'internal' }), member('b', { scheme: 'internal' }));
  expect(await world.apply(member('a', { scheme: 'internet-facing' }))).toEqual([]);
  expect([world.warnings('a'), world.warnings('b')]).toEqual([
    'it disagrees with Ingress default/b on scheme',
    '',
  ]);
  await world.apply(member('b', { scheme: 'internet-facing' }));
  expect(aws.balancers).toMatchObject([{ Scheme: 'internet-facing' }]);
  expect([at('a'), at('b')]).toEqual(['default/a-web:80', 'default/b-web:80']);
});

test('two backends whose target groups would share a tag are not mixed up', async () => {
  start();
  const service = (name) => ({
    kind: 'Service',
    metadata: { namespace: 'default', name },
    spec: { ports: [{ port: 80 }] },
  });
  await world.apply(service('c'), service('b-c'), member('a-b', {}, { paths: { '/': 'c' } }));
  await world.apply(member('a', {}, { paths: { '/': 'b-c' } }));
  expect([at('a'), at('a-b')]).toEqual(['503', 'default/a-b-c:80']);
});

test('at the quota only the newcomer is refused, and removals still work', async () => {
  start({ maxRules: 3 });
  aws.limits.rules = 3;
  await world.apply(member('y', {}, { paths: { '/1': 'web', '/2': 'web' } }), member('z'));
  expect(await world.apply(member('a'))).toEqual([]);
  await world.apply(
    member('y', {}, { paths: { '/1': 'web', '/2': 'web', '/3': 'web' } }),
    member('z', {}, { paths: { '/moved': 'web' } }),
  );
  expect([at('y', '2'), at('y', '3'), at('z', 'moved')]).toEqual([
    'default/y-web:80',
    '404',
    'default/z-web:80',
  ]);
  expect(['a', 'y', 'z'].map(world.warnings)).toEqual([
    ...Array(2).fill('the load balancer has no room for it: its quota is 3 rules'),
    '',
  ]);
  await world.delete('y');
  expect([at('a'), at('y', '1')]).toEqual(['default/a-web:80', '404']);
});

test.each([
  [{ 'certificate-arn': 'arn:certificate/missing' }, /CertificateNotFound/],
  [{ ...SECURE, 'target-group-attributes': 'unknown=1' }, /not recognized/],
  [{ ...SECURE, 'load-balancer-attributes': 'unknown=1' }, /not recognized/],
])(
  'when AWS rejects %j, only that member is refused, and it is not sent again',
  async (annotations, cause) => {
    start();
    await world.apply(member('a', annotations), member('b', SECURE));
    expect([at('a', '', 'https'), at('b', '', 'https')]).toEqual(['503', 'default/b-web:80']);
    expect([world.warnings('a'), world.warnings('b')]).toEqual([expect.stringMatching(cause), '']);
    const sent = [];
    aws.beforeWrite = (call) => void sent.push(call);
    await world.apply(member('b', { ...SECURE, 'group.order': '1' }));
    expect(sent).toEqual([]);
  },
);

test('an error that quotes the client secret does not pass it on', async () => {
  start();
  aws.beforeWrite = (call, { Actions }) => {
    if (Actions?.length > 1)
      throw Object.assign(new Error(JSON.stringify(Actions)), { name: 'ValidationError' });
  };
  await world.apply(oidcSecret('login', 'hunter2'), member('a', { ...SECURE, ...oidc('login') }));
  expect(world.warnings('a')).toMatch(/"ClientSecret":"\[secret\]"/);
});

test('an outage is one Warning, refuses nobody, and ends by itself', async () => {
  start();
  let failures = 0;
  aws.beforeWrite = (call) => {
    if (call === 'CreateRule' && ++failures < 3)
      throw Object.assign(new Error('down'), { name: 'InternalFailure' });
  };
  await world.apply(member('a'));
  await eventually(() => at('a') === 'default/a-web:80');
  expect(world.warnings('a')).toBe('AWS did not CreateRule for a.example.com:80/*: InternalFailure: down');
});

test('a port is opened to everyone only after the rules that needed it narrow have gone', async () => {
  start();
  await world.apply(member('a', { 'inbound-cidrs': '10.0.0.0/8' }), member('b'));
  expect(await world.delete('a')).toEqual([
    'DeleteRule',
    'AuthorizeSecurityGroupIngress',
    'RevokeSecurityGroupIngress',
    'DeleteTargetGroup',
  ]);
});

test('dangling parameters keep what they gave', async () => {
  start();
  const params = classParams('p', {
    group: { name: 'g' },
    scheme: 'internet-facing',
    certificateArn: ['arn:c'],
    inboundCIDRs: ['192.0.2.0/24'],
  });
  await world.apply(albClass('alb', 'p'), params, albIngress('a', { scheme: 'internal' }));
  expect(await world.apply(albClass('alb', 'typo'))).toEqual([]);
  expect(await world.apply(albIngress('a', {}, { className: 'typo' }))).toEqual([]);
  expect(at('a', '', 'https')).toBe('default/a-web:80');
});

test('an Ingress that goes to another controller is cleaned up', async () => {
  start();
  await world.apply(member('a'), {
    kind: 'IngressClass',
    metadata: { name: 'nginx' },
    spec: { controller: 'other' },
  });
  await world.apply(member('a', {}, { className: 'nginx' }));
  expect([
    aws.balancers,
    aws.groups,
    aws.securityGroups,
    world.ingress('a').metadata.finalizers ?? [],
  ]).toEqual([[], [], [], []]);
});

/** As upstream would have left it: its own tags only, and priorities from 1. */
function asUpstreamLeftIt() {
  world.stop();
  for (const { tags } of [...aws.rules, ...aws.listeners])
    for (const key in tags) if (key.startsWith('kube-weir.dev/')) delete tags[key];
  aws.rules.forEach((rule, position) => (rule.Priority = position + 1));
  for (const { tags } of [...aws.balancers, ...aws.groups]) {
    tags['ingress.k8s.aws/cluster'] = tags['elbv2.k8s.aws/cluster'];
    delete tags['elbv2.k8s.aws/cluster'];
  }
}

test("upstream's load balancer is adopted in place, and a member that is refused keeps upstream's rules", async () => {
  start();
  await world.apply(
    oidcSecret('login', 'one'),
    member('a', SECURE),
    member('b', { ...SECURE, ...oidc('login') }),
    member('c', SECURE),
    member('d', {
      ...SECURE,
      'conditions.web': [{ field: 'host-header', hostHeaderConfig: { values: ['e.example.com'] } }],
    }),
  );
  asUpstreamLeftIt();
  const writes = await world.apply(
    member('c', { ...SECURE, 'waf-acl-id': 'x' }),
    member('d', { ...SECURE, 'jwt-validation': '{}', 'conditions.web': '[{' }),
  );
  // The one rewrite is for a secret, which cannot be compared.
  expect(writes.filter((call) => call !== 'AddTags')).toEqual(['ModifyRule']);
  expect([...'abcde'].map((name) => at(name, '', 'https'))).toEqual([
    'default/a-web:80',
    'oidc(one) default/b-web:80',
    'default/c-web:80',
    'default/d-web:80',
    'default/d-web:80',
  ]);
  expect(await world.apply(member('a', { ...SECURE, 'group.order': '-1' }))).toEqual([]);
  // A guard that comes after the takeover still closes the path.
  await world.apply(member('c', { ...SECURE, 'waf-acl-id': 'x', ...oidc('absent') }));
  expect(at('c', '', 'https')).toBe('503');
});

test("a load balancer of the same name that lacks our cluster's tags is not touched", async () => {
  start();
  const Tags = Object.entries({
    'elbv2.k8s.aws/cluster': 'other',
    'ingress.k8s.aws/stack': 'g',
    'ingress.k8s.aws/resource': 'LoadBalancer',
  }).map(([Key, Value]) => ({ Key, Value }));
  aws.CreateLoadBalancer({ Name: 'taken', Scheme: 'internal', Subnets: [], SecurityGroups: [], Tags });
  expect(await world.apply(member('a', { 'load-balancer-name': 'taken' }))).toEqual([]);
  expect(world.warnings('a')).toMatch(/called taken exists/);
  expect(await world.delete('a')).toEqual([]);
  expect(world.cluster.api.objects(Ingress).flatMap(({ metadata }) => metadata.finalizers ?? [])).toEqual([]);
});

test('a replaced load balancer serves, and has the address, until the new one is active', async () => {
  start();
  await world.apply(member('a', { 'load-balancer-name': 'mine' }));
  aws.afterWrite = (call) =>
    void (call === 'CreateLoadBalancer' && (aws.balancers[1].state = 'provisioning'));
  await world.apply(member('a', { 'load-balancer-name': 'mine', scheme: 'internet-facing' }));
  const address = () => world.ingress('a').status.loadBalancer.ingress[0].hostname;
  expect(aws.balancers.map((each) => aws.answer('http://a.example.com', each))).toEqual([
    'default/a-web:80',
    'default/a-web:80',
  ]);
  expect(address()).toBe('mine.elb.example');
  aws.balancers[1].state = 'active';
  await world.restart();
  expect([aws.balancers.length, aws.groups.length, address()]).toEqual([
    1,
    1,
    expect.stringMatching(/^k8s-g-/),
  ]);
});

test('a replaced load balancer stays for the overlap, but not for paths that leave or gain authentication', async () => {
  start({ overlap: '10m' });
  await world.apply(oidcSecret('login', 'one'), ...[...'abc'].map((name) => member(name, SECURE)));
  aws.afterWrite = (call) =>
    void (call === 'CreateLoadBalancer' && (aws.balancers[1].createdAt = Date.now()));
  await world.apply(
    member('a', { ...SECURE, scheme: 'internet-facing', 'inbound-cidrs': '192.0.2.0/24' }),
    member('b', { ...SECURE, ...oidc('login') }),
  );
  await world.delete('c');
  expect(
    aws.balancers.map((each) => [...'abc'].map((name) => aws.answer(`https://${name}.example.com`, each))),
  ).toEqual([
    ['default/a-web:80', '503', '503'],
    ['default/a-web:80', 'oidc(one) default/b-web:80', '404'],
  ]);
  aws.writes = [];
  await world.restart();
  expect(aws.writes).toEqual([]);
});

test('a newcomer that asks for a scheme with no subnets does not hold up its group', async () => {
  start();
  aws.subnets = aws.subnets.filter(({ Tags }) => Tags[0].Key.endsWith('internal-elb'));
  await world.apply(member('a'));
  await world.apply(member('b', { scheme: 'internet-facing' }), member('c'));
  expect([...'abc'].map((name) => at(name))).toEqual(['default/a-web:80', '503', 'default/c-web:80']);
  expect([...'abc'].map(world.warnings)).toEqual(['', expect.stringMatching(/no usable subnets/), '']);
});

test("another group's target group may vanish between two reads", async () => {
  start();
  const describe = aws.DescribeTargetGroups.bind(aws);
  await world.apply(member('a'));
  aws.DescribeTargetGroups = (input) => ({
    TargetGroups: [
      { TargetGroupArn: 'arn:targetgroup/gone', VpcId: 'vpc-1' },
      ...describe(input).TargetGroups,
    ],
  });
  expect(await world.apply(member('a', {}, { host: 'b.example.com' }))).toEqual(['CreateRule', 'DeleteRule']);
  expect(world.warnings('a')).toBe('');
});

const newBalancer = (fields) => (call) =>
  void (
    call === 'CreateLoadBalancer' && Object.assign(aws.balancers[1], { createdAt: Date.now(), ...fields })
  );

test('a public load balancer goes once the internal one is active, and is never opened wider', async () => {
  start({ overlap: '10m' });
  await world.apply(member('a', { scheme: 'internet-facing', 'inbound-cidrs': '192.0.2.0/24' }));
  aws.afterWrite = newBalancer({ state: 'provisioning' });
  await world.apply(member('a'));
  expect([aws.balancers.length, world.grants('k8s-g-')]).toEqual([2, ['80-80 192.0.2.0/24']]);
  aws.balancers[1].state = 'active';
  await world.restart();
  expect([aws.balancers, world.grants('k8s-g-')]).toMatchObject([
    [{ Scheme: 'internal' }],
    ['80-80 0.0.0.0/0'],
  ]);
});

test('a public load balancer with deletion protection loses its listeners instead', async () => {
  start({ overlap: '10m' });
  const kept = { 'load-balancer-attributes': 'deletion_protection.enabled=true' };
  await world.apply(member('a', { ...kept, scheme: 'internet-facing' }));
  aws.afterWrite = newBalancer();
  await world.apply(member('a', { ...kept, scheme: 'internal' }));
  expect(aws.balancers.map((each) => aws.answer('http://a.example.com', each))).toEqual([
    'closed',
    'default/a-web:80',
  ]);
  expect(world.warnings('a')).toMatch(/has deletion protection/);
});

test("lag and throttling are nobody's fault, and nothing is made twice or left behind", async () => {
  start();
  let calls = 0;
  Object.assign(aws, { lag: 3, throttles: () => ++calls % 40 === 0 });
  await world.apply(member('a'));
  await eventually(() => !!world.ingress('a').status);
  expect(aws.writes.toSorted()).toEqual(
    ['Listener', 'LoadBalancer', 'Rule', 'SecurityGroup', 'SecurityGroup', 'TargetGroup']
      .map((kind) => `Create${kind}`)
      .concat('AuthorizeSecurityGroupIngress')
      .sort(),
  );
  await world.delete('a');
  await eventually(() => !world.ingress('a')?.metadata.finalizers?.length);
  expect([aws.balancers, aws.groups, aws.securityGroups, world.warnings('a')]).toEqual([[], [], [], '']);
});

test('a lag that outlasts the retries of a call blames nobody, and deletes nothing', async () => {
  start();
  await world.apply(member('a'));
  aws.lag = 12;
  await world.apply(member('b'));
  await eventually(() => at('b') === 'default/b-web:80');
  expect([aws.writes, world.warnings('b')]).toEqual([['CreateTargetGroup', 'CreateRule'], '']);
});

test("calls are paced at upstream's rates", () => {
  const delayOf = createPacer();
  const delays = Array.from({ length: 22 }, () => delayOf('elb:RegisterTargets', 0));
  expect(delays.slice(19)).toEqual([0, 250, 500]);
  expect([
    delayOf('elb:DeregisterTargets', 0),
    delayOf('elb:ModifyRule', 0),
    delayOf('elb:RegisterTargets', 1000),
  ]).toEqual([750, 0, 0]);
});

test('Shield protects before any rule forwards, and only a protection of our own is removed', async () => {
  start();
  const shield = (value) => albIngress('a', { 'shield-advanced-protection': value });
  const writes = await world.apply(shield('true'));
  expect(writes.filter((call) => /Protection|Rule$/.test(call))).toEqual(['CreateProtection', 'CreateRule']);
  await world.apply(albIngress('a'));
  expect(aws.balancers[0].protection.Name).toBe('managed by aws-load-balancer-controller');
  expect(await world.apply(shield('false'))).toEqual(['DeleteProtection']);
  aws.balancers[0].protection = { Name: 'by hand' };
  await world.restart();
  expect(aws.balancers[0].protection).toEqual({ Name: 'by hand' });
});

test('without a Shield subscription, the Ingress that asks for it is refused', async () => {
  start();
  aws.hasShield = false;
  await world.apply(albIngress('a', { 'shield-advanced-protection': 'true' }));
  expect(world.warnings('a')).toMatch(/The subscription does not exist/);
  expect(aws.answer('http://a.example.com')).not.toMatch(/web/);
});

test('an Ingress that went back to its group half-way through a move can still move', async () => {
  start();
  const finalizers = ['g', 'h'].map((group) => `group.ingress.k8s.aws/${group}`);
  await world.apply(albIngress('a', { 'group.name': 'g' }), albIngress('b', { 'group.name': 'h' }));
  // It had joined h and not yet left g. As it is refused now, g does not record it again.
  const back = albIngress('a', { 'group.name': 'g', 'healthcheck-port': '0' });
  const record = { 'kube-weir.dev/alb-accepted': JSON.stringify({ className: 'alb', group: 'h' }) };
  Object.assign(back.metadata, { finalizers, annotations: { ...back.metadata.annotations, ...record } });
  await world.apply(back);
  await world.apply(albIngress('a', { 'group.name': 'h' }));
  expect(world.ingress('a').metadata.finalizers).toEqual([finalizers[1]]);
});
