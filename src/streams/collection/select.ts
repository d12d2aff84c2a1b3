import {
  combineLatest,
  connect,
  defaultIfEmpty,
  defer,
  distinctUntilChanged,
  EMPTY,
  filter,
  map,
  merge,
  of,
  startWith,
  switchMap,
  type Observable,
} from 'rxjs';
import { reportCallbackError } from '../callback-error.ts';
import { sameData } from '../objects/json.ts';
import { isNewer, keyOf, type KubeObject } from '../objects/object.ts';
import { switchWhenReady } from '../operators/switch-when-ready.ts';
import type { Change } from './change.ts';
import { isSettled, sharedCollection, type Collection, type CollectionState } from './collection.ts';
import { byNamespace } from './indexes.ts';
import { objectStore } from './object-store.ts';
import type { Edit, View } from './store.ts';

/** What `select` shows: some collections, and which of their objects. */
export interface Selection<T extends KubeObject> {
  /** Their union. No two may hold the same key. */
  readonly sources: readonly Collection<T>[];
  /** Default: all. An object that makes it throw is reported, and left out. */
  readonly matches?: (object: T, namespace: KubeObject | undefined) => boolean;
  /** Gives `matches` its second argument, and has objects matched again when their Namespace is relabelled. */
  readonly namespaces?: Collection<KubeObject>;
}

type Update<T> =
  { readonly whole: Map<string, T> } | { readonly edits: Edit<T>[]; readonly backlog?: boolean };

/**
 * A collection that follows the latest selection. The new one syncs before the old one closes, and only the
 * difference is emitted: an object in both causes nothing.
 */
export function select<T extends KubeObject>(
  kind: string,
  selection$: Observable<Selection<T>>,
): Collection<T> {
  const state$ = defer(() => {
    const store = objectStore<T>(kind);
    const commit = (update: Update<T>): View<T> => {
      if ('whole' in update) store.replace(update.whole, true);
      else store.edit(update.edits, update.backlog);
      return store;
    };
    return selection$.pipe(
      connect((selections$) =>
        combineLatest([
          selections$.pipe(
            switchWhenReady((selection) => updatesOf(kind, selection, store)),
            map(commit),
            distinctUntilChanged(),
            startWith(undefined),
          ),
          selections$.pipe(switchMap(progressOf), startWith({})),
        ]),
      ),
      map(([view, progress]): CollectionState<T> => ({ view, ...progress })),
    );
  });
  return sharedCollection(kind, state$);
}

function progressOf<T extends KubeObject>({
  sources,
  namespaces,
}: Selection<T>): Observable<Omit<CollectionState<T>, 'view'>> {
  const states = [...sources, ...(namespaces ? [namespaces] : [])].map(
    ({ state$ }): Observable<CollectionState<KubeObject>> => state$,
  );
  return combineLatest(states).pipe(
    defaultIfEmpty([]),
    map((all) => ({
      switching: !all.every(isSettled),
      problem: all.find(({ problem }) => problem)?.problem,
    })),
  );
}

function updatesOf<T extends KubeObject>(
  kind: string,
  selection: Selection<T>,
  held: View<T>,
): Observable<Update<T>> {
  const { sources, namespaces, matches = () => true } = selection;
  return combineLatest([namespaces?.view$ ?? of(undefined), ...sources.map(({ view$ }) => view$)]).pipe(
    switchMap(([namespaceView, ...views]) => {
      // The old watch may have been further along than the new one. Those keys keep their newer object until the
      // new watch catches up.
      const ahead = new Set<string>();

      function selected(key: string, candidate: T | undefined, switching = false): T | undefined {
        const current = switching || ahead.delete(key) ? held.get(key) : undefined;
        const isAhead =
          candidate &&
          current &&
          current.metadata.uid === candidate.metadata.uid &&
          isNewer(current, candidate);
        if (isAhead) ahead.add(key);
        const object = isAhead ? current : candidate;
        try {
          return object && matches(object, namespaceView?.get(object.metadata.namespace ?? ''))
            ? object
            : undefined;
        } catch (error) {
          reportCallbackError('a selection', { kind, key }, error);
          return undefined;
        }
      }

      function whole(): Update<T> {
        const objects = new Map<string, T>();
        for (const view of views) {
          for (const [key, candidate] of view.entries()) {
            const object = selected(key, candidate, true);
            if (object) objects.set(key, object);
          }
        }
        return { whole: objects };
      }

      const matchAgain = (view: View<T>, keys: string[]): Update<T> => ({
        edits: keys.map((key) => [key, selected(key, view.get(key))]),
      });
      const keysIn = (view: View<T>, changes: readonly Change[]): string[] =>
        changes.filter(isRelabelling).flatMap(({ key }) => view.lookup(byNamespace, key).map(keyOf));

      return merge(
        ...views.flatMap((view) => [
          view.batches$.pipe(
            map((changes) => ({
              ...matchAgain(
                view,
                changes.map(({ key }) => key),
              ),
              backlog: changes.every(({ backlog }) => backlog),
            })),
          ),
          (namespaceView?.batches$ ?? EMPTY).pipe(
            map((changes) => keysIn(view, changes)),
            filter((keys) => keys.length > 0),
            map((keys) => matchAgain(view, keys)),
          ),
        ]),
        // Last, so that no change falls between the snapshot and the listeners.
        defer(() => of(whole())),
      );
    }),
  );
}

function isRelabelling({ before, after }: Change): boolean {
  return !before || !after || !sameData(before.metadata.labels, after.metadata.labels);
}
