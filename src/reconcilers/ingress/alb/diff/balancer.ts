import { sameData } from '../../../../streams/index.ts';
import { toPairs } from '../aws/api.ts';
import { step, type Step } from '../aws/steps.ts';
import { refTo, type ActualBalancer, type Model } from '../model.ts';
import { BALANCER, SHIELD_PROTECTION, stackTags, type Stack } from '../names.ts';
import { missingEntries, tagSteps } from './tags.ts';

/** A web ACL or Shield protection is added before listener rules change, and removed after. */
export function balancerChanges(
  model: Model,
  found: ActualBalancer | undefined,
  SecurityGroups: string[],
  stack: Stack,
): { arn: string; before: Step[]; after: Step[] } {
  const { scheme: Scheme, addressType: IpAddressType, webAcl, shield, network } = model;
  const { name } = found ?? model;
  const LoadBalancerArn = found?.arn ?? refTo(BALANCER);
  const Subnets = model.subnets?.toSorted();
  const EnablePrefixForIpv6SourceNat = network?.sourceNat;
  const placement = network?.mappings ? { SubnetMappings: [...network.mappings] } : { Subnets };
  const tags = { ...model.tags, ...stackTags(stack, BALANCER) };
  const before: Step[] = [];
  const after: Step[] = [];

  if (!found) {
    const input = {
      Name: name,
      Scheme,
      IpAddressType,
      ...placement,
      EnablePrefixForIpv6SourceNat,
      SecurityGroups: SecurityGroups.length > 0 ? SecurityGroups : undefined,
      Tags: toPairs(tags),
    };
    const subjects = ['subnets', 'security-groups', 'ip-address-type'];
    before.push(
      step(
        'CreateLoadBalancer',
        name,
        { ...input, Type: network ? 'network' : 'application' },
        { creates: LoadBalancerArn, subjects },
      ),
    );
  } else {
    const changesSourceNat = !!network && network.sourceNat !== found.network?.sourceNat;
    const input = { LoadBalancerArn, ...placement, EnablePrefixForIpv6SourceNat };
    if (Subnets && (changesSourceNat || !sameData(Subnets, found.subnets)))
      before.push(step('SetSubnets', name, input, { subjects: ['subnets'] }));
    // Source NAT needs the load balancer to be dual-stack already.
    if (IpAddressType !== found.addressType)
      before[network?.sourceNat === 'on' ? 'unshift' : 'push'](
        step('SetIpAddressType', name, { LoadBalancerArn, IpAddressType }, { subjects: ['ip-address-type'] }),
      );
    before.push(...tagSteps(found.arn, name, found.tags, tags));
  }

  // CreateLoadBalancer does not take the PrivateLink setting, which starts as on.
  const enforce = network?.privateLinkRules;
  const changesEnforcement = !!enforce && enforce !== (found?.network?.privateLinkRules ?? 'on');
  if (changesEnforcement || (found && !sameData(SecurityGroups, found.securityGroups))) {
    const input = {
      LoadBalancerArn,
      SecurityGroups,
      EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: enforce,
    };
    // Swapping the user's security groups for an open managed one must wait until the old rules are gone.
    const isOpeningUp = model.inboundRules.some(({ source }) => source.endsWith('/0'));
    (isOpeningUp ? after : before).push(
      step('SetSecurityGroups', name, input, { subjects: ['security-groups'] }),
    );
  }

  const Attributes = toPairs(missingEntries(model.attributes, found?.attributes ?? {}));
  const subjects = Attributes.map(({ Key }) => `load-balancer-attributes ${Key}`);
  if (Attributes.length > 0)
    before.push(step('ModifyLoadBalancerAttributes', name, { LoadBalancerArn, Attributes }, { subjects }));
  if (webAcl && webAcl !== found?.webAcl)
    before.push(
      step(
        'AssociateWebACL',
        name,
        { ResourceArn: LoadBalancerArn, WebACLArn: webAcl },
        { subjects: ['wafv2-acl-arn'] },
      ),
    );
  if (webAcl === '' && found?.webAcl)
    after.push(step('DisassociateWebACL', name, { ResourceArn: LoadBalancerArn }));
  const protection = found?.shieldProtection;
  if (shield && !protection) {
    const input = { Name: SHIELD_PROTECTION, ResourceArn: LoadBalancerArn };
    before.push(step('CreateProtection', name, input, { subjects: ['shield-advanced-protection'] }));
  }
  if (
    shield === false &&
    /^managed by aws-(load-balancer|alb-ingress)-controller$/.test(protection?.Name ?? '')
  )
    after.push(step('DeleteProtection', name, { ProtectionId: protection?.Id }));
  return { arn: LoadBalancerArn, before, after };
}
