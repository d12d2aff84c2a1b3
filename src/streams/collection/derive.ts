import {
  combineLatest,
  defer,
  distinctUntilChanged,
  isObservable,
  map,
  of,
  startWith,
  switchMap,
  type Observable,
} from 'rxjs';
import { reportCallbackError } from '../callback-error.ts';
import { MAX_CAUSES, type Cause } from '../cause.ts';
import { sameData } from '../objects/json.ts';
import { causesOf, type Change } from './change.ts';
import { sharedCollection, type Collection } from './collection.ts';
import { indexValues, type Index } from './indexes.ts';
import { Store, type Edit } from './store.ts';

/**
 * A collection computed from another. It has a key for each value that `index` gives, and `compute` gets the
 * members under that value in key order, the key, and its last result. A change recomputes only the keys that it touches, and a result that is
 * structurally equal to the last emits nothing. A result of undefined leaves the key out. If `compute` throws, that
 * is reported and the key keeps its last value.
 *
 * Pass a stream of indexes when the grouping itself can change: only members that move are recomputed. `kind` names
 * the result in logs.
 *
 * @example
 * ```ts
 * import { byNamespace, derive, Pod, wake, type Cluster } from 'kube-weir';
 *
 * declare const cluster: Cluster;
 * const podCounts = derive(cluster.watch(Pod), byNamespace, (pods) => pods.length);
 * const triggers$ = podCounts.changes$.pipe(wake()); // a namespace wakes only when its count changes
 * ```
 */
export function derive<T, R>(
  source: Collection<T>,
  index: Index<NoInfer<T>> | Observable<Index<NoInfer<T>>>,
  compute: (members: readonly T[], key: string, last: R | undefined) => R | undefined,
  kind = `${source.kind} group`,
): Collection<R> {
  const index$ = isObservable(index) ? index : of(index);
  const state$ = defer(() => {
    const groups = new Grouping<T>(source.kind);
    const store = new Store<R>(kind, { initialCauses: (key) => groups.initialCauses(key) });

    function recompute([key, causes]: [string, readonly Cause[]]): Edit<R> {
      const members = groups.membersOf(key);
      try {
        return [key, members.length > 0 ? compute(members, key, store.get(key)) : undefined, causes];
      } catch (error) {
        reportCallbackError('derive', { kind, key }, error);
        return [key, store.get(key)];
      }
    }

    const view$ = combineLatest([source.view$, index$]).pipe(
      switchMap(([view, latest]) =>
        view.history$.pipe(
          map((changes, position) => {
            const isSnapshot = position === 0;
            const touched = groups.update(
              isSnapshot ? [...groups.missingFrom(view), ...changes] : changes,
              latest,
            );
            store.edit(Array.from(touched, recompute), isSnapshot || changes.every(({ backlog }) => backlog));
            return store;
          }),
        ),
      ),
      distinctUntilChanged(),
      startWith(undefined),
    );
    return combineLatest([view$, source.state$], (view, { switching, problem }) => ({
      view,
      switching,
      problem,
    }));
  });
  return sharedCollection(kind, state$);
}

/** Which of the source's values are in which group. */
class Grouping<T> {
  readonly #kind: string;
  readonly #members = new Map<string, Map<string, T>>();
  readonly #groupsOf = new Map<string, readonly string[]>();

  constructor(kind: string) {
    this.#kind = kind;
  }

  membersOf(group: string): T[] {
    return [...(this.#members.get(group) ?? [])]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, value]) => value);
  }

  initialCauses(group: string): Cause[] {
    const keys = this.#members.get(group)?.keys().take(MAX_CAUSES) ?? [];
    return Array.from(keys, (key) => ({ type: 'found', kind: this.#kind, key }));
  }

  /** Removals for the members that left while no index was subscribed. */
  missingFrom(view: { get(key: string): T | undefined }): Change<T>[] {
    const missing = this.#groupsOf.keys().filter((key) => view.get(key) === undefined);
    return Array.from(missing, (key) => ({ kind: this.#kind, key }));
  }

  /** Returns the groups whose members changed, each with its causes. */
  update(changes: readonly Change<T>[], index: Index<T>): Map<string, Cause[]> {
    const touched = new Map<string, Cause[]>();
    for (const change of changes) {
      const { key, after } = change;
      const [was, is] = [this.#groupsOf.get(key) ?? [], indexValues(index, after, change)];
      if (sameData(was, is) && is.every((group) => this.#members.get(group)?.get(key) === after)) continue;
      for (const group of new Set([...was, ...is])) {
        const members = this.#members.getOrInsertComputed(group, () => new Map());
        if (after !== undefined && is.includes(group)) members.set(key, after);
        else if (members.delete(key) && members.size === 0) this.#members.delete(group);
        const causes = touched.getOrInsertComputed(group, () => []);
        if (causes.length < MAX_CAUSES) causes.push(...causesOf(change));
      }
      if (is.length > 0) this.#groupsOf.set(key, is);
      else this.#groupsOf.delete(key);
    }
    return touched;
  }
}
