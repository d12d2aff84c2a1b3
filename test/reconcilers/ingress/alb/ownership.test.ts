// Who may take a load balancer, or make it go: neither another namespace nor an operator's mistake.
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { checkAlb } from '../../../../src/reconcilers/ingress/alb/check.ts';
import {
  albClass,
  albIngress,
  albService,
  classParams,
  nlbService,
  podSlice,
} from '../../../support/alb-fixtures.ts';
import { createWorld } from './world.ts';

let world, aws;
beforeEach(() => void ({ aws } = world = createWorld()));
afterEach(() => world.stop());

const served = (name) => aws.answer(`http://${name}.example.com`);
const finalizers = (name) => world.ingress(name)?.metadata.finalizers ?? [];
const misspeltClass = { ...albClass(), spec: { controller: 'ingress.k8s.aws/abl' } };
const withParams = (spec) => world.apply(classParams('p', spec), albClass('alb', 'p'));

test.each([
  [{ clusterName: 'tset' }, /tagged for cluster test, and clusterName is tset/],
  [{ vpcId: 'vpc-2' }, /is in vpc-1, and vpcId is vpc-2/],
])('with %j nothing is made twice or abandoned', async (mistake, warning) => {
  await world.apply(albIngress('a'), albIngress('b'));
  aws.writes = [];
  await world.restart(mistake);
  expect([...aws.writes, ...(await world.delete('b'))]).toEqual([]);
  expect([world.warnings('a'), finalizers('b').length]).toEqual([expect.stringMatching(warning), 1]);
  await world.restart({ clusterName: 'test', vpcId: 'vpc-1' });
  expect([aws.balancers.length, served('a'), finalizers('b')]).toEqual([1, 'default/a-web:80', []]);
});

test.each([
  ['an Ingress', albIngress('a'), { clusterName: 'tset' }, '10.0.0.2'],
  ['an Ingress', albIngress('a'), { vpcId: 'vpc-2' }, '10.0.0.2'],
  ['a Service', nlbService('web'), { clusterName: 'tset' }, '10.0.0.2'],
  [
    'a Service with no address',
    nlbService('web', { type: 'external' }, { type: 'ClusterIP', loadBalancerClass: undefined }),
    { clusterName: 'tset' },
    '10.0.0.2',
  ],
  ['a copy from a backup', albIngress('a'), { clusterName: 'copy' }, '10.0.0.1'],
])(
  '%s, with a wrong setting, has its targets followed only by the cluster that made them',
  async (_, owner, mistake, target) => {
    const creationTimestamp = '2020-01-01T00:00:00Z';
    aws.now = Date.parse(creationTimestamp) + (mistake.clusterName === 'copy' ? -60_000 : 60_000);
    await world.restart({ services: true });
    await world.apply(
      { ...owner, metadata: { ...owner.metadata, creationTimestamp } },
      podSlice('web', { a: '10.0.0.1' }),
    );
    await world.restart(mistake);
    await world.apply(podSlice('web', { b: '10.0.0.2' }));
    expect([aws.balancers.length, world.warnings(owner.metadata.name)]).toEqual([
      1,
      expect.stringMatching(/until they agree/),
    ]);
    expect(aws.groups[0].targets.filter(({ State }) => State !== 'draining')).toEqual([
      { Id: target, Port: 8080, State: 'initial' },
    ]);
  },
);

test('the status names the load balancers that a setting leaves out', async () => {
  await world.restart({ services: true });
  await world.apply(albIngress('a'), nlbService('web'));
  expect(await world.notices()).toEqual([]);
  await world.restart({ services: false, namespaces: ['defualt'] });
  expect([await world.notices(), aws.balancers.length]).toEqual([
    [
      expect.stringMatching(/services is false: default\/web$/),
      expect.stringMatching(/out of scope: default\/a$/),
    ],
    2,
  ]);
});

test('in the wrong account, a deleted Ingress keeps its finalizer', async () => {
  await world.apply(albIngress('a'));
  Object.assign(aws, { balancers: [], groups: [], securityGroups: [], DescribeVpcs: () => ({ Vpcs: [] }) });
  await world.restart();
  await world.delete('a');
  expect([world.warnings('a'), finalizers('a').length]).toEqual([
    expect.stringMatching(/no vpc-1 in this account/),
    1,
  ]);
});

test('a load balancer that was deleted by hand is made again', async () => {
  await world.apply(albIngress('a'));
  aws.DeleteLoadBalancer({ LoadBalancerArn: aws.balancers[0].arn });
  await world.restart();
  expect(served('a')).toBe('default/a-web:80');
});

test.each([
  [
    'another controller in its class',
    () => world.apply(misspeltClass),
    /has the controller ingress.k8s.aws\/abl/,
    [],
  ],
  [
    'a group in its class',
    () => withParams({ group: { name: 'g' } }),
    /puts it in group g/,
    [{ tags: { 'ingress.k8s.aws/stack': 'g' } }],
  ],
  [
    'a scheme in its class',
    () => withParams({ scheme: 'internet-facing' }),
    /is internal, and stays so/,
    [{ Scheme: 'internet-facing' }],
  ],
  [
    'a new default scheme',
    () => world.restart({ defaultScheme: 'internet-facing' }),
    /is internal, and stays so/,
    [{ Scheme: 'internet-facing' }],
  ],
])('%s changes nothing until the Ingress is released', async (_, change, warning, afterwards) => {
  await world.apply(albIngress('a'));
  aws.writes = [];
  await change();
  await world.restart();
  expect([aws.writes, served('a'), finalizers('a')]).toEqual([
    [],
    'default/a-web:80',
    ['ingress.k8s.aws/resources'],
  ]);
  expect(world.warnings('a')).toMatch(warning);
  await world.release('a');
  expect(aws.balancers).toMatchObject(afterwards);
  expect(Object.keys(world.ingress('a').metadata.annotations)).not.toContain('kube-weir.dev/alb-release');
});

test('a class that turns internal does not close what it served', async () => {
  await withParams({ scheme: 'internet-facing' });
  await world.apply(albIngress('a'));
  expect(await withParams({ scheme: 'internal' })).toEqual([]);
});

const owner = albIngress('shop', { 'group.name': 'g' });
const outsider = (annotations = { 'group.name': 'g' }, className = 'alb') => [
  albService('web', {}, { namespace: 'b' }),
  albIngress('other', { 'group.order': '-1', ...annotations }, { namespace: 'b', className }),
];

test('another namespace joins only by a grant, whatever finalizer it gives itself', async () => {
  await world.apply(owner);
  const [service, ingress] = outsider();
  ingress.metadata.finalizers = ['group.ingress.k8s.aws/g'];
  expect([await world.apply(service, ingress), finalizers('other')]).toEqual([[], []]);
  const grant = /add { groups: \[g\], namespaces: \[b\] } to alb.grants/;
  expect([world.warnings('other'), world.warnings('shop')]).toEqual([expect.stringMatching(grant), '']);
  expect(await checkAlb(world.cluster)).toMatchObject([
    { ingress: 'b/other', message: expect.stringMatching(grant) },
  ]);
  await world.restart({ grants: [{ groups: ['g'], namespaces: ['b'] }] });
  expect(served('other')).toBe('b/other-web:80');
  // It is in the group now, as are those that were before an upgrade.
  await world.restart({ grants: [] });
  expect([served('other'), await checkAlb(world.cluster)]).toEqual(['b/other-web:80', []]);
});

test("a namespace that waits does not inherit the owner's load balancer", async () => {
  await world.apply(owner);
  const [{ arn }] = aws.balancers;
  await world.apply(...outsider());
  await world.delete('shop');
  expect(aws.balancers.map((each) => each.arn === arn)).toEqual([false]);
});

test.each([
  [{ name: 'g' }, 'b/other-web:80'],
  [undefined, '404'],
])("a class's namespaceSelector grants its own group, here %j", async (group, answer) => {
  await world.apply(owner);
  const namespaceSelector = { matchLabels: { team: 'b' } };
  const namespace = { kind: 'Namespace', metadata: { name: 'b', labels: { team: 'b' } } };
  await world.apply(namespace, classParams('p', { group, namespaceSelector }), albClass('b', 'p'));
  await world.apply(...outsider(undefined, 'b'));
  expect(served('other')).toBe(answer);
});
