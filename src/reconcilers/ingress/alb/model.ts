import type {
  Action,
  IpAddressType,
  LoadBalancerSchemeEnum,
  MutualAuthenticationAttributes,
  RuleCondition,
  RuleTransform,
  SubnetMapping,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { TAG, type Tags } from './names.ts';

export type {
  Action,
  MutualAuthenticationAttributes as MutualAuth,
  RuleCondition as Condition,
  RuleTransform as Transform,
  SubnetMapping,
};
export type Protocol = 'HTTP' | 'HTTPS' | 'TCP' | 'UDP' | 'TCP_UDP' | 'TLS';
export type Attributes = Readonly<Record<string, string>>;

/** The actions of a rule, or a listener's default actions. A forward names a target group by ARN or `refTo`. */
export interface Handler {
  readonly actions: readonly Action[];
  readonly tags: Tags;
  /** Kept out of `actions`, so that it is never compared or described. */
  readonly clientSecret?: string;
}

export interface Rule extends Handler {
  readonly conditions: readonly RuleCondition[];
  readonly transforms?: readonly RuleTransform[];
}

/** Its own `actions` are the default actions. */
export interface Listener extends Handler {
  readonly port: number;
  readonly protocol: Protocol;
  readonly sslPolicy?: string;
  readonly alpnPolicy?: string;
  /** Absent: off. */
  readonly mutualAuth?: MutualAuthenticationAttributes;
  readonly attributes?: Attributes;
  /** The first is the default. */
  readonly certificates: readonly string[];
  /** The first that matches wins. */
  readonly rules: readonly Rule[];
}

/** A change to any of these needs a new target group. */
export interface TargetGroupShape {
  readonly TargetType: 'instance' | 'ip';
  readonly Protocol: Protocol;
  /** Only for HTTP and HTTPS. */
  readonly ProtocolVersion?: string;
  readonly IpAddressType: 'ipv4' | 'ipv6';
}

export interface HealthCheck {
  readonly HealthCheckProtocol?: Protocol;
  readonly HealthCheckPort?: string;
  readonly HealthCheckPath?: string;
  readonly HealthCheckIntervalSeconds?: number;
  readonly HealthCheckTimeoutSeconds?: number;
  readonly HealthyThresholdCount?: number;
  readonly UnhealthyThresholdCount?: number;
  readonly Matcher?: { readonly HttpCode?: string; readonly GrpcCode?: string };
}

export interface TargetGroup {
  readonly resource: string;
  readonly name: string;
  readonly port: number;
  readonly shape: TargetGroupShape;
  readonly health: HealthCheck;
  readonly attributes: Attributes;
  readonly tags: Tags;
}

/** One rule of a security group. For ICMP, `from` is the type and `to` the code. */
export interface Permission {
  readonly protocol: string;
  readonly from: number;
  readonly to: number;
  /** A CIDR, or the id of a prefix list or a security group. */
  readonly source: string;
  readonly description?: string;
}

/** What only a Network Load Balancer has. */
export interface NetworkOptions {
  /** The addresses in each subnet. Absent if AWS chooses them all. */
  readonly mappings?: readonly SubnetMapping[];
  readonly sourceNat: 'on' | 'off';
  /** Whether its security groups apply to PrivateLink traffic. Absent: leave that alone. */
  readonly privateLinkRules?: 'on' | 'off';
}

/** All that a stack should have in AWS. */
export interface Model {
  readonly name: string;
  readonly scheme: LoadBalancerSchemeEnum;
  readonly addressType: IpAddressType;
  /** Absent: keep the current ones, or discover them for a new load balancer. */
  readonly subnets?: readonly string[];
  /** The user's security groups. Absent: Weir manages one, with `inboundRules`. */
  readonly securityGroups?: readonly string[];
  readonly inboundRules: readonly Permission[];
  readonly usesBackendSg: boolean;
  readonly attributes: Attributes;
  readonly tags: Tags;
  /** Absent: leave the association alone. Empty: remove it. */
  readonly webAcl?: string;
  /** Absent: leave Shield Advanced alone. */
  readonly shield?: boolean;
  readonly network?: NetworkOptions;
  readonly listeners: readonly Listener[];
  readonly targetGroups: readonly TargetGroup[];
}

export interface ActualRule extends Rule {
  readonly arn: string;
  readonly priority: number;
}

export interface ActualListener extends Listener {
  readonly arn: string;
  readonly rules: readonly ActualRule[];
}

export interface ActualBalancer extends Pick<
  Model,
  'name' | 'scheme' | 'addressType' | 'attributes' | 'tags'
> {
  readonly arn: string;
  readonly hostname: string;
  readonly isActive: boolean;
  readonly createdAt: number;
  readonly subnets: readonly string[];
  readonly securityGroups: readonly string[];
  readonly webAcl?: string;
  readonly shieldProtection?: { readonly Id?: string; readonly Name?: string };
  readonly network?: NetworkOptions;
  readonly listeners: readonly ActualListener[];
}

export interface ActualTargetGroup extends TargetGroup {
  readonly arn: string;
}

export interface ActualFrontendSg {
  readonly id: string;
  readonly tags: Tags;
  readonly inboundRules: readonly Permission[];
}

/** All that a stack has in AWS. */
export interface ActualState {
  /** Newest first. There are two while one replaces the other. */
  readonly balancers: readonly ActualBalancer[];
  readonly targetGroups: readonly ActualTargetGroup[];
  readonly frontendSg?: ActualFrontendSg;
  /** Every load balancer in the account, whoever owns it. */
  readonly allBalancers: readonly ListedBalancer[];
}

export interface ListedBalancer extends Pick<ActualBalancer, 'arn' | 'name' | 'hostname' | 'createdAt'> {
  readonly vpcId: string;
}

/** AWS's quotas for one load balancer. */
export interface Limits {
  readonly rules: number;
  readonly targetGroups: number;
  readonly listeners: number;
  /** Not counting each listener's default certificate. */
  readonly certificates: number;
}

/** What a refused Ingress's paths answer. */
export const UNAVAILABLE = fixedResponse('503', 'This route is not available');
export const NO_SERVICE = fixedResponse('503', 'Backend service does not exist');
export const NO_ACTION = fixedResponse('503', 'Backend action does not exist');
export const NOT_FOUND = fixedResponse('404');
export const FIXED_LIMITS = { targetGroups: 100, listeners: 50, certificates: 25 };
export const EVERYWHERE = ['0.0.0.0/0', '::/0'];

/** A placeholder for the id of a resource that an earlier step may have to create. */
export function refTo(resource: string): string {
  return `ref:${resource}`;
}

export function fixedResponse(StatusCode: string, MessageBody?: string): Action {
  return {
    Type: 'fixed-response',
    FixedResponseConfig: { StatusCode, ContentType: 'text/plain', MessageBody },
  };
}

export function redirectToHttps(port: number | string): Action {
  return {
    Type: 'redirect',
    RedirectConfig: { Protocol: 'HTTPS', Port: String(port), StatusCode: 'HTTP_301' },
  };
}

export function hasTls(protocol: string | undefined): boolean {
  return protocol === 'HTTPS' || protocol === 'TLS';
}

export function isHttp(protocol: string | undefined): boolean {
  return protocol === 'HTTP' || protocol === 'HTTPS';
}

/** The protocols, as security groups name them, that a listener or target group takes. */
export function transportsOf(protocol: string | undefined): string[] {
  return protocol === 'TCP_UDP' ? ['tcp', 'udp'] : [protocol === 'UDP' ? 'udp' : 'tcp'];
}

/** The sources that a load balancer's own security group lets in. An IPv4 one has no use for IPv6 ranges. */
export function allowedSources(
  addressType: Model['addressType'],
  asked: readonly string[] = EVERYWHERE,
): string[] {
  return asked.filter((source) => addressType !== 'ipv4' || !source.includes(':'));
}

/** The rules that let these sources reach a listener. */
export function permissionsFor(
  { port, protocol }: Pick<Listener, 'port' | 'protocol'>,
  sources: readonly string[],
): Permission[] {
  return transportsOf(protocol).flatMap((transport) =>
    sources.map((source) => ({ protocol: transport, from: port, to: port, source })),
  );
}

export function handlersOf(listeners: readonly Listener[]): Handler[] {
  return listeners.flatMap((listener) => [listener, ...listener.rules]);
}

/** The id of its route, if it has one. A listener's default that has none goes by its port. */
export function routeOf({ tags, port }: Handler & { readonly port?: number }): string[] {
  const id = tags[TAG.route] ?? (port && `listener ${port}`);
  return id ? [id] : [];
}

export function forwardsOf(handlers: readonly Pick<Handler, 'actions'>[]): Set<string> {
  const actions = handlers.flatMap(({ actions }) => actions);
  const groups = actions.flatMap(({ ForwardConfig }) => ForwardConfig?.TargetGroups ?? []);
  return new Set(groups.flatMap(({ TargetGroupArn }) => TargetGroupArn ?? []));
}

export function countRules(listeners: readonly Listener[]): number {
  return listeners.reduce((sum, { rules }) => sum + rules.length, 0);
}
