import * as z from 'zod';
import { durationSchema, scopeFields } from '../../../streams/index.ts';
import { grantFields, namespacesOrAll } from '../groups/grants.ts';
import { debounceFields } from '../groups/index.ts';

export const SCHEMES = ['internal', 'internet-facing'] as const;
export const TARGET_TYPES = ['instance', 'ip'] as const;
export const ADDRESS_TYPES = ['ipv4', 'dualstack', 'dualstack-without-public-ipv4'] as const;

export const settingsSchema = z.object({
  clusterName: z
    .string()
    .trim()
    .min(1)
    .describe('Tags what Weir makes in AWS. Resources that carry another name are left alone.'),
  vpcId: z
    .string()
    .regex(/^vpc-[0-9a-f]+$/)
    .describe('The VPC of the load balancers.'),
  ingressClass: z
    .string()
    .trim()
    .min(1)
    .default('alb')
    .describe('The value of the `kubernetes.io/ingress.class` annotation that marks an Ingress as ours.'),
  defaultScheme: z.enum(SCHEMES).default('internal').describe('For new load balancers that name no scheme.'),
  defaultTargetType: z.enum(TARGET_TYPES).default('instance').describe('For backends that name none.'),
  defaultSslPolicy: z.string().default('ELBSecurityPolicy-2016-08').describe('For listeners that name none.'),
  defaultTags: z
    .record(z.string(), z.string())
    .default({})
    .describe('Added to load balancers, target groups and security groups.'),
  backendSecurityGroup: z
    .string()
    .regex(/^sg-[0-9a-f]+$/)
    .optional()
    .describe('Used instead of the shared back-end security group that Weir would make.'),
  maxRules: z
    .int()
    .min(1)
    .max(10_000)
    .default(100)
    .describe("The account's quota of rules per load balancer."),
  resync: durationSchema
    .refine((ms) => ms >= 1000, 'must be at least 1s')
    .prefault('1h')
    .describe('How often AWS is checked for drift.'),
  overlap: durationSchema
    .prefault('10m')
    .describe(
      'How long a replaced load balancer goes on serving after its successor was created, unless it is more open.',
    ),
  healthWait: durationSchema
    .prefault('5m')
    .describe('How long traffic stays on healthy targets while its new target group has none.'),
  ...grantFields,
  services: z.boolean().default(false).describe('Gives Services their Network Load Balancers.'),
  disableNlbSgNamespaces: namespacesOrAll
    .default([])
    .describe(
      'The namespaces that may make an NLB without security groups, or open more ports or sources for one. Its ports open on the nodes. `*` stands for all.',
    ),
  injectReadinessGates: z
    .boolean()
    .default(false)
    .describe('Adds readiness gates to new pods in the namespaces that have the label for it.'),
  targetGroupBindings: z
    .array(
      z.object({
        namespaces: namespacesOrAll.min(1).describe('`*` stands for all.'),
        targetGroups: z.array(z.string().trim().min(1)).min(1).describe('Names or ARNs. `*` stands for all.'),
      }),
    )
    .default([])
    .describe(
      "The TargetGroupBindings that Weir serves: those in a rule's namespaces, for its target groups.",
    ),
  ...debounceFields('1s', '10s'),
  ...scopeFields,
});

export type Section = z.output<typeof settingsSchema>;
export type Settings = Omit<Section, 'debounce' | 'maxWait' | keyof typeof scopeFields>;

/** The settings that shape what is in AWS. Timing and scope only decide when a group is deployed. */
export function awsSettings(section: Section): Settings {
  const { debounce, maxWait, selector, namespaces, namespaceSelector, ...settings } = section;
  return settings;
}

/** The defaults, for a check that does not call AWS. */
export function placeholderSettings(): Settings {
  return settingsSchema.parse({ clusterName: 'check', vpcId: 'vpc-0' });
}
