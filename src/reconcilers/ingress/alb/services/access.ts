// Who may reach a Service: through its load balancer's security groups or, if that has none, through its targets'.
import { InputError } from '../../../../streams/index.ts';
import { covers, ofFamily } from '../cidrs.ts';
import {
  allowedSources,
  EVERYWHERE,
  permissionsFor,
  transportsOf,
  type ActualBalancer,
  type Model,
  type Permission,
} from '../model.ts';
import type { Stack } from '../names.ts';
import type { Settings } from '../settings.ts';
import type { TargetRule } from '../targets/bindings.ts';
import { howToAllow, mayOpenPorts } from '../targets/rules.ts';
import { SERVICE_PREFIX } from './annotations.ts';
import { limitsSources, type ParsedService } from './manifest.ts';
import type { ParsedPort } from './ports.ts';

/** AWS neither adds security groups to a load balancer that was made without, nor removes the last. */
export function hasSecurityGroups(parsed: ParsedService, existing: ActualBalancer | undefined): boolean {
  if (!existing) return !parsed.disablesSecurityGroups;
  if (existing.securityGroups.length > 0 && parsed.disablesSecurityGroups)
    throw new InputError(
      `${SERVICE_PREFIX}disable-nlb-sg: its load balancer has security groups, and must keep some`,
    );
  return existing.securityGroups.length > 0;
}

/** Throws unless the Service may have a new load balancer without security groups. */
export function checkRightToNoGroups(stack: Stack, settings: Pick<Settings, 'disableNlbSgNamespaces'>): void {
  if (!mayOpenPorts(stack, settings))
    throw new InputError(
      `${SERVICE_PREFIX}disable-nlb-sg: it opens this Service's ports on every node. ${howToAllow(stack)}`,
    );
}

/** The rules of the managed security group. */
export function inboundRulesOf({ sources, addressType, ports, allowsPathMtu }: ParsedService): Permission[] {
  const allowed = allowedSources(addressType, sources.length > 0 ? sources : EVERYWHERE);
  const tooBig = (source: string): Permission =>
    source.includes(':')
      ? { protocol: 'icmpv6', from: 2, to: 0, source }
      : { protocol: 'icmp', from: 3, to: 4, source };
  return [
    ...ports.flatMap(({ listener }) => permissionsFor(listener, allowed)),
    ...(allowsPathMtu ? allowed.filter((source) => source.includes('/')).map(tooBig) : []),
  ];
}

export interface Ranges {
  readonly subnets: readonly string[];
  readonly vpc: readonly string[];
}

/** For a load balancer without security groups. It throws if a restriction cannot be enforced on the targets. */
export function targetRulesOf(
  parsed: ParsedService,
  { targetGroup: { shape, health, attributes }, targetPort }: ParsedPort,
  scheme: Model['scheme'],
  ranges: Ranges,
): TargetRule[] {
  const { sources, securityGroups, privateLinkRules, managesBackendRules = true } = parsed;
  const preserve = attributes['preserve_client_ip.enabled'] ?? String(shape.TargetType === 'instance');
  const seesClients = preserve === 'true' || shape.Protocol.includes('UDP');
  const refused =
    (securityGroups && 'security-groups') ||
    (sources.some((source) => source.startsWith('pl-')) && 'security-group-prefix-lists') ||
    (privateLinkRules === 'on' && 'inbound-sg-rules-on-private-link-traffic');
  if (refused)
    throw new InputError(
      `${SERVICE_PREFIX}${refused}: its load balancer has no security groups, and AWS cannot add any`,
    );
  if (limitsSources(parsed) && !(seesClients && managesBackendRules))
    throw new InputError(
      'its load balancer has no security groups, so source ranges need preserve_client_ip.enabled=true and managed back-end rules',
    );
  if (!managesBackendRules) return [];

  const subnets = ofFamily(shape.IpAddressType, ranges.subnets);
  const anyClient = ofFamily(shape.IpAddressType, scheme === 'internal' ? ranges.vpc : EVERYWHERE);
  const clients = seesClients ? (sources.length > 0 ? sources : anyClient) : subnets;
  const traffic = transportsOf(shape.Protocol).flatMap((protocol) =>
    clients.map((source) => ({ protocol, source, port: targetPort })),
  );
  // Health checks come over TCP from the load balancer's own addresses.
  const port = Number(health.HealthCheckPort) || targetPort;
  const isOpenTo = (subnet: string): boolean =>
    traffic.some((each) => each.protocol === 'tcp' && each.port === port && covers(each.source, subnet));
  return [
    ...traffic,
    ...subnets.filter((each) => !isOpenTo(each)).map((source) => ({ protocol: 'tcp', source, port })),
  ];
}
