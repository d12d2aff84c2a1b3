import { sameData } from '../../../../streams/index.ts';
import { toPairs } from '../aws/api.ts';
import { step, type Step } from '../aws/steps.ts';
import { refTo, type ActualBalancer, type Model } from '../model.ts';
import { BALANCER, stackTags, type Stack } from '../names.ts';
import { missingEntries, tagSteps } from './tags.ts';

/** A web ACL is associated before listener rules change, and disassociated after. */
export function balancerChanges(
  model: Model,
  found: ActualBalancer | undefined,
  SecurityGroups: string[],
  stack: Stack,
): { arn: string; before: Step[]; after: Step[] } {
  const { scheme: Scheme, addressType: IpAddressType, webAcl } = model;
  const { name } = found ?? model;
  const LoadBalancerArn = found?.arn ?? refTo(BALANCER);
  const Subnets = model.subnets?.toSorted();
  const tags = { ...model.tags, ...stackTags(stack, BALANCER) };
  const before: Step[] = [];
  const after: Step[] = [];

  if (!found) {
    const input = { Name: name, Scheme, IpAddressType, Subnets, SecurityGroups, Tags: toPairs(tags) };
    const subjects = ['subnets', 'security-groups', 'ip-address-type'];
    before.push(
      step(
        'CreateLoadBalancer',
        name,
        { ...input, Type: 'application' },
        { creates: LoadBalancerArn, subjects },
      ),
    );
  } else {
    if (Subnets && !sameData(Subnets, found.subnets))
      before.push(step('SetSubnets', name, { LoadBalancerArn, Subnets }, { subjects: ['subnets'] }));
    if (IpAddressType !== found.addressType)
      before.push(
        step('SetIpAddressType', name, { LoadBalancerArn, IpAddressType }, { subjects: ['ip-address-type'] }),
      );
    // Swapping the user's security groups for an open managed one must wait until the old rules are gone.
    const isOpeningUp = model.inboundRules.some(({ source }) => source.endsWith('/0'));
    if (!sameData(SecurityGroups, found.securityGroups))
      (isOpeningUp ? after : before).push(
        step(
          'SetSecurityGroups',
          name,
          { LoadBalancerArn, SecurityGroups },
          { subjects: ['security-groups'] },
        ),
      );
    before.push(...tagSteps(found.arn, name, found.tags, tags));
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
  return { arn: LoadBalancerArn, before, after };
}
