import type { IpPermission } from '@aws-sdk/client-ec2';
import { toPairs } from '../aws/api.ts';
import { step, type Step } from '../aws/steps.ts';
import { EVERYWHERE, refTo, type ActualFrontendSg, type Model, type InboundRule } from '../model.ts';
import { FRONTEND_SG, stackName, stackTags, type Stack } from '../names.ts';
import { tagSteps } from './tags.ts';

/**
 * The managed security group. A port is narrowed `before` listener rules change, and opened to everyone only
 * `after`, so that no restricted rule is ever exposed. Sources are added before others are revoked.
 */
export function frontendSgChanges(
  model: Model,
  found: ActualFrontendSg | undefined,
  { stack, vpcId }: { stack: Stack; vpcId: string },
): { id: string; before: Step[]; after: Step[] } {
  const GroupId = found?.id ?? refTo(FRONTEND_SG);
  const name = stackName(stack);
  const tags = { ...model.tags, ...stackTags(stack, FRONTEND_SG) };
  const input = { GroupName: name, VpcId: vpcId, Description: 'Lets clients reach a load balancer' };
  const TagSpecifications = [{ ResourceType: 'security-group' as const, Tags: toPairs(tags) }];
  const subjects = Object.keys(model.tags).map((key) => `tags ${key}`);
  const before = found
    ? tagSteps(GroupId, name, found.tags, tags)
    : [step('CreateSecurityGroup', name, { ...input, TagSpecifications }, { creates: GroupId, subjects })];
  const after: Step[] = [];
  if (found?.foreignPermissions.length)
    before.push(
      step('RevokeSecurityGroupIngress', `${name} of what no Ingress asks for`, {
        GroupId,
        IpPermissions: [...found.foreignPermissions],
      }),
    );

  const present = found?.inboundRules ?? [];
  for (const port of new Set([...model.inboundRules, ...present].map(({ port }) => port))) {
    const on = (inboundRules: readonly InboundRule[]): Set<string> =>
      new Set(inboundRules.filter((each) => each.port === port).map(({ source }) => source));
    const [wanted, had] = [on(model.inboundRules), on(present)];
    const isClosing = !model.listeners.some((listener) => listener.port === port);
    const isOpeningUp = had.size > 0 && EVERYWHERE.some((source) => wanted.has(source));
    for (const [call, sources] of [
      ['AuthorizeSecurityGroupIngress', [...wanted.difference(had)]],
      ['RevokeSecurityGroupIngress', [...had.difference(wanted)]],
    ] as const) {
      if (sources.length === 0) continue;
      const what = `${name} port ${port} from ${sources.join(', ')}`;
      const input = { GroupId, IpPermissions: [permissionFor(port, sources)] };
      const subjects = [`inbound-cidrs ${port}`];
      (isClosing || isOpeningUp ? after : before).push(step(call, what, input, { subjects }));
    }
  }
  return { id: GroupId, before, after };
}

function permissionFor(port: number, sources: readonly string[]): IpPermission {
  const matching = <T>(form: RegExp, wrap: (source: string) => T): T[] | undefined =>
    sources.some((source) => form.test(source))
      ? sources.filter((source) => form.test(source)).map(wrap)
      : undefined;
  return {
    IpProtocol: 'tcp',
    FromPort: port,
    ToPort: port,
    IpRanges: matching(/^[\d.]+\//, (CidrIp) => ({ CidrIp })),
    Ipv6Ranges: matching(/:/, (CidrIpv6) => ({ CidrIpv6 })),
    PrefixListIds: matching(/^pl-/, (PrefixListId) => ({ PrefixListId })),
  };
}
