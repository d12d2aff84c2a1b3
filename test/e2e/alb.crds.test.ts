import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { weir as program } from '../../src/app/weir.ts';
import { IngressClassParams } from '../../src/reconcilers/ingress/alb/manifests/params.ts';
import { checkAlb } from '../../src/reconcilers/ingress/alb/check.ts';
import { checkTakeover } from '../../src/reconcilers/ingress/alb/takeover.ts';
import { TargetGroupBinding } from '../../src/reconcilers/ingress/alb/target-group-bindings/kind.ts';
import {
  Ingress,
  IngressClass,
  Namespace,
  Node,
  Pod,
  rulesOf,
  Secret,
  Service,
} from '../../src/streams/index.ts';
import {
  albAnnotations,
  albClass,
  albIngress,
  albService,
  classParams,
  HTTP_AND_HTTPS,
  nlbService,
  oidc,
  oidcSecret,
  podSlice,
} from '../support/alb-fixtures.ts';
import { appDeployment, rollOut, ROLLOUT_CONTROLLERS, slowHealthChecks } from '../support/alb-rollout.ts';
import { startAws } from '../support/aws.ts';
import { eventually } from '../support/eventually.ts';
import { addressesOf } from '../support/fixtures.ts';
import { startSandbox, upstreamCrds, upstreamYaml } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';

describeWith(['moto_server'], 'AWS load balancers', () => {
  const shop = { 'group.name': 'shop', ...HTTP_AND_HTTPS };
  let box, aws, weir, certificate, nodeGroup, instance;

  const until = (check) => eventually(check, { everyMs: 150 });
  const routesBecome = (group, port, routes) =>
    until(async () => expect(await aws.routes(group, port)).toEqual(routes));
  const targetsBecome = (resource, targets) =>
    until(async () => expect((await aws.targetGroup(resource)).targets).toEqual(targets));
  const annotate = (kind, key, annotations) =>
    box.patch(kind, key, { metadata: { annotations: albAnnotations(annotations) } });
  const address = (key) => until(async () => addressesOf(await box.get(Ingress, key)) || false);
  const warned = (key, message) =>
    until(async () =>
      expect(await box.events(Ingress, key)).toContainEqual(
        expect.objectContaining({ type: 'Warning', message: expect.stringMatching(message) }),
      ),
    );
  const remove = async (...keys) => {
    await Promise.all(keys.map((key) => box.delete(Ingress, key)));
    for (const key of keys) await until(async () => !(await box.get(Ingress, key)));
  };
  const configure = async (more = {}) => {
    await box.configure({ alb: { ...aws.section, debounce: '30ms', overlap: '0s', ...more } });
    await box.section('alb');
  };
  /** The AWS writes that `act` causes. */
  async function writesOf(act) {
    await weir.settled(150);
    const from = aws.calls.length;
    await act();
    await weir.settled(150);
    return aws.writes(from);
  }

  /** Outside a cluster, the process registers its webhook itself. */
  async function startWithWebhook() {
    const { cluster, namespace } = rulesOf(program, ['alb']);
    const rule = (group, resource) => ({ apiGroups: [group], resources: [resource], verbs: ['*'] });
    const token = await box.account('weir-webhook', {
      cluster: [...cluster, rule('admissionregistration.k8s.io', 'mutatingwebhookconfigurations')],
      namespace: [...namespace, rule('', 'secrets')],
    });
    const args = ['--webhook-address', '127.0.0.1:0', '--webhook-host', '127.0.0.1'];
    return box.startWeir({ env: aws.env, args, user: { token } });
  }

  beforeAll(async () => {
    [box, aws] = await Promise.all([
      startSandbox({ sections: ['alb'], crds: ['alb'], upstream: 'alb', controllers: ROLLOUT_CONTROLLERS }),
      startAws(),
    ]);
    certificate = await aws.importCertificate('*.example.com');
    const [SubnetId] = aws.subnets.internal;
    ({ GroupId: nodeGroup } = await aws.ec2.createSecurityGroup({
      GroupName: 'nodes',
      Description: 'nodes',
      VpcId: aws.section.vpcId,
    }));
    await aws.ec2.createNetworkInterface({ SubnetId, PrivateIpAddress: '10.0.0.11', Groups: [nodeGroup] });
    const launch = {
      ImageId: 'ami-12345678',
      MinCount: 1,
      MaxCount: 1,
      SubnetId,
      SecurityGroupIds: [nodeGroup],
    };
    instance = (await aws.ec2.runInstances(launch)).Instances[0].InstanceId;
    const node = {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: 'one' },
      spec: { providerID: `aws:///us-east-1a/${instance}` },
    };
    await box.apply([
      albClass(),
      albService('web'),
      albService('api'),
      podSlice('web', { a: '10.0.0.11' }),
      node,
    ]);
    await box.patchStatus(Node, 'one', { conditions: [{ type: 'Ready', status: 'True' }] });
    await box.configure({ alb: { ...aws.section, dryRun: true, debounce: '30ms' } });
    weir = await box.startWeir({ env: aws.env });
  });
  afterAll(() => Promise.all([box?.stop(), aws?.stop()]));

  test('a dry run logs the steps and writes nothing', async () => {
    await box.apply(albIngress('cart', shop));
    await until(() => weir.output().includes('would CreateRule for cart.example.com:443/*'));
    await weir.settled(150);
    expect(aws.writes()).toEqual([]);
    expect((await box.writes()).filter(({ resource }) => resource !== 'weirconfigs')).toEqual([]);
  });

  test('an Ingress gets a load balancer, with discovered subnets and certificates, and its address', async () => {
    await configure();
    const hostname = await address('default/cart');
    const [balancer] = await aws.balancers('shop');
    expect(hostname).toBe(balancer.DNSName.toLowerCase());
    expect(balancer).toMatchObject({
      Scheme: 'internal',
      LoadBalancerName: expect.stringMatching(/^k8s-shop-[0-9a-f]{10}$/),
    });
    expect(balancer.AvailabilityZones.map(({ SubnetId }) => SubnetId).sort()).toEqual(
      aws.subnets.internal.toSorted(),
    );
    const { Listeners } = await aws.elb.describeListeners({ LoadBalancerArn: balancer.LoadBalancerArn });
    expect(Listeners.find(({ Port }) => Port === 443).Certificates).toMatchObject([
      { CertificateArn: certificate },
    ]);
    expect(await aws.routes('shop', 80)).toEqual(['cart.example.com/* web:80']);
    expect((await box.get(Ingress, 'default/cart')).metadata.finalizers).toEqual([
      'group.ingress.k8s.aws/shop',
    ]);
    expect(aws.writes().indexOf('RegisterTargets')).toBeLessThan(aws.writes().indexOf('CreateRule'));

    const groups = await aws.securityGroups();
    const named = (start) => groups.find(({ GroupName }) => GroupName.startsWith(start));
    expect(balancer.SecurityGroups.toSorted()).toEqual(
      [named('k8s-shop').GroupId, named('k8s-traffic').GroupId].sort(),
    );
    expect(
      named('k8s-shop')
        .IpPermissions.map(({ FromPort, IpRanges }) => `${FromPort} ${IpRanges[0].CidrIp}`)
        .sort(),
    ).toEqual(['443 0.0.0.0/0', '80 0.0.0.0/0']);
    expect(named('nodes').IpPermissions).toMatchObject([
      { FromPort: 8080, ToPort: 8080, UserIdGroupPairs: [{ GroupId: named('k8s-traffic').GroupId }] },
    ]);
  });

  test('endpoint changes touch targets only, and unrelated changes wake nothing', async () => {
    await weir.settled(150);
    const deployments = await weir.reconciles('alb');
    const writes = await writesOf(async () => {
      await box.patch(Ingress, 'default/cart', {
        metadata: { annotations: { note: 'hello' }, labels: { a: 'b' } },
      });
      await box.patch(Service, 'default/web', { metadata: { labels: { a: 'b' } } });
      await box.apply([oidcSecret('unused', 'x'), albClass('unused'), podSlice('web', { b: '10.0.0.12' })]);
      await targetsBecome('default/cart-web:80', ['10.0.0.12:8080']);
    });
    expect(writes).toEqual(['RegisterTargets', 'DeregisterTargets']);
    expect(await weir.reconciles('alb')).toBe(deployments);
  });

  test('a pod behind a readiness gate is registered, and its gate opens once it is healthy', async () => {
    const gate = `target-health.elbv2.k8s.aws/${(await aws.targetGroup('default/cart-web:80')).TargetGroupName}`;
    const spec = { containers: [{ name: 'web', image: 'web' }], readinessGates: [{ conditionType: gate }] };
    await box.apply([
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
      { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'c' }, spec },
    ]);
    await box.patchStatus(Pod, 'default/c', { conditions: [{ type: 'ContainersReady', status: 'True' }] });
    const c = { address: '10.0.0.13', nodeName: 'one', conditions: { ready: false } };
    await box.apply(podSlice('web', { b: '10.0.0.12', c }));
    await targetsBecome('default/cart-web:80', ['10.0.0.12:8080', '10.0.0.13:8080']);
    await box.apply(podSlice('web', { c }));
    await until(async () => {
      const { conditions } = (await box.get(Pod, 'default/c')).status;
      expect(conditions.map(({ type, status }) => `${type} ${status}`).sort()).toEqual([
        'ContainersReady True',
        `${gate} True`,
      ]);
    });
  });

  test('a member joins, is served once its Service comes, and can be reordered in one call', async () => {
    await box.apply(albIngress('blog', shop, { paths: { '/': 'late', '/admin': 'api' } }));
    await routesBecome('shop', 80, [
      'blog.example.com/admin api:80',
      'blog.example.com/* 503',
      'cart.example.com/* web:80',
    ]);
    await box.apply(albService('late', {}, { type: 'NodePort' }));
    await routesBecome('shop', 80, [
      'blog.example.com/admin api:80',
      'blog.example.com/* late:80',
      'cart.example.com/* web:80',
    ]);
    expect(await address('default/blog')).toBe(await address('default/cart'));

    const writes = await writesOf(async () => {
      await annotate(Ingress, 'default/blog', { 'group.order': '5' });
      await routesBecome('shop', 80, [
        'cart.example.com/* web:80',
        'blog.example.com/admin api:80',
        'blog.example.com/* late:80',
      ]);
    });
    expect(writes).toEqual(['SetRulePriorities', 'SetRulePriorities']);
  });

  test('a Service can ask for instance targets', async () => {
    await annotate(Service, 'default/late', {
      'target-type': 'instance',
      'target-group-attributes': 'deregistration_delay.timeout_seconds=30',
    });
    const { nodePort } = (await box.get(Service, 'default/late')).spec.ports[0];
    await targetsBecome('default/blog-late:80', [`${instance}:${nodePort}`]);
    await until(async () => {
      const { IpPermissions } = (await aws.securityGroups()).find(({ GroupId }) => GroupId === nodeGroup);
      expect(IpPermissions).toMatchObject([{ FromPort: 8080, ToPort: nodePort }]);
    });
  });

  const blogOver = (admin) => [
    'cart.example.com/* web:80',
    `blog.example.com/admin ${admin}`,
    'blog.example.com/* late:80',
  ];

  test('a path that asks for authentication is closed until its Secret comes, and never served over HTTP', async () => {
    await annotate(Service, 'default/api', oidc('login'));
    await routesBecome('shop', 443, blogOver('503'));
    await routesBecome('shop', 80, blogOver('503'));
    await warned('default/blog', /Secret default\/login does not exist/);
    await box.apply(oidcSecret('login', 'first-secret'));
    await routesBecome('shop', 443, blogOver('oidc(first-secret) api:80'));
    await routesBecome('shop', 80, blogOver('redirect(443)'));
  });

  test('rotating the Secret modifies the one rule that uses it, once', async () => {
    const writes = await writesOf(async () => {
      await box.apply(oidcSecret('login', 'second-secret'));
      await routesBecome('shop', 443, blogOver('oidc(second-secret) api:80'));
    });
    expect(writes).toEqual(['RemoveTags', 'ModifyRule', 'AddTags']);
    expect(weir.output() + JSON.stringify(await box.events(Ingress, 'default/blog'))).not.toMatch(
      /first-secret|second-secret/,
    );
  });

  test('a restart writes nothing, and a bad member still keeps its last good rules', async () => {
    await annotate(Ingress, 'default/cart', { 'healthcheck-port': '99999', tags: 'team=web' });
    await warned('default/cart', /healthcheck-port: must be a whole number/);
    await weir.settled(150);
    const before = (await box.writes()).length;
    const writes = await writesOf(async () => {
      await weir.stop();
      weir = await box.startWeir({ env: aws.env });
      await until(async () => (await weir.reconciles('alb/targets')) >= 3);
    });
    expect(writes).toEqual([]);
    expect((await box.writes()).slice(before).filter(({ resource }) => resource !== 'weirconfigs')).toEqual(
      [],
    );
    await box.apply(podSlice('web', { d: '10.0.0.14' }));
    await targetsBecome('default/cart-web:80', ['10.0.0.14:8080']);

    await box.delete(Secret, 'default/login');
    await until(async () => expect((await box.events(Ingress, 'default/blog')).at(-1).type).toBe('Warning'));
    expect(await aws.routes('shop', 443)).toEqual(blogOver('oidc(second-secret) api:80'));
    expect(
      (await checkAlb(box.plane.cluster)).map(({ ingress, verdict }) => `${ingress} ${verdict}`).sort(),
    ).toEqual(['default/blog refused', 'default/cart refused']);
    await box.apply(oidcSecret('login', 'second-secret'));
    await annotate(Ingress, 'default/cart', { 'healthcheck-port': null });
    await until(async () =>
      expect(await checkAlb(box.plane.cluster)).toMatchObject([
        { ingress: 'default/blog', verdict: 'differs' },
      ]),
    );
  });

  test('the resync repairs drift, and leaves foreign tags', async () => {
    await configure({ resync: '1s' });
    await until(
      async () => (await aws.tagsOf((await aws.balancers('shop'))[0].LoadBalancerArn)).team === 'web',
    );
    const [{ LoadBalancerArn }] = await aws.balancers('shop');
    await aws.elb.addTags({ ResourceArns: [LoadBalancerArn], Tags: [{ Key: 'billing', Value: 'ops' }] });
    await aws.elb.deleteRule({ RuleArn: (await aws.rules('shop', 80))[0].RuleArn });
    const { TargetGroupArn } = await aws.targetGroup('default/cart-web:80');
    await aws.elb.deregisterTargets({ TargetGroupArn, Targets: [{ Id: '10.0.0.14', Port: 8080 }] });
    await routesBecome('shop', 80, blogOver('redirect(443)'));
    await targetsBecome('default/cart-web:80', ['10.0.0.14:8080']);

    await configure();
    await annotate(Ingress, 'default/cart', { tags: null });
    await until(async () => expect(await aws.tagsOf(LoadBalancerArn)).not.toHaveProperty('team'));
    expect(await aws.tagsOf(LoadBalancerArn)).toHaveProperty('billing', 'ops');
  });

  test('a malformed group name keeps what exists, and a good one moves the Ingress', async () => {
    const writes = await writesOf(async () => {
      await annotate(Ingress, 'default/blog', { 'group.name': 'Not A Name' });
      await warned('default/blog', /group.name: must be/);
    });
    expect(writes).toEqual([]);

    await annotate(Ingress, 'default/blog', { 'group.name': null });
    await routesBecome('shop', 80, ['cart.example.com/* web:80']);
    await routesBecome('default/blog', 443, blogOver('oidc(second-secret) api:80').slice(1));
    await until(async () => {
      const moved = await box.get(Ingress, 'default/blog');
      expect(moved.metadata.finalizers).toEqual(['ingress.k8s.aws/resources']);
      expect(addressesOf(moved)).toBe((await aws.balancers('default/blog'))[0].DNSName.toLowerCase());
    });
    await remove('default/blog');
  });

  test('a new scheme brings up the new load balancer before the old one goes', async () => {
    const writes = await writesOf(async () => {
      await annotate(Ingress, 'default/cart', { scheme: 'internet-facing' });
      await until(async () =>
        expect(await aws.balancers('shop')).toMatchObject([{ Scheme: 'internet-facing' }]),
      );
    });
    expect(writes.slice(-3)).toEqual(['CreateRule', 'DeleteLoadBalancer', 'DeleteTargetGroup']);
    expect(await address('default/cart')).toBe((await aws.balancers('shop'))[0].DNSName.toLowerCase());
    await targetsBecome('default/cart-web:80', ['10.0.0.14:8080']);
  });

  test('class parameters are followed, bar other namespaces, and keep what exists when they dangle', async () => {
    await box.namespace('team', { tier: 'public' });
    const annotated = albIngress('sneak', { 'group.name': 'shop' }, { className: null });
    annotated.metadata.annotations['kubernetes.io/ingress.class'] = 'alb';
    await box.apply([
      albClass('public', 'public'),
      albService('web', {}, { namespace: 'team' }),
      albIngress('news', {}, { namespace: 'team', className: 'public' }),
    ]);
    await warned('team/news', /not an IngressClassParams that exists: public/);
    const namespaceSelector = { matchLabels: { tier: 'public' } };
    await box.apply(classParams('public', { group: { name: 'shop' }, namespaceSelector }));
    await routesBecome('shop', 80, ['cart.example.com/* web:80', 'news.example.com/* web:80']);

    const writes = await writesOf(async () => {
      await box.delete(IngressClassParams, 'public');
      await until(async () => expect((await box.events(Ingress, 'team/news')).at(-1).type).toBe('Warning'));
    });
    expect(writes).toEqual([]);

    await box.delete(IngressClass, 'alb');
    await box.apply([
      classParams('public', { group: { name: 'shop' }, namespaceSelector }),
      albClass('alb', 'public'),
      annotated,
    ]);
    await warned('default/sneak', /does not select namespace default/);
    await routesBecome('shop', 80, ['cart.example.com/* 503', 'news.example.com/* web:80']);
    await box.delete(IngressClass, 'alb');
    await remove('default/sneak', 'team/news');
    await box.apply(albClass());
    await routesBecome('shop', 80, ['cart.example.com/* web:80']);
  });

  test('a scope picks whole groups', async () => {
    await configure({ selector: { matchLabels: { managed: 'yes' } } });
    const writes = await writesOf(() => box.apply(albIngress('docs', shop)));
    expect(writes).toEqual([]);
    await box.patch(Ingress, 'default/docs', { metadata: { labels: { managed: 'yes' } } });
    await routesBecome('shop', 80, ['cart.example.com/* web:80', 'docs.example.com/* web:80']);
    await configure();
  });

  test('a web ACL, Shield and attributes are applied, and deletion protection holds the last Ingress back', async () => {
    const visibility = { SampledRequestsEnabled: false, CloudWatchMetricsEnabled: false, MetricName: 'm' };
    const { Summary } = await aws.waf.createWebACL({
      Name: 'acl',
      Scope: 'REGIONAL',
      DefaultAction: { Allow: {} },
      VisibilityConfig: visibility,
    });
    const [{ LoadBalancerArn }] = await aws.balancers('shop');
    await annotate(Ingress, 'default/cart', {
      'load-balancer-attributes': 'deletion_protection.enabled=true',
      'wafv2-acl-arn': Summary.ARN,
      'shield-advanced-protection': 'true',
    });
    await until(async () =>
      expect((await aws.waf.getWebACLForResource({ ResourceArn: LoadBalancerArn })).WebACL.ARN).toBe(
        Summary.ARN,
      ),
    );
    await until(() => aws.shield.describeProtection({ ResourceArn: LoadBalancerArn }));
    await remove('default/docs');

    const writes = await writesOf(async () => {
      await box.delete(Ingress, 'default/cart');
      await warned('default/cart', /has deletion protection/);
    });
    expect(writes).toEqual([]);
    await aws.elb.modifyLoadBalancerAttributes({
      LoadBalancerArn,
      Attributes: [{ Key: 'deletion_protection.enabled', Value: 'false' }],
    });
  });

  test('clean-up works from the finalizer alone, and leaves nothing in the account', async () => {
    await weir.stop();
    await box.patch(Ingress, 'default/cart', {
      metadata: { annotations: null },
      spec: { ingressClassName: null },
    });
    weir = await startWithWebhook();
    await until(async () => !(await box.get(Ingress, 'default/cart')));
    expect(await aws.leftovers()).toEqual([]);
    expect(
      (await aws.securityGroups()).flatMap(({ IpPermissions }) =>
        IpPermissions.filter(({ FromPort }) => FromPort),
      ),
    ).toEqual([]);
    expect((await box.requests()).filter(({ code }) => code === 403)).toEqual([]);
  });

  test('a Service gets a Network Load Balancer, which goes when the Service no longer asks for it', async () => {
    await configure({ services: true, injectReadinessGates: true });
    const ports = [
      { name: 'http', port: 443, targetPort: 8080 },
      { name: 'dns', port: 53, protocol: 'UDP' },
    ];
    const annotations = { 'nlb-target-type': 'instance', 'ssl-cert': certificate };
    await box.apply(nlbService('edge', annotations, { ports, loadBalancerSourceRanges: ['192.0.2.0/24'] }));
    const hostname = await until(async () => addressesOf(await box.get(Service, 'default/edge')) || false);
    const [{ LoadBalancerArn, DNSName, Type }] = await aws.balancers('default/edge', 'service');
    const { Listeners } = await aws.elb.describeListeners({ LoadBalancerArn });
    expect([Type, hostname, Listeners.map(({ Protocol }) => Protocol).sort()]).toEqual([
      'network',
      DNSName.toLowerCase(),
      ['TLS', 'UDP'],
    ]);
    const { nodePort } = (await box.get(Service, 'default/edge')).spec.ports[1];
    expect((await aws.targetGroup('default/edge:53', 'service')).targets).toEqual([
      `${instance}:${nodePort}`,
    ]);
    const { IpPermissions } = (await aws.securityGroups()).find(({ GroupName }) =>
      GroupName.startsWith('k8s-default-edge'),
    );
    expect(
      IpPermissions.map(
        ({ IpProtocol, FromPort, IpRanges }) => `${IpProtocol} ${FromPort} ${IpRanges[0].CidrIp}`,
      ).sort(),
    ).toEqual(['tcp 443 192.0.2.0/24', 'udp 53 192.0.2.0/24']);

    await box.patch(Service, 'default/edge', { spec: { type: 'NodePort', loadBalancerSourceRanges: null } });
    await until(async () => !(await box.get(Service, 'default/edge')).metadata.finalizers);
    expect(await aws.leftovers()).toEqual([]);
  });

  test('a rolling deploy of gated pods leaves no target group without healthy targets', async () => {
    const [namespace, health] = ['gated', slowHealthChecks(aws)];
    await box.namespace(namespace, { 'elbv2.k8s.aws/pod-readiness-gate-inject': 'enabled' });
    await box.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } }, namespace);
    await rollOut(box, appDeployment(namespace, 1, 2, 2));
    await box.apply([
      nlbService('web', {}, { namespace, selector: { app: 'rolled' } }),
      albIngress('web', {}, { namespace }),
    ]);
    await address('gated/web');
    await until(() => health.count(false) === 4);
    health.pass();
    const probe = {
      metadata: { namespace, name: 'probe', labels: { app: 'rolled' } },
      spec: { containers: [{ name: 'a', image: 'a' }] },
    };
    const gatesOfNewPod = async () => {
      const { spec } = await box.create(Pod, probe);
      await box.delete(Pod, 'gated/probe');
      return spec.readinessGates;
    };
    await until(async () =>
      expect(await gatesOfNewPod()).toEqual([{ conditionType: 'target-health.elbv2.k8s.aws/web' }]),
    );

    // Health checks pass only when both groups have all new pods, by which time ungated ones would have replaced the old.
    await rollOut(box, appDeployment(namespace, 2, 2, 2), async () => {
      if (health.count(false) < 4) return;
      await weir.settled(150);
      health.pass();
    });
    await until(async () =>
      expect((await aws.targetGroup('gated/web:80', 'service')).targets).toHaveLength(2),
    );
    await until(() => expect(health.fewest).toBe(2));

    await box.delete(Service, 'gated/web');
    await remove('gated/web');
    await until(async () => expect(await aws.leftovers()).toEqual([]));
  });

  (upstreamCrds ? test : test.skip)("upstream's example works unchanged", async () => {
    await box.apply(await upstreamYaml('examples', 'alb'));
    await box.apply(
      podSlice('service-2048', { a: '10.0.0.11' }, { namespace: 'game-2048', port: { port: 80 } }),
    );
    await address('game-2048/ingress-2048');
    expect(await aws.balancers('game-2048/ingress-2048')).toMatchObject([{ Scheme: 'internet-facing' }]);
    expect(await aws.routes('game-2048/ingress-2048')).toEqual(['/* 2048:80']);
    await targetsBecome('game-2048/ingress-2048-service-2048:80', ['10.0.0.11:80']);
    await remove('game-2048/ingress-2048');
    expect(await aws.leftovers()).toEqual([]);
  });

  (upstreamCrds ? test : test.skip)(
    "a user's binding fills its target group, and opens its port",
    async () => {
      const shape = { Name: 'own', VpcId: aws.section.vpcId, Protocol: 'TCP', Port: 80, TargetType: 'ip' };
      const [{ TargetGroupArn }] = (await aws.elb.createTargetGroup(shape)).TargetGroups;
      const state = async () => [
        (await aws.elb.describeTargetHealth({ TargetGroupArn })).TargetHealthDescriptions.map(
          ({ Target }) => Target.Id,
        ),
        (await aws.securityGroups())
          .find(({ GroupId }) => GroupId === nodeGroup)
          .IpPermissions.map(({ FromPort }) => FromPort),
      ];
      const networking = {
        ingress: [{ from: [{ ipBlock: { cidr: '192.0.2.0/24' } }], ports: [{ port: 8080 }] }],
      };
      await configure({ targetGroupBindings: [{ namespaces: ['default'], targetGroups: ['own'] }] });
      await box.apply([
        podSlice('web', { a: '10.0.0.11' }),
        {
          apiVersion: 'elbv2.k8s.aws/v1beta1',
          kind: 'TargetGroupBinding',
          metadata: { name: 'served' },
          spec: { targetGroupARN: TargetGroupArn, serviceRef: { name: 'web', port: 'http' }, networking },
        },
      ]);
      await until(async () => expect(await state()).toEqual([['10.0.0.11'], [8080]]));
      await until(
        async () => (await box.get(TargetGroupBinding, 'default/served')).status?.observedGeneration === 1,
      );
      await box.delete(TargetGroupBinding, 'default/served');
      await until(async () => !(await box.get(TargetGroupBinding, 'default/served')));
      await until(async () => expect(await state()).toEqual([[], []]));
      await configure();
    },
  );

  test('the check names what stopping and uninstalling upstream would break', async () => {
    await configure();
    await weir.stop('SIGKILL');
    // With Weir down and its webhook still registered, pods are created as ever.
    await box.create(Pod, {
      metadata: { namespace: 'gated', name: 'late' },
      spec: { containers: [{ name: 'a', image: 'a' }] },
    });
    await box.patch(Namespace, 'gated', {
      metadata: { labels: { 'elbv2.k8s.aws/pod-readiness-gate-inject': null } },
    });
    expect(await checkTakeover(box.plane.cluster)).toEqual([]);
    const charted = albClass('charted');
    charted.metadata.labels = { 'helm.sh/chart': 'aws-load-balancer-controller-3.5.0' };
    charted.metadata.annotations = { 'meta.helm.sh/release-name': 'upstream' };
    // It has no rules, so it is never called.
    const webhook = {
      name: 'mservice.elbv2.k8s.aws',
      clientConfig: { url: 'https://127.0.0.1/' },
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    };
    await box.apply([
      charted,
      nlbService('nlb'),
      {
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind: 'MutatingWebhookConfiguration',
        metadata: { name: 'upstream' },
        webhooks: [webhook],
      },
    ]);
    const expected = ['MutatingWebhookConfiguration upstream', 'IngressClass charted', 'Service default/nlb'];
    if (upstreamCrds) {
      const binding = (name, labels) => ({
        apiVersion: 'elbv2.k8s.aws/v1beta1',
        kind: 'TargetGroupBinding',
        metadata: { name, labels },
        spec: { targetGroupARN: 'arn:group', serviceRef: { name: 'web', port: 80 } },
      });
      await box.apply([binding('own'), binding('generated', { 'ingress.k8s.aws/stack': 'shop' })]);
      expected.push('TargetGroupBinding default/own');
    }
    const notices = await checkTakeover(box.plane.cluster);
    expect(notices.map(({ message, isProblem }) => isProblem && message.split(' ', 2).join(' '))).toEqual(
      expected,
    );
    const targetGroupBindings = [{ namespaces: ['default'], targetGroups: ['*'] }];
    await box.configure({ alb: { ...aws.section, services: true, targetGroupBindings } });
    expect(await checkTakeover(box.plane.cluster)).toHaveLength(2);
  });
});
