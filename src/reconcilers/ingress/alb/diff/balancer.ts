import { sameData } from '../../../../streams/index.ts';
import { toPairs } from '../aws/port.ts';
import { step, type Step } from '../aws/steps.ts';
import { refTo, type LiveBalancer, type Model } from '../model.ts';
import { BALANCER, stackTags, type Stack } from '../names.ts';
import { lacking, tagSteps } from './tags.ts';

/** A web ACL is there before the rules that it guards, and goes after them. */
export function balancerChanges(
  model: Model,
  found: LiveBalancer | undefined,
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
    const about = ['subnets', 'security-groups', 'ip-address-type'];
    before.push(
      step('CreateLoadBalancer', name, { ...input, Type: 'application' }, { makes: LoadBalancerArn, about }),
    );
  } else {
    if (Subnets && !sameData(Subnets, found.subnets))
      before.push(step('SetSubnets', name, { LoadBalancerArn, Subnets }, { about: ['subnets'] }));
    if (IpAddressType !== found.addressType)
      before.push(
        step('SetIpAddressType', name, { LoadBalancerArn, IpAddressType }, { about: ['ip-address-type'] }),
      );
    // From the user's own groups to the managed one may be from closed to open.
    const isOpeningUp = model.openings.some(({ source }) => source.endsWith('/0'));
    if (!sameData(SecurityGroups, found.securityGroups))
      (isOpeningUp ? after : before).push(
        step('SetSecurityGroups', name, { LoadBalancerArn, SecurityGroups }, { about: ['security-groups'] }),
      );
    before.push(...tagSteps(found.arn, name, found.tags, tags));
  }

  const Attributes = toPairs(lacking(model.attributes, found?.attributes ?? {}));
  const about = Attributes.map(({ Key }) => `load-balancer-attributes ${Key}`);
  if (Attributes.length > 0)
    before.push(step('ModifyLoadBalancerAttributes', name, { LoadBalancerArn, Attributes }, { about }));
  if (webAcl && webAcl !== found?.webAcl)
    before.push(
      step(
        'AssociateWebACL',
        name,
        { ResourceArn: LoadBalancerArn, WebACLArn: webAcl },
        { about: ['wafv2-acl-arn'] },
      ),
    );
  if (webAcl === '' && found?.webAcl)
    after.push(step('DisassociateWebACL', name, { ResourceArn: LoadBalancerArn }));
  return { arn: LoadBalancerArn, before, after };
}
