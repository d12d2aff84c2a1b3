import * as z from 'zod';
import { Event, Lease } from '../objects/builtin-kinds.ts';
import { conditionSchema } from '../objects/conditions.ts';
import { defineCustomKind, type CustomKind } from '../crd/custom-kind.ts';
import { resourceOf } from '../objects/kind.ts';
import { schemaWebhooks } from '../webhooks/admission.ts';
import type { Webhooks } from '../webhooks/registration.ts';
import type { KubeObject } from '../objects/object.ts';
import { allow, compactRules, type Rule } from './rbac.ts';
import type { Reconciler } from './reconciler.ts';

/** A controller process: a list of reconcilers, and the config resource that turns them on. */
export interface Program {
  /** The command's name, the source of its Events, and the first part of its Lease's name. */
  readonly name: string;
  /** Shown by `--version`, in the first log line, on the live page and in the metric `weir_build_info`. */
  readonly version?: string;
  /** The kind whose sections turn the reconcilers on. Without it all run, on their default settings and flags. */
  readonly config?: { readonly apiVersion: string; readonly kind: string };
  readonly reconcilers: readonly Reconciler[];
}

const logLevelSchema = z.enum(['debug', 'info', 'warn', 'error']);

const sectionStatusSchema = z.object({
  name: z.string(),
  state: z.enum(['Off', 'Starting', 'Running', 'Degraded', 'Invalid']),
  message: z.string().optional(),
  failing: z
    .object({
      count: z.int(),
      examples: z.array(z.object({ object: z.string(), reason: z.string(), message: z.string() })),
    })
    .optional()
    .describe('How many of its objects are failing, and the first few.'),
});

const statusSchema = z.object({
  observedGeneration: z.int().optional(),
  conditions: z.array(conditionSchema).optional(),
  failing: z.int().optional().describe('How many objects are failing, in all sections.'),
  reconcilers: z.array(sectionStatusSchema).optional(),
  lastGood: z.looseObject({}).optional().describe('Each section as it last was when valid.'),
});

export type SectionStatus = z.infer<typeof sectionStatusSchema>;
export type ConfigStatus = z.infer<typeof statusSchema>;

/** A program's config resource. */
export interface Config extends KubeObject {
  spec?: { logLevel?: z.infer<typeof logLevelSchema> } & Record<string, unknown>;
  status?: ConfigStatus;
}

/** What every section takes. */
export function commonSchema({ concurrency = 8 }: Reconciler): z.ZodObject<{
  concurrency: z.ZodDefault<z.ZodInt>;
  dryRun: z.ZodDefault<z.ZodBoolean>;
}> {
  return z.object({
    concurrency: z
      .int()
      .min(1)
      .max(256)
      .default(concurrency)
      .describe('How many keys are reconciled at once.'),
    dryRun: z.boolean().default(false).describe('Log the writes that it would make, and make none.'),
  });
}

export function sectionSchema(reconciler: Reconciler): z.ZodObject {
  const section = z.object({ ...reconciler.settings.shape, ...commonSchema(reconciler).shape });
  // What a flag can supply must not be required of the resource.
  return (reconciler.fromFlags ? section.partial() : section).describe(reconciler.summary);
}

/** The kind of a program's config resource, with a section for each reconciler. It has a namespace only where the program is confined to one. */
export function configKindOf(
  { name, config, reconcilers }: Program,
  isNamespaced = false,
): CustomKind<Config> {
  if (!config) throw new Error(`the program ${name} has no config resource`);
  const sections = reconcilers.map(
    (reconciler) => [reconciler.section, sectionSchema(reconciler).optional()] as const,
  );
  const ready = '.status.conditions[?(@.type=="Ready")]';
  return defineCustomKind({
    ...config,
    plural: `${config.kind.toLowerCase()}s`,
    scope: isNamespaced ? 'Namespaced' : 'Cluster',
    schema: z.object({
      spec: z.object({ logLevel: logLevelSchema.optional(), ...Object.fromEntries(sections) }).optional(),
      status: statusSchema.optional(),
    }),
    // A stored default would override a flag.
    storeDefaults: false,
    // Without it, kstatus takes a resource that no process has seen yet for one that is ready.
    initialStatus: { observedGeneration: 0 },
    checkedBy: 'reconciler',
    // A selector or a guard that was dropped for a typo would mean "everything".
    refuseUnknownFields: true,
    columns: [
      { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
      { name: 'Failing', type: 'integer', jsonPath: '.status.failing' },
      { name: 'Message', type: 'string', jsonPath: `${ready}.message` },
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    ],
  });
}

/** The kinds that `crds` offers, by family. The config resource is the family `config`. */
export function crdFamilies(program: Program, isNamespaced = false): Map<string, CustomKind[]> {
  const families = new Map<string, CustomKind[]>(
    program.config ? [['config', [configKindOf(program, isNamespaced)]]] : [],
  );
  for (const { crds } of program.reconcilers) {
    if (crds) families.set(crds.family, [...new Set([...(families.get(crds.family) ?? []), ...crds.kinds])]);
  }
  return families;
}

/** What the process needs cluster-wide to run these sections, and in its own namespace for the Lease. */
export function rulesOf(
  program: Program,
  sections: readonly string[],
): Record<'cluster' | 'namespace', Rule[]> {
  const enabled = program.reconcilers.filter(({ section }) => sections.includes(section));
  return {
    cluster: compactRules([
      ...(program.config ? allow(['read', 'status'], configKindOf(program)) : []),
      ...allow(['read', 'create'], Event),
      ...enabled.flatMap(({ rules }) => rules),
    ]),
    namespace: compactRules(allow(['read', 'create', 'patch'], Lease)),
  };
}

/** The reconcilers' own webhooks, and those that their kinds need for conversion and for checks that no CRD holds. */
export function webhooksOf({ reconcilers }: Program): Webhooks {
  const kinds = new Map(
    reconcilers.flatMap(({ section, crds }) =>
      (crds?.kinds ?? []).map((kind) => [resourceOf(kind), { kind, section }] as const),
    ),
  );
  const all = [
    ...kinds
      .values()
      .flatMap(({ kind, section }) =>
        [kind, ...(kind.versions ?? []).map((each) => each.kind)]
          .flatMap(schemaWebhooks)
          .map((webhook) => ({ ...webhook, section, role: `schema-${webhook.kind.version}` })),
      ),
    ...reconcilers.flatMap(({ section, webhooks = [] }) =>
      webhooks.map((webhook, position) => ({
        ...webhook,
        section,
        role: `${section.toLowerCase()}-${position + 1}`,
      })),
    ),
  ];
  return {
    admission: all.map(({ role, ...webhook }) => ({
      ...webhook,
      path: `/${webhook.type}/${resourceOf(webhook.kind)}/${role}`,
    })),
    converted: [...kinds.values()].map(({ kind }) => kind).filter(({ versions }) => versions?.length),
  };
}
