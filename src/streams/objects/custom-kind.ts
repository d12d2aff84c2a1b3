import * as z from 'zod';
import type { CustomResourceDefinition } from './builtin-kinds.ts';
import { isJsonObject, type JsonObject } from './json.ts';
import { defineKind, resourceOf, type Kind } from './kind.ts';
import type { KubeObject } from './object.ts';

export interface PrinterColumn {
  readonly name: string;
  readonly type: 'string' | 'integer' | 'boolean' | 'date';
  readonly jsonPath: string;
}

export interface CustomKindOptions<Schema extends z.ZodObject = z.ZodObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly scope: 'Namespaced' | 'Cluster';
  /**
   * The fields beside `metadata`. A `status` field becomes the status subresource, `z.looseObject` keeps
   * fields that it does not name, and `.meta()` adds keywords such as `x-kubernetes-validations`.
   */
  readonly schema: Schema;
  readonly shortNames?: string[];
  readonly categories?: string[];
  readonly columns?: PrinterColumn[];
  /** Further versions that are served with the same schema. */
  readonly alsoServed?: string[];
  /** Whether the API server stores the schema's defaults in objects. Default true. */
  readonly storeDefaults?: boolean;
}

/** A kind from `defineCustomKind`, which also has what its CRD needs. */
export interface CustomKind<T extends KubeObject = KubeObject> extends Kind<T> {
  readonly definition: CustomKindOptions;
}

/**
 * A kind whose zod schema gives both its type and its CRD.
 *
 * @example
 * ```ts
 * import { defineCustomKind } from 'kube-weir';
 * import * as z from 'zod';
 *
 * export const Guest = defineCustomKind({
 *   apiVersion: 'example.com/v1',
 *   kind: 'Guest',
 *   plural: 'guests',
 *   scope: 'Namespaced',
 *   schema: z.object({ spec: z.object({ name: z.string() }) }),
 * });
 * ```
 */
export function defineCustomKind<Schema extends z.ZodObject>(
  definition: CustomKindOptions<Schema>,
): CustomKind<KubeObject & z.input<Schema>> {
  const { apiVersion, kind, plural, scope } = definition;
  return { ...defineKind<KubeObject & z.input<Schema>>(apiVersion, kind, plural, scope), definition };
}

/** The CustomResourceDefinition that a custom kind stands for. */
export function crdOf(kind: CustomKind): CustomResourceDefinition {
  const {
    schema,
    scope,
    shortNames,
    categories,
    columns,
    alsoServed = [],
    storeDefaults = true,
  } = kind.definition;
  const jsonSchema = z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' });
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: resourceOf(kind) },
    spec: {
      group: kind.group,
      scope,
      names: {
        kind: kind.kind,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        shortNames,
        categories,
      },
      versions: [kind.version, ...alsoServed].map((name) => ({
        name,
        served: true,
        storage: name === kind.version,
        schema: { openAPIV3Schema: structural(jsonSchema, storeDefaults) },
        subresources: 'status' in schema.shape ? { status: {} } : undefined,
        additionalPrinterColumns: columns,
      })),
    },
  };
}

/** Narrows JSON Schema to the subset that the API server accepts. */
function structural(schema: JsonObject, storeDefaults: boolean): JsonObject {
  const { properties, additionalProperties, items, anyOf, propertyNames: _, ...node } = schema;
  const convert = (child: unknown): JsonObject => structural(child as JsonObject, storeDefaults);
  if (!storeDefaults) delete node.default;
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  if (items) node.items = convert(items);
  if (isJsonObject(properties)) {
    node.properties = Object.fromEntries(
      Object.entries(properties).map(([name, child]) => [name, convert(child)]),
    );
  }
  const isMap = isJsonObject(additionalProperties) && !properties && 'type' in additionalProperties;
  if (isMap) node.additionalProperties = convert(additionalProperties);
  if (isIntOrString(anyOf)) node['x-kubernetes-int-or-string'] = true;
  else if (!node.type || (additionalProperties && !isMap))
    node['x-kubernetes-preserve-unknown-fields'] = true;
  return node;
}

function isIntOrString(anyOf: unknown): boolean {
  const types = (anyOf as JsonObject[] | undefined)?.map(({ type }) => type);
  return types?.toSorted().join() === 'integer,string';
}
