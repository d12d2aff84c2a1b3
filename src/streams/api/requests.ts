import {
  catchError,
  concatWith,
  defer,
  EMPTY,
  expand,
  finalize,
  last,
  map,
  NEVER,
  of,
  ReplaySubject,
  Subscription,
  takeUntil,
  tap,
  throwError,
  type Observable,
  type OperatorFunction,
} from 'rxjs';
import type { KubeObject } from '../objects/object.ts';
import { hasCode } from './api-error.ts';
import type { Api, ApiRequest, ListPage } from './api.ts';

const PAGE_TIMEOUT_MS = 70_000;

/** etcd counts all that remains for each page, so later pages are larger. The cap bounds the memory of one. */
function pageSize(number: number): number {
  return Math.min(2000, Math.round(500 * 1.1 ** Math.max(0, number - 20)));
}

/**
 * The pages of one consistent list, in order. The server prepares each while we read the one before. When `stalled$`
 * emits, a page in flight is asked for again, but only once, as the server may just be slow.
 */
export function listPages<T = KubeObject>(
  api: Api,
  request: Omit<ApiRequest, 'verb'>,
  stalled$: Observable<void> = NEVER,
): Observable<ListPage<T>> {
  return defer(() => {
    const inFlight = new Subscription();
    let sent = 0;

    function send(token?: string): Observable<ListPage<T>> {
      const answer$ = new ReplaySubject<ListPage<T>>(1);
      const query = { ...request.query, limit: pageSize(sent++), continue: token };
      const page: ApiRequest = {
        timeoutMs: PAGE_TIMEOUT_MS,
        ...request,
        verb: 'list',
        query,
        earlyMetadata: true,
      };
      const page$ = defer(() => api.request<ListPage<T>>(page));
      let hasStalled = false;
      const attempts$ = page$.pipe(
        takeUntil(stalled$.pipe(tap(() => (hasStalled = true)))),
        concatWith(defer(() => (hasStalled ? page$ : EMPTY))),
      );
      inFlight.add(attempts$.subscribe(answer$));
      return answer$;
    }

    function read(
      answer$: Observable<ListPage<T>>,
    ): Observable<{ page: ListPage<T>; next$?: Observable<ListPage<T>> }> {
      let next$: Observable<ListPage<T>> | undefined;
      return answer$.pipe(
        tap(({ metadata }) => (next$ ??= metadata.continue ? send(metadata.continue) : undefined)),
        last(),
        // An empty list of metadata has null for its items.
        map(({ items, metadata }) => ({ page: { items: items ?? [], metadata }, next$ })),
      );
    }

    // Deferred, or the pipeline would hold on to the first page until the list ends.
    return defer(() => read(send())).pipe(
      expand(({ next$ }) => (next$ ? read(next$) : EMPTY)),
      map(({ page }) => page),
      finalize(() => inFlight.unsubscribe()),
    );
  });
}

/** Turns "no such object" into undefined. A kind that is not served stays an error: unknown is not empty. */
export function undefinedIfMissing<T>(): OperatorFunction<T, T | undefined> {
  return catchError((error: unknown) =>
    hasCode(error, 404) && error.reason === 'NotFound' ? of(undefined) : throwError(() => error),
  );
}
