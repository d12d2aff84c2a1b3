import type { IpPermission } from '@aws-sdk/client-ec2';
import { toPairs } from '../aws/port.ts';
import { step, type Step } from '../aws/steps.ts';
import { EVERYWHERE, refTo, type LiveFrontGroup, type Model, type Opening } from '../model.ts';
import { FRONT_GROUP, stackName, stackTags, type Stack } from '../names.ts';
import { tagSteps } from './tags.ts';

/**
 * The managed security group. A port is narrowed `before` the rules that need it come, and opened to everyone only
 * `after` those that needed it have gone. Sources are added before others are taken away.
 */
export function frontGroupChanges(
  model: Model,
  found: LiveFrontGroup | undefined,
  { stack, vpcId }: { stack: Stack; vpcId: string },
): { id: string; before: Step[]; after: Step[] } {
  const GroupId = found?.id ?? refTo(FRONT_GROUP);
  const name = stackName(stack);
  const tags = { ...model.tags, ...stackTags(stack, FRONT_GROUP) };
  const input = { GroupName: name, VpcId: vpcId, Description: 'Lets clients reach a load balancer' };
  const TagSpecifications = [{ ResourceType: 'security-group' as const, Tags: toPairs(tags) }];
  const about = Object.keys(model.tags).map((key) => `tags ${key}`);
  const before = found
    ? tagSteps(GroupId, name, found.tags, tags)
    : [step('CreateSecurityGroup', name, { ...input, TagSpecifications }, { makes: GroupId, about })];
  const after: Step[] = [];
  if (found?.strays.length)
    before.push(
      step('RevokeSecurityGroupIngress', `${name} of what no Ingress asks for`, {
        GroupId,
        IpPermissions: [...found.strays],
      }),
    );

  const present = found?.openings ?? [];
  for (const port of new Set([...model.openings, ...present].map(({ port }) => port))) {
    const on = (openings: readonly Opening[]): Set<string> =>
      new Set(openings.filter((each) => each.port === port).map(({ source }) => source));
    const [wanted, had] = [on(model.openings), on(present)];
    const isClosing = !model.listeners.some((listener) => listener.port === port);
    const isOpeningUp = had.size > 0 && EVERYWHERE.some((source) => wanted.has(source));
    for (const [call, sources] of [
      ['AuthorizeSecurityGroupIngress', [...wanted.difference(had)]],
      ['RevokeSecurityGroupIngress', [...had.difference(wanted)]],
    ] as const) {
      if (sources.length === 0) continue;
      const what = `${name} port ${port} from ${sources.join(', ')}`;
      const input = { GroupId, IpPermissions: [permissionFor(port, sources)] };
      const about = [`inbound-cidrs ${port}`];
      (isClosing || isOpeningUp ? after : before).push(step(call, what, input, { about }));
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
