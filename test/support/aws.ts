import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { ACM } from '@aws-sdk/client-acm';
import { EC2 } from '@aws-sdk/client-ec2';
import { ElasticLoadBalancingV2 } from '@aws-sdk/client-elastic-load-balancing-v2';
import { Shield } from '@aws-sdk/client-shield';
import { WAFV2 } from '@aws-sdk/client-wafv2';
import { freePorts, startDaemon } from '../../src/testing/index.ts';
import { certificate } from './certificates.ts';
import { toolPath } from './tools.ts';

const REGION = 'us-east-1';
const credentials = { accessKeyId: 'testing', secretAccessKey: 'testing' };
const tagMap = (pairs = []) => Object.fromEntries(pairs.map(({ Key, Value }) => [Key, Value]));

/**
 * moto on loopback, with a VPC. Weir reaches it through a proxy that records each call and, like AWS, never returns
 * a client secret. The SDK clients here go straight to moto, and so see the secret.
 */
export async function startAws(clusterName = 'test') {
  const [port] = await freePorts(1);
  const endpoint = `http://127.0.0.1:${port}`;
  const moto = startDaemon(toolPath('moto_server'), ['-H', '127.0.0.1', '-p', String(port)], {
    ...process.env,
    MOTO_EC2_LOAD_DEFAULT_AMIS: 'false',
    AWS_EC2_METADATA_DISABLED: 'true',
  });
  const config = { endpoint, region: REGION, credentials, defaultsMode: 'standard' };
  const [elb, ec2, acm, waf, shield] = [ElasticLoadBalancingV2, EC2, ACM, WAFV2, Shield].map(
    (Client) => new Client(config),
  );

  const proxy = createServer(async (request, response) => {
    const body = await text(request);
    const params = Object.fromEntries(new URLSearchParams(body));
    const name = request.headers['x-amz-target']?.split('.').at(-1) ?? params.Action;
    if (aws.isDown) return void request.socket.destroy();
    aws.calls.push({ name, params, isWrite: !/^(Describe|List|Get)/.test(name), at: performance.now() });
    const { host: _host, connection: _connection, ...headers } = request.headers;
    try {
      const answer = await fetch(endpoint + request.url, { method: 'POST', headers, body });
      const said = aws.rewrite(
        name,
        params,
        (await answer.text()).replace(/<ClientSecret>[^<]*<\/ClientSecret>/g, ''),
      );
      response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') }).end(said);
    } catch {
      request.socket.destroy();
    }
  });
  proxy.keepAliveTimeout = 0;
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  await moto.ready(async () => (await fetch(`${endpoint}/moto-api/`)).text());

  const vpcId = (await ec2.createVpc({ CidrBlock: '10.0.0.0/16' })).Vpc.VpcId;
  const subnets = { internal: [], 'internet-facing': [] };
  for (const [at, zone] of [...'abab'].entries()) {
    const Key = at < 2 ? 'kubernetes.io/role/internal-elb' : 'kubernetes.io/role/elb';
    const { Subnet } = await ec2.createSubnet({
      VpcId: vpcId,
      CidrBlock: `10.0.${at}.0/24`,
      AvailabilityZone: REGION + zone,
      TagSpecifications: [{ ResourceType: 'subnet', Tags: [{ Key, Value: '1' }] }],
    });
    subnets[at < 2 ? 'internal' : 'internet-facing'].push(Subnet.SubnetId);
  }
  const tagsOf = async (arn) =>
    tagMap((await elb.describeTags({ ResourceArns: [arn] })).TagDescriptions[0]?.Tags);

  const aws = {
    elb,
    ec2,
    acm,
    waf,
    shield,
    subnets,
    tagsOf,
    section: { clusterName, vpcId },
    env: {
      AWS_ENDPOINT_URL: `http://127.0.0.1:${proxy.address().port}`,
      AWS_REGION: REGION,
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    },
    /** While true, Weir's connections are dropped. */
    isDown: false,
    /** May change moto's answer to a call of Weir's. */
    rewrite: (_name, _params, answer) => answer,
    calls: [],
    /** The names of Weir's calls that write, from a position in `calls` on. */
    writes: (from = 0) => aws.calls.slice(from).flatMap(({ name, isWrite }) => (isWrite ? name : [])),

    async importCertificate(...hosts) {
      const { cert, key } = certificate('test', { hosts, keyType: 'rsa' });
      return (await acm.importCertificate({ Certificate: Buffer.from(cert), PrivateKey: Buffer.from(key) }))
        .CertificateArn;
    },

    /** The load balancers of a group, or with `service` of a Service, oldest first. */
    async balancers(group, kind = 'ingress') {
      const { LoadBalancers } = await elb.describeLoadBalancers({ PageSize: 400 });
      const tags = await Promise.all(LoadBalancers.map(({ LoadBalancerArn }) => tagsOf(LoadBalancerArn)));
      return LoadBalancers.filter((_, at) => tags[at][`${kind}.k8s.aws/stack`] === group);
    },

    /** The rules on one port of a group's newest load balancer, in order. */
    async rules(group, port = 80) {
      const { LoadBalancerArn } = (await aws.balancers(group)).at(-1);
      const { ListenerArn } = (await elb.describeListeners({ LoadBalancerArn })).Listeners.find(
        ({ Port }) => Port === port,
      );
      const { Rules } = await elb.describeRules({ ListenerArn, PageSize: 400 });
      return Rules.filter(({ IsDefault }) => !IsDefault).sort((a, b) => a.Priority - b.Priority);
    },

    /** The same as text, such as `shop.example.com/cart oidc(s3cret) web:80`. */
    async routes(group, port = 80) {
      const actionText = async ({
        AuthenticateOidcConfig: oidc,
        ForwardConfig,
        FixedResponseConfig,
        RedirectConfig,
      }) => {
        if (oidc) return `oidc(${oidc.ClientSecret})`;
        if (RedirectConfig) return `redirect(${RedirectConfig.Port})`;
        if (FixedResponseConfig) return FixedResponseConfig.StatusCode;
        const tags = await Promise.all(
          ForwardConfig.TargetGroups.map(({ TargetGroupArn }) => tagsOf(TargetGroupArn)),
        );
        return tags.map((each) => each['ingress.k8s.aws/resource'].split('-').at(-1)).join('+');
      };
      const ruleText = async ({ Conditions, Actions }) => {
        const first = (config) => Conditions.find((each) => each[config])?.[config].Values[0] ?? '';
        return [
          first('HostHeaderConfig') + first('PathPatternConfig'),
          ...(await Promise.all(Actions.map(actionText))),
        ].join(' ');
      };
      return Promise.all((await aws.rules(group, port)).map(ruleText));
    },

    /** The target group that stands for `namespace/ingress-service:port` or `namespace/service:port`, and its targets as `id:port`. */
    async targetGroup(resource, kind = 'ingress') {
      for (const group of (await elb.describeTargetGroups({})).TargetGroups.toReversed()) {
        if ((await tagsOf(group.TargetGroupArn))[`${kind}.k8s.aws/resource`] !== resource) continue;
        const { TargetHealthDescriptions } = await elb.describeTargetHealth({
          TargetGroupArn: group.TargetGroupArn,
        });
        return {
          ...group,
          targets: TargetHealthDescriptions.map(({ Target }) => `${Target.Id}:${Target.Port}`).sort(),
        };
      }
    },

    securityGroups: async () =>
      (await ec2.describeSecurityGroups({ Filters: [{ Name: 'vpc-id', Values: [vpcId] }] })).SecurityGroups,

    /** The names of all that Weir could have left behind. */
    leftovers: async () => [
      ...(await elb.describeLoadBalancers({})).LoadBalancers.map(({ LoadBalancerName }) => LoadBalancerName),
      ...(await elb.describeTargetGroups({})).TargetGroups.map(({ TargetGroupName }) => TargetGroupName),
      ...(await aws.securityGroups()).flatMap(({ GroupName }) =>
        GroupName.startsWith('k8s-') ? GroupName : [],
      ),
    ],

    async stop() {
      proxy.closeAllConnections();
      proxy.close();
      for (const client of [elb, ec2, acm, waf, shield]) client.destroy();
      await moto.stop();
    },
  };
  return aws;
}
