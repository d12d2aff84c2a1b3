import * as z from 'zod';
import {
  defineCustomKind,
  labelSelectorSchema,
  type CustomKind,
  type KubeObject,
} from '../../../streams/index.ts';
import { FLEET_GROUP } from './schemas.ts';

const targetsSchema = z
  .array(z.looseObject({ group: z.string(), version: z.string(), kind: z.string(), name: z.string().min(1) }))
  .min(1)
  .max(20);

const termSchema = z.looseObject({ labelSelector: labelSelectorSchema.optional() });
const ruleSchema = z.object({
  clusterSelector: z.object({ clusterSelectorTerms: z.array(termSchema).max(10) }).optional(),
  overrideType: z.enum(['JSONPatch', 'Delete']).optional(),
  jsonPatchOverrides: z
    .array(
      z.object({ op: z.enum(['add', 'remove', 'replace']), path: z.string(), value: z.unknown().optional() }),
    )
    .max(20)
    .optional(),
});

/** Stricter than the CRD, which keeps an unknown selector so that it can be refused by name. */
export const overrideRulesSchema = z.array(
  ruleSchema.extend({
    clusterSelector: z.object({ clusterSelectorTerms: z.array(termSchema.strict()) }).optional(),
  }),
);
export type OverrideRule = z.output<typeof overrideRulesSchema>[number];

const commonFields = {
  placement: z.object({ name: z.string(), scope: z.enum(['Cluster', 'Namespaced']).optional() }).optional(),
  policy: z.object({
    overrideRules: z.array(ruleSchema).min(1).max(20),
  }),
};

type Targets = z.input<typeof targetsSchema>;
export type OverrideSpec = Partial<z.input<z.ZodObject<typeof commonFields>>> & {
  clusterResourceSelectors?: Targets;
  resourceSelectors?: Targets;
};
/** A ClusterResourceOverride or a ResourceOverride. */
export type Override = KubeObject & { spec: OverrideSpec };
export type OverrideSnapshot = KubeObject & { spec: { overrideSpec: OverrideSpec; overrideHash?: string } };

export interface OverrideKindSet {
  readonly Override: CustomKind<Override>;
  readonly OverrideSnapshot: CustomKind<OverrideSnapshot>;
  readonly Envelope: CustomKind;
}

function kindsFor(scope: 'Cluster' | 'Namespaced'): OverrideKindSet {
  function define<T extends KubeObject>(name: string, schema: z.ZodObject): CustomKind<T> {
    const kind = (scope === 'Cluster' ? 'Cluster' : '') + name;
    return defineCustomKind({
      checkedBy: 'reconciler',
      apiVersion: `${FLEET_GROUP}/v1beta1`,
      alsoServed: name === 'ResourceEnvelope' ? ['v1'] : ['v1', 'v1alpha1'],
      kind,
      plural: `${kind.toLowerCase()}s`,
      scope,
      schema,
    }) as unknown as CustomKind<T>;
  }
  const spec = z.object({
    ...commonFields,
    [scope === 'Cluster' ? 'clusterResourceSelectors' : 'resourceSelectors']: targetsSchema,
  });
  const nameFitsLabel = {
    rule: 'size(self.metadata.name) < 64',
    message: 'the name may have at most 63 characters',
  };
  return {
    Override: define(
      'ResourceOverride',
      z.object({ spec }).meta({ 'x-kubernetes-validations': [nameFitsLabel] }),
    ),
    OverrideSnapshot: define(
      'ResourceOverrideSnapshot',
      z.object({ spec: z.object({ overrideSpec: spec, overrideHash: z.string() }) }),
    ),
    Envelope: define('ResourceEnvelope', z.object({ data: z.record(z.string(), z.looseObject({})) })),
  };
}

/** The cluster-scoped kinds come first, as their overrides apply first. */
export const overrideKindSets = [kindsFor('Cluster'), kindsFor('Namespaced')] as const;
export const overrideKinds = overrideKindSets.map(({ Override }) => Override);
export const overrideSnapshotKinds = overrideKindSets.map(({ OverrideSnapshot }) => OverrideSnapshot);
