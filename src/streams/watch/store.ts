import { Observable, Subject } from 'rxjs';
import type { KubeObject } from '../objects/object.ts';
import { indexValues, type Change, type Index } from './change.ts';
import { KeyedSubject } from './keyed-subject.ts';
import { Multimap } from './multimap.ts';

/** Sets a key's object, or with undefined removes it. */
export type Edit<T> = readonly [key: string, object: T | undefined];

/** A cache's objects. It has taken in a whole batch of changes, indexes too, before it tells of any. */
export interface View<T extends KubeObject> {
  get(key: string): T | undefined;
  entries(): Iterable<readonly [string, T]>;
  /** In key order. */
  lookup(index: Index<T>, value: string): T[];
  /** Changes from now on. */
  readonly batches$: Observable<readonly Change<T>[]>;
  /** One batch with the current objects, even if there are none, then `batches$`. */
  readonly history$: Observable<readonly Change<T>[]>;
  /** The object now, or undefined, and again whenever it changes. */
  object$(key: string): Observable<T | undefined>;
}

export class Store<T extends KubeObject> implements View<T> {
  readonly #kind: string;
  readonly #objects = new Map<string, T>();
  readonly #indexes = new Map<Index<never>, Multimap<string, string>>();
  readonly #batches = new Subject<readonly Change<T>[]>();
  readonly #perKey = new KeyedSubject<T | undefined>();
  readonly #turns: (() => void)[] = [];

  readonly batches$: Observable<readonly Change<T>[]> = this.#batches.asObservable();
  readonly history$: Observable<readonly Change<T>[]> = this.#startingWith(this.batches$, () =>
    Array.from(this.#objects, ([key, after]) => ({ kind: this.#kind, key, after, initial: true })),
  );

  constructor(kind: string) {
    this.#kind = kind;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  entries(): Iterable<readonly [string, T]> {
    return this.#objects;
  }

  lookup(index: Index<T>, value: string): T[] {
    let keys = this.#indexes.get(index);
    if (!keys) {
      this.#indexes.set(index, (keys = new Multimap()));
      for (const [key, object] of this.#objects)
        for (const each of indexValues(index, object)) keys.add(each, key);
    }
    return [...keys.get(value)].sort().flatMap((key) => this.#objects.get(key) ?? []);
  }

  object$(key: string): Observable<T | undefined> {
    return this.#startingWith(this.#perKey.on(key), () => this.get(key));
  }

  edit(edits: Iterable<Edit<T>>): void {
    this.#inTurn(() => this.#commit(edits));
  }

  /** Swaps in a whole new set, and emits only the difference. */
  replace(objects: ReadonlyMap<string, T>): void {
    this.#inTurn(() => {
      const removals = [...this.#objects.keys()].filter((key) => !objects.has(key));
      this.#commit(
        removals.map((key): Edit<T> => [key, undefined]),
        objects,
      );
    });
  }

  #commit(...batch: Iterable<Edit<T>>[]): void {
    const changes: Change<T>[] = [];
    const kind = this.#kind;
    const isHeard = this.#batches.observed || this.#perKey.observed;
    for (const edits of batch) {
      for (const [key, after] of edits) {
        const before = this.#objects.get(key);
        if (before && after ? isSameRevision(before, after) : before === after) continue;
        this.#put(key, before, after);
        if (!isHeard) continue;
        if (before && after && before.metadata.uid !== after.metadata.uid)
          changes.push({ kind, key, before }, { kind, key, after });
        else changes.push({ kind, key, before, after });
      }
    }
    if (changes.length === 0) return;
    this.#batches.next(changes);
    for (const { key, after } of changes) if (after === this.get(key)) this.#perKey.next(key, after);
  }

  #put(key: string, before: T | undefined, after: T | undefined): void {
    if (after) this.#objects.set(key, after);
    else this.#objects.delete(key);
    for (const [index, keys] of this.#indexes as Map<Index<T>, Multimap<string, string>>) {
      for (const value of indexValues(index, before)) keys.delete(value, key);
      for (const value of indexValues(index, after)) keys.add(value, key);
    }
  }

  #startingWith<V>(later$: Observable<V>, current: () => V): Observable<V> {
    return new Observable((subscriber) => {
      this.#inTurn(() => {
        later$.subscribe(subscriber);
        subscriber.next(current());
      });
    });
  }

  /** A listener may edit or subscribe while it is being told. That waits, so all see one order and no gap. */
  #inTurn(turn: () => void): void {
    if (this.#turns.push(turn) > 1) return;
    try {
      for (const next of this.#turns) next();
    } finally {
      this.#turns.length = 0;
    }
  }
}

// A kind that moves to another API version keeps its resourceVersions, and changes shape. The items of a list of
// a built-in kind have no apiVersion, which is no change.
function isSameRevision(a: KubeObject, b: KubeObject): boolean {
  return (
    a.metadata.resourceVersion === b.metadata.resourceVersion &&
    a.metadata.uid === b.metadata.uid &&
    (!a.apiVersion || !b.apiVersion || a.apiVersion === b.apiVersion)
  );
}
