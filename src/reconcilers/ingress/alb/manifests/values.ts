// Schemas for the values that the annotations of Ingresses and of Services share.
import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { textValue } from '../../../../streams/index.ts';

const MAX_TAGS = 40;

/** In the form that AWS stores, without host bits. */
export const cidr = z
  .string()
  .trim()
  .pipe(z.union([z.cidrv4(), z.cidrv6()], 'is not a CIDR'))
  .transform((text) => {
    const network = (text.includes(':') ? ipaddr.IPv6 : ipaddr.IPv4).networkAddressFromCIDR(text);
    return `${network.toString()}/${text.split('/')[1]}`;
  });

export function listOf(item: z.ZodType<string, string>): z.ZodType<string[], string> {
  return textValue.list(z.array(item).min(1).max(200));
}

/** A space inside an item most likely stands for a comma that was left out. */
export const arns = listOf(z.string().regex(/^arn:\S+$/, 'is not an ARN: put commas between them'));
export const names = listOf(z.string());
export const cidrs = listOf(cidr);
export const prefixLists = listOf(z.string().regex(/^pl-[0-9a-f]+$/, 'is not the id of a prefix list'));

export const balancerNameSchema = z
  .string()
  .regex(
    /^(?!internal-)[a-z0-9]([-a-z0-9]{0,30}[a-z0-9])?$/i,
    'must be at most 32 letters, digits and inner hyphens, and not start with internal-',
  );

/** `key=value` pairs. AWS gives booleans back in lower case, and any other spelling would be written on every run. */
export const attributes = textValue.pairs.transform((pairs) =>
  Object.fromEntries(
    Object.entries(pairs).map(([key, value]) => [
      key,
      value.replace(/^(true|false)$/i, (word) => word.toLowerCase()),
    ]),
  ),
);

export const health = {
  interval: textValue.integer(5, 300),
  timeout: textValue.integer(2, 120),
  threshold: textValue.integer(2, 10),
  codes: z
    .string()
    .transform((text) => text.replace(/\s*([,-])\s*/g, '$1'))
    .pipe(z.string().regex(/^\d+([,-]\d+)*$/, 'must be like 200,301 or 200-399')),
};

/** Why these tags cannot be put on a resource, if they cannot. */
export function problemWithTags(tags: Readonly<Record<string, string>>): string | undefined {
  const keys = Object.keys(tags);
  const reserved = keys.find((key) =>
    /^(aws:|(elbv2|ingress|service)\.k8s\.aws\/|kube-weir\.dev\/)/i.test(key),
  );
  if (reserved) return `the key ${reserved} is reserved`;
  return keys.length > MAX_TAGS ? `may hold at most ${MAX_TAGS} tags` : undefined;
}
