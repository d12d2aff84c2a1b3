import type { Plan } from '../apply.ts';
import type { ResourceFinder } from '../aws/finder.ts';
import { FIXED_LIMITS, type ActualState, type Model } from '../model.ts';
import { balancerName, type Stack } from '../names.ts';
import type { Settings } from '../settings.ts';
import { checkRightToNoGroups, hasSecurityGroups, inboundRulesOf, targetRulesOf } from './access.ts';
import type { ParsedService } from './manifest.ts';
import { mappingsOf } from './placement.ts';

/** A network listener has no rules. */
export const LIMITS = { ...FIXED_LIMITS, rules: 0 };

export interface ServicePlan extends Plan {
  readonly warnings: readonly string[];
}

export interface ServiceInputs {
  readonly stack: Stack;
  readonly settings: Pick<Settings, 'defaultScheme' | 'disableNlbSgNamespaces'>;
  readonly actual: ActualState;
  readonly finder: ResourceFinder;
}

/** What a Service's load balancer should be. It only reads from AWS, to turn names into ids and CIDRs. */
export async function planService(
  parsed: ParsedService,
  { stack, settings, actual, finder }: ServiceInputs,
): Promise<ServicePlan> {
  const { addressType, ports, attributes, tags, sourceNat } = parsed;
  // Without an annotation the scheme stays as it is, so no setting can replace a load balancer.
  const scheme = parsed.scheme ?? actual.balancers[0]?.scheme ?? settings.defaultScheme;
  const existing = actual.balancers.findLast((each) => each.scheme === scheme);
  const subnetIds = parsed.subnets
    ? await finder.subnets(parsed.subnets)
    : (existing?.subnets ?? (await finder.discoverSubnets({ scheme, addressType, network: { sourceNat } })));
  const subnets = await finder.subnetRanges(subnetIds);
  const { mappings, warnings } = mappingsOf(parsed.addresses, scheme, subnets, existing);

  const isGuarded = hasSecurityGroups(parsed, existing);
  if (!isGuarded && !existing) checkRightToNoGroups(stack, settings);
  const securityGroups = isGuarded
    ? parsed.securityGroups && (await finder.securityGroups(parsed.securityGroups))
    : [];
  const ranges = isGuarded
    ? undefined
    : { subnets: [...subnets.values()].flat(), vpc: await finder.vpcRanges() };
  const targetRules =
    ranges &&
    new Map(ports.map((port) => [port.targetGroup.resource, targetRulesOf(parsed, port, scheme, ranges)]));
  const model: Model = {
    name: parsed.name ?? balancerName(stack, scheme),
    scheme,
    addressType,
    subnets: [...subnets.keys()],
    securityGroups,
    inboundRules: securityGroups ? [] : inboundRulesOf(parsed),
    usesBackendSg: isGuarded && (!securityGroups || !!parsed.managesBackendRules),
    attributes,
    tags,
    network: { mappings, sourceNat, privateLinkRules: isGuarded ? parsed.privateLinkRules : undefined },
    listeners: ports.map(({ listener }) => listener),
    targetGroups: ports.map(({ targetGroup }) => targetGroup),
  };
  return { model, limits: LIMITS, targetRules, warnings: [...parsed.warnings, ...warnings] };
}
