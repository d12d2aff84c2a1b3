import ipaddr from 'ipaddr.js';

export function isWithin(address: string, cidrs: readonly (string | undefined)[]): boolean {
  const parsed = ipaddr.parse(address);
  const ranges = cidrs.flatMap((cidr) => (cidr ? [ipaddr.parseCIDR(cidr)] : []));
  return ranges.some((range) => range[0].kind() === parsed.kind() && parsed.match(range));
}

/** Whether one source of a security group rule is certain to include another. */
export function covers(wide: string, narrow: string): boolean {
  const [[, wideBits], [address = '', narrowBits]] = [wide.split('/'), narrow.split('/')];
  if (!wideBits || !narrowBits) return wide === narrow || wide === '0.0.0.0/0';
  return Number(wideBits) <= Number(narrowBits) && isWithin(address, [wide]);
}

export function ofFamily(family: string, cidrs: readonly string[]): string[] {
  return cidrs.filter((cidr) => cidr.includes(':') === (family === 'ipv6'));
}
