import { deepStrictEqual, ok } from 'node:assert';
import { Ingress, Secret, Service, EndpointSlice } from '../../../src/streams/index.ts';
import {
  albClass,
  albIngress,
  albService,
  HTTPS,
  NLB_PREFIX,
  nlbService,
  oidc,
  oidcSecret,
  podSlice,
  PREFIX,
} from '../../support/alb-fixtures.ts';
import { startAws } from '../../support/aws.ts';
import { addressesOf } from '../../support/fixtures.ts';
import { startGatedPods } from '../alb/gated-pods.ts';
import { trackRollbacks } from '../alb/rollbacks.ts';

const namespace = 'alb-soak';
const NAMES = ['a', 'b', 'c'];
const GROUPS = ['soak-red', 'soak-blue'];
/** Both ask to join the first group. Only the guest has a grant. */
const [GUEST, STRANGER] = ['guest-soak', 'stranger-soak'];
const SERVICES = ['edge-a', 'edge-b'];
const PORTS = [
  { name: 'http', port: 80, targetPort: 8080 },
  { name: 'dns', port: 53, protocol: 'UDP' },
];

export async function start(box) {
  const aws = await startAws('soak');
  const base = { ...HTTPS, 'certificate-arn': await aws.importCertificate('*.example.com') };
  const member = (name, group, more = {}) =>
    albIngress(
      name,
      { ...base, 'group.name': group, ...more },
      { namespace, className: 'alb-soak', paths: { '/': 'web', '/admin': 'admin' } },
    );
  const visitor = (namespace) =>
    albIngress(namespace, { ...base, 'group.name': GROUPS[0] }, { namespace, className: 'alb-soak' });
  const edge = (name, annotations = {}, ports = PORTS, range = '10.0.0.0/8') =>
    nlbService(name, annotations, { namespace, ports, loadBalancerSourceRanges: [range] });
  const edges = async () =>
    (await box.list(Service, { namespace })).filter(({ metadata }) => SERVICES.includes(metadata.name));
  const ingresses = () => box.list(Ingress, { namespace });
  const annotation = ({ metadata }, name) => metadata.annotations[PREFIX + name];

  for (const name of [namespace, GUEST, STRANGER]) await box.namespace(name);
  const gated = await startGatedPods(box, aws, namespace);
  const rollbacks = trackRollbacks(box, namespace);
  await box.apply([
    albClass('alb-soak'),
    albService('web', {}, { namespace }),
    albService('admin', oidc('login'), { namespace }),
    podSlice('web', { pod: '10.0.0.10' }, { namespace }),
    oidcSecret('login', 'first', namespace),
    ...[GUEST, STRANGER].map((namespace) => albService('web', {}, { namespace })),
    // Never edited, so nothing may ever change or delete its rule.
    albIngress('still', { ...base, 'group.name': GROUPS[0] }, { namespace, className: 'alb-soak' }),
    ...NAMES.map((name) => member(name, GROUPS[0])),
    ...SERVICES.flatMap((name) => [edge(name), podSlice(name, { pod: '10.0.0.10' }, { namespace })]),
  ]);

  return {
    config: {
      alb: {
        ...aws.section,
        ...gated.section,
        services: true,
        debounce: '100ms',
        namespaces: [namespace, GUEST, STRANGER],
        grants: [{ groups: [GROUPS[0]], namespaces: [GUEST] }],
      },
    },
    args: gated.args,
    env: aws.env,

    edit(random) {
      const pick = (list) => list[Math.floor(random() * list.length)];
      const [name, group, n] = [pick(NAMES), pick(GROUPS), 10 + Math.floor(random() * 200)];
      const ifThere = async (kind, key) => (await box.get(kind, key)) && box.delete(kind, key);
      const [service, other] = [pick(SERVICES), pick([GUEST, STRANGER])];
      // Without an object, it deletes.
      const setService = (object) => rollbacks.set(Service, service, object, () => service);
      const setMember = (object) =>
        rollbacks.set(Ingress, name, object, (each) => annotation(each, 'group.name'));
      return pick([
        () => setService(edge(service, {}, pick([PORTS, PORTS.slice(0, 1)]), `10.${n}.0.0/16`)),
        () => setService(edge(service, pick([{ 'healthcheck-port': '0' }, { 'healthcheck-port': '9000' }]))),
        () => box.apply(podSlice(service, { pod: `10.0.0.${n}` }, { namespace })),
        () => setService(),
        () => setMember(member(name, group, { 'group.order': pick(['-1', '0', '1']) })),
        () => setMember(member(name, group)),
        () => setMember(member(name, group, pick([{ 'healthcheck-port': '0' }, { 'jwt-validation': '{}' }]))),
        () => box.apply(oidcSecret('login', `secret-${n}`, namespace)),
        () => box.apply(podSlice('web', { pod: `10.0.0.${n}` }, { namespace })),
        () => setMember(),
        () => ifThere(Secret, `${namespace}/login`),
        () => (n % 3 === 0 ? ifThere(Ingress, `${other}/${other}`) : box.apply(visitor(other))),
        ...gated.edits(pick, n),
      ])();
    },

    fault: (random) => void (aws.isDown = random() < 0.5),

    async heal() {
      aws.isDown = false;
      await box.apply(oidcSecret('login', 'healed', namespace));
      await gated.heal();
      for (const stack of await rollbacks.forgottenStacks()) {
        if (SERVICES.includes(stack)) await box.apply(edge(stack));
        else if (stack === GROUPS[1]) await box.apply(member('d', stack));
      }
      const annotations = { [`${PREFIX}healthcheck-port`]: null, [`${PREFIX}jwt-validation`]: null };
      for (const { metadata } of await ingresses())
        if (!metadata.deletionTimestamp)
          await box.patch(Ingress, `${namespace}/${metadata.name}`, { metadata: { annotations } });
      const healed = { metadata: { annotations: { [`${NLB_PREFIX}healthcheck-port`]: null } } };
      for (const { metadata } of await edges())
        if (!metadata.deletionTimestamp) await box.patch(Service, `${namespace}/${metadata.name}`, healed);
    },

    async check() {
      const [guests, strangers] = await Promise.all(
        [GUEST, STRANGER].map((namespace) => box.list(Ingress, { namespace })),
      );
      const all = [...(await ingresses()), ...guests];
      const secret = Buffer.from((await box.get(Secret, `${namespace}/login`)).data.clientSecret, 'base64')
        .toString()
        .trim();
      const [pod] = (await box.get(EndpointSlice, `${namespace}/web`)).endpoints[0].addresses;
      for (const group of GROUPS) {
        const members = all
          .filter((each) => annotation(each, 'group.name') === group)
          .sort((a, b) => (annotation(a, 'group.order') ?? 0) - (annotation(b, 'group.order') ?? 0));
        const balancers = await aws.balancers(group);
        deepStrictEqual([group, balancers.length], [group, Math.min(members.length, 1)]);
        if (members.length === 0) continue;
        const routes = members.flatMap(({ metadata: { name } }) => [
          ...(['still', GUEST].includes(name) ? [] : [`${name}.example.com/admin oidc(${secret}) admin:80`]),
          `${name}.example.com/* web:80`,
        ]);
        deepStrictEqual(await aws.routes(group, 443), routes);
        for (const each of members) {
          const { name, finalizers, deletionTimestamp } = each.metadata;
          ok(!deletionTimestamp, `the deletion of ${name} hangs`);
          deepStrictEqual(
            [finalizers, addressesOf(each)],
            [[`group.ingress.k8s.aws/${group}`], balancers[0].DNSName.toLowerCase()],
          );
          if (name !== GUEST)
            deepStrictEqual((await aws.targetGroup(`${namespace}/${name}-web:80`)).targets, [`${pod}:8080`]);
        }
      }
      const services = await edges();
      for (const name of SERVICES)
        await checkService(
          box,
          aws,
          name,
          services.find(({ metadata }) => metadata.name === name),
        );
      deepStrictEqual(
        (await aws.elb.describeTargetGroups({})).TargetGroups.length,
        2 * all.length -
          1 -
          guests.length +
          gated.targetGroups +
          services.flatMap(({ spec }) => spec.ports).length,
      );
      await gated.check();
      const opened = aws.calls.filter(
        ({ name, params }) =>
          name === 'AuthorizeSecurityGroupIngress' && Object.values(params).includes('0.0.0.0/0'),
      );
      ok(
        opened.every(({ params }) => params['IpPermissions.1.FromPort'] === '443'),
        "a Service's port was opened to everyone",
      );

      const creates = aws.calls
        .filter(({ name }) => name === 'CreateRule')
        .map(({ params }) => Object.values(params));
      ok(
        !creates.some(
          (values) =>
            values.includes('/admin') && values.includes('forward') && !values.includes('authenticate-oidc'),
        ),
        '/admin was served without authentication',
      );
      ok(
        !creates.some((values) => values.includes(`${STRANGER}.example.com`)) &&
          strangers.every((each) => !addressesOf(each) && !each.metadata.deletionTimestamp),
        'a namespace without a grant was served, or its deletion hangs',
      );
      const still = (await aws.rules(GROUPS[0], 443)).find((rule) =>
        JSON.stringify(rule).includes('still.example.com'),
      );
      const stillCreates = creates.filter((values) => values.includes('still.example.com'));
      const touches = aws.calls.filter(
        ({ name, params }) => /^(Modify|Delete)Rule$/.test(name) && params.RuleArn === still.RuleArn,
      );
      deepStrictEqual([stillCreates.length, touches.length], [1, 0], "the untouched host's rule was changed");
    },

    stop: () => aws.stop(),
  };
}

async function checkService(box, aws, name, service) {
  const key = `${namespace}/${name}`;
  const balancers = await aws.balancers(key, 'service');
  const groups = (await aws.securityGroups()).filter(({ Tags }) =>
    Tags?.some(({ Key, Value }) => Key === 'service.k8s.aws/stack' && Value === key),
  );
  deepStrictEqual([key, balancers.length, groups.length], [key, Number(!!service), Number(!!service)]);
  if (!service) return;
  const { metadata, spec } = service;
  ok(!metadata.deletionTimestamp, `the deletion of ${name} hangs`);
  const { Listeners } = await aws.elb.describeListeners({ LoadBalancerArn: balancers[0].LoadBalancerArn });
  const [pod] = (await box.get(EndpointSlice, key)).endpoints[0].addresses;
  deepStrictEqual(
    {
      address: addressesOf(service),
      listeners: Listeners.map(({ Protocol, Port }) => `${Protocol} ${Port}`).sort(),
      rules: groups[0].IpPermissions.flatMap(({ FromPort, IpRanges }) =>
        IpRanges.map(({ CidrIp }) => `${FromPort} ${CidrIp}`),
      ).sort(),
      targets: (await aws.targetGroup(`${key}:80`, 'service')).targets,
    },
    {
      address: balancers[0].DNSName.toLowerCase(),
      listeners: spec.ports.map(({ protocol, port }) => `${protocol} ${port}`).sort(),
      rules: spec.ports.map(({ port }) => `${port} ${spec.loadBalancerSourceRanges}`).sort(),
      targets: [`${pod}:8080`],
    },
  );
}
