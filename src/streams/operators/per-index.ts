import { concat, defer, Observable, Subject, Subscription, type OperatorFunction } from 'rxjs';
import type { Change } from '../collection/change.ts';
import { indexValues, type Index } from '../collection/indexes.ts';

/** The objects that an index finds under one value. */
export interface IndexGroup<T> {
  readonly value: string;
  /** By key, and always current. */
  readonly objects: ReadonlyMap<string, T>;
  /** As a collection's: the current objects, then each change to one that is or was among them. */
  readonly changes$: Observable<Change<T>>;
}

interface Group<T> {
  readonly objects: Map<string, T>;
  readonly changes: Subject<Change<T>>;
  readonly running: Subscription;
}

/**
 * Runs a stream for each value of an index, from the first object that is found under it until the last has left.
 * An object that moves starts its new value's stream before it ends its old one's.
 *
 *     source   -a--b--A--B-      a and b join x, and leave it again
 *     x        -^--------!-
 */
export function perIndex<T, R>(
  index: Index<T>,
  run: (group: IndexGroup<T>) => Observable<R>,
): OperatorFunction<Change<T>, R> {
  return (changes$) =>
    new Observable((subscriber) => {
      // Not `groupBy`, whose groups take quadratic time to close.
      const groups = new Map<string, Group<T>>();
      const observer = {
        next: (result: R) => subscriber.next(result),
        error: (error: unknown) => subscriber.error(error),
      };

      function open(value: string, kind: string): Group<T> {
        const group: Group<T> = { objects: new Map(), changes: new Subject(), running: new Subscription() };
        const { objects, changes } = group;
        const current$ = defer(() =>
          Array.from(objects, ([key, after]) => ({ kind, key, after, initial: true })),
        );
        groups.set(value, group);
        group.running.add(
          defer(() => run({ value, objects, changes$: concat(current$, changes) })).subscribe(observer),
        );
        return group;
      }

      function route(change: Change<T>): void {
        const { kind, key, before, after } = change;
        const values = indexValues(index, after, change);
        for (const value of new Set([...values, ...indexValues(index, before, change)])) {
          const isMember = after !== undefined && values.includes(value);
          const group = groups.get(value) ?? (isMember && !subscriber.closed ? open(value, kind) : undefined);
          if (isMember) group?.objects.set(key, after);
          else group?.objects.delete(key);
          group?.changes.next(change);
          if (group?.objects.size !== 0) continue;
          groups.delete(value);
          group.running.unsubscribe();
        }
      }

      subscriber.add(() => groups.forEach(({ running }) => running.unsubscribe()));
      return changes$.subscribe({ ...observer, next: route, complete: () => subscriber.complete() });
    });
}
