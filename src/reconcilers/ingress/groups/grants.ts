import * as z from 'zod';
import { namespaceNameSchema } from '../../../streams/index.ts';

/** Names of namespaces, where `*` stands for all. */
export const namespacesOrAll = z.array(
  z
    .string()
    .refine(
      (name) => name === '*' || namespaceNameSchema.safeParse(name).success,
      'must be a namespace or *',
    ),
);

/** Lets namespaces join groups that belong to another. A group is a host for NGINX, and an IngressGroup for ALB. */
const grantSchema = z.object({
  groups: z
    .array(
      z
        .string()
        .trim()
        .toLowerCase()
        .regex(/^(\*|(\*\.)?[a-z0-9][a-z0-9.-]*)$/, 'must be a name, *.SUFFIX or *'),
    )
    .min(1)
    .describe(
      'Hosts for NGINX, and group names for ALB. `*.example.com` covers every name that ends so, and `*` all.',
    ),
  namespaces: namespacesOrAll.min(1).describe('The namespaces that may join them. `*` stands for all.'),
});

export type Grant = z.output<typeof grantSchema>;

/** Spread this into a provider's settings. */
export const grantFields = {
  grants: z
    .array(grantSchema)
    .default([])
    .describe('Lets namespaces add Ingresses to a host or group that belongs to another namespace.'),
};

export function includesNamespace(namespaces: readonly string[], namespace: string): boolean {
  return namespaces.includes(namespace) || namespaces.includes('*');
}

/** A pattern is a name, `*.SUFFIX` or `*`. */
export const coversName = (pattern: string, name: string): boolean =>
  pattern.startsWith('*') ? name.endsWith(pattern.slice(1)) : pattern === name;

export function isGranted(grants: readonly Grant[], group: string, namespace: string): boolean {
  const covers = (pattern: string): boolean => coversName(pattern, group);
  return grants.some(
    ({ groups, namespaces }) => includesNamespace(namespaces, namespace) && groups.some(covers),
  );
}
