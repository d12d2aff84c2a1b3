import * as z from 'zod';
import { defineCustomKind, labelSelectorSchema, type ObjectOf } from '../../../../streams/index.ts';
import { ADDRESS_TYPES, SCHEMES, TARGET_TYPES } from '../settings.ts';

const texts = z.array(z.string());
const pairs = z.array(z.object({ key: z.string(), value: z.string() }));

const specSchema = z
  .object({
    namespaceSelector: labelSelectorSchema,
    group: z.object({ name: z.string() }),
    scheme: z.enum(SCHEMES),
    ipAddressType: z.enum(ADDRESS_TYPES),
    loadBalancerName: z.string(),
    subnets: z.object({ ids: texts, tags: z.record(z.string(), texts) }).partial(),
    inboundCIDRs: texts,
    prefixListsIDs: texts,
    PrefixListsIDs: texts,
    certificateArn: texts,
    sslPolicy: z.string(),
    sslRedirectPort: z.string(),
    targetType: z.enum(TARGET_TYPES),
    tags: pairs,
    loadBalancerAttributes: pairs,
    listeners: z.array(
      z.object({ protocol: z.string(), port: z.int(), listenerAttributes: pairs }).partial(),
    ),
    wafv2AclArn: z.string(),
    wafv2AclName: z.string(),
    minimumLoadBalancerCapacity: z.object({ capacityUnits: z.int() }),
    ipamConfiguration: z.object({ ipv4IPAMPoolId: z.string().optional() }),
  })
  .partial();

export const IngressClassParams = defineCustomKind({
  checkedBy: 'reconciler',
  apiVersion: 'elbv2.k8s.aws/v1beta1',
  kind: 'IngressClassParams',
  plural: 'ingressclassparams',
  scope: 'Cluster',
  schema: z.object({ spec: specSchema.optional() }),
  columns: [
    { name: 'Group', type: 'string', jsonPath: '.spec.group.name' },
    { name: 'Scheme', type: 'string', jsonPath: '.spec.scheme' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ],
});
export type IngressClassParams = ObjectOf<typeof IngressClassParams>;
export type Params = z.input<typeof specSchema>;

/** The parameters that override an annotation, as that annotation. */
export function asAnnotations(params: Params): Record<string, string | undefined> {
  return {
    scheme: params.scheme,
    'ip-address-type': params.ipAddressType,
    'load-balancer-name': params.loadBalancerName,
    subnets: params.subnets?.ids?.join(),
    'inbound-cidrs': params.inboundCIDRs?.join(),
    'security-group-prefix-lists': (params.prefixListsIDs ?? params.PrefixListsIDs)?.join(),
    'certificate-arn': params.certificateArn?.join(),
    'ssl-policy': params.sslPolicy,
    'ssl-redirect': params.sslRedirectPort,
    'target-type': params.targetType,
    'wafv2-acl-arn': params.wafv2AclArn,
    'wafv2-acl-name': params.wafv2AclName,
  };
}

export function asMap(list: z.input<typeof pairs> = []): Record<string, string> {
  return Object.fromEntries(list.map(({ key, value }) => [key, value]));
}

export function ignoredParams(params: Params): string[] {
  const fields = ['minimumLoadBalancerCapacity', 'ipamConfiguration'] as const;
  return fields.filter((field) => params[field]).map((field) => `IngressClassParams ${field}`);
}
