import { IterableX } from 'ix/iterable/iterablex';
import { Observable, Subject } from 'rxjs';
import type { Cause } from '../cause.ts';
import { deepFreeze, sameData } from '../objects/json.ts';
import type { Change } from './change.ts';
import { IndexTables, type Index } from './indexes.ts';
import { KeyedSubject } from './keyed-subject.ts';

/** Sets a key's value, or with undefined removes it. */
export type Edit<T> = readonly [key: string, value: T | undefined, causes?: readonly Cause[]];

/** A collection's values, which are frozen. A whole batch of changes is in it before any of them is emitted. */
export interface View<T> {
  get(key: string): T | undefined;
  entries(): Iterable<readonly [string, T]>;
  /** A lazy `ix` query, which sees the values as they are whenever it is iterated. */
  values(): IterableX<T>;
  /** The values that `index` finds under `value`, in key order. */
  lookup(index: Index<T>, value: string): T[];
  /** Changes from now on. */
  readonly batches$: Observable<readonly Change<T>[]>;
  /** One batch with the current values, even if there are none, then `batches$`. */
  readonly history$: Observable<readonly Change<T>[]>;
  /** The value now, or undefined, and again whenever it changes. */
  object$(key: string): Observable<T | undefined>;
}

export interface StoreOptions<T> {
  /** `same` emits nothing, and `replaced` a removal and an addition. Default: structural equality. */
  readonly compare?: (before: T, after: T) => 'same' | 'changed' | 'replaced';
  /** The causes of a key that a subscriber finds already there. Default: the key itself. */
  readonly initialCauses?: (key: string) => readonly Cause[];
}

export class Store<T> implements View<T> {
  readonly #kind: string;
  readonly #compare: NonNullable<StoreOptions<T>['compare']>;
  readonly #values = new Map<string, T>();
  readonly #indexes: IndexTables<T>;
  readonly #batches = new Subject<readonly Change<T>[]>();
  readonly #perKey = new KeyedSubject<T | undefined>();
  readonly #tasks: (() => void)[] = [];

  readonly batches$: Observable<readonly Change<T>[]> = this.#batches.asObservable();
  readonly history$: Observable<readonly Change<T>[]>;

  constructor(kind: string, { compare, initialCauses }: StoreOptions<T> = {}) {
    this.#kind = kind;
    this.#compare = compare ?? ((before, after) => (sameData(before, after) ? 'same' : 'changed'));
    this.#indexes = new IndexTables(kind, this.#values);
    this.history$ = this.#startingWith(this.batches$, () =>
      Array.from(this.#values, ([key, after]) =>
        initialCauses
          ? { kind, key, after, initial: true, causes: initialCauses(key) }
          : { kind, key, after, initial: true },
      ),
    );
  }

  get(key: string): T | undefined {
    return this.#values.get(key);
  }

  entries(): Iterable<readonly [string, T]> {
    return this.#values;
  }

  values(): IterableX<T> {
    return IterableX.from({ [Symbol.iterator]: () => this.#values.values() });
  }

  lookup(index: Index<T>, value: string): T[] {
    return this.#indexes.keys(index, value).map((key) => this.#values.get(key) as T);
  }

  object$(key: string): Observable<T | undefined> {
    return this.#startingWith(this.#perKey.on(key), () => this.get(key));
  }

  /** `backlog` marks the changes as less urgent than an edit of an object. */
  edit(edits: Iterable<Edit<T>>, backlog = false): void {
    this.#serially(() => this.#commit([edits], backlog));
  }

  /** Swaps in a whole new set, and emits only the difference. */
  replace(values: ReadonlyMap<string, T>, backlog = false): void {
    this.#serially(() => {
      const removed = this.#values.keys().filter((key) => !values.has(key));
      this.#commit([Array.from(removed, (key): Edit<T> => [key, undefined]), values], backlog);
    });
  }

  #commit(batch: Iterable<Edit<T>>[], backlog: boolean): void {
    const changes: Change<T>[] = [];
    const kind = this.#kind;
    for (const edits of batch) {
      for (const [key, after, causes] of edits) {
        const before = this.#values.get(key);
        if (before === after) continue;
        const relation =
          before === undefined || after === undefined ? 'changed' : this.#compare(before, after);
        if (relation === 'same') continue;
        if (after === undefined) this.#values.delete(key);
        else this.#values.set(key, deepFreeze(after));
        this.#indexes.update(key, before, after);
        if (relation === 'replaced') changes.push({ kind, key, before }, { kind, key, after });
        else if (causes || backlog) changes.push({ kind, key, before, after, causes, backlog });
        else changes.push({ kind, key, before, after });
      }
    }
    if (changes.length === 0) return;
    this.#batches.next(changes);
    if (!this.#perKey.observed) return;
    for (const { key, after } of changes) if (after === this.get(key)) this.#perKey.next(key, after);
  }

  #startingWith<V>(later$: Observable<V>, current: () => V): Observable<V> {
    return new Observable((subscriber) => {
      this.#serially(() => {
        later$.subscribe(subscriber);
        subscriber.next(current());
      });
    });
  }

  /**
   * A subscriber may edit the store or subscribe to it while a batch is being emitted. That waits until the batch
   * has reached everyone, so that all see the same order and none misses a change.
   */
  #serially(task: () => void): void {
    if (this.#tasks.push(task) > 1) return;
    try {
      for (const next of this.#tasks) next();
    } finally {
      this.#tasks.length = 0;
    }
  }
}
