import type { NetworkInterface } from '@aws-sdk/client-ec2';
import { chunks, filters, fromPairs, securityGroups, type Query } from '../aws/api.ts';
import { isWithin } from '../cidrs.ts';
import type { Settings } from '../settings.ts';

const MAX_FILTER_VALUES = 190;

/** A target's address, the instance that it is or runs on, or both. */
export interface TargetHost {
  readonly address?: string;
  readonly instance?: string;
}

/** The security groups of these hosts' network interfaces. A host with no interface in the VPC is skipped. */
export async function securityGroupsOf(
  query: Query,
  hosts: readonly TargetHost[],
  { vpcId, clusterName }: Settings,
): Promise<{ ids: string[]; error?: Error }> {
  const describe = async (filter: string, values: (string | undefined)[]): Promise<NetworkInterface[]> => {
    const batches = chunks([...new Set(values.flatMap((value) => value ?? []))], MAX_FILTER_VALUES);
    const ask = (batch: string[]): Promise<NetworkInterface[]> =>
      query(
        'DescribeNetworkInterfaces',
        filters({ 'vpc-id': vpcId, [filter]: batch }),
        (page) => page.NetworkInterfaces,
      );
    return (await Promise.all(batches.map(ask))).flat();
  };
  const addresses = hosts.flatMap(({ address }) => address ?? []);
  const { ipv4 = [], ipv6 = [] } = Object.groupBy(addresses, (each) =>
    each.includes(':') ? 'ipv6' : 'ipv4',
  );
  const found = [
    ...(await describe('addresses.private-ip-address', ipv4)),
    ...(await describe('ipv6-addresses.ipv6-address', ipv6)),
  ];
  const byAddress = new Map(
    found.flatMap((each) => addressesOn(each).map((address) => [address, each] as const)),
  );
  const unmatched = hosts.filter(({ address }) => !address || !byAddress.has(address));
  const onInstances = await describe(
    'attachment.instance-id',
    unmatched.map(({ instance }) => instance),
  );
  const interfaceOf = ({ address, instance }: TargetHost): NetworkInterface | undefined => {
    if (address && byAddress.has(address)) return byAddress.get(address);
    const own = onInstances.filter(({ Attachment }) => Attachment?.InstanceId === instance);
    return (
      own.find((each) => address && isWithin(address, prefixesOn(each))) ??
      own.find(({ Attachment }) => Attachment?.DeviceIndex === 0)
    );
  };

  const interfaces = [...new Set(hosts.flatMap((host) => interfaceOf(host) ?? []))];
  const groupsOn = ({ Groups = [] }: NetworkInterface): string[] =>
    Groups.flatMap(({ GroupId }) => GroupId ?? []);
  const tag = `kubernetes.io/cluster/${clusterName}`;
  const GroupIds = [...new Set(interfaces.map(groupsOn).flatMap((ids) => (ids.length > 1 ? ids : [])))];
  const described = GroupIds.length > 0 ? await securityGroups(query, { GroupIds }) : [];
  const tagged = described.filter(({ Tags }) => tag in fromPairs(Tags)).map(({ GroupId }) => GroupId);
  const choices = interfaces
    .map(groupsOn)
    .map((ids) => (ids.length > 1 ? ids.filter((id) => tagged.includes(id)) : ids));
  const ambiguous = interfaces.find((_, at) => choices[at]?.length !== 1);
  const ids = [...new Set(choices.filter(({ length }) => length === 1).flat())];
  if (!ambiguous) return { ids };
  const message = `exactly one of the security groups of ${ambiguous.NetworkInterfaceId} must be tagged ${tag}`;
  return { ids, error: new Error(message) };
}

function addressesOn({
  PrivateIpAddresses = [],
  Ipv6Addresses = [],
}: NetworkInterface): (string | undefined)[] {
  return [
    ...PrivateIpAddresses.map((each) => each.PrivateIpAddress),
    ...Ipv6Addresses.map((each) => each.Ipv6Address),
  ];
}

function prefixesOn({ Ipv4Prefixes = [], Ipv6Prefixes = [] }: NetworkInterface): (string | undefined)[] {
  return [...Ipv4Prefixes.map((each) => each.Ipv4Prefix), ...Ipv6Prefixes.map((each) => each.Ipv6Prefix)];
}
