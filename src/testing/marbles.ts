import { deepStrictEqual } from 'node:assert';
import { randomUUID } from 'node:crypto';
import {
  asyncScheduler,
  defer,
  distinctUntilChanged,
  map,
  mergeWith,
  NEVER,
  shareReplay,
  startWith,
  type Observable,
} from 'rxjs';
import { TestScheduler, type RunHelpers } from 'rxjs/testing';
import { keyOf, sameData, type Clock, type Collection, type KubeObject } from '../streams/index.ts';
import { collectionOf } from '../streams/collection/collection.ts';
import { objectStore } from '../streams/collection/object-store.ts';

/** Follows `TestScheduler`'s time inside `marbles`, and real time outside. It has no jitter. */
export const virtualClock: Clock = {
  elapsed: () => asyncScheduler.now(),
  now: () => asyncScheduler.now(),
  random: () => 0,
};

/**
 * Runs a marble test in virtual time, where a frame is a millisecond. Undefined properties count as absent.
 *
 * @example
 * ```ts
 * import { distinctMap } from 'kube-weir';
 * import { marbles } from 'kube-weir/testing';
 *
 * marbles(({ cold, expectObservable }) => {
 *   expectObservable(cold('a-A-b').pipe(distinctMap((letter) => letter.toLowerCase()))).toBe('a---b');
 * });
 * ```
 */
export function marbles(test: (helpers: RunHelpers) => void): void {
  new TestScheduler((actual, expected) => {
    if (!sameData(actual, expected)) deepStrictEqual(actual, expected);
  }).run(test);
}

/**
 * A collection for marble tests. Each value of `contents$` is the whole set of objects, and the first is the sync.
 * Objects need only a name: one that differs from the last under its key gets a new resourceVersion.
 */
export function collectionFrom<T extends KubeObject>(
  kind: string,
  contents$: Observable<readonly T[]>,
): Collection<T> {
  const state$ = defer(() => {
    const store = objectStore<T>(kind);
    let version = 0;
    const stamped = (object: T, resourceVersion = String(++version)): T => ({
      ...object,
      metadata: { uid: keyOf(object), ...object.metadata, resourceVersion },
    });
    const versioned = (object: T): [string, T] => {
      const held = store.get(keyOf(object));
      return [
        keyOf(object),
        held && sameData(held, stamped(object, held.metadata.resourceVersion)) ? held : stamped(object),
      ];
    };
    return contents$.pipe(
      map((objects) => store.replace(new Map(objects.map(versioned)))),
      map(() => store),
      distinctUntilChanged(),
      map((view) => ({ view })),
      startWith({}),
      mergeWith(NEVER),
    );
  });
  return collectionOf<T>(randomUUID(), kind, state$.pipe(shareReplay({ bufferSize: 1, refCount: true })));
}
