import {
  catchError,
  concat,
  defer,
  ignoreElements,
  map,
  NEVER,
  of,
  startWith,
  timer,
  type Observable,
} from 'rxjs';
import type { Cause } from '../cause.ts';
import { asError } from '../errors.ts';
import { sharedCollection, type Collection, type CollectionState } from './collection.ts';
import { Store } from './store.ts';

/** A function, so that the store neither freezes the stream's own value nor takes undefined for a removal. */
export type LatestValue<T> = () => T;

export const VALUE_KEY = '';
const RESUBSCRIBE_MS = 1000;

/** Gives a stream the name by which `weir why` and the logs say that it woke a key through `read.value`. */
export function named<T>(name: string, source$: Observable<T>): Observable<T> {
  return Object.assign(
    defer(() => source$),
    { valueName: name },
  );
}

/** A stream as a collection of one key, which has synced once the stream has emitted. */
export function valueCollection<T>(
  source$: Observable<T> & { valueName?: string },
): Collection<LatestValue<T>> {
  const name = source$.valueName ?? 'a value';
  const causes: Cause[] = [{ type: 'value', name }];
  const state$ = defer(() => {
    const store = new Store<LatestValue<T>>(name);
    return concat(source$, NEVER).pipe(
      map((value): CollectionState<LatestValue<T>> => {
        // One edit of the settings wakes every key, and must not delay the keys whose objects changed.
        store.edit([[VALUE_KEY, () => value, causes]], true);
        return { view: store };
      }),
      catchError((error: unknown, again$) =>
        concat(of({ problem: asError(error) }), timer(RESUBSCRIBE_MS).pipe(ignoreElements()), again$),
      ),
      startWith({}),
    );
  });
  return sharedCollection(name, state$);
}
