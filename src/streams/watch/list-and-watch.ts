import {
  catchError,
  concatWith,
  defer,
  finalize,
  map,
  merge,
  mergeMap,
  NEVER,
  of,
  repeat,
  startWith,
  takeUntil,
  tap,
  throwError,
  timer,
  type MonoTypeOperatorFunction,
  type Observable,
} from 'rxjs';
import { ApiError, hasCode } from '../api/api-error.ts';
import type { Api, ApiRequest, ListPage, WatchEvent } from '../api/api.ts';
import { listPages } from '../api/requests.ts';
import { backoffMs, type Backoff } from '../backoff.ts';
import type { Clock } from '../clock.ts';
import { asError } from '../errors.ts';
import { isLaterVersion, type KubeObject } from '../objects/object.ts';
import type { StallProbe } from './stall-probe.ts';

export type WatcherEvent =
  | WatchEvent
  | { readonly type: 'LISTING' | 'ABSENT' }
  | { readonly type: 'CLOSED'; readonly isEarly: boolean }
  | { readonly type: 'PAGE'; readonly items: readonly KubeObject[] }
  | { readonly type: 'LISTED'; readonly version: string }
  | { readonly type: 'FAILED'; readonly error: Error };

export type WatchRequest = Omit<ApiRequest, 'verb'>;

export const WATCH_BACKOFF: Backoff = { initialMs: 200, maxMs: 10_000 };
/** Each watch asks the server to end it after between two thirds of this and all of it. */
const DEFAULT_WATCH_SECONDS = 60;
const ANSWER_MS = 10_000;
/** A watch that ends sooner counts as a failure, so that a server which hangs up at once is not hammered. */
const STEADY_MS = 1000;

interface Position {
  /** Where to resume. Absent: list first. */
  readonly version?: string;
  readonly failures: number;
  /** The last watch was cut short, so the server may be another one now. */
  readonly wasBroken?: boolean;
  /** The version is that of a list that has just ended. */
  readonly isFresh?: boolean;
  readonly openedAt?: number;
  /** Before the next request. */
  readonly pauseMs: number;
}

/** Lists, then watches from the list's version, for ever. Failures are events, and the stream goes on. */
export function listAndWatch(
  api: Api,
  request: WatchRequest,
  clock: Clock,
  watchSeconds: number = DEFAULT_WATCH_SECONDS,
  probe?: StallProbe,
): Observable<WatcherEvent> {
  return defer(() => {
    let position: Position = { failures: 0, pauseMs: 0 };
    const self = {};
    /** The server sends no bookmarks for Events, so a quiet watch would fall behind each compaction and list again. */
    const lacksBookmarks = request.kind.plural === 'events';

    /** A watch that ends on time has delivered everything up to the version that the server had before it began. */
    const withBookmark = (reached: string): MonoTypeOperatorFunction<WatcherEvent> =>
      mergeMap((event): WatcherEvent[] =>
        event.type === 'CLOSED' && !event.isEarly && isLaterVersion(reached, position.version)
          ? [{ type: 'BOOKMARK', object: { metadata: { name: '', resourceVersion: reached } } }, event]
          : [event],
      );

    return defer(() => {
      const { version, wasBroken, isFresh } = position;
      if (version === undefined) return list(api, request, probe);
      const longest = probe?.secondsFor(self, watchSeconds) ?? watchSeconds;
      const seconds = Math.ceil(longest * (1 - clock.random() / 3));
      const watch$ = defer(() => watch(api, request, version, seconds, clock, probe));
      if (!wasBroken && (isFresh || !lacksBookmarks)) return watch$;
      return currentVersion(api, request, version, seconds).pipe(
        mergeMap((reached) => (lacksBookmarks ? watch$.pipe(withBookmark(reached)) : watch$)),
      );
    }).pipe(
      catchError((error: unknown) => {
        probe?.release(self);
        return of<WatcherEvent>({ type: 'FAILED', error: asError(error) });
      }),
      tap((event) => (position = advance(position, event, clock))),
      repeat({ delay: () => timer(position.pauseMs) }),
      finalize(() => probe?.release(self)),
    );
  });
}

function advance(position: Position, event: WatcherEvent, clock: Clock): Position {
  switch (event.type) {
    case 'LISTING':
    case 'PAGE':
    case 'ABSENT':
      return position;
    case 'LISTED':
      return { ...position, version: event.version, wasBroken: false, isFresh: true, pauseMs: 0 };
    case 'OPENED':
      return { ...position, openedAt: clock.elapsed() };
    case 'ADDED':
    case 'MODIFIED':
    case 'DELETED':
    case 'BOOKMARK':
      return { ...position, version: event.object.metadata.resourceVersion };
    case 'CLOSED':
    case 'FAILED': {
      const error = 'error' in event ? event.error : undefined;
      const wasSteady = clock.elapsed() - (position.openedAt ?? Infinity) >= STEADY_MS;
      const wasBroken = event.type === 'FAILED' || event.isEarly;
      if (wasSteady && !error) return { version: position.version, failures: 0, wasBroken, pauseMs: 0 };
      const failures = wasSteady ? 1 : position.failures + 1;
      // A server that stayed away may return with a restored etcd whose versions have already passed ours again,
      // which no check can tell. After a restart it has usually forgotten our version anyway.
      const wasAway = failures > 1 && hasCode(error, 0, 502, 503, 504);
      const version = wasAway || hasCode(error, 404, 410) ? undefined : position.version;
      return { version, failures, wasBroken, pauseMs: backoffMs(WATCH_BACKOFF, failures, clock, error) };
    }
  }
}

function list(api: Api, request: WatchRequest, probe: StallProbe | undefined): Observable<WatcherEvent> {
  // A process starts with its config, before any watch could show a stall. One object by name never takes long.
  const isOneObject =
    String(request.query?.fieldSelector).startsWith('metadata.name=') &&
    (!request.kind.namespaced || request.namespace !== undefined);
  return listPages(api, isOneObject ? { ...request, timeoutMs: ANSWER_MS } : request, probe?.stalled$).pipe(
    mergeMap(({ items, metadata }): WatcherEvent[] => [
      { type: 'PAGE', items },
      ...(metadata.continue ? [] : [{ type: 'LISTED', version: metadata.resourceVersion } as const]),
    ]),
    startWith<WatcherEvent>({ type: 'LISTING' }),
  );
}

/** A watch from a version that etcd has not reached, as after a restore, would stay silent and never fail. */
function currentVersion(
  api: Api,
  request: WatchRequest,
  version: string,
  seconds: number,
): Observable<string> {
  // With a label selector the server might read every object to find one. A role may need the field selector.
  const query = { fieldSelector: request.query?.fieldSelector, limit: 1 };
  const timeoutMs = Math.min(ANSWER_MS, seconds * 1000);
  return api.request<ListPage>({ ...request, verb: 'list', metadataOnly: true, query, timeoutMs }).pipe(
    map(({ metadata }) => {
      if (isLaterVersion(version, metadata.resourceVersion))
        throw new ApiError(410, 'resourceVersions went backwards, as after a restore of etcd');
      return metadata.resourceVersion;
    }),
  );
}

function watch(
  api: Api,
  request: WatchRequest,
  resourceVersion: string,
  timeoutSeconds: number,
  clock: Clock,
  probe: StallProbe | undefined,
): Observable<WatcherEvent> {
  const dueAt = clock.elapsed() + timeoutSeconds * 1000;
  const closed$ = defer(() =>
    of<WatcherEvent>({ type: 'CLOSED', isEarly: clock.elapsed() < dueAt - STEADY_MS }),
  );
  const query = { ...request.query, resourceVersion, timeoutSeconds, allowWatchBookmarks: true };
  // A quiet watch may be healthy, but one that outlives the timeout that it asked for has stalled.
  const overdue$ = timer(timeoutSeconds * 1000 + Math.min(5000, timeoutSeconds * 500)).pipe(
    tap(() => probe?.report()),
  );
  const stalled$ = merge(overdue$, probe?.stalled$ ?? NEVER).pipe(
    mergeMap(() => throwError(() => new ApiError(0, 'a watch connection stalled: reconnecting'))),
  );
  return api
    .watch({ ...request, verb: 'watch', query, timeoutMs: Math.min(ANSWER_MS, timeoutSeconds * 1000) })
    .pipe(takeUntil(stalled$), concatWith(closed$));
}
