import { combineLatest, debounceTime, map, of, startWith, type Observable } from 'rxjs';
import { distinctMap, keyOf, type Notice } from '../../../streams/index.ts';
import { SERVICE_FINALIZER } from './names.ts';
import type { Shared } from './stack-run.ts';
import { byFinalizer } from './watches.ts';

const MAX_NAMED = 3;

/** Names the load balancers that a setting keeps Weir from. That is right if another controller has them, so it only informs. */
export function unservedNotices({ account, boundStacks, watches }: Shared): Observable<Notice[]> {
  const outOfScope$ = boundStacks.current$.pipe(
    debounceTime(0),
    map((view) => [...view.entries()].flatMap(([id, isBound]) => (isBound ? [] : id)).sort()),
  );
  const services$ = account.settings.services
    ? of([])
    : watches.services.current$.pipe(map((view) => view.lookup(byFinalizer, SERVICE_FINALIZER).map(keyOf)));
  return combineLatest([outOfScope$, services$]).pipe(
    startWith([[], []]),
    distinctMap(([outOfScope = [], services = []]) => [
      ...noticeOf('out of scope', outOfScope),
      ...noticeOf('left alone while services is false', services),
    ]),
  );
}

function noticeOf(why: string, names: readonly string[]): Notice[] {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.length > 0
    ? [{ message: `load balancers that are ${why}: ${names.slice(0, MAX_NAMED).join(', ')}${more}` }]
    : [];
}
