// The subnets of a Network Load Balancer, and its address in each.
import { InputError } from '../../../../streams/index.ts';
import { isWithin } from '../cidrs.ts';
import type { ActualBalancer, Model, SubnetMapping } from '../model.ts';
import { SERVICE_PREFIX } from './annotations.ts';
import type { Addresses } from './manifest.ts';

/** The CIDRs of each subnet, by its id, in the order in which the Service names them. */
export type Subnets = ReadonlyMap<string, readonly string[]>;

const FIELDS = {
  'eip-allocations': 'AllocationId',
  'private-ipv4-addresses': 'PrivateIPv4Address',
  'ipv6-addresses': 'IPv6Address',
  'source-nat-ipv6-prefixes': 'SourceNatIpv6Prefix',
} as const;

/** AWS cannot change an address in a subnet that the load balancer has, so that subnet keeps its own. */
export function mappingsOf(
  addresses: Addresses,
  scheme: Model['scheme'],
  subnets: Subnets,
  existing: ActualBalancer | undefined,
): { mappings?: SubnetMapping[]; warnings: string[] } {
  const lists = Object.entries(addresses) as [keyof Addresses, readonly string[]][];
  const warnings = new Set<string>();
  const mappings = Array.from(subnets, ([SubnetId, ranges], at) => {
    const kept = existing?.network?.mappings?.find((each) => each.SubnetId === SubnetId);
    const mapping: SubnetMapping = { SubnetId, ...kept };
    for (const [name, list] of lists) {
      const refuse = (why: string): never => {
        throw new InputError(`${SERVICE_PREFIX}${name}: ${why}`);
      };
      const needed = { 'eip-allocations': 'internet-facing', 'private-ipv4-addresses': 'internal' }[
        name as string
      ];
      if (needed && needed !== scheme) refuse(`needs the scheme ${needed}`);
      if (list.length !== subnets.size) refuse(`needs one for each of the ${subnets.size} subnets`);
      const asked = name.endsWith('addresses') ? list.find((each) => isWithin(each, ranges)) : list[at];
      const present = kept?.[FIELDS[name]];
      if (!asked) refuse(`has none in ${SubnetId}`);
      if (!kept || (!present && name.includes('ipv6'))) mapping[FIELDS[name]] = asked;
      else if (!list.includes(present ?? '') && asked !== 'auto_assigned')
        warnings.add(`${SERVICE_PREFIX}${name} has no effect in a subnet that the load balancer has already`);
    }
    return mapping;
  });
  const hasAddresses = mappings.some((each) => Object.values(FIELDS).some((field) => each[field]));
  return { mappings: hasAddresses ? mappings : undefined, warnings: [...warnings] };
}
