import type * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import { asError } from '../../../../streams/index.ts';
import {
  canonicalActions,
  canonicalConditions,
  canonicalMutualAuth,
  canonicalTransforms,
} from '../canonical.ts';
import {
  hasTls,
  isHttp,
  type ActualState,
  type ActualBalancer,
  type ActualListener,
  type ActualTargetGroup,
  type NetworkOptions,
  type Protocol,
} from '../model.ts';
import {
  BALANCER,
  FRONTEND_SG,
  isInStack,
  listenerName,
  tagKeysOf,
  type Stack,
  type Tags,
} from '../names.ts';
import { chunks, filters, fromPairs, securityGroups, type Query } from './api.ts';
import { PageSize, type Listing } from './inventory.ts';
import { permissionsIn } from './permissions.ts';

const ARNS_PER_CALL = 20;

interface StackOptions {
  readonly stack: Stack;
  readonly vpcId: string;
  /** Tags by ARN, shared by all stacks. AWS cannot list by tag, so this saves asking about everything each time. */
  readonly knownTags: Map<string, Tags>;
}

/** These cost a call each, so they are read only if a manifest sets them. */
export interface OptionalReads {
  readonly wantsWebAcl?: boolean;
  readonly wantsShield?: boolean;
  /** Target groups by their resource tags, and listeners by their names. */
  readonly wantsAttributesOf?: ReadonlySet<string>;
}

type ObserveOptions = StackOptions & OptionalReads;

/** What a stack has in AWS. It is found by tags alone. */
export async function observe(query: Query, listing: Listing, options: ObserveOptions): Promise<ActualState> {
  const { stack, vpcId } = options;
  const { balancers: allBalancers, targetGroups: allGroups } = listing;
  const keys = tagKeysOf(stack);
  const stackSgs = await securityGroups(
    query,
    filters({ 'vpc-id': vpcId, [`tag:${keys.stack}`]: stack.name }),
  );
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
    isInStack(found, stack) ? found[keys.resource] : undefined;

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
    const group = targetGroupOf(each, tagsOn(each.TargetGroupArn), stack);
    const attributes = options.wantsAttributesOf?.has(group.resource)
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
      inboundRules: permissionsIn(frontend),
    },
    allBalancers: allBalancers.map(
      ({ LoadBalancerArn = '', LoadBalancerName = '', DNSName = '', VpcId = '', CreatedTime }) => ({
        arn: LoadBalancerArn,
        name: LoadBalancerName,
        hostname: DNSName.toLowerCase(),
        createdAt: CreatedTime?.getTime() ?? 0,
        vpcId: VpcId,
      }),
    ),
  };
}

/** A stack's target groups that a load balancer uses. It makes no call that it can do without. */
export async function observeTargetGroups(query: Query, options: StackOptions): Promise<ActualTargetGroup[]> {
  const all = await query('DescribeTargetGroups', { PageSize }, (page) => page.TargetGroups);
  const resources = all.map(({ TargetGroupArn, VpcId }) => ({ arn: TargetGroupArn, VpcId }));
  const tags = await tagsInStack(query, resources, options);
  return all.flatMap((each) => {
    const found = tags.get(each.TargetGroupArn ?? '');
    return found && each.LoadBalancerArns?.length ? [targetGroupOf(each, found, options.stack)] : [];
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
  const [listeners, attributes, [webAcl], shieldProtection] = await Promise.all([
    query('DescribeListeners', { LoadBalancerArn, PageSize }, (page) => page.Listeners),
    query('DescribeLoadBalancerAttributes', { LoadBalancerArn }, (page) => page.Attributes),
    options.wantsWebAcl
      ? query('GetWebACLForResource', { ResourceArn: LoadBalancerArn }, ({ WebACL }) => [WebACL?.ARN ?? ''])
      : [],
    options.wantsShield ? shieldProtectionOf(query, LoadBalancerArn) : undefined,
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
    shieldProtection,
    network: balancer.Type === 'network' ? networkOptionsOf(balancer) : undefined,
    listeners: await Promise.all(listeners.map((listener) => listenerOf(query, listener, options))),
  };
}

async function shieldProtectionOf(
  query: Query,
  ResourceArn: string,
): Promise<ActualBalancer['shieldProtection']> {
  try {
    return (await query('DescribeProtection', { ResourceArn }, ({ Protection }) => [Protection]))[0];
  } catch (error) {
    // Shield says the same of an account that has no subscription.
    if (asError(error).name.startsWith('ResourceNotFound')) return undefined;
    throw error;
  }
}

function networkOptionsOf(balancer: elb.LoadBalancer): NetworkOptions {
  const mappings = balancer.AvailabilityZones?.map(
    ({ SubnetId, LoadBalancerAddresses = [], SourceNatIpv6Prefixes }) => {
      const first = (field: keyof elb.LoadBalancerAddress): string | undefined =>
        LoadBalancerAddresses.find((each) => each[field])?.[field];
      return {
        SubnetId,
        AllocationId: first('AllocationId'),
        PrivateIPv4Address: balancer.Scheme === 'internal' ? first('PrivateIPv4Address') : undefined,
        IPv6Address: first('IPv6Address'),
        SourceNatIpv6Prefix: SourceNatIpv6Prefixes?.[0],
      };
    },
  );
  return {
    mappings,
    sourceNat: balancer.EnablePrefixForIpv6SourceNat ?? 'off',
    privateLinkRules: balancer.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic === 'off' ? 'off' : 'on',
  };
}

async function listenerOf(
  query: Query,
  listener: elb.Listener,
  options: ObserveOptions,
): Promise<ActualListener> {
  const { ListenerArn = '', Port = 0, DefaultActions = [] } = listener;
  const isSecure = hasTls(listener.Protocol);
  const wantsAttributes = options.wantsAttributesOf?.has(
    listenerName({ port: Port, protocol: listener.Protocol }),
  );
  const [allRules, certificates, attributes] = await Promise.all([
    isHttp(listener.Protocol) ? query('DescribeRules', { ListenerArn, PageSize }, (page) => page.Rules) : [],
    isSecure
      ? query('DescribeListenerCertificates', { ListenerArn, PageSize }, (page) => page.Certificates)
      : [],
    wantsAttributes ? query('DescribeListenerAttributes', { ListenerArn }, (page) => page.Attributes) : [],
  ]);
  const rules = allRules.filter(({ IsDefault }) => !IsDefault);
  // The tags record routes, which only HTTP has.
  const tagged = isHttp(listener.Protocol) ? [ListenerArn, ...rules.map(({ RuleArn = '' }) => RuleArn)] : [];
  const tags = await tagsOf(query, tagged);
  const first = isSecure ? (listener.Certificates?.slice(0, 1) ?? []) : [];
  return {
    arn: ListenerArn,
    port: Port,
    protocol: listener.Protocol as Protocol,
    sslPolicy: isSecure ? listener.SslPolicy : undefined,
    alpnPolicy:
      listener.Protocol === 'TLS' ? listener.AlpnPolicy?.find((each) => each !== 'None') : undefined,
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

function targetGroupOf(group: elb.TargetGroup, tags: Tags, stack: Stack): ActualTargetGroup {
  const { TargetGroupArn = '', ProtocolVersion = 'HTTP1', IpAddressType = 'ipv4', Matcher } = group;
  const codes =
    ProtocolVersion === 'GRPC' ? { GrpcCode: Matcher?.GrpcCode } : { HttpCode: Matcher?.HttpCode };
  return {
    arn: TargetGroupArn,
    resource: tags[tagKeysOf(stack).resource] ?? '',
    name: group.TargetGroupName ?? '',
    port: group.Port ?? 0,
    shape: {
      TargetType: group.TargetType as 'ip',
      Protocol: group.Protocol as Protocol,
      ProtocolVersion: isHttp(group.Protocol) ? ProtocolVersion : undefined,
      IpAddressType,
    },
    health: {
      HealthCheckProtocol: group.HealthCheckProtocol as Protocol,
      HealthCheckPort: group.HealthCheckPort,
      HealthCheckIntervalSeconds: group.HealthCheckIntervalSeconds,
      HealthCheckTimeoutSeconds: group.HealthCheckTimeoutSeconds,
      HealthyThresholdCount: group.HealthyThresholdCount,
      UnhealthyThresholdCount: group.UnhealthyThresholdCount,
      ...(group.HealthCheckProtocol !== 'TCP' && { HealthCheckPath: group.HealthCheckPath, Matcher: codes }),
    },
    attributes: {},
    tags,
  };
}
