import { filter, map, merge, NEVER, switchMap, type Observable } from 'rxjs';
import {
  eachObject,
  Ingress,
  reportingFailures,
  wake,
  watchScoped,
  type Collection,
  type Runtime,
  type Trigger,
} from '../../../streams/index.ts';
import type { Settings as NginxSettings } from '../nginx/settings.ts';
import { publishStatus } from './effects.ts';
import { classAndStatus, statusFor, type Target } from './plan.ts';
import type { Settings } from './settings.ts';
import { watchTarget } from './target.ts';

export function ingressStatusPipeline(runtime: Runtime<Settings>): Observable<unknown> {
  const { cluster, settings$, reconcile, report, settingsOf } = runtime;
  // Labels are matched locally, so a selector edit needs no new list.
  const ingresses = watchScoped(cluster, Ingress, settings$, {
    project: classAndStatus,
    serverSide: ['namespaces'],
  });
  const nginx$ = settingsOf('nginx') as Observable<NginxSettings | undefined>;
  const target$ = watchTarget(cluster, settings$, nginx$);
  const publish = eachObject(ingresses, reportingFailures(Ingress, publishStatus(target$)));

  return merge(
    target$.pipe(
      switchMap((target) => (target ? offTarget(ingresses, target) : NEVER)),
      reconcile(publish, { inputs: [ingresses] }),
    ),
    report(
      target$.pipe(
        filter((target) => target !== undefined),
        map(({ problem }) => (problem ? [{ message: problem, isProblem: true }] : [])),
      ),
    ),
  );
}

/** An Ingress wakes when its status is not the target's: because it changed, the target did, or NGINX accepted it. */
function offTarget(ingresses: Collection<Ingress>, target: Target): Observable<Trigger> {
  const { origin = '', acceptance } = target;
  return merge(
    ingresses.changes$.pipe(
      filter(({ after }) => !!statusFor(after, target)),
      wake(),
      map(({ key, causes, backlog }) => ({
        key,
        causes: backlog ? [origin, ...causes] : causes,
        backlog,
      })),
    ),
    acceptance?.gained$ ?? NEVER,
  );
}
