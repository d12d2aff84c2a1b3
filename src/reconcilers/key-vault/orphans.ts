import { combineLatest, filter, interval, mergeMap, switchMap, take, tap, type Observable } from 'rxjs';
import {
  defineIndex,
  isDeleting,
  type Collection,
  type KubeObject,
  type LocalCollection,
} from '../../streams/index.ts';
import { recordOf } from './record.ts';

/** Long enough for a write that was in flight at the deletion to reach the cache. */
const CHECK_MS = 60_000;

const byRecordedUid = defineIndex<KubeObject>(
  'recorded uid',
  (output) => recordOf(output)?.shares.map(({ uid }) => uid) ?? [],
);

export function isOrphaning(resource: KubeObject | undefined): boolean {
  return !!resource && isDeleting(resource) && !!resource.metadata.finalizers?.includes('orphan');
}

/** Keeps in `orphans` the uid of each resource deleted with `--cascade=orphan`, until no output's record names it. */
export function trackOrphans(
  resources: Collection<KubeObject>,
  outputs: readonly Collection<KubeObject>[],
  orphans: LocalCollection<true>,
): Observable<unknown> {
  return resources.changes$.pipe(
    filter(({ before, after }) => isOrphaning(after) && !isOrphaning(before)),
    mergeMap(({ after }) => {
      const uid = after?.metadata.uid ?? '';
      orphans.edit([[uid, true]]);
      return interval(CHECK_MS).pipe(
        switchMap(() => combineLatest(outputs.map(({ view$ }) => view$))),
        filter((views) => views.every((view) => view.lookup(byRecordedUid, uid).length === 0)),
        take(1),
        tap(() => orphans.edit([[uid, undefined]])),
      );
    }),
  );
}
