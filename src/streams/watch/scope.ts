import { map, type Observable } from 'rxjs';
import * as z from 'zod';
import { Namespace } from '../objects/builtin-kinds.ts';
import type { Kind } from '../objects/kind.ts';
import type { KubeObject } from '../objects/object.ts';
import { labelMatcher, labelSelectorSchema, selectsEverything } from '../objects/selector.ts';
import { namespaceNameSchema } from '../objects/names.ts';
import { distinctMap } from '../operators/distinct-map.ts';
import type { Cluster, WatchOptions } from './cluster.ts';
import type { Collection } from '../collection/collection.ts';
import { select } from '../collection/select.ts';

/** Spread these into a reconciler's settings. An object must pass all that are set. */
export const scopeFields = {
  selector: labelSelectorSchema.optional().describe('Only objects with these labels.'),
  namespaces: z.array(namespaceNameSchema).min(1).optional().describe('Only objects in these namespaces.'),
  namespaceSelector: labelSelectorSchema.optional().describe('Only objects in namespaces with these labels.'),
};

/** Which objects a reconciler takes: the settings that `scopeFields` gives. */
export type Scope = z.infer<z.ZodObject<typeof scopeFields>>;

export interface ScopeOptions<T, P> extends Pick<WatchOptions<T, P>, 'project' | 'metadataOnly'> {
  /**
   * The parts of the scope that the server applies. Default: both. The rest is applied locally over a shared
   * watch, which makes an edit instant, and leaves what is no longer selected visible in `cluster.watch`.
   * A projection must then keep the labels.
   */
  readonly serverSide?: readonly ('selector' | 'namespaces')[];
}

/** With more namespaces than this, one watch covers the cluster, so connections stay bounded. */
const MAX_NAMESPACE_WATCHES = 16;

/** Watches the objects in a scope that can change at any time. */
export function watchScoped<T extends KubeObject, P extends KubeObject = T>(
  cluster: Cluster,
  kind: Kind<T>,
  scope$: Observable<Scope>,
  { serverSide = ['selector', 'namespaces'], ...options }: ScopeOptions<T, P> = {},
): Collection<P> {
  const selection$ = scope$.pipe(
    distinctMap(({ selector, namespaces, namespaceSelector }): Scope =>
      kind.namespaced ? { selector, namespaces, namespaceSelector } : { selector },
    ),
    map((scope) => {
      const names = [...new Set(scope.namespaces)];
      const perNamespace =
        scope.namespaces && serverSide.includes('namespaces') && names.length <= MAX_NAMESPACE_WATCHES;
      const selector = serverSide.includes('selector') ? scope.selector : undefined;
      return {
        sources: (perNamespace ? names : [undefined]).map((namespace) =>
          cluster.watch(kind, { ...options, namespace, selector }),
        ),
        matches: scopeMatcher(selector ? { ...scope, selector: undefined } : scope),
        namespaces: selectsEverything(scope.namespaceSelector) ? undefined : watchNamespaces(cluster),
      };
    }),
  );
  return select(kind.kind, selection$);
}

/** The metadata of every Namespace, shared by all that select by it. */
export function watchNamespaces(cluster: Cluster): Collection<KubeObject> {
  return cluster.watch(Namespace, { metadataOnly: true });
}

/** A namespace that is not known passes no selector, not even one that only excludes. */
export function scopeMatcher(scope: Scope): (object: KubeObject, namespace?: KubeObject) => boolean {
  const names = scope.namespaces && new Set(scope.namespaces);
  const matchesObject = labelMatcher(scope.selector);
  const matchesNamespace = selectsEverything(scope.namespaceSelector)
    ? undefined
    : labelMatcher(scope.namespaceSelector);
  return ({ metadata }, namespace) =>
    matchesObject(metadata.labels) &&
    (!names || names.has(metadata.namespace ?? '')) &&
    (!matchesNamespace || (namespace !== undefined && matchesNamespace(namespace.metadata.labels)));
}
