// One pod with readiness gates, behind a TargetGroupBinding and an NLB that has no security groups. Both put their
// rules on the security group of its node.
import { deepStrictEqual, ok } from 'node:assert';
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { TargetGroupBinding } from '../../../src/reconcilers/ingress/alb/target-group-bindings/kind.ts';
import { EndpointSlice, Pod, Service } from '../../../src/streams/index.ts';
import { freePorts } from '../../../src/testing/index.ts';
import { nlbService, podSlice } from '../../support/alb-fixtures.ts';
import { certificate } from '../../support/certificates.ts';

const GATE = 'target-health.elbv2.k8s.aws/';
const ADDRESSES = ['10.0.0.8', '10.0.0.9'];
const TARGET_GROUPS = ['own-a', 'own-b'];
const SUBNETS = ['8080 10.0.0.0/24', '8080 10.0.1.0/24'];

const BINDING_CRD = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${TargetGroupBinding.plural}.${TargetGroupBinding.group}` },
  spec: {
    group: TargetGroupBinding.group,
    scope: 'Namespaced',
    names: { kind: TargetGroupBinding.kind, plural: TargetGroupBinding.plural },
    versions: [
      {
        name: TargetGroupBinding.version,
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

export async function startGatedPods(box, aws, namespace) {
  const { vpcId: VpcId } = aws.section;
  const { GroupId } = await aws.ec2.createSecurityGroup({ GroupName: 'nodes', Description: 'nodes', VpcId });
  for (const PrivateIpAddress of ADDRESSES)
    await aws.ec2.createNetworkInterface({
      SubnetId: aws.subnets.internal[0],
      PrivateIpAddress,
      Groups: [GroupId],
    });
  const arns = {};
  for (const Name of TARGET_GROUPS) {
    const { TargetGroups } = await aws.elb.createTargetGroup({
      Name,
      VpcId,
      Protocol: 'TCP',
      Port: 80,
      TargetType: 'ip',
    });
    arns[Name] = TargetGroups[0].TargetGroupArn;
  }

  const labels = { app: 'gated' };
  const service = (n) =>
    nlbService(
      'gated',
      { 'disable-nlb-sg': 'true', 'target-group-attributes': 'preserve_client_ip.enabled=true' },
      { namespace, selector: labels, loadBalancerSourceRanges: [`172.16.${n}.0/24`] },
    );
  const binding = (targetGroupName, n) => ({
    apiVersion: 'elbv2.k8s.aws/v1beta1',
    kind: 'TargetGroupBinding',
    metadata: { name: 'own', namespace },
    spec: {
      targetGroupName,
      serviceRef: { name: 'gated', port: 80 },
      networking: {
        ingress: [{ from: [{ ipBlock: { cidr: `192.168.${n}.0/24` } }], ports: [{ port: 8080 }] }],
      },
    },
  });
  const pod = (gates) => ({
    metadata: { name: 'gated', namespace, labels },
    spec: {
      containers: [{ name: 'app', image: 'app' }],
      readinessGates: gates?.map((name) => ({ conditionType: GATE + name })),
    },
  });
  const slice = (address) => podSlice('gated', { gated: address }, { namespace });
  const [podKey, bindingKey] = [`${namespace}/gated`, `${namespace}/own`];
  // Nothing has a target group for the last gate.
  const createPod = () => box.create(Pod, pod(['gated', 'own', 'nothing']));
  const webhook = await webhookOfReplicas(box);

  await box.applyCrds(BINDING_CRD);
  await box.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } }, namespace);
  await box.apply([service(0), binding(TARGET_GROUPS[0], 0), slice(ADDRESSES[0])]);
  await createPod();

  return {
    section: {
      injectReadinessGates: true,
      disableNlbSgNamespaces: [namespace],
      targetGroupBindings: [{ namespaces: [namespace], targetGroups: TARGET_GROUPS }],
    },
    args: webhook.args,
    targetGroups: TARGET_GROUPS.length + 1,

    edits: (pick, n) => [
      () => box.apply(pick([service(n), slice(pick(ADDRESSES))])),
      () =>
        n % 3 === 0 ? box.delete(TargetGroupBinding, bindingKey) : box.apply(binding(pick(TARGET_GROUPS), n)),
      async () => {
        const replica = pick([0, 1]);
        if (await box.get(Pod, podKey)) await box.delete(Pod, podKey);
        await createPod();
        await webhook.gatesFor(pod(), replica);
      },
    ],

    heal: async () => (await box.get(Pod, podKey)) ?? createPod(),

    async check() {
      const [address] = (await box.get(EndpointSlice, podKey)).endpoints[0].addresses;
      const own = await box.get(TargetGroupBinding, bindingKey);
      deepStrictEqual((await aws.targetGroup(`${podKey}:80`, 'service')).targets, [`${address}:8080`]);
      // The other group may have targets still: a restore of etcd can take away the record of its binding.
      if (own) {
        ok(!own.metadata.deletionTimestamp, 'the deletion of the binding hangs');
        const { TargetHealthDescriptions } = await aws.elb.describeTargetHealth({
          TargetGroupArn: arns[own.spec.targetGroupName],
        });
        deepStrictEqual(
          [TargetHealthDescriptions.map(({ Target }) => Target.Id), own.status?.observedGeneration],
          [[address], own.metadata.generation],
        );
      }

      const { IpPermissions } = (await aws.securityGroups()).find((each) => each.GroupId === GroupId);
      const ranges = [
        ...(await box.get(Service, podKey)).spec.loadBalancerSourceRanges,
        ...(own ? [own.spec.networking.ingress[0].from[0].ipBlock.cidr] : []),
      ];
      deepStrictEqual(
        IpPermissions.flatMap(({ FromPort, IpRanges }) =>
          IpRanges.map(({ CidrIp }) => `${FromPort} ${CidrIp}`),
        ).sort(),
        [...SUBNETS, ...ranges.map((range) => `8080 ${range}`)],
      );

      const { conditions = [] } = (await box.get(Pod, podKey)).status;
      deepStrictEqual(
        conditions.flatMap(({ type, status }) => (status === 'True' ? type.replace(GATE, '') : [])).sort(),
        ['gated', 'nothing', 'own'],
      );
      for (const replica of [0, 1])
        deepStrictEqual(await webhook.gatesFor(pod(), replica), own ? ['gated', 'own'] : ['gated']);
    },
  };
}

/** The workload asks each replica itself, as no Service stands before them here. */
async function webhookOfReplicas(box) {
  const ports = await freePorts(2);
  const folder = join(box.plane.folder, 'webhook');
  const { cert, key } = certificate('webhook', { hosts: ['webhook.test'] });
  await mkdir(folder);
  await Promise.all([writeFile(join(folder, 'tls.crt'), cert), writeFile(join(folder, 'tls.key'), key)]);
  return {
    args: (replica) => [
      `--webhook-address=127.0.0.1:${ports[replica]}`,
      `--webhook-cert-dir=${folder}`,
      '--webhook-shutdown-delay=0s',
    ],
    async gatesFor(object, replica) {
      const sent = request(`https://127.0.0.1:${ports[replica]}/mutating/pods/alb-1`, {
        method: 'POST',
        agent: false,
        ca: cert,
        servername: 'webhook.test',
        signal: AbortSignal.timeout(2000),
      });
      const review = { uid: 'soak', operation: 'CREATE', userInfo: { username: 'soak' }, object };
      sent.end(
        JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: review }),
      );
      const [answer] = await once(sent, 'response');
      const { patch = btoa('[]') } = (await json(answer)).response;
      return JSON.parse(atob(patch)).flatMap(({ value }) =>
        value.map(({ conditionType }) => conditionType.replace(GATE, '')),
      );
    },
  };
}
