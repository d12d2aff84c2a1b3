// The rules of security groups, one for each source, and the steps that change them.
import type { IpPermission, SecurityGroup } from '@aws-sdk/client-ec2';
import type { Permission } from '../model.ts';
import { step, type Step } from './steps.ts';

const CALLS = {
  authorize: 'AuthorizeSecurityGroupIngress',
  revoke: 'RevokeSecurityGroupIngress',
  describeAs: 'UpdateSecurityGroupRuleDescriptionsIngress',
} as const;

export function permissionsIn({ IpPermissions = [] }: SecurityGroup): Permission[] {
  return IpPermissions.flatMap(
    ({ IpProtocol: protocol = '', FromPort: from = 0, ToPort: to = 65_535, ...peers }) =>
      [
        ...(peers.IpRanges ?? []).map((each) => [each.CidrIp, each.Description]),
        ...(peers.Ipv6Ranges ?? []).map((each) => [each.CidrIpv6, each.Description]),
        ...(peers.PrefixListIds ?? []).map((each) => [each.PrefixListId, each.Description]),
        ...(peers.UserIdGroupPairs ?? []).map((each) => [each.GroupId, each.Description]),
      ].map(([source = '', description]) => ({ protocol, from, to, source, description })),
  );
}

/** Equal for two that AWS takes for the same rule. */
export function permissionKey(permission: Permission): string {
  return `${portsOf(permission)} from ${permission.source}`;
}

export function portsOf({ protocol, from, to }: Permission): string {
  return `${protocol} ${from === to ? `port ${from}` : `ports ${from}-${to}`}`;
}

/** One step, or none if there are no permissions. */
export function permissionSteps(
  change: keyof typeof CALLS,
  { id: GroupId, name = GroupId }: { readonly id?: string; readonly name?: string },
  permissions: readonly Permission[],
  subjects?: readonly string[],
): Step[] {
  if (permissions.length === 0) return [];
  const what = `${name} ${permissions.map(permissionKey).join(', ')}`;
  return [
    step(CALLS[change], what, { GroupId, IpPermissions: permissions.map(ipPermissionOf) }, { subjects }),
  ];
}

function ipPermissionOf({ protocol, from, to, source, description: Description }: Permission): IpPermission {
  const hasPorts = ['tcp', 'udp', 'icmp', 'icmpv6'].includes(protocol);
  const ports = { IpProtocol: protocol, ...(hasPorts && { FromPort: from, ToPort: to }) };
  if (source.startsWith('pl-')) return { ...ports, PrefixListIds: [{ PrefixListId: source, Description }] };
  if (!source.includes('/')) return { ...ports, UserIdGroupPairs: [{ GroupId: source, Description }] };
  return source.includes(':')
    ? { ...ports, Ipv6Ranges: [{ CidrIpv6: source, Description }] }
    : { ...ports, IpRanges: [{ CidrIp: source, Description }] };
}
