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

/** The part of some rules that these sources allow too. It never lets in anything new. */
export function narrowedTo<Rule extends { readonly source: string }>(
  sources: readonly string[],
  present: readonly Rule[],
): Rule[] {
  return present.flatMap((rule) =>
    sources.some((source) => covers(source, rule.source))
      ? [rule]
      : sources.filter((source) => covers(rule.source, source)).map((source) => ({ ...rule, source })),
  );
}

export function ofFamily(family: string, cidrs: readonly string[]): string[] {
  return cidrs.filter((cidr) => cidr.includes(':') === (family === 'ipv6'));
}
