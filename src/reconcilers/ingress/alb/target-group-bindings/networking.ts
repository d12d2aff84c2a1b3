// The security group rules that bindings ask for. They share one description, as two may ask for the same rule.
import type { SecurityGroup } from '@aws-sdk/client-ec2';
import { InputError, keyFor, type Reader } from '../../../../streams/index.ts';
import { endpointsOf } from '../../groups/index.ts';
import { permissionKey, permissionsIn, permissionSteps } from '../aws/permissions.ts';
import type { Step } from '../aws/steps.ts';
import { serviceView } from '../manifests/lookups.ts';
import { cidr } from '../manifests/values.ts';
import type { Permission } from '../model.ts';
import { digest } from '../names.ts';
import type { Watches } from '../watches.ts';
import type { NetworkingRule, TargetGroupBinding } from './kind.ts';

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
  return permissions;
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

export function revokeSteps(
  groups: readonly SecurityGroup[],
  wanted: readonly Permission[],
  description: string,
): Step[] {
  const kept = new Set(wanted.map(permissionKey));
  return groups.flatMap((group) => {
    const unwanted = permissionsIn(group).filter(
      (each) => each.description === description && !kept.has(permissionKey(each)),
    );
    return permissionSteps('revoke', { id: group.GroupId }, unwanted);
  });
}
