import * as z from 'zod';
import { asError, InputError, isJsonObject, parse } from '../../streams/index.ts';
import { objectsIn } from '../manifest-files.ts';

/** The keywords that bear on a type. */
const openApi = z.object({
  type: z.enum(['array', 'boolean', 'integer', 'number', 'object', 'string', '']).nullish(),
  description: z.string().nullish(),
  nullable: z.boolean().nullish(),
  default: z.unknown().optional(),
  enum: z.array(z.unknown()).nullish(),
  required: z.array(z.string()).nullish(),
  get properties() {
    return z.record(z.string(), openApi).nullish();
  },
  get items() {
    return openApi.nullish();
  },
  get additionalProperties() {
    return z.union([z.boolean(), openApi]).nullish();
  },
  $ref: z.never('a CRD cannot hold references').optional(),
  'x-kubernetes-int-or-string': z.boolean().nullish(),
  'x-kubernetes-preserve-unknown-fields': z.boolean().nullish(),
  'x-kubernetes-embedded-resource': z.boolean().nullish(),
});
export type Schema = z.infer<typeof openApi>;

const label = z.string().regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/i, 'must be letters, digits and hyphens');

const crdSchema = z.object({
  apiVersion: z.literal('apiextensions.k8s.io/v1', 'must be apiextensions.k8s.io/v1'),
  spec: z.object({
    group: z.string().regex(/^[-a-z0-9]+(\.[-a-z0-9]+)+$/, 'must be a domain, such as example.com'),
    scope: z.enum(['Namespaced', 'Cluster']),
    names: z.object({ kind: label, plural: label }),
    versions: z
      .array(
        z.object({
          name: label,
          served: z.boolean().nullish(),
          storage: z.boolean().nullish(),
          deprecated: z.boolean().nullish(),
          schema: z.object({ openAPIV3Schema: openApi }),
        }),
      )
      .min(1)
      .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'names a version twice'),
  }),
});
export type Crd = z.infer<typeof crdSchema>['spec'];

/** The CRDs in a YAML or JSON text, and what else it holds, as in `2 Service`. */
export function readCrds(text: string): { found: Crd[]; others: string[] } {
  const byKind = Map.groupBy(objectsIn(text), (object) =>
    isJsonObject(object) && typeof object.kind === 'string' ? object.kind : 'without a kind',
  );
  const found = (byKind.get('CustomResourceDefinition') ?? []).map(crdFrom);
  byKind.delete('CustomResourceDefinition');
  return { found, others: Array.from(byKind, ([kind, objects]) => `${objects.length} ${kind}`) };
}

function crdFrom(object: unknown, position: number): Crd {
  try {
    // An older CRD fails in many fields, and only its version is worth a message.
    parse(crdSchema.pick({ apiVersion: true }), object);
    return parse(crdSchema, object).spec;
  } catch (error) {
    const name = z.object({ metadata: z.object({ name: z.string() }) }).safeParse(object).data?.metadata.name;
    const problems = asError(error).message.split('; ').slice(0, 3).join('; ');
    throw new InputError(`${name ?? `CRD ${position + 1}`}: ${problems}`);
  }
}
