// The security group rules that bindings ask for. They share one description, as two may ask for the same rule.
import type { IpPermission, SecurityGroup } from '@aws-sdk/client-ec2';
import { InputError, keyFor, type Reader } from '../../../../streams/index.ts';
import { endpointsOf } from '../../groups/index.ts';
import { step, type Step } from '../aws/steps.ts';
import { cidr } from '../manifests/balancer-options.ts';
import { serviceView } from '../manifests/lookups.ts';
import { digest } from '../names.ts';
import type { Watches } from '../watches.ts';
import type { NetworkingRule, TargetGroupBinding } from './kind.ts';

export interface Permission {
  readonly protocol: string;
  readonly from: number;
  readonly to: number;
  /** A CIDR, or the id of a security group. */
  readonly source: string;
}

export function descriptionFor(cluster: string): string {
  return `kube-weir.dev/bindings=${digest(cluster)}`;
}

export async function permissionsOf(
  { metadata, spec }: TargetGroupBinding,
  watches: Watches,
  read: Reader,
  rules = spec?.networking?.ingress ?? [],
): Promise<Permission[]> {
  const key = keyFor({ namespace: metadata.namespace, name: spec?.serviceRef.name ?? '' });
  const rangesOf = async (port?: number | string): Promise<(readonly [number, number])[]> => {
    if (port === undefined) return [[0, 65_535]];
    if (typeof port === 'number') return [[port, port]];
    const service = await read.get(watches.services, key, serviceView);
    const named = service?.spec.ports?.find(({ targetPort }) => targetPort === port);
    if (!named)
      throw new InputError(
        `spec.networking: Service ${key} has no targetPort ${port}: give the port's number`,
      );
    const numbers = new Set((await endpointsOf(read, watches, key, named)).map((each) => each.port));
    return Array.from(numbers, (number) => [number, number]);
  };
  const permissions = [];
  for (const { from = [], ports } of rules)
    for (const { protocol = 'TCP', port } of ports?.length ? ports : [{}])
      for (const [low, high] of await rangesOf(port))
        permissions.push(
          ...from.map((peer) => ({
            protocol: protocol.toLowerCase(),
            from: low,
            to: high,
            source: sourceOf(peer),
          })),
        );
  return [...new Map(permissions.map((each) => [textOf(each), each])).values()];
}

function sourceOf({ ipBlock, securityGroup }: NonNullable<NetworkingRule['from']>[number]): string {
  const source = ipBlock
    ? cidr.safeParse(ipBlock.cidr).data
    : /^sg-\w+$/.exec(securityGroup?.groupID ?? '')?.[0];
  if (!source)
    throw new InputError(
      'spec.networking: each of from needs an ipBlock with a CIDR, or a securityGroup with its id',
    );
  return source;
}

/** A rule that is there already serves, whoever made it. */
export function authorizeSteps(
  group: SecurityGroup,
  wanted: readonly Permission[],
  description: string,
): Step[] {
  const present = new Set(permissionsIn(group).map(textOf));
  return wanted
    .filter((each) => !present.has(textOf(each)))
    .map((each) => stepFor('Authorize', group, each, description));
}

export function revokeSteps(
  groups: readonly SecurityGroup[],
  wanted: readonly Permission[],
  description: string,
): Step[] {
  const kept = new Set(wanted.map(textOf));
  return groups.flatMap((group) =>
    permissionsIn(group)
      .filter((each) => each.description === description && !kept.has(textOf(each)))
      .map((each) => stepFor('Revoke', group, each, description)),
  );
}

function permissionsIn({ IpPermissions = [] }: SecurityGroup): (Permission & { description?: string })[] {
  return IpPermissions.flatMap(
    ({ IpProtocol: protocol = '', FromPort: from = 0, ToPort: to = 0, ...peers }) =>
      [
        ...(peers.IpRanges ?? []).map((each) => [each.CidrIp, each.Description]),
        ...(peers.Ipv6Ranges ?? []).map((each) => [each.CidrIpv6, each.Description]),
        ...(peers.UserIdGroupPairs ?? []).map((each) => [each.GroupId, each.Description]),
      ].map(([source = '', description]) => ({ protocol, from, to, source, description })),
  );
}

function stepFor(
  verb: 'Authorize' | 'Revoke',
  { GroupId }: SecurityGroup,
  permission: Permission,
  Description: string,
): Step {
  const { protocol: IpProtocol, from: FromPort, to: ToPort, source } = permission;
  const peer: IpPermission = source.startsWith('sg-')
    ? { UserIdGroupPairs: [{ GroupId: source, Description }] }
    : source.includes(':')
      ? { Ipv6Ranges: [{ CidrIpv6: source, Description }] }
      : { IpRanges: [{ CidrIp: source, Description }] };
  const IpPermissions = [{ IpProtocol, FromPort, ToPort, ...peer }];
  return step(`${verb}SecurityGroupIngress`, `${GroupId} ${textOf(permission)}`, { GroupId, IpPermissions });
}

function textOf({ protocol, from, to, source }: Permission): string {
  return `${protocol} ports ${from}-${to} from ${source}`;
}
