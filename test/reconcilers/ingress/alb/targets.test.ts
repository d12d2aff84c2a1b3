import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { BackendSg } from '../../../../src/reconcilers/ingress/alb/aws/backend-sg.ts';
import { queryWith } from '../../../../src/reconcilers/ingress/alb/aws/api.ts';
import { runSteps } from '../../../../src/reconcilers/ingress/alb/aws/steps.ts';
import { Pod } from '../../../../src/streams/index.ts';
import { albIngress, albService, podSlice } from '../../../support/alb-fixtures.ts';
import { eventually } from '../../../support/eventually.ts';
import { createWorld } from './world.ts';

let world, aws, nodeGroup;
const group = (GroupName, Tags = []) => ({
  GroupId: aws.CreateSecurityGroup({ GroupName, TagSpecifications: [{ Tags }] }).GroupId,
});
beforeEach(() => {
  ({ aws } = world = createWorld());
  nodeGroup = group('nodes', [{ Key: 'kubernetes.io/cluster/test', Value: 'owned' }]);
  aws.interfaces.push({ Groups: [nodeGroup], PrivateIpAddresses: [{ PrivateIpAddress: '10.0.0.1' }] });
});
afterEach(() => world.stop());

const targets = () =>
  aws.groups[0].targets
    .filter(({ State }) => State !== 'draining')
    .map(({ Id, Port }) => `${Id}:${Port}`)
    .sort();
const backendGroup = () =>
  aws.securityGroups.find(({ GroupName }) => GroupName.startsWith('k8s-traffic'))?.arn;
const node = (name, status = 'True', { labels = {}, taints = [] } = {}) => ({
  kind: 'Node',
  metadata: { name, labels: { pool: 'web', ...labels } },
  spec: { providerID: `aws:///zone/i-${name}`, taints },
  status: { conditions: [{ type: 'Ready', status }] },
});
const pod = (name, gate) => ({
  kind: 'Pod',
  metadata: { namespace: 'default', name },
  spec: { readinessGates: gate && [{ conditionType: `target-health.elbv2.k8s.aws/${gate}` }] },
  status: { conditions: [{ type: 'ContainersReady', status: 'True' }] },
});
const unready = (address, nodeName, terminating = false) => ({
  address,
  nodeName,
  conditions: { ready: false, terminating },
});

test('a target is an address and a port, and one that is draining is registered again', async () => {
  const onPort = (port) => podSlice('web', { a: '10.0.0.1' }, { port: { name: 'http', port } });
  await world.apply(albIngress('a'), onPort(8080));
  await world.apply(onPort(9090));
  expect(targets()).toEqual(['10.0.0.1:9090']);
  await world.apply(onPort(8080));
  expect(targets()).toEqual(['10.0.0.1:8080']);
});

test('many targets go in batches, and those outside the VPC name no zone of it', async () => {
  const pods = Object.fromEntries(Array.from({ length: 250 }, (_, n) => [`p${n}`, `100.64.0.${n}`]));
  await world.apply(albIngress('a'), podSlice('web', { ...pods, inside: '10.0.0.1' }));
  expect(targets()).toHaveLength(251);
  expect(aws.groups[0].targets.filter(({ AvailabilityZone }) => AvailabilityZone !== 'all')).toMatchObject([
    { Id: '10.0.0.1' },
  ]);
});

test('pods on lost nodes count only when there are no others, and terminating ones never', async () => {
  const others = {
    lost: unready('10.0.0.2', 'lost'),
    going: unready('10.0.0.3', 'up', true),
    starting: unready('10.0.0.4', 'up'),
  };
  await world.apply(
    node('up'),
    node('lost', 'Unknown'),
    pod('lost'),
    pod('going'),
    albIngress('a'),
    podSlice('web', { a: '10.0.0.1', ...others }),
  );
  expect(targets()).toEqual(['10.0.0.1:8080']);
  await world.apply(podSlice('web', others));
  expect(targets()).toEqual(['10.0.0.2:8080']);
});

test('a gate stays closed until AWS calls its target healthy', async () => {
  const gates = () => world.cluster.api.writes.filter(({ kind }) => kind === Pod);
  await world.apply(
    node('up'),
    pod('a', 'web'),
    albIngress('a'),
    podSlice('web', { a: unready('10.0.0.1', 'up') }),
  );
  await world.restart();
  expect([targets(), gates()]).toEqual([['10.0.0.1:8080'], []]);
  aws.groups[0].targets[0].State = 'healthy';
  await world.restart();
  expect(gates()).toMatchObject([
    {
      body: {
        status: {
          conditions: [
            { type: 'ContainersReady' },
            { type: 'target-health.elbv2.k8s.aws/web', status: 'True' },
          ],
        },
      },
    },
  ]);
});

test('instances are the ready nodes that are selected and not excluded', async () => {
  await world.apply(
    albService('web', {}, { ports: [{ port: 80, nodePort: 30_080 }] }),
    albIngress('a', { 'target-type': 'instance', 'target-node-labels': 'pool=web' }),
    node('1'),
    node('2', 'False'),
    node('3', 'Unknown'),
    node('4', 'True', { labels: { pool: 'batch' } }),
    node('5', 'True', { labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': '' } }),
    node('6', 'True', { taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }] }),
  );
  expect(targets()).toEqual(['i-1:30080']);
  await world.apply(node('1', 'False'));
  expect(targets()).toEqual(['i-3:30080']);
});

test("a pod in a delegated prefix is reached through its interface's tagged group, on its health port too", async () => {
  const Attachment = { InstanceId: 'i-up', DeviceIndex: 1 };
  aws.interfaces.push({
    Groups: [group('extra'), nodeGroup],
    Attachment,
    Ipv4Prefixes: [{ Ipv4Prefix: '10.0.1.16/28' }],
  });
  await world.apply(
    node('up'),
    albIngress('a', { 'healthcheck-port': '9000' }),
    podSlice('web', { a: { address: '10.0.1.17', nodeName: 'up' } }),
  );
  expect([world.grants('nodes'), world.grants('extra')]).toEqual([[`8080-9000 ${backendGroup()}`], []]);
});

test("with the user's own security groups, back-end rules are managed only on request", async () => {
  const { GroupId } = group('own');
  await world.apply(albIngress('a', { 'security-groups': GroupId }), podSlice('web', { a: '10.0.0.1' }));
  expect([aws.balancers[0].SecurityGroups, world.grants('nodes'), backendGroup()]).toEqual([
    [GroupId],
    [],
    undefined,
  ]);
  await world.apply(
    albIngress('a', { 'security-groups': GroupId, 'manage-backend-security-group-rules': 'True' }),
  );
  expect(aws.balancers[0].SecurityGroups).toEqual([GroupId, backendGroup()]);
  expect(world.grants('nodes')).toEqual([`8080-8080 ${backendGroup()}`]);
});

test("Weir does not lean on a rule that is upstream's to revoke", async () => {
  await world.apply(albIngress('a'));
  const UserIdGroupPairs = [
    { GroupId: backendGroup(), Description: 'elbv2.k8s.aws/targetGroupBinding=shared' },
  ];
  aws.AuthorizeSecurityGroupIngress({
    ...nodeGroup,
    IpPermissions: [{ IpProtocol: 'tcp', FromPort: 8080, ToPort: 8080, UserIdGroupPairs }],
  });
  await world.apply(podSlice('web', { a: '10.0.0.1' }));
  expect(world.grants('nodes')).toEqual([`8080-8080 ${backendGroup()}`, `8080-8081 ${backendGroup()}`]);
});

test.each([
  ['another group', () => world.apply(albIngress('b'))],
  [
    'a network load balancer',
    () => aws.CreateLoadBalancer({ Name: 'nlb', Subnets: [], SecurityGroups: [backendGroup()] }),
  ],
  ['an interface', () => aws.interfaces.push({ Groups: [{ GroupId: backendGroup() }] })],
  [
    "a Service of upstream's",
    () =>
      world.apply({
        kind: 'Service',
        metadata: { namespace: 'default', name: 'nlb', finalizers: ['service.k8s.aws/resources'] },
      }),
  ],
])('the back-end group and its rules stay while %s uses them', async (_, use) => {
  await world.apply(albIngress('a'), podSlice('web', { a: '10.0.0.1' }));
  await use();
  await world.delete('a');
  expect(world.ingress('a')?.metadata.finalizers ?? []).toEqual([]);
  expect(world.grants('nodes')).toEqual([`8080-8080 ${backendGroup()}`]);
});

test('a target group follows its endpoints for as long as a rule leads to it', async () => {
  await world.apply(albIngress('a'));
  aws.beforeWrite = (call) => {
    if (call === 'ModifyRule') throw new Error('down');
  };
  await world.apply(albIngress('a', {}, { paths: { '/': 'api' } }));
  await world.apply(podSlice('web', { a: '10.0.0.1' }));
  expect([aws.answer('http://a.example.com'), targets()]).toEqual(['default/a-web:80', ['10.0.0.1:8080']]);
});

test('a new target group has its targets before a rule leads to it', async () => {
  const register = Promise.withResolvers();
  const { port } = aws;
  aws.port = async (call, input) => {
    if (call === 'RegisterTargets') await register.promise;
    return port(call, input);
  };
  await world.apply(albIngress('a'), podSlice('web', { a: '10.0.0.1' }));
  expect([targets(), aws.rules]).toEqual([[], []]);
  register.resolve();
  await world.settle();
  expect([targets(), aws.answer('http://a.example.com')]).toEqual([['10.0.0.1:8080'], 'default/a-web:80']);
});

test('a failure to register targets does not hold up a new route', async () => {
  aws.beforeWrite = (call) => {
    if (call === 'RegisterTargets') throw new Error('down');
  };
  await world.apply(albIngress('a'), podSlice('web', { a: '10.0.0.1' }));
  expect([targets(), aws.answer('http://a.example.com')]).toEqual([[], 'default/a-web:80']);
  expect(world.warnings('a')).toMatch(/^web:80: AWS did not RegisterTargets/);
});

const served = (path = '') => aws.answer(`http://a.example.com/${path}`);
const toApi = (annotations = {}) => albIngress('a', annotations, { paths: { '/': 'api' } });
async function serveWeb(annotations = {}) {
  await world.apply(
    albIngress('a', annotations),
    podSlice('web', { a: '10.0.0.1' }),
    podSlice('api', { b: '10.0.0.2' }),
  );
  aws.passHealthChecks();
}

test('traffic stays with its healthy targets, which go on following pods, until the new ones are healthy', async () => {
  await serveWeb();
  await world.apply(toApi());
  await world.restart();
  await world.apply(podSlice('web', { a: '10.0.0.1', c: '10.0.0.3' }));
  expect([served(), targets()]).toEqual(['default/a-web:80', ['10.0.0.1:8080', '10.0.0.3:8080']]);
  aws.passHealthChecks();
  // This makes the targets queue look now, and not at its next poll.
  await world.apply(podSlice('api', { b: '10.0.0.2', d: '10.0.0.4' }));
  expect([served(), aws.groups.length, world.warnings('a')]).toEqual(['default/a-api:80', 1, '']);
});

test('a new path takes its requests from a wider one only once its targets are healthy', async () => {
  await serveWeb();
  await world.apply(albIngress('a', {}, { paths: { '/': 'web', '/v2': 'api' } }));
  expect(served('v2')).toBe('default/a-web:80');
  aws.passHealthChecks();
  await world.restart();
  expect(served('v2')).toBe('default/a-api:80');
});

test('after healthWait traffic moves regardless, but never to a group that lacks its targets', async () => {
  await serveWeb();
  await world.restart({ healthWait: '0s' });
  aws.beforeWrite = (call) => {
    if (call === 'RegisterTargets') throw new Error('down');
  };
  await world.apply(toApi());
  expect([served(), aws.groups.length]).toEqual(['default/a-web:80', 2]);
  aws.beforeWrite = () => undefined;
  await eventually(() => served() === 'default/a-api:80');
  expect(world.warnings('a')).toMatch(/api:80 had no healthy target/);
});

test('an old backend is not kept with less protection than it had', async () => {
  await serveWeb({ 'inbound-cidrs': '10.0.0.0/8' });
  await world.apply(toApi());
  expect(served()).toBe('default/a-api:80');
});

test('where AWS rejects the two groups in one rule, nobody is blamed', async () => {
  await serveWeb();
  aws.beforeWrite = (_, { Actions }) => {
    if (Actions?.[0].ForwardConfig.TargetGroups.length > 1)
      throw Object.assign(new Error('no mix'), { name: 'InvalidLoadBalancerActionException' });
  };
  await world.apply(toApi());
  expect([served(), world.warnings('a')]).toEqual(['default/a-api:80', '']);
});

test('a new load balancer gets the address once its targets are healthy', async () => {
  await serveWeb();
  const address = () => world.ingress('a').status.loadBalancer.ingress[0].hostname;
  const before = address();
  await world.apply(albIngress('a', { scheme: 'internet-facing' }));
  expect([aws.balancers.length, address()]).toEqual([2, before]);
  aws.passHealthChecks();
  await world.restart();
  expect([aws.balancers.length, address() === before]).toEqual([1, false]);
});

test('targets follow pods while deletion protection holds a deleted Ingress, also after a restart', async () => {
  await serveWeb({ 'load-balancer-attributes': 'deletion_protection.enabled=true' });
  await world.delete('a');
  await world.restart();
  await world.apply(podSlice('web', { c: '10.0.0.3' }));
  expect(targets()).toEqual(['10.0.0.3:8080']);
});

test.each(['DescribeRules', 'DescribeSecurityGroups', 'DescribeLoadBalancers', 'DescribeVpcs'])(
  'targets follow pods after a restart while %s is throttled',
  async (throttled) => {
    await serveWeb();
    aws.throttles = (call) => call === throttled;
    await world.restart();
    await world.apply(podSlice('web', { c: '10.0.0.3' }));
    expect([targets(), world.warnings('a')]).toEqual([['10.0.0.3:8080'], '']);
  },
);

test('a dry run logs the changes to security groups that a real run makes', async () => {
  const { signal } = new AbortController();
  const backendSg = new BackendSg({});
  const stepsOf = async (isDryRun) => {
    const logged = [];
    const effect = async (what, run) => logged.push(what) && (isDryRun ? undefined : run(signal));
    const access = {
      query: queryWith(aws.port, signal),
      run: (steps) => runSteps(steps, aws.port, { effect }),
      isDryRun,
    };
    for (const port of [80, 8080, 443])
      await backendSg.open({ source: 'sg-0', protocol: 'tcp' }, nodeGroup.GroupId, [port], access);
    return logged;
  };
  const logged = await stepsOf(true);
  expect([logged.length, logged]).toEqual([3, await stepsOf(false)]);
});
