import { connect, defer, map, merge, mergeAll, type Observable } from 'rxjs';
import type { Runtime } from './reconciler.ts';

/** For a pipeline whose code is imported only when its section is on. The reconciler is Starting until then. */
export function onceLoaded(
  { report }: Pick<Runtime<unknown>, 'report'>,
  load: () => Promise<Observable<unknown>>,
): Observable<unknown> {
  return defer(load).pipe(
    connect((loaded$) => merge(loaded$.pipe(mergeAll()), report(loaded$.pipe(map(() => []))))),
  );
}
