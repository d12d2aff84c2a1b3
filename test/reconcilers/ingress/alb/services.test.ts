import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { balancerName, frontendSgName } from '../../../../src/reconcilers/ingress/alb/names.ts';
import { parseService } from '../../../../src/reconcilers/ingress/alb/services/manifest.ts';
import { placeholderSettings } from '../../../../src/reconcilers/ingress/alb/settings.ts';
import { Service } from '../../../../src/streams/index.ts';
import { albIngress, nlbService, podSlice } from '../../../support/alb-fixtures.ts';
import { eventually } from '../../../support/eventually.ts';
import { createWorld } from './world.ts';

let world, aws, nodeGroup;
beforeEach(() => {
  ({ aws } = world = createWorld({ services: true, disableNlbSgNamespaces: ['default'] }));
  nodeGroup = aws.CreateSecurityGroup({ GroupName: 'nodes' });
  const PrivateIpAddresses = ['10.0.0.1', '10.0.0.2'].map((PrivateIpAddress) => ({ PrivateIpAddress }));
  aws.interfaces.push({
    Groups: [nodeGroup],
    PrivateIpAddresses,
    Attachment: { InstanceId: 'i-1', DeviceIndex: 0 },
  });
});
afterEach(() => world.stop());

const RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';
const node = {
  kind: 'Node',
  metadata: { name: 'one' },
  spec: { providerID: 'aws:///zone/i-1' },
  status: { conditions: [{ type: 'Ready', status: 'True' }] },
};
const pods = podSlice('web', { a: '10.0.0.1' });
const withNodePort = { ports: [{ name: 'http', port: 80, targetPort: 8080, nodePort: 30_080 }] };
const served = (client = '192.0.2.1') => aws.connect('TCP', 80, client);
const targets = (at = 0) =>
  aws.groups[at].targets.flatMap(({ Id, Port, State }) => (State === 'draining' ? [] : `${Id}:${Port}`));
const finalizers = () => world.service('web')?.metadata.finalizers ?? [];
const parsed = (annotations, spec) =>
  parseService(nlbService('web', annotations, spec), placeholderSettings());
const leftovers = () => [
  ...aws.balancers,
  ...aws.groups,
  ...aws.securityGroups.slice(1),
  ...world.grants('nodes'),
];

test('a Service gets a load balancer and its address, settles, and leaves nothing behind', async () => {
  await world.apply(pods, nlbService('web'));
  expect([served(), targets(), finalizers()]).toEqual([
    'TCP default/web:80 ip',
    ['10.0.0.1:8080'],
    ['service.k8s.aws/resources'],
  ]);
  expect(aws.balancers).toMatchObject([
    { Type: 'network', Scheme: 'internal', tags: { 'service.k8s.aws/stack': 'default/web' } },
  ]);
  expect(world.service('web').status.loadBalancer.ingress).toEqual([
    { hostname: `${aws.balancers[0].Name}.elb.example`, ports: [{ port: 80, protocol: 'TCP' }] },
  ]);
  const before = [aws.writes.length, world.cluster.api.writes.length];
  await world.restart();
  expect([aws.writes.length, world.cluster.api.writes.length]).toEqual(before);
  await world.delete('web', Service);
  expect([leftovers(), finalizers()]).toEqual([[], []]);
});

test("names are those that upstream's controller gave this Service", () => {
  const uid = '13cac288-0610-4476-90c9-3fc312dd9c0c';
  const stack = { cluster: 'prod', name: 'shop/tcp-ip', serviceUid: uid };
  const service = { ...nlbService('tcp-ip'), metadata: { namespace: 'shop', name: 'tcp-ip', uid } };
  const { ports } = parseService(service, {
    ...placeholderSettings(),
    clusterName: 'prod',
    defaultTargetType: 'ip',
  });
  expect([balancerName(stack, 'internet-facing'), frontendSgName(stack), ports[0].targetGroup.name]).toEqual([
    'k8s-shop-tcpip-61caa3f723',
    'k8s-shop-tcpip-c643d662f9',
    'k8s-shop-tcpip-c923f15ece',
  ]);
});

test.each([
  ['services is off', { services: false }, nlbService('web')],
  ['it is out of scope', { namespaces: ['other'] }, nlbService('web')],
  ['it has no class', {}, nlbService('web', {}, { loadBalancerClass: undefined })],
  [
    "it is for the cloud provider's own controller",
    {},
    nlbService('web', { type: 'nlb' }, { loadBalancerClass: undefined }),
  ],
  [
    'it has another class',
    {},
    nlbService('web', { type: 'external' }, { loadBalancerClass: 'other.example/lb' }),
  ],
])('a Service is left alone when %s', async (_, section, service) => {
  await world.restart(section);
  expect([await world.apply(service), finalizers(), world.warnings('web')]).toEqual([[], [], '']);
});

test('the annotation asks for a load balancer too, and its removal deletes that and the address', async () => {
  const plain = { loadBalancerClass: undefined };
  await world.apply(nlbService('web', { type: 'external' }, plain), albIngress('web'));
  expect(aws.balancers.map(({ Type }) => Type).sort()).toEqual(['application', 'network']);
  await world.apply(nlbService('web', {}, plain));
  expect([aws.balancers.map(({ Type }) => Type), finalizers()]).toEqual([['application'], []]);
  expect(world.service('web').status.loadBalancer?.ingress).toBeUndefined();
});

test('a finalizer that is removed comes back, and a Service that goes without one is still cleaned up', async () => {
  await world.apply(nlbService('web'));
  const { api } = world.cluster;
  api.put(Service, nlbService('web'));
  await world.settle();
  expect(finalizers()).toHaveLength(1);
  api.put(Service, nlbService('web'));
  api.remove(Service, { namespace: 'default', name: 'web' });
  await world.settle();
  expect(leftovers()).toEqual([]);
});

test('at a start, Services share one listing of the account', async () => {
  await world.apply(...Array.from({ length: 12 }, (_, n) => nlbService(`app-${n}`)));
  let listings = 0;
  const { DescribeLoadBalancers } = aws;
  aws.DescribeLoadBalancers = (input) => {
    if (!input.Marker) listings++;
    return DescribeLoadBalancers.call(aws, input);
  };
  await world.restart({ concurrency: 1 });
  expect([aws.balancers.length, listings]).toEqual([12, 1]);
});

test('TCP, UDP and TLS share a load balancer, and the nodes let each in', async () => {
  const ports = [
    { name: 'http', port: 443, targetPort: 8080 },
    ...['TCP', 'UDP'].map((protocol) => ({
      name: protocol.toLowerCase(),
      port: 53,
      targetPort: 5353,
      protocol,
    })),
  ];
  const slice = { ...pods, ports: ports.map(({ name, targetPort }) => ({ name, port: targetPort })) };
  const tls = { 'ssl-cert': 'arn:a, arn:b', 'ssl-ports': 'http', 'alpn-policy': 'http2preferred' };
  const more = {
    'listener-attributes.TCP_UDP-53': 'tcp.idle_timeout.seconds=400',
    'proxy-protocol-per-target-group': '443',
  };
  await world.apply(slice, nlbService('web', { ...tls, ...more }, { ports }));
  expect(aws.listeners.toSorted((a, b) => a.Port - b.Port)).toMatchObject([
    { Protocol: 'TCP_UDP', attributes: { 'tcp.idle_timeout.seconds': '400' } },
    {
      Protocol: 'TLS',
      Certificates: [{ CertificateArn: 'arn:a' }],
      extras: ['arn:b'],
      AlpnPolicy: ['HTTP2Preferred'],
    },
  ]);
  expect(aws.groups.map(({ Protocol, attributes }) => [Protocol, attributes])).toEqual([
    ['TCP', { 'proxy_protocol_v2.enabled': 'true' }],
    ['TCP_UDP', {}],
  ]);
  expect(world.grants('nodes').map((each) => each.replace(/ sg-.*/, ''))).toEqual([
    '5353-8080',
    'udp 5353-5353',
  ]);
});

test('instance targets with a Local policy are checked on the health port of kube-proxy', async () => {
  const spec = { ...withNodePort, externalTrafficPolicy: 'Local', healthCheckNodePort: 32_000 };
  await world.apply(node, nlbService('web', { 'nlb-target-type': 'instance' }, spec));
  expect(aws.groups).toMatchObject([
    { HealthCheckProtocol: 'HTTP', HealthCheckPort: '32000', HealthCheckPath: '/healthz' },
  ]);
  expect([targets(), world.grants('nodes')]).toEqual([
    ['i-1:30080'],
    [expect.stringMatching(/^30080-32000 /)],
  ]);
});

test('traffic moves to another type of target only once that is healthy', async () => {
  await world.apply(node, pods, nlbService('web', {}, withNodePort));
  aws.passHealthChecks();
  await world.apply(nlbService('web', { 'nlb-target-type': 'instance' }, withNodePort));
  expect(served()).toBe('TCP default/web:80 ip');
  aws.passHealthChecks();
  await world.restart();
  expect([served(), aws.groups.length]).toEqual(['TCP default/web:80 instance', 1]);
});

test('where AWS will not have both target groups on a listener, nobody is blamed', async () => {
  await world.apply(pods, nlbService('web', { 'ssl-cert': 'arn:a' }));
  aws.passHealthChecks();
  await world.apply(nlbService('web', { 'ssl-cert': 'arn:a', 'backend-protocol': 'ssl' }));
  expect([aws.groups.map(({ Protocol }) => Protocol), world.warnings('web')]).toEqual([['TLS'], '']);
});

test('a certificate that AWS does not have leaves the old listener serving', async () => {
  await world.apply(nlbService('web'));
  await world.apply(nlbService('web', { 'ssl-cert': 'arn:missing' }));
  expect([served(), world.warnings('web')]).toEqual([
    'TCP default/web:80 ip',
    expect.stringMatching(/CertificateNotFound/),
  ]);
});

test('a refused Service keeps its load balancer and follows pods, and its source ranges only narrow', async () => {
  await world.apply(pods, nlbService('web', { [RANGES]: '10.0.0.0/8' }));
  await world.apply(nlbService('web', { [RANGES]: '10.1.0.0/16, 192.0.2.0/24', scheme: 'public' }));
  await world.restart();
  await world.apply(podSlice('web', { b: '10.0.0.2' }));
  expect([world.grants('k8s-default'), targets()]).toEqual([['80-80 10.1.0.0/16'], ['10.0.0.2:8080']]);
  expect(world.warnings('web')).toMatch(/aws-load-balancer-scheme: /);
});

test('only its scheme annotation replaces a load balancer, and a public one goes without an overlap', async () => {
  await world.apply(nlbService('web', { scheme: 'internet-facing' }));
  await world.apply(nlbService('web'));
  await world.restart({ defaultScheme: 'internal', overlap: '1h' });
  expect(aws.balancers).toMatchObject([{ Scheme: 'internet-facing' }]);
  await world.apply(nlbService('web', { internal: 'true' }));
  expect(aws.balancers).toMatchObject([{ Scheme: 'internal' }]);
});

test('deletion protection holds the finalizer, and targets follow pods meanwhile', async () => {
  await world.apply(pods, nlbService('web', { attributes: 'deletion_protection.enabled=True' }));
  await world.delete('web', Service);
  await world.restart();
  await world.apply(podSlice('web', { b: '10.0.0.2' }));
  expect([finalizers().length, targets(), world.warnings('web')]).toEqual([
    1,
    ['10.0.0.2:8080'],
    expect.stringMatching(/deletion protection/),
  ]);
});

test("a Service cannot take another's load balancer by its name", async () => {
  await world.apply(nlbService('web', { name: 'shared' }), nlbService('api', { name: 'shared' }));
  expect([aws.listeners.length, world.warnings('web') + world.warnings('api')]).toEqual([
    1,
    expect.stringMatching(/shared exists/),
  ]);
});

test("lag and throttling are nobody's fault, and nothing is made twice or left behind", async () => {
  let calls = 0;
  Object.assign(aws, { lag: 3, throttles: (call) => !call.startsWith('Describe') && ++calls % 4 === 0 });
  await world.apply(pods, nlbService('web'));
  await eventually(() => !!world.service('web').status?.loadBalancer?.ingress && targets().length > 0);
  expect([aws.balancers.length, aws.groups.length, aws.listeners.length]).toEqual([1, 1, 1]);
  await world.delete('web', Service);
  await eventually(() => finalizers().length === 0);
  expect([leftovers(), world.warnings('web')]).toEqual([[], '']);
});

test('fixed addresses go to their subnets, and stay there', async () => {
  const fixed = (addresses, subnets) => nlbService('web', { 'private-ipv4-addresses': addresses, subnets });
  await world.apply(fixed('10.0.100.9', 'subnet-a12'));
  await world.apply(fixed('10.0.101.7, 10.0.100.8', 'subnet-a12, subnet-b12'));
  expect(aws.balancers[0].SubnetMappings).toEqual([
    { SubnetId: 'subnet-a12', PrivateIPv4Address: '10.0.100.9' },
    { SubnetId: 'subnet-b12', PrivateIPv4Address: '10.0.101.7' },
  ]);
  expect(world.warnings('web')).toMatch(/no effect in a subnet that the load balancer has already/);
  const eips = {
    scheme: 'internet-facing',
    'eip-allocations': 'eipalloc-2,eipalloc-1',
    subnets: 'subnet-b3,subnet-a3',
  };
  await world.apply(nlbService('api', eips));
  expect(aws.balancers[1].SubnetMappings).toEqual([
    { SubnetId: 'subnet-b3', AllocationId: 'eipalloc-2' },
    { SubnetId: 'subnet-a3', AllocationId: 'eipalloc-1' },
  ]);
});

test('PrivateLink traffic can be exempt from the security groups', async () => {
  await world.apply(nlbService('web', { 'inbound-sg-rules-on-private-link-traffic': 'off' }));
  aws.writes = [];
  await world.restart();
  expect([aws.balancers[0].EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic, aws.writes]).toEqual([
    'off',
    [],
  ]);
});

const NO_GROUPS = { 'disable-nlb-sg': 'true' };
const SEES_CLIENTS = { 'target-group-attributes': 'preserve_client_ip.enabled=true' };
const SUBNETS = ['8080-8080 10.0.100.0/24', '8080-8080 10.0.101.0/24'];

test("without security groups, source ranges are enforced on the nodes, where upstream's rule is taken over", async () => {
  const IpRanges = [{ CidrIp: '10.0.0.0/16', Description: 'elbv2.k8s.aws/targetGroupBinding=shared' }];
  aws.AuthorizeSecurityGroupIngress({
    ...nodeGroup,
    IpPermissions: [{ IpProtocol: 'tcp', FromPort: 8080, ToPort: 8080, IpRanges }],
  });
  await world.apply(pods, nlbService('web', { ...NO_GROUPS, ...SEES_CLIENTS }));
  // The load balancer has none, whatever the annotation now says.
  await world.apply(nlbService('web', { ...SEES_CLIENTS, [RANGES]: '192.0.2.0/24' }));
  expect([aws.balancers[0].SecurityGroups, world.grants('nodes')]).toEqual([
    [],
    [...SUBNETS, '8080-8080 192.0.2.0/24'],
  ]);
  await world.apply(nlbService('web', { [RANGES]: '192.0.2.0/24' }));
  expect(world.warnings('web')).toMatch(/source ranges need preserve_client_ip/);
});

test('only a namespace that is allowed to can make a load balancer without security groups', async () => {
  await world.apply(pods, nlbService('web', NO_GROUPS));
  await world.restart({ disableNlbSgNamespaces: ['other'] });
  expect(await world.apply(nlbService('api', NO_GROUPS))).toEqual([]);
  expect(world.warnings('api')).toMatch(/add default to alb.disableNlbSgNamespaces/);
  expect([aws.balancers.length, world.grants('nodes'), world.warnings('web')]).toEqual([1, SUBNETS, '']);
});

describe('without the right to open ports, a load balancer that has no security groups', () => {
  const OPEN = [...SUBNETS, '8080-8080 192.0.2.0/24'];
  const limited = (ranges, more = {}, spec = {}, name = 'web') =>
    nlbService(name, { ...NO_GROUPS, ...SEES_CLIENTS, [RANGES]: ranges, ...more }, spec);
  const onPort = (targetPort, protocol = 'TCP') => ({
    ports: [{ name: 'http', port: 80, targetPort, protocol }],
  });
  const podsOn = (port) => podSlice('web', { a: '10.0.0.1' }, { port: { name: 'http', port } });
  beforeEach(async () => {
    await world.apply(pods, limited('192.0.2.0/24'));
    await world.restart({ disableNlbSgNamespaces: [] });
  });

  test.each([
    ['a wider range', [limited('192.0.0.0/16')], 'tcp port 8080 from 192.0.0.0/16'],
    ['no ranges', [limited('')], 'tcp port 8080 from 10.0.0.0/16', SUBNETS],
    ['another target port', [limited('192.0.2.0/24', {}, onPort(22)), podsOn(22)], 'tcp port 22 from'],
    ["a pod's named port", [limited('192.0.2.0/24', {}, onPort('main')), podsOn(22)], 'tcp port 22 from'],
    ['a health check port', [limited('192.0.2.0/24', { 'healthcheck-port': '22' })], 'tcp port 22 from'],
    ['another protocol', [limited('192.0.2.0/24', {}, onPort(8080, 'UDP'))], 'udp port 8080 from'],
  ])('opens nothing for %s, and says so', async (_, objects, closed, left = OPEN) => {
    await world.apply(...objects);
    expect(world.grants('nodes')).toEqual(left);
    expect(world.warnings('web')).toMatch(
      new RegExp(`does not open ${closed}.*add default to alb.disableNlbSgNamespaces`),
    );
  });

  test('narrows, and widens again only with the right', async () => {
    const narrow = [...SUBNETS, '8080-8080 192.0.2.0/25'];
    await world.apply(limited('192.0.2.0/25'));
    expect(world.grants('nodes')).toEqual(narrow);
    await world.apply(limited('192.0.2.0/24'));
    expect(world.grants('nodes')).toEqual(narrow);
    await world.restart({ disableNlbSgNamespaces: ['default'] });
    expect(world.grants('nodes')).toEqual(OPEN);
  });

  test('is not replaced by another of its kind', async () => {
    expect(await world.apply(limited('192.0.2.0/24', { scheme: 'internet-facing' }))).toEqual([]);
    expect(world.warnings('web')).toMatch(/disable-nlb-sg: .* add default to/);
  });

  test('keeps its part of the rule of a Service that is deleted while Weir is down', async () => {
    await world.restart({ disableNlbSgNamespaces: ['default'] });
    await world.apply(podSlice('zone', { b: '10.0.0.2' }), limited('192.0.2.0/24', {}, {}, 'zone'));
    await world.restart({ disableNlbSgNamespaces: [], concurrency: 1 });
    await world.apply(limited('192.0.2.0/25', {}, {}, 'zone'));
    world.stop();
    await world.delete('web', Service);
    expect([world.grants('nodes'), finalizers()]).toEqual([[...SUBNETS, '8080-8080 192.0.2.0/25'], []]);
  });
});

test('a rule on the nodes stays for as long as any Service needs it', async () => {
  await world.apply(pods, nlbService('web', NO_GROUPS));
  await world.apply(podSlice('api', { b: '10.0.0.2' }), nlbService('api', NO_GROUPS));
  await world.delete('web', Service);
  expect(world.grants('nodes')).toEqual(SUBNETS);
  await world.delete('api', Service);
  expect(leftovers()).toEqual([]);
});

test.each([
  [{ 'eip-allocations': 'eipalloc-1,eipalloc-2' }, /needs the scheme internet-facing/],
  [{ 'private-ipv4-addresses': '10.0.100.9' }, /one for each of the 2 subnets/],
  [{ subnets: 'absent' }, /no subnet in vpc-1 is called absent/],
  [{ ...NO_GROUPS, 'security-group-prefix-lists': 'pl-1' }, /has no security groups/],
])('%j creates nothing, and gets a Warning', async (annotations, warning) => {
  expect([await world.apply(nlbService('web', annotations)), finalizers()]).toEqual([[], []]);
  expect(world.warnings('web')).toMatch(warning);
});

test.each([
  [{ 'service.beta.kubernetes.io/load-balancer-source-range': '10.0.0.0/8' }, /not safe to ignore/],
  [{ 'source-ranges': '10.0.0.0/8' }, /not safe to ignore/],
  [{ Scheme: 'internal' }, /must be in lower case/],
  [{ 'ssl-certificate': 'arn:a' }, /not safe to ignore/],
  [{ 'service.beta.kubernetes.io/actions.TCP-80': '{}' }, /not safe to ignore/],
  [{ 'multi-cluster-target-group': 'true' }, /not safe to ignore/],
  [{ [RANGES]: '10.0.0.0/8 192.0.2.0/24' }, /is not a CIDR/],
  [{ [RANGES]: '10.0.0.0/8', 'security-groups': 'sg-1' }, /use one or the other/],
  [{ 'ssl-cert': 'arn:a arn:b' }, /put commas between them/],
  [{ 'ssl-cert': 'arn:a', 'ssl-ports': '443' }, /has no TCP port 443/],
  [{ 'nlb-target-type': 'instance' }, /has no node port/],
  [{ 'proxy-protocol': 'true' }, /must be \*/],
  [{ 'healthcheck-interval': '5', 'healthcheck-timeout': '6' }, /above the interval/],
  [{ 'additional-resource-tags': 'service.k8s.aws/stack=other/web' }, /is reserved/],
  [{ 'ipv6-addresses': '2001:db8::1' }, /must be dualstack/],
])('%j is refused', (annotations, message) => expect(() => parsed(annotations)).toThrow(message));

test('what has no effect is named, but for the annotations of other clouds', () => {
  const annotations = {
    'ssl-ports': '80',
    'connection-idle-timeout': '60',
    'service.beta.kubernetes.io/azure-load-balancer-internal': 'true',
  };
  expect(parsed(annotations, { loadBalancerIP: '192.0.2.1' })).toMatchObject({
    ignored: [expect.stringMatching(/connection-idle-timeout$/), 'spec.loadBalancerIP'],
    warnings: [expect.stringMatching(/ssl-ports has no effect/)],
  });
});

test('values are read as people type them', () => {
  const clean = {
    scheme: 'internet-facing',
    'ssl-cert': 'arn:a,arn:b',
    'ssl-ports': 'http',
    [RANGES]: '10.0.0.0/8,192.0.2.0/24',
    'healthcheck-protocol': 'HTTP',
    'healthcheck-success-codes': '200,301',
    attributes: 'a=true,b=1',
  };
  const typed = {
    scheme: ' Internet-Facing\n',
    'ssl-cert': 'arn:a,\r\n arn:b,',
    'ssl-ports': 'HTTP',
    [RANGES]: '10.0.0.1/8 ,\n192.0.2.0/24\n',
    'healthcheck-protocol': 'http',
    'healthcheck-success-codes': '200, 301',
    attributes: 'a = TRUE,\nb=1',
  };
  expect(parsed(typed)).toEqual(parsed(clean));
});
