import {
  catchError,
  concat,
  defer,
  filter,
  ignoreElements,
  mergeMap,
  NEVER,
  of,
  repeat,
  startWith,
  take,
  timer,
  type Observable,
} from 'rxjs';
import { ApiError, hasCode } from '../api/api-error.ts';
import { discoverKind, type KindQuery } from '../api/discovery.ts';
import { backoffMs } from '../backoff.ts';
import { asError } from '../errors.ts';
import type { KubeObject, UnknownObject } from '../objects/object.ts';
import type { Cluster, WatchOptions } from './cluster.ts';
import { collectionOf, type Collection } from '../collection/collection.ts';
import { WATCH_BACKOFF } from './list-and-watch.ts';
import { select, type Selection } from '../collection/select.ts';

/**
 * Watches a kind whose version and plural the server decides. Its CRD may come later, go, or change versions.
 * Each call discovers by itself, so keep the collection rather than calling again.
 */
export function watchDiscovered<T extends KubeObject = UnknownObject, P extends KubeObject = T>(
  cluster: Cluster,
  query: KindQuery,
  options?: WatchOptions<T, P>,
): Collection<P> {
  const selection$ = defer(() => {
    let failures = 0;
    return defer(() => discoverKind<T>(cluster.api, query)).pipe(
      mergeMap((kind) => {
        if (!kind)
          throw new ApiError(
            404,
            `the cluster does not serve ${query.kind} in ${query.group || 'the core group'}: install its CRD`,
          );
        failures = 0;
        const source = cluster.watch(kind, options);
        return concat(of({ sources: [source] }), untilNotServed(source));
      }),
      catchError((error: unknown) => of(unavailable<P>(query.kind, asError(error)))),
      repeat({ delay: () => timer(backoffMs(WATCH_BACKOFF, ++failures, cluster.clock)) }),
    );
  });
  return select(query.kind, selection$);
}

function untilNotServed<T extends KubeObject>({ state$ }: Collection<T>): Observable<never> {
  return state$.pipe(
    filter(({ problem }) => hasCode(problem, 404)),
    take(1),
    ignoreElements(),
  );
}

function unavailable<T extends KubeObject>(kind: string, problem: Error): Selection<T> {
  return { sources: [collectionOf<T>(problem.message, kind, NEVER.pipe(startWith({ problem })))] };
}
