import {
  catchError,
  concatWith,
  defer,
  EMPTY,
  finalize,
  ignoreElements,
  map,
  merge,
  NEVER,
  tap,
  type Observable,
} from 'rxjs';
import { reportCallbackError } from '../callback-error.ts';
import { perIndex, type IndexGroup } from '../operators/per-index.ts';
import { sharedCollection, type Collection } from './collection.ts';
import type { Index } from './indexes.ts';
import { Store } from './store.ts';

/**
 * `derive` for values that come from outside the cluster. Each value of `index` gets one stream for as long as it
 * has members, and its key holds what that stream last emitted. Until then, or after undefined, the key is absent.
 * A stream that fails is reported, and its key keeps the last value.
 *
 * @example
 * ```ts
 * import { defineIndex, deriveAsync, Service, type Cluster } from 'kube-weir';
 * import { lookup } from 'node:dns/promises';
 * import { exhaustMap, retry, timer } from 'rxjs';
 *
 * declare const cluster: Cluster;
 * const byHost = defineIndex<Service>('host', ({ spec }) => (spec?.externalName ? [spec.externalName] : []));
 * const addresses = deriveAsync(cluster.watch(Service), byHost, ({ value: host }) =>
 *   timer(0, 30_000).pipe(exhaustMap(() => lookup(host)), retry({ delay: 5000 })),
 * );
 * ```
 */
export function deriveAsync<T, R>(
  source: Collection<T>,
  index: Index<NoInfer<T>>,
  follow: (group: IndexGroup<T>) => Observable<R | undefined>,
  kind = `${source.kind} group`,
): Collection<R> {
  const state$ = defer(() => {
    const store = new Store<R>(kind);
    const keepCurrent = (group: IndexGroup<T>): Observable<unknown> =>
      defer(() => follow(group)).pipe(
        tap((value) => store.edit([[group.value, value]])),
        catchError((error: unknown) => {
          reportCallbackError('deriveAsync', { kind, key: group.value }, error);
          return EMPTY;
        }),
        concatWith(NEVER),
        finalize(() => store.edit([[group.value, undefined]])),
      );
    return merge(
      source.changes$.pipe(perIndex(index, keepCurrent), ignoreElements()),
      source.state$.pipe(
        map(({ view, switching, problem }) => ({ view: view && store, switching, problem })),
      ),
    );
  });
  return sharedCollection(kind, state$);
}
