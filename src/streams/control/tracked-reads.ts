import { Subject, Subscription, switchMap, tap, type Observable } from 'rxjs';
import { changesProjection, type Change } from '../collection/change.ts';
import type { Collection, CollectionState } from '../collection/collection.ts';
import { idOf, indexValues, nameOf, type Index } from '../collection/indexes.ts';
import { Multimap } from '../collection/multimap.ts';
import type { View } from '../collection/store.ts';
import { valueCollection, type LatestValue } from '../collection/value.ts';
import type { ObjectKey } from '../objects/object.ts';
import { triggerFor } from '../operators/wake.ts';
import type { ReadSummary, Trigger } from './work.ts';

/** One read: the values that an index finds under `value`, as far as a projection sees them. */
export interface Read<T> {
  readonly collection: Collection<T>;
  /** Absent: `value` is a key. */
  readonly index?: Index<T>;
  readonly value: string;
  readonly project?: (object: T) => unknown;
  /** Where an object is fetched on demand: held for as long as the read counts, and says when it is there. */
  readonly state$?: Observable<CollectionState<T>>;
}

/** A read as it is remembered for a key. */
export interface Dependency<T = unknown> {
  readonly key: string;
  readonly source: Source;
  readonly indexId: unknown;
  readonly value: string;
  readonly project: ((object: T) => unknown) | undefined;
  /** Absent until the collection has synced. Changes before that wake nothing, as the run has yet to read. */
  view: View<T> | undefined;
  /** Set when the read has failed because the collection could not sync. */
  wakeOnSync: boolean;
  syncing: Subscription | undefined;
}

/** A collection that something depends on. It is held open for just that long. */
interface Source {
  readonly id: string;
  readonly kind: string;
  readonly subscription: Subscription;
  readonly byIndex: Map<
    unknown,
    { readonly index?: Index<unknown>; readonly dependents: Multimap<string, Dependency> }
  >;
  view?: View<unknown>;
}

/**
 * Remembers what each key's last run read, misses included, and says when any of that changes. `reconcile` makes its
 * own. Pass one in to debounce or filter `stale$` before it reaches the queue.
 */
export class TrackedReads {
  readonly #stale = new Subject<Trigger>();
  readonly #sources = new Map<string, Source>();
  readonly #byKey = new Map<string, Dependency[]>();
  readonly #values = new WeakMap<Observable<unknown>, Collection<LatestValue<unknown>>>();

  /** A trigger for each key of which something read has changed. */
  readonly stale$: Observable<Trigger> = this.#stale.asObservable();

  /** @internal */
  keys(): string[] {
    return [...this.#byKey.keys()];
  }

  /** @internal All keys that read one stream share one subscription to it. */
  collectionFor<T>(source$: Observable<T>): Collection<LatestValue<T>> {
    return this.#values.getOrInsertComputed(source$, valueCollection) as Collection<LatestValue<T>>;
  }

  /** @internal */
  add<T>(key: string, read: Read<T>): Dependency<T> {
    const { collection, index, value, project, state$ } = read as Read<unknown>;
    const source = this.#sources.get(collection.id) ?? this.#open(collection);
    const indexId = index && idOf(index);
    const view = state$ ? undefined : source.view;
    const dependency: Dependency = {
      key,
      source,
      indexId,
      value,
      project,
      view,
      wakeOnSync: false,
      syncing: undefined,
    };
    source.byIndex
      .getOrInsertComputed(indexId, () => ({ index, dependents: new Multimap() }))
      .dependents.add(value, dependency);
    if (this.#byKey.get(key)?.push(dependency) === undefined) this.#byKey.set(key, [dependency]);
    if (!view) dependency.syncing = this.#sync(dependency, collection.kind, state$ ?? collection.state$);
    return dependency as Dependency<T>;
  }

  /** @internal How many reads a key has now. A run notes it at its start, and at its end forgets that many. */
  count(key: string): number {
    return this.#byKey.get(key)?.length ?? 0;
  }

  /** @internal */
  summarize(key: string): ReadSummary[] {
    const summaries = (this.#byKey.get(key) ?? []).map(({ source, indexId, value, view }): ReadSummary => {
      const index = source.byIndex.get(indexId)?.index;
      const found =
        view && (index ? view.lookup(index, value).length : Number(view.get(value) !== undefined));
      return { kind: source.kind, index: index && nameOf(index), value, found };
    });
    return [...new Map(summaries.map((each) => [JSON.stringify(each), each])).values()];
  }

  /** @internal */
  readersOf({ kind, key }: ObjectKey): string[] {
    return [...this.#sources.values()]
      .filter((source) => source.kind === kind)
      .flatMap(({ byIndex }) => [...(byIndex.get(undefined)?.dependents.get(key) ?? [])])
      .map((dependency) => dependency.key);
  }

  /** @internal Forgets a key's oldest reads, or all of them. */
  forget(key: string, count = Infinity): void {
    const dependencies = this.#byKey.get(key);
    if (!dependencies) return;
    for (const dependency of dependencies.splice(0, count)) this.#remove(dependency);
    if (dependencies.length === 0) this.#byKey.delete(key);
  }

  /** @internal */
  clear(): void {
    for (const key of this.keys()) this.forget(key);
  }

  #sync(dependency: Dependency, name: string, state$: Observable<CollectionState<unknown>>): Subscription {
    return state$.subscribe(({ view }) => {
      if (!view || dependency.view) return;
      dependency.view = view;
      if (dependency.wakeOnSync)
        this.#stale.next({ key: dependency.key, causes: [{ type: 'readable', name }] });
    });
  }

  #open({ id, kind, view$ }: Collection<unknown>): Source {
    const source: Source = { id, kind, subscription: new Subscription(), byIndex: new Map() };
    this.#sources.set(id, source);
    const batches$ = view$.pipe(
      tap((view) => (source.view = view)),
      switchMap((view) => view.batches$),
    );
    source.subscription.add(
      batches$.subscribe((changes) => changes.forEach((change) => this.#wake(source, change))),
    );
    return source;
  }

  #remove(dependency: Dependency): void {
    const { source, indexId, value } = dependency;
    const dependents = source.byIndex.get(indexId)?.dependents;
    dependents?.delete(value, dependency);
    dependency.syncing?.unsubscribe();
    if (dependents?.size === 0) source.byIndex.delete(indexId);
    if (source.byIndex.size > 0) return;
    this.#sources.delete(source.id);
    source.subscription.unsubscribe();
  }

  #wake(source: Source, change: Change<unknown>): void {
    const stale = new Set<string>();
    for (const { index, dependents } of source.byIndex.values()) {
      const valuesOf = (object: unknown): Set<string> =>
        new Set(index ? indexValues(index, object, change) : [change.key]);
      const [was, is] = [valuesOf(change.before), valuesOf(change.after)];
      for (const value of was.union(is)) {
        const hasMoved = was.has(value) !== is.has(value);
        for (const { key, project, view } of dependents.get(value)) {
          if (view && !stale.has(key) && (hasMoved || !project || changesProjection(change, project)))
            stale.add(key);
        }
      }
    }
    for (const key of stale) this.#stale.next(triggerFor(key, change));
  }
}
