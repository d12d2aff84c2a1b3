import {
  combineLatest,
  distinctUntilChanged,
  filter,
  interval,
  map,
  merge,
  of,
  pairwise,
  startWith,
  switchMap,
  tap,
  timer,
  withLatestFrom,
  type Observable,
} from 'rxjs';
import {
  defineIndex,
  isDeleting,
  type Change,
  type Collection,
  type KubeObject,
  type LocalCollection,
} from '../../streams/index.ts';
import { recordOf } from './record.ts';

/** How a resource was deleted: with `--cascade=orphan`, or so that what it owns goes too. */
export type Deletion = 'orphan' | 'cascade';

/** Long enough for a write that was in flight at the deletion to reach the cache. */
const CHECK_MS = 60_000;
/** A watch that has reconnected may still have to list again, and a list does not show how an object went. */
const RELIST_MS = 15_000;

const byRecordedUid = defineIndex<KubeObject>(
  'recorded uid',
  (output) => recordOf(output)?.shares.map(({ uid }) => uid) ?? [],
);

/** What the finalizers of a resource that is being deleted show. The garbage collector soon removes them. */
export function deletionShownBy(resource: KubeObject | undefined): Deletion | undefined {
  const finalizers = resource && isDeleting(resource) ? resource.metadata.finalizers : undefined;
  if (finalizers?.includes('orphan')) return 'orphan';
  return finalizers?.includes('foregroundDeletion') ? 'cascade' : undefined;
}

/** Keeps in `deletions`, by uid, how each resource was seen to be deleted, until no output's record names it. */
export function trackDeletions(
  resources: Collection<KubeObject>,
  outputs: readonly Collection<KubeObject>[],
  deletions: LocalCollection<Deletion>,
): Observable<unknown> {
  const seen$ = resources.changes$.pipe(
    withLatestFrom(seesEveryEvent(resources)),
    tap(([change, isComplete]) => {
      const deletion =
        deletionShownBy(change.after) ?? (isComplete && startsDeletion(change) ? 'cascade' : undefined);
      if (deletion) deletions.edit([[(change.after ?? change.before)?.metadata.uid ?? '', deletion]]);
    }),
  );
  const forgotten$ = combineLatest([deletions.view$, ...outputs.map(({ view$ }) => view$)]).pipe(
    switchMap(([known, ...views]) =>
      interval(CHECK_MS).pipe(
        map(() => Array.from(known.entries(), ([uid]) => uid)),
        map(
          (uids) =>
            new Set(
              uids.filter((uid) => views.every((view) => view.lookup(byRecordedUid, uid).length === 0)),
            ),
        ),
        pairwise(),
        tap(([earlier, now]) =>
          deletions.edit(Array.from(earlier.intersection(now), (uid) => [uid, undefined])),
        ),
      ),
    ),
  );
  return merge(seen$, forgotten$);
}

/** An orphaning deletion would have shown its finalizer at this step. */
function startsDeletion({ before, after, backlog }: Change): boolean {
  return !backlog && !!before && !isDeleting(before) && (!after || isDeleting(after));
}

/** False from a failure of the watch until a while after it has recovered. */
function seesEveryEvent({ state$ }: Collection<KubeObject>): Observable<boolean> {
  return state$.pipe(
    map(({ view, problem }) => !!view && !!problem),
    distinctUntilChanged(),
    filter((isBroken, position) => isBroken || position > 0),
    switchMap((isBroken) => (isBroken ? of(false) : timer(RELIST_MS).pipe(map(() => true)))),
    startWith(true),
  );
}
