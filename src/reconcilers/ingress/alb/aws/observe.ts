import type * as ec2 from '@aws-sdk/client-ec2';
import type * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import { asError } from '../../../../streams/index.ts';
import {
  canonicalActions,
  canonicalConditions,
  canonicalMutualAuth,
  canonicalTransforms,
} from '../canonical.ts';
import type {
  ActualState,
  ActualBalancer,
  ActualListener,
  ActualTargetGroup,
  InboundRule,
  Protocol,
} from '../model.ts';
import { BALANCER, FRONTEND_SG, isInStack, listenerName, TAG, type Stack, type Tags } from '../names.ts';
import { chunks, filters, fromPairs, securityGroups, type Query } from './api.ts';

const PageSize = 400;
const ARNS_PER_CALL = 20;

interface StackOptions {
  readonly stack: Stack;
  readonly vpcId: string;
  /** Tags by ARN, shared by all groups. AWS cannot list by tag, so this saves asking about everything each time. */
  readonly knownTags: Map<string, Tags>;
}

/** These cost a call each, so they are read only if a manifest sets them. */
export interface ObserveOptions extends StackOptions {
  readonly wantsWebAcl: boolean;
  /** Target groups by their resource tags, and listeners by their names. */
  readonly wantsAttributesOf: ReadonlySet<string>;
}

/** What a group has in AWS. It is found by tags alone. */
export async function observe(query: Query, options: ObserveOptions): Promise<ActualState> {
  const { stack, vpcId } = options;
  const [allBalancers, allGroups, stackSgs] = await Promise.all([
    query('DescribeLoadBalancers', { PageSize }, (page) => page.LoadBalancers),
    query('DescribeTargetGroups', { PageSize }, (page) => page.TargetGroups),
    securityGroups(query, filters({ 'vpc-id': vpcId, [`tag:${TAG.stack}`]: stack.group })),
  ]);
  const tags = await tagsInStack(
    query,
    [
      ...allBalancers.map(({ LoadBalancerArn, VpcId }) => ({ arn: LoadBalancerArn, VpcId })),
      ...allGroups.map(({ TargetGroupArn, VpcId }) => ({ arn: TargetGroupArn, VpcId })),
    ],
    options,
  );
  const tagsOn = (arn = ''): Tags => tags.get(arn) ?? {};
  const resourceIn = (found: Tags): string | undefined =>
    isInStack(found, stack) ? found[TAG.resource] : undefined;

  const balancers = allBalancers.filter((each) => resourceIn(tagsOn(each.LoadBalancerArn)) === BALANCER);
  const isOurs = (arn: string): boolean =>
    balancers.some((each) => each.LoadBalancerArn === arn) ||
    !allBalancers.some((each) => each.LoadBalancerArn === arn);
  const groups = allGroups.filter(
    (each) => resourceIn(tagsOn(each.TargetGroupArn)) && (each.LoadBalancerArns ?? []).every(isOurs),
  );
  const frontend = stackSgs.find((each) => resourceIn(fromPairs(each.Tags)) === FRONTEND_SG);

  const actual = await Promise.all(
    balancers.map((each) => balancerOf(query, each, tagsOn(each.LoadBalancerArn), options)),
  );
  const targetGroups = [];
  for (const each of groups) {
    const group = targetGroupOf(each, tagsOn(each.TargetGroupArn));
    const attributes = options.wantsAttributesOf.has(group.resource)
      ? await query('DescribeTargetGroupAttributes', { TargetGroupArn: group.arn }, (page) => page.Attributes)
      : [];
    targetGroups.push({ ...group, attributes: fromPairs(attributes) });
  }
  return {
    balancers: actual.sort((a, b) => b.createdAt - a.createdAt),
    targetGroups,
    frontendSg: frontend && {
      id: frontend.GroupId ?? '',
      tags: fromPairs(frontend.Tags),
      ...permissionsOf(frontend),
    },
    allBalancers: allBalancers.map(
      ({ LoadBalancerArn = '', LoadBalancerName = '', DNSName = '', VpcId }) => ({
        arn: LoadBalancerArn,
        name: LoadBalancerName,
        hostname: DNSName.toLowerCase(),
        vpcId: VpcId,
      }),
    ),
  };
}

/** A group's target groups that a load balancer uses. It makes no call that it can do without. */
export async function observeTargetGroups(query: Query, options: StackOptions): Promise<ActualTargetGroup[]> {
  const all = await query('DescribeTargetGroups', { PageSize }, (page) => page.TargetGroups);
  const resources = all.map(({ TargetGroupArn, VpcId }) => ({ arn: TargetGroupArn, VpcId }));
  const tags = await tagsInStack(query, resources, options);
  return all.flatMap((each) => {
    const found = tags.get(each.TargetGroupArn ?? '');
    return found && each.LoadBalancerArns?.length ? [targetGroupOf(each, found)] : [];
  });
}

/** The tags of those resources that belong to the stack, by ARN. */
async function tagsInStack(
  query: Query,
  resources: readonly { arn?: string; VpcId?: string }[],
  { stack, vpcId, knownTags }: StackOptions,
): Promise<Map<string, Tags>> {
  const candidates = resources.flatMap(({ arn, VpcId }) => {
    const known = knownTags.get(arn ?? '');
    return arn && VpcId === vpcId && (!known || isInStack(known, stack)) ? [arn] : [];
  });
  const tags = await tagsOf(query, candidates);
  // Something that has just been made may not show its tags yet.
  for (const [arn, found] of tags) if (Object.keys(found).length > 0) knownTags.set(arn, found);
  return new Map(tags.entries().filter(([, found]) => isInStack(found, stack)));
}

export async function tagsOf(query: Query, arns: readonly string[]): Promise<Map<string, Tags>> {
  const describe = (ResourceArns: string[]): Promise<elb.TagDescription[]> =>
    query('DescribeTags', { ResourceArns }, (page) => page.TagDescriptions).catch(async (error: unknown) => {
      // One that was deleted since it was listed fails the whole call.
      if (!asError(error).name.includes('NotFound')) throw error;
      return ResourceArns.length > 1 ? (await Promise.all(chunks(ResourceArns, 1).map(describe))).flat() : [];
    });
  const found = [];
  for (const batch of chunks(arns, ARNS_PER_CALL)) found.push(...(await describe(batch)));
  return new Map(found.map(({ ResourceArn = '', Tags }) => [ResourceArn, fromPairs(Tags)]));
}

async function balancerOf(
  query: Query,
  balancer: elb.LoadBalancer,
  tags: Tags,
  options: ObserveOptions,
): Promise<ActualBalancer> {
  const { LoadBalancerArn = '', State, AvailabilityZones = [] } = balancer;
  const [listeners, attributes, [webAcl]] = await Promise.all([
    query('DescribeListeners', { LoadBalancerArn, PageSize }, (page) => page.Listeners),
    query('DescribeLoadBalancerAttributes', { LoadBalancerArn }, (page) => page.Attributes),
    options.wantsWebAcl
      ? query('GetWebACLForResource', { ResourceArn: LoadBalancerArn }, ({ WebACL }) => [WebACL?.ARN ?? ''])
      : [],
  ]);
  return {
    arn: LoadBalancerArn,
    name: balancer.LoadBalancerName ?? '',
    hostname: balancer.DNSName?.toLowerCase() ?? '',
    isActive: State?.Code === 'active',
    createdAt: balancer.CreatedTime?.getTime() ?? 0,
    scheme: balancer.Scheme ?? 'internet-facing',
    addressType: balancer.IpAddressType ?? 'ipv4',
    subnets: AvailabilityZones.map(({ SubnetId = '' }) => SubnetId).sort(),
    securityGroups: balancer.SecurityGroups?.toSorted() ?? [],
    attributes: fromPairs(attributes),
    tags,
    webAcl,
    listeners: await Promise.all(listeners.map((listener) => listenerOf(query, listener, options))),
  };
}

async function listenerOf(
  query: Query,
  listener: elb.Listener,
  options: ObserveOptions,
): Promise<ActualListener> {
  const { ListenerArn = '', Port = 0, DefaultActions = [] } = listener;
  const isSecure = listener.Protocol === 'HTTPS';
  const wantsAttributes = options.wantsAttributesOf.has(
    listenerName({ port: Port, protocol: listener.Protocol }),
  );
  const [allRules, certificates, attributes] = await Promise.all([
    query('DescribeRules', { ListenerArn, PageSize }, (page) => page.Rules),
    isSecure
      ? query('DescribeListenerCertificates', { ListenerArn, PageSize }, (page) => page.Certificates)
      : [],
    wantsAttributes ? query('DescribeListenerAttributes', { ListenerArn }, (page) => page.Attributes) : [],
  ]);
  const rules = allRules.filter(({ IsDefault }) => !IsDefault);
  const tags = await tagsOf(query, [ListenerArn, ...rules.map(({ RuleArn = '' }) => RuleArn)]);
  const first = isSecure ? (listener.Certificates?.slice(0, 1) ?? []) : [];
  return {
    arn: ListenerArn,
    port: Port,
    protocol: listener.Protocol as Protocol,
    sslPolicy: isSecure ? listener.SslPolicy : undefined,
    mutualAuth: canonicalMutualAuth(listener.MutualAuthentication),
    attributes: fromPairs(attributes),
    // The default may be listed again among the others.
    certificates: [...first, ...certificates.filter(({ IsDefault }) => !IsDefault)].map(
      ({ CertificateArn = '' }) => CertificateArn,
    ),
    actions: canonicalActions(DefaultActions),
    tags: tags.get(ListenerArn) ?? {},
    rules: rules
      .map(({ RuleArn = '', Priority, Conditions = [], Actions = [], Transforms }) => ({
        arn: RuleArn,
        priority: Number(Priority),
        conditions: canonicalConditions(Conditions),
        transforms: canonicalTransforms(Transforms),
        actions: canonicalActions(Actions),
        tags: tags.get(RuleArn) ?? {},
      }))
      .sort((a, b) => a.priority - b.priority),
  };
}

function targetGroupOf(group: elb.TargetGroup, tags: Tags): ActualTargetGroup {
  const { TargetGroupArn = '', ProtocolVersion = 'HTTP1', IpAddressType = 'ipv4', Matcher } = group;
  return {
    arn: TargetGroupArn,
    resource: tags[TAG.resource] ?? '',
    name: group.TargetGroupName ?? '',
    port: group.Port ?? 0,
    shape: {
      TargetType: group.TargetType as 'ip',
      Protocol: group.Protocol as Protocol,
      ProtocolVersion,
      IpAddressType,
    },
    health: {
      HealthCheckProtocol: group.HealthCheckProtocol as Protocol,
      HealthCheckPort: group.HealthCheckPort,
      HealthCheckPath: group.HealthCheckPath,
      HealthCheckIntervalSeconds: group.HealthCheckIntervalSeconds,
      HealthCheckTimeoutSeconds: group.HealthCheckTimeoutSeconds,
      HealthyThresholdCount: group.HealthyThresholdCount,
      UnhealthyThresholdCount: group.UnhealthyThresholdCount,
      Matcher: ProtocolVersion === 'GRPC' ? { GrpcCode: Matcher?.GrpcCode } : { HttpCode: Matcher?.HttpCode },
    },
    attributes: {},
    tags,
  };
}

function permissionsOf({ IpPermissions = [] }: ec2.SecurityGroup): {
  inboundRules: InboundRule[];
  foreignPermissions: ec2.IpPermission[];
} {
  const isInboundRule = ({ IpProtocol, FromPort, ToPort }: ec2.IpPermission): boolean =>
    IpProtocol === 'tcp' && FromPort === ToPort;
  const inboundRules = IpPermissions.filter(isInboundRule).flatMap(
    ({ FromPort = 0, IpRanges = [], Ipv6Ranges = [], PrefixListIds = [] }) =>
      [
        ...IpRanges.map((each) => each.CidrIp),
        ...Ipv6Ranges.map((each) => each.CidrIpv6),
        ...PrefixListIds.map((each) => each.PrefixListId),
      ].map((source = '') => ({ port: FromPort, source })),
  );
  const foreignPermissions = IpPermissions.flatMap((permission) => {
    const { IpProtocol, FromPort, ToPort, UserIdGroupPairs } = permission;
    if (!isInboundRule(permission)) return [permission];
    return UserIdGroupPairs?.length ? [{ IpProtocol, FromPort, ToPort, UserIdGroupPairs }] : [];
  });
  return { inboundRules, foreignPermissions };
}
