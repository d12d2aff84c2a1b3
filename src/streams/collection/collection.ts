import { randomUUID } from 'node:crypto';
import {
  distinctUntilChanged,
  filter,
  map,
  mergeAll,
  mergeMap,
  shareReplay,
  switchMap,
  type Observable,
} from 'rxjs';
import type { Change } from './change.ts';
import type { View } from './store.ts';

/** The marker in `updates$` that comes after the values which were already there. */
export const SYNCED = 'synced';

/** How far a collection has synced. */
export interface CollectionState<T> {
  /** Absent until the first sync, and the same from then on. */
  readonly view?: View<T>;
  /** A new selection is still syncing, and the view shows the one before. */
  readonly switching?: boolean;
  /** The watch is `optional`, and the cluster does not serve its kind. */
  readonly isAbsent?: boolean;
  /** Why it is not up to date. This ends by itself once the cause is mended. */
  readonly problem?: Error;
}

/**
 * A live set of values by key: watched objects, or anything derived from them. It is open while anything subscribes
 * to it, and none of its streams ends or fails.
 */
export interface Collection<T> {
  /** Collections with the same id have the same objects. */
  readonly id: string;
  readonly kind: string;
  readonly state$: Observable<CollectionState<T>>;
  /** Emits once, when synced. */
  readonly view$: Observable<View<T>>;
  /** The same view, and again after each batch of changes: for what is worked out from a whole small collection. */
  readonly current$: Observable<View<T>>;
  /** For every subscriber, however late: the current objects, `SYNCED`, then each change. */
  readonly updates$: Observable<Change<T> | typeof SYNCED>;
  /** `updates$` without the marker. */
  readonly changes$: Observable<Change<T>>;
  /** Once synced: the object, or undefined, and again whenever it changes. */
  object$(key: string): Observable<T | undefined>;
}

/** `state$` must be shared, emit at once, and replay its latest value. */
export function collectionOf<T>(
  id: string,
  kind: string,
  state$: Observable<CollectionState<T>>,
): Collection<T> {
  const view$ = state$.pipe(
    map(({ view }) => view),
    filter((view) => view !== undefined),
    distinctUntilChanged(),
  );
  const history$ = view$.pipe(switchMap((view) => view.history$));
  return {
    id,
    kind,
    state$,
    view$,
    current$: view$.pipe(switchMap((view) => view.history$.pipe(map(() => view)))),
    updates$: history$.pipe(
      mergeMap((batch, position) => (position === 0 ? ([...batch, SYNCED] as const) : batch)),
    ),
    changes$: history$.pipe(mergeAll()),
    object$: (key) => view$.pipe(switchMap((view) => view.object$(key))),
  };
}

export function sameState<T>(a: CollectionState<T>, b: CollectionState<T>): boolean {
  return (
    a.view === b.view &&
    a.isAbsent === b.isAbsent &&
    !a.switching === !b.switching &&
    a.problem?.message === b.problem?.message
  );
}

/** Whether the view is there, and shows the selection that was last asked for. */
export function isSettled(state: { readonly view?: object; readonly switching?: boolean }): boolean {
  return state.view !== undefined && !state.switching;
}

/** Opens `state$` for the first subscriber, replays its latest value to later ones, and closes it after the last. */
export function sharedCollection<T>(kind: string, state$: Observable<CollectionState<T>>): Collection<T> {
  return collectionOf(
    randomUUID(),
    kind,
    state$.pipe(distinctUntilChanged(sameState), shareReplay({ bufferSize: 1, refCount: true })),
  );
}
