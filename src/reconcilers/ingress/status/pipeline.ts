import { filter, map, merge, mergeWith, NEVER, switchMap, tap, type Observable } from 'rxjs';
import {
  eachObject,
  Ingress,
  localCollection,
  reportingFailures,
  wake,
  watchScoped,
  type Collection,
  type Runtime,
  type Trigger,
} from '../../../streams/index.ts';
import { newlyAccepted } from '../nginx/acceptance.ts';
import { publishStatus, TARGET_KEY } from './effects.ts';
import { classAndStatus, statusFor, type StatusTarget } from './plan.ts';
import type { Settings } from './settings.ts';
import { watchTarget } from './target.ts';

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
        map(({ error }) => (error ? [{ message: error.message, isProblem: true }] : [])),
      ),
    ),
    targets.object$(TARGET_KEY).pipe(
      switchMap((target) => (target ? offTarget(ingresses, target) : NEVER)),
      reconcile(publish, { inputs: [ingresses, targets] }),
    ),
  );
}

/** Wakes only the Ingresses whose status is wrong: at once as backlog, and then as they change or are accepted. */
function offTarget(ingresses: Collection<Ingress>, target: StatusTarget): Observable<Trigger> {
  const { origin, hosts } = target;
  const isWrong = (ingress?: Ingress): boolean => !!statusFor(ingress, target);
  const accepted$ = ingresses.view$.pipe(
    switchMap((view) =>
      hosts ? newlyAccepted(hosts).pipe(filter(({ key }) => isWrong(view.get(key)))) : NEVER,
    ),
  );
  return ingresses.changes$.pipe(
    filter(({ after }) => isWrong(after)),
    wake(),
    map((each) => (each.backlog && origin ? { ...each, causes: [origin, ...each.causes] } : each)),
    mergeWith(accepted$),
  );
}
