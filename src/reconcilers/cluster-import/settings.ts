import * as z from 'zod';
import { labelSelectorSchema, namespaceNameSchema } from '../../streams/index.ts';

const namePart = z
  .string()
  .max(62)
  .regex(/^[-.a-z0-9]*$/, 'must be lower-case letters, digits, hyphens and dots');

const tolerationSchema = z.object({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
  tolerationSeconds: z.int().optional(),
});

const envVarSchema = z.object({
  name: z.string(),
  value: z.string().optional(),
  valueFrom: z.looseObject({}).optional(),
});

const SELECTOR = 'Imports clusters with these labels. `{}` imports all.';
const NAMESPACE_SELECTOR = 'Also imports every cluster in namespaces with these labels. `{}` imports all.';

export const selectorsSchema = z.object({
  selector: labelSelectorSchema.optional().describe(SELECTOR),
  namespaceSelector: labelSelectorSchema.optional().describe(NAMESPACE_SELECTOR),
});

const agentFields = {
  naming: z
    .object({ prefix: namePart.optional(), suffix: namePart.optional() })
    .optional()
    .describe("Joined to a cluster's name when it is first imported."),
  agentNamespace: namespaceNameSchema.default('fleet-addon-agent').describe("Where Fleet's agent runs."),
  agentEnvVars: z.array(envVarSchema).optional().describe("The agent's environment."),
  agentTolerations: z
    .array(tolerationSchema)
    .optional()
    .describe("The agent's tolerations. Default: nodes that are not ready or not initialized."),
};

/** An omitted switch is off in a FleetAddonConfig. The section has the defaults that upstream has without one. */
function switchFields(
  fallback: boolean,
): Record<'patchResource' | 'setOwnerReferences', z.ZodDefault<z.ZodBoolean>> {
  return {
    patchResource: z
      .boolean()
      .default(fallback)
      .describe('Keep the Fleet object up to date once it is made.'),
    setOwnerReferences: z
      .boolean()
      .default(fallback)
      .describe('Have the Fleet object deleted with its source.'),
  };
}

/** The API server would prune a mistyped `matchLabels` to `{}`, which selects every cluster. So it is kept, and refused. */
const strictSelectorSchema = labelSelectorSchema
  .strict()
  .meta({ 'x-kubernetes-preserve-unknown-fields': true });

export const addonSpecSchema = z.object({
  cluster: z
    .object({
      selector: strictSelectorSchema.describe(SELECTOR),
      namespaceSelector: strictSelectorSchema.describe(NAMESPACE_SELECTOR),
      ...agentFields,
      ...switchFields(false),
      applyClassGroup: z.boolean().default(false),
      hostNetwork: z.boolean().optional(),
      agentInitiated: z.boolean().optional(),
    })
    .optional(),
  clusterClass: z.object(switchFields(false)).optional(),
  config: z.looseObject({}).optional(),
  install: z.looseObject({}).optional(),
});

export const settingsSchema = z.object({
  targets: z
    .array(z.enum(['RancherFleet', 'MemberCluster']))
    .min(1)
    .default(['RancherFleet'])
    .describe('What a selected cluster becomes: a Fleet Cluster, a MemberCluster for rollouts, or both.'),
  memberNamespaces: z
    .array(namespaceNameSchema)
    .optional()
    .describe(
      "Namespaces whose selected clusters may become MemberClusters, besides Weir's own and those that `namespaceSelector` matches.",
    ),
  cluster: selectorsSchema
    .extend({
      ...agentFields,
      ...switchFields(true),
      applyClassGroup: z
        .boolean()
        .default(true)
        .describe(
          "Make a ClusterGroup and a BundleNamespaceMapping where a cluster names its class's namespace.",
        ),
      hostNetwork: z.boolean().default(true).describe("Run the agent on the node's network."),
    })
    .refine(
      ({ selector, namespaceSelector }) => selector ?? namespaceSelector,
      'set selector or namespaceSelector',
    )
    .optional()
    .describe('Which clusters to import, and how, while there is no FleetAddonConfig.'),
  clusterClass: z
    .object(switchFields(true))
    .optional()
    .describe('Makes a ClusterGroup for each ClusterClass, while there is no FleetAddonConfig.'),
});

export type Settings = z.output<typeof settingsSchema>;
export type Selectors = z.output<typeof selectorsSchema>;
export type AddonSpec = z.output<typeof addonSpecSchema>;
export type ClusterOptions = Omit<NonNullable<AddonSpec['cluster']>, keyof Selectors>;
export type ClassOptions = NonNullable<AddonSpec['clusterClass']>;
