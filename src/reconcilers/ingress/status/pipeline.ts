import {
  filter,
  map,
  merge,
  mergeMap,
  mergeWith,
  NEVER,
  startWith,
  switchMap,
  tap,
  type Observable,
} from 'rxjs';
import {
  distinctMap,
  eachObject,
  Ingress,
  localCollection,
  reportingFailures,
  wake,
  watchScoped,
  type Collection,
  type Notice,
  type Runtime,
  type Trigger,
} from '../../../streams/index.ts';
import { ANY_HOST } from '../nginx/model/host.ts';
import { refusedIn } from '../nginx/served.ts';
import { publishStatus, TARGET_KEY } from './effects.ts';
import { classAndStatus, statusFor, type StatusTarget } from './plan.ts';
import type { Settings } from './settings.ts';
import { watchTarget } from './target.ts';

const MAX_NAMED = 10;

export function ingressStatusPipeline(runtime: Runtime<Settings>): Observable<unknown> {
  const { cluster, settings$, reconcile, report } = runtime;
  // Labels are matched locally, so a selector edit needs no new list.
  const ingresses = watchScoped(cluster, Ingress, settings$, {
    project: classAndStatus,
    serverSide: ['namespaces'],
  });
  const targets = localCollection<StatusTarget>('status target');
  const publish = eachObject(ingresses, reportingFailures(Ingress, publishStatus(targets)));

  return merge(
    report(
      watchTarget(runtime).pipe(
        tap((target) => targets.edit([[TARGET_KEY, target]])),
        filter((target) => target !== undefined),
        switchMap(noticesOf),
      ),
    ),
    targets.object$(TARGET_KEY).pipe(
      switchMap((target) => (target ? offTarget(ingresses, target) : NEVER)),
      reconcile(publish, { inputs: [ingresses, targets] }),
    ),
  );
}

/** Every reason for which an Ingress may have no address. */
function noticesOf({ error, whyEmpty, hosts }: StatusTarget): Observable<Notice[]> {
  return (hosts?.batches$ ?? NEVER).pipe(
    startWith(undefined),
    distinctMap(() => {
      const refused = hosts ? refusedIn(hosts) : [];
      const names = refused.slice(0, MAX_NAMED).join(', ') + (refused.length > MAX_NAMED ? ' and more' : '');
      const notes = [
        whyEmpty,
        hosts && !hosts.get(ANY_HOST) && 'new addresses wait until NGINX serves',
        names &&
          `an Ingress gets no address until NGINX accepts it, and its Events say why these are refused: ${names}`,
      ];
      return [
        ...(error ? [{ message: error.message, isProblem: true }] : []),
        ...notes.flatMap((message) => (message ? [{ message }] : [])),
      ];
    }),
  );
}

/** Wakes only the Ingresses whose status is wrong: at once as backlog, and then as they change or are served. */
function offTarget(ingresses: Collection<Ingress>, target: StatusTarget): Observable<Trigger> {
  const { origin, hosts } = target;
  const isWrong = (ingress?: Ingress): boolean => !!statusFor(ingress, target);
  const served$ = ingresses.view$.pipe(
    switchMap((view) =>
      (hosts?.batches$ ?? NEVER).pipe(
        mergeMap(
          (batch) => new Set(batch.flatMap(({ after }) => after?.ingresses.map(({ key }) => key) ?? [])),
        ),
        filter((key) => isWrong(view.get(key))),
      ),
    ),
    map((key): Trigger => ({
      key,
      causes: [{ type: 'changed', kind: 'Ingress', key, description: 'served by NGINX' }],
    })),
  );
  return ingresses.changes$.pipe(
    filter(({ after }) => isWrong(after)),
    wake(),
    map((each) => (each.backlog && origin ? { ...each, causes: [origin, ...each.causes] } : each)),
    mergeWith(served$),
  );
}
