import type * as z from 'zod';
import { defineKind, resourceOf, type Kind } from '../objects/kind.ts';
import type { KubeObject, UnknownObject } from '../objects/object.ts';
import { translate } from './translate.ts';

export interface PrinterColumn {
  readonly name: string;
  readonly type: 'string' | 'integer' | 'boolean' | 'date';
  readonly jsonPath: string;
}

/** What `defineCustomKind` takes. */
export interface CustomKindOptions<
  Schema extends z.ZodObject = z.ZodObject,
  Stores extends boolean = boolean,
> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly scope: 'Namespaced' | 'Cluster';
  /**
   * The fields beside `metadata`. A `status` field becomes the status subresource, `z.looseObject` keeps
   * fields that it does not name, and `cel`, `listMap` and `.meta()` add keywords.
   */
  readonly schema: Schema;
  readonly shortNames?: string[];
  readonly categories?: string[];
  readonly columns?: PrinterColumn[];
  /** The `scale` subresource, for `kubectl scale` and autoscalers. Paths are such as `.spec.replicas`. */
  readonly scale?: {
    readonly specReplicasPath: string;
    readonly statusReplicasPath: string;
    readonly labelSelectorPath?: string;
  };
  /** Further versions that are served with the same schema. For another schema, use `withVersion`. */
  readonly alsoServed?: string[];
  /** Whether the API server stores the schema's defaults in objects. Default true. */
  readonly storeDefaults?: Stores;
  /** The status of an object until a controller writes one. */
  readonly initialStatus?: object;
  /** @internal For config resources, whose host also looks for unknown fields. */
  readonly refuseUnknownFields?: boolean;
  /**
   * Who enforces the checks that a CRD cannot hold, such as `.refine()`. Default `admission`: the program gets a
   * validating webhook. With `reconciler`, your own code parses the objects.
   */
  readonly checkedBy?: 'admission' | 'reconciler';
}

/** Another version of a kind, and how its objects become those of the stored version and back. */
export interface KindVersion {
  readonly kind: CustomKind;
  readonly toStorage: (object: UnknownObject) => object;
  readonly fromStorage: (object: UnknownObject) => object;
}

/** A kind from `defineCustomKind`, which also has what its CRD needs. */
export interface CustomKind<
  T extends KubeObject = KubeObject,
  Input extends KubeObject = KubeObject,
> extends Kind<T, Input> {
  readonly definition: CustomKindOptions;
  /** Those that `withVersion` added. */
  readonly versions?: readonly KindVersion[];
}

/** A schema's values as the server stores them: with their defaults, and without their transforms. */
type Stored<In, Out> = [Out] extends [In]
  ? Out
  : In extends readonly (infer Item)[]
    ? Stored<Item, NonNullable<Out> extends readonly (infer OutItem)[] ? OutItem : never>[]
    : In extends object
      ? keyof In extends keyof NonNullable<Out>
        ? {
            [K in keyof NonNullable<Out> as K & keyof In]: Stored<
              Present<In[K & keyof In], NonNullable<Out>[K]>,
              NonNullable<Out>[K]
            >;
          }
        : In
      : In;
type Present<In, Out> = undefined extends Out ? In : Exclude<In, undefined>;

/**
 * A kind whose zod schema gives both its type and its CRD. Objects that you read have their defaults, and those
 * that you write may leave them out. A shape that no CRD can hold, such as `z.date()`, is refused here by name.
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
export function defineCustomKind<Schema extends z.ZodObject, Stores extends boolean = true>(
  definition: CustomKindOptions<Schema, Stores>,
): CustomKind<
  KubeObject & (Stores extends true ? Stored<z.input<Schema>, z.output<Schema>> : z.input<Schema>),
  KubeObject & z.input<Schema>
> {
  const { apiVersion, kind, plural, scope, schema, storeDefaults = true, checkedBy } = definition;
  if (checkedBy !== 'reconciler') translate(kind, schema, storeDefaults);
  return { ...(defineKind(apiVersion, kind, plural, scope) as Kind<never, never>), definition };
}

export function isCustomKind(kind: Kind): kind is CustomKind {
  return 'definition' in kind;
}

/** The checks of one version that its CRD lacks, and that the library must so enforce. */
export function deferredChecks({
  kind,
  definition: { schema, storeDefaults = true, checkedBy },
}: CustomKind): readonly string[] {
  return checkedBy === 'reconciler' ? [] : translate(kind, schema, storeDefaults).deferred;
}

/** What a conversion returns. Of `metadata`, only labels and annotations count. Without a `status`, the old one stays. */
type Converted<T> = Omit<T, 'metadata'> & { readonly metadata?: Partial<KubeObject['metadata']> };

/**
 * Serves a kind in another version too. `storage` stays the version that is stored and reconciled. The program
 * gets a conversion webhook. A conversion must lose nothing, so keep what the other version lacks in an annotation.
 *
 * @example
 * ```ts
 * import { defineCustomKind, withVersion } from 'kube-weir';
 * import * as z from 'zod';
 *
 * const names = { kind: 'Guest', plural: 'guests', scope: 'Namespaced' } as const;
 * const V1 = defineCustomKind({ ...names, apiVersion: 'example.com/v1', schema: z.object({ spec: z.object({ name: z.string() }) }) });
 * const V2 = defineCustomKind({ ...names, apiVersion: 'example.com/v2', schema: z.object({ spec: z.object({ fullName: z.string() }) }) });
 *
 * export const Guest = withVersion(V1, V2, {
 *   toStorage: ({ spec }) => ({ spec: { name: spec.fullName } }),
 *   fromStorage: ({ spec }) => ({ spec: { fullName: spec.name } }),
 * });
 * ```
 */
export function withVersion<
  S extends KubeObject,
  SIn extends KubeObject,
  V extends KubeObject,
  VIn extends KubeObject,
>(
  storage: CustomKind<S, SIn>,
  version: CustomKind<V, VIn>,
  conversions: {
    toStorage(object: V): Converted<NoInfer<SIn>>;
    fromStorage(object: S): Converted<NoInfer<VIn>>;
  },
): CustomKind<S, SIn> {
  const known = [storage, ...(storage.versions ?? []).map(({ kind }) => kind)];
  const isSameKind =
    resourceOf(version) === resourceOf(storage) &&
    version.kind === storage.kind &&
    version.namespaced === storage.namespaced;
  if (!isSameKind || known.some((each) => each.version === version.version))
    throw new TypeError(
      `withVersion needs a new version of ${resourceOf(storage)} with the same kind and scope, and got ${resourceOf(version)} ${version.version}`,
    );
  return {
    ...storage,
    versions: [...(storage.versions ?? []), { ...conversions, kind: version } as unknown as KindVersion],
  };
}
