import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { TargetGroupBinding } from '../../../../src/reconcilers/ingress/alb/target-group-bindings/kind.ts';
import { Pod } from '../../../../src/streams/index.ts';
import { albIngress, albService, podSlice } from '../../../support/alb-fixtures.ts';
import { createWorld } from './world.ts';

let world, aws;
beforeEach(() => {
  ({ aws } = world = createWorld({
    targetGroupBindings: [{ namespaces: ['default'], targetGroups: ['*'] }],
  }));
  const { GroupId } = aws.CreateSecurityGroup({ GroupName: 'nodes' });
  aws.interfaces.push({ Groups: [{ GroupId }], PrivateIpAddresses: [{ PrivateIpAddress: '10.0.0.1' }] });
  for (const Name of ['one', 'two']) aws.CreateTargetGroup({ Name, VpcId: 'vpc-1', TargetType: 'ip' });
  aws.CreateTargetGroup({ Name: 'nodes', VpcId: 'vpc-1', TargetType: 'instance', Protocol: 'UDP' });
});
afterEach(() => world.stop());

const binding = (name, spec = {}, metadata = {}) => ({
  kind: 'TargetGroupBinding',
  metadata: { namespace: 'default', name, ...metadata },
  spec: { targetGroupName: 'one', serviceRef: { name: 'web', port: 80 }, ...spec },
});
const stored = (name) =>
  world.cluster.api.objects(TargetGroupBinding).find(({ metadata }) => metadata.name === name);
const edit = (name, spec, metadata = {}) =>
  world.apply(binding(name, { ...stored(name).spec, ...spec }, { ...stored(name).metadata, ...metadata }));
const remove = (name) => edit(name, {}, { deletionTimestamp: 'now' });
const targetsOf = (name) =>
  aws.groups
    .find(({ Name }) => Name === name)
    .targets.flatMap(({ Id, Port, State }) => (State === 'draining' ? [] : `${Id}:${Port}`));
const from = (cidr, ...ports) => ({ networking: { ingress: [{ from: [{ ipBlock: { cidr } }], ports }] } });
const pods = podSlice('web', { a: '10.0.0.1' });

test('a binding follows its pods, settles, and empties its target group when it moves or goes', async () => {
  await world.apply(pods, binding('b'));
  await world.apply(podSlice('web', { b: '10.0.0.2' }));
  expect([targetsOf('one'), stored('b').metadata.finalizers]).toEqual([
    ['10.0.0.2:8080'],
    ['elbv2.k8s.aws/resources'],
  ]);
  aws.writes = [];
  const writes = world.cluster.api.writes.length;
  await world.restart();
  expect([aws.writes, world.cluster.api.writes.length]).toEqual([[], writes]);
  await edit('b', { targetGroupName: 'two' });
  expect([targetsOf('one'), targetsOf('two')]).toEqual([[], ['10.0.0.2:8080']]);
  await remove('b');
  expect([targetsOf('two'), stored('b')?.metadata.finalizers ?? []]).toEqual([[], []]);
});

test('a networking rule stays for as long as any binding asks for it', async () => {
  await world.apply(albService('web', {}, { ports: [{ name: 'http', port: 80, targetPort: 'app' }] }), pods);
  await world.apply(binding('b', from('192.0.2.7/24', { port: 'app' })));
  await world.apply(binding('c', { targetGroupName: 'two', ...from('192.0.2.0/24', { port: 8080 }, {}) }));
  expect(world.grants('nodes')).toEqual(['0-65535 192.0.2.0/24', '8080-8080 192.0.2.0/24']);
  await remove('c');
  expect(world.grants('nodes')).toEqual(['8080-8080 192.0.2.0/24']);
  await edit('b', from('10.0.0.0/8', { port: 8080 }));
  expect(world.grants('nodes')).toEqual(['8080-8080 10.0.0.0/8']);
});

test('instances are the selected nodes, at the node port of the protocol', async () => {
  const node = (name) => ({
    kind: 'Node',
    metadata: { name, labels: { pool: name } },
    spec: { providerID: `aws:///zone/i-${name}` },
    status: { conditions: [{ type: 'Ready', status: 'True' }] },
  });
  const ports = ['TCP', 'UDP'].map((protocol, at) => ({ protocol, port: 80, nodePort: 30_000 + at }));
  const spec = { targetGroupName: 'nodes', nodeSelector: { matchLabels: { pool: 'a' } } };
  await world.apply(node('a'), node('b'), albService('web', {}, { ports }), binding('b', spec));
  expect(targetsOf('nodes')).toEqual(['i-a:30001']);
});

test('a gate that is named after the binding opens once its target is healthy', async () => {
  const readinessGates = [{ conditionType: 'target-health.elbv2.k8s.aws/b' }];
  await world.apply(
    { kind: 'Pod', metadata: { namespace: 'default', name: 'a' }, spec: { readinessGates } },
    pods,
    binding('b'),
  );
  const opened = () => world.cluster.api.writes.filter(({ kind }) => kind === Pod).length;
  expect(opened()).toBe(0);
  aws.groups[0].targets[0].State = 'healthy';
  await world.restart();
  expect(opened()).toBe(1);
});

test.each([
  ['the field is not set', [], {}],
  ['no rule names its namespace', [{ namespaces: ['shop'], targetGroups: ['*'] }], {}],
  ['no rule names its target group', [{ namespaces: ['*'], targetGroups: ['two'] }], {}],
  ['upstream made it', [{ namespaces: ['*'], targetGroups: ['*'] }], { 'service.k8s.aws/stack-name': 'web' }],
])('a binding is left alone when %s', async (_, targetGroupBindings, labels) => {
  await world.restart({ targetGroupBindings });
  expect(await world.apply(pods, binding('b', from('0.0.0.0/0'), { labels }))).toEqual([]);
  expect([stored('b').metadata.finalizers, world.warnings('b')]).toEqual([undefined, '']);
});

test.each([
  [{ targetGroupName: 'absent' }, /no target group absent/],
  [{ targetType: 'instance' }, /is of type ip/],
  [{ multiClusterTargetGroup: true }, /does not implement/],
  [{ serviceRef: { name: 'web', port: 81 } }, /has no port 81/],
  [from('everywhere'), /needs an ipBlock with a CIDR/],
])('%j gets a Warning', async (spec, warning) => {
  await world.apply(pods, binding('b', spec));
  expect(world.warnings('b')).toMatch(warning);
});

test("a binding can neither take nor empty another binding's target group, or an Ingress's", async () => {
  await world.apply(pods, binding('b'), albIngress('a'));
  const { Name, arn } = aws.groups.at(-1);
  const api = { serviceRef: { name: 'api', port: 80 } };
  const forged = {
    finalizers: ['elbv2.k8s.aws/resources'],
    annotations: { 'kube-weir.dev/target-group': arn },
  };
  expect(
    await world.apply(binding('c', api, forged), binding('d', { ...api, targetGroupName: Name }, forged)),
  ).toEqual([]);
  expect([world.warnings('c'), world.warnings('d')]).toEqual([
    expect.stringMatching(/default\/b has its target group/),
    expect.stringMatching(/belongs to an Ingress/),
  ]);
  expect([...(await remove('c')), ...(await remove('d'))]).toEqual([]);
});

test('the rule of the last binding is revoked even if that went while Weir was down', async () => {
  await world.apply(pods, binding('b', from('192.0.2.0/24', { port: 8080 })));
  world.stop();
  world.cluster.api.put(TargetGroupBinding, binding('b'));
  world.cluster.api.remove(TargetGroupBinding, { namespace: 'default', name: 'b' });
  expect(world.grants('nodes')).toHaveLength(1);
  await world.restart();
  expect(world.grants('nodes')).toEqual([]);
});
