import { randomUUID } from 'node:crypto';
import {
  BehaviorSubject,
  ignoreElements,
  merge,
  NEVER,
  Observable,
  retry,
  share,
  startWith,
  Subscription,
  switchMap,
  tap,
  timer,
} from 'rxjs';
import { undefinedIfMissing } from '../api/requests.ts';
import { backoffMs } from '../backoff.ts';
import { asError } from '../errors.ts';
import type { Kind } from '../objects/kind.ts';
import { isNewer, nameFromKey, withoutBookkeeping, type KubeObject } from '../objects/object.ts';
import type { Cluster } from './cluster.ts';
import { collectionOf, sameState, type Collection, type CollectionState } from '../collection/collection.ts';
import { WATCH_BACKOFF } from './list-and-watch.ts';
import { objectStore } from '../collection/object-store.ts';
import type { Store } from '../collection/store.ts';

/** A kind whose objects are in memory only while something reads them. */
export interface OnDemand<T> {
  /** The watch behind it. Name it in a reconciler's `inputs` to keep it open. */
  readonly metadata: Collection<KubeObject>;
  /** @internal Whichever objects are being held. */
  readonly held: Collection<T>;
  /** @internal `held`, which holds this object too while it is subscribed, and has synced once the object is fetched. */
  holding(key: string): Collection<T>;
}

/**
 * Watches metadata alone, and fetches the objects that are read, again whenever they change. Made for Secrets.
 *
 * @example
 * ```ts
 * import { Secret, watchOnDemand, type Cluster, type Reconcile } from 'kube-weir';
 *
 * declare const cluster: Cluster;
 * const secrets = watchOnDemand(cluster, Secret);
 * const run: Reconcile = async (key, { read, log }) => {
 *   const names = await read.get(secrets, key, ({ data = {} }) => Object.keys(data));
 *   log.info({ names }, 'its keys');
 * };
 * ```
 */
export function watchOnDemand<T extends KubeObject>(
  cluster: Cluster,
  kind: Kind<T>,
  metadata: Collection<KubeObject> = cluster.watch(kind, { metadataOnly: true }),
): OnDemand<T> {
  const fetcher = new Fetcher(cluster, kind, metadata);
  const id = randomUUID();
  return {
    metadata,
    held: collectionOf(id, kind.kind, NEVER.pipe(startWith({ view: fetcher.store }))),
    holding: (key) => collectionOf(`${id} ${key}`, kind.kind, fetcher.hold$(key)),
  };
}

interface Hold<T extends KubeObject> {
  readonly state: BehaviorSubject<CollectionState<T>>;
  readonly listening: Subscription;
  fetching?: Subscription;
}

// One store and one set of listeners for all: a pipeline for each object would cost tens of kilobytes.
class Fetcher<T extends KubeObject> {
  readonly store: Store<T>;
  readonly #cluster: Cluster;
  readonly #kind: Kind<T>;
  readonly #holds = new Map<string, Hold<T>>();
  readonly #follow$: Observable<never>;
  #watched: CollectionState<KubeObject> = {};

  constructor(cluster: Cluster, kind: Kind<T>, metadata: Collection<KubeObject>) {
    this.store = objectStore(kind.kind);
    this.#cluster = cluster;
    this.#kind = kind;
    this.#follow$ = merge(
      metadata.state$.pipe(
        tap((state) => {
          this.#watched = state;
          for (const [key, hold] of [...this.#holds]) if (!hold.state.value.view) this.#refresh(key);
        }),
      ),
      metadata.view$.pipe(
        switchMap((view) => view.batches$),
        tap((changes) => changes.forEach(({ key }) => this.#refresh(key))),
      ),
    ).pipe(ignoreElements(), share());
  }

  hold$(key: string): Observable<CollectionState<T>> {
    return new Observable((subscriber) => {
      const hold = this.#holds.get(key) ?? this.#open(key);
      hold.state.subscribe(subscriber);
      return () => {
        if (hold.state.observed) return;
        this.#holds.delete(key);
        hold.fetching?.unsubscribe();
        hold.listening.unsubscribe();
        this.store.edit([[key, undefined]]);
      };
    });
  }

  #open(key: string): Hold<T> {
    const hold: Hold<T> = { state: new BehaviorSubject({}), listening: this.#follow$.subscribe() };
    this.#holds.set(key, hold);
    // Our own writes need no fetch, and must be visible to the very next read.
    hold.listening.add(
      this.#cluster
        .responses$(this.#kind, key)
        .subscribe(({ object, gone }) => this.#takeUnlessOlder(key, gone ? undefined : (object as T))),
    );
    this.#refresh(key);
    return hold;
  }

  #refresh(key: string): void {
    const hold = this.#holds.get(key);
    const { view, problem } = this.#watched;
    if (!hold) return;
    if (!view) return this.#setState(hold, { problem });
    const [seen, held] = [view.get(key), this.store.get(key)];
    hold.fetching?.unsubscribe();
    // Any other version is fetched, an older one too, because a restore of etcd takes versions back.
    if (seen && seen.metadata.resourceVersion !== held?.metadata.resourceVersion)
      hold.fetching = this.#fetch(key, hold);
    else this.#take(key, seen && held);
  }

  #fetch(key: string, hold: Hold<T>): Subscription {
    const { api, clock } = this.#cluster;
    const before = this.store.get(key);
    const pause = (error: unknown, failures: number): Observable<unknown> => {
      this.#setState(hold, { view: hold.state.value.view, problem: asError(error) });
      return timer(backoffMs(WATCH_BACKOFF, failures, clock, asError(error)));
    };
    return api
      .request<T>({ verb: 'get', kind: this.#kind, ...nameFromKey(key) })
      .pipe(undefinedIfMissing(), retry({ delay: pause }))
      .subscribe((answer) => {
        const object = answer && withoutBookkeeping(answer);
        // A write that was answered during the fetch may be later than what the fetch read.
        if (this.store.get(key) === before) this.#take(key, object);
        else if (object) this.#takeUnlessOlder(key, object);
      });
  }

  #takeUnlessOlder(key: string, object: T | undefined): void {
    const held = this.store.get(key);
    this.#take(key, object && held && isNewer(held, object) ? held : object);
  }

  #take(key: string, object: T | undefined): void {
    const hold = this.#holds.get(key);
    if (!hold) return;
    this.store.edit([[key, object]]);
    this.#setState(hold, { view: this.store });
  }

  #setState({ state }: Hold<T>, next: CollectionState<T>): void {
    if (!sameState(state.value, next)) state.next(next);
  }
}
