import { filter, map, tap, type Observable } from 'rxjs';
import { defineIndex, type Index } from '../collection/indexes.ts';
import { VALUE_KEY, type LatestValue } from '../collection/value.ts';
import type { Collection, CollectionState } from '../collection/collection.ts';
import type { OnDemand } from '../watch/on-demand.ts';
import type { View } from '../collection/store.ts';
import { firstUnlessAborted } from './abortable.ts';
import type { Read, TrackedReads } from './tracked-reads.ts';

const everything = defineIndex<unknown>('everything', () => ['']);

/**
 * Reading is subscribing: whatever a run reads here wakes its key when it changes, appears or goes. With
 * `project`, the run gets only that part, and only a change to that part wakes it.
 *
 * A read waits until its collection has synced. If it cannot sync, the read fails with the cause, and the key is
 * woken once it has. The objects are the cache's own, and are frozen.
 */
export class Reader {
  readonly #reads: TrackedReads;
  readonly #inputViews: ReadonlyMap<string | undefined, unknown>;
  readonly #key: string;
  readonly #signal: AbortSignal;

  /** @internal */
  constructor(
    reads: TrackedReads,
    inputViews: ReadonlyMap<string | undefined, unknown>,
    key: string,
    signal: AbortSignal,
  ) {
    this.#reads = reads;
    this.#inputViews = inputViews;
    this.#key = key;
    this.#signal = signal;
  }

  /** The value under one key, or undefined. */
  async get<T, P = T>(
    source: Collection<T> | OnDemand<T>,
    key: string,
    project?: (object: T) => P,
  ): Promise<P | undefined> {
    const read: Read<T> =
      'holding' in source
        ? { collection: source.held, value: key, project, state$: source.holding(key).state$ }
        : { collection: source, value: key, project };
    const object = (await this.#track(read)).get(key);
    return object !== undefined && project ? project(object) : (object as P | undefined);
  }

  /** The objects that `index` finds under `value`, in key order. */
  async list<T, P = T>(
    collection: Collection<T>,
    index: Index<T>,
    value: string,
    project?: (object: T) => P,
  ): Promise<P[]> {
    const objects = (await this.#track({ collection, index, value, project })).lookup(index, value);
    return project ? objects.map((object) => project(object)) : (objects as unknown as P[]);
  }

  /** For small collections: a change to any object wakes the key. */
  all<T, P = T>(collection: Collection<T>, project?: (object: T) => P): Promise<P[]> {
    return this.list(collection, everything, '', project);
  }

  /**
   * The latest value of a stream, such as `settings$`, once it has emitted. A value that is structurally new wakes
   * the key. Define the stream outside the run, so that all keys share one subscription.
   */
  async value<T, P = T>(source$: Observable<T>, project?: (value: T) => P): Promise<P> {
    const seen = (latest: LatestValue<T>): P => (project ? project(latest()) : (latest() as unknown as P));
    return (await this.get(this.#reads.collectionFor(source$), VALUE_KEY, seen)) as P;
  }

  /** Not tracked. Only for a collection whose changes the pipeline itself turns into triggers. */
  untracked<T>(collection: Collection<T>): Promise<View<T>> {
    const view = this.#inputViews.get(collection.id) as View<T> | undefined;
    return view && !this.#signal.aborted
      ? Promise.resolve(view)
      : firstUnlessAborted(readable(collection.state$), this.#signal);
  }

  /** `untracked` without the wait, for a collection among the queue's `inputs`, which have synced before any run. */
  input<T>({ id, kind, view$ }: Collection<T>): View<T> {
    let view = this.#inputViews.get(id) as View<T> | undefined;
    // Another queue of the section may be the one that holds it open.
    if (!view) view$.subscribe((synced) => (view = synced)).unsubscribe();
    if (!view) throw new Error(`${kind} has not synced: name it in the inputs of reconcile`);
    return view;
  }

  #track<T>(read: Read<T>): View<T> | Promise<View<T>> {
    // An aborted run must not hold watches open.
    this.#signal.throwIfAborted();
    const dependency = this.#reads.add(this.#key, read);
    if (dependency.view) return dependency.view;
    const view$ = readable(read.state$ ?? read.collection.state$);
    return firstUnlessAborted(view$.pipe(tap({ error: () => (dependency.wakeOnSync = true) })), this.#signal);
  }
}

function readable<T>(state$: Observable<CollectionState<T>>): Observable<View<T>> {
  return state$.pipe(
    map(({ view, problem }) => {
      if (!view && problem) throw problem;
      return view;
    }),
    filter((view) => view !== undefined),
  );
}
