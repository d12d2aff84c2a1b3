import { combineLatest, map, merge, mergeAll, tap, type Observable } from 'rxjs';
import { Secret, watchOnDemand, type Runtime, type Trigger } from '../../../streams/index.ts';
import { groupPipeline, watchBackends } from '../groups/index.ts';
import { deployHost, type Deployment } from './effects.ts';
import { watchHosts } from './hosts.ts';
import { isRelevant } from './plan/annotations.ts';
import { ANY_HOST } from './plan/reading.ts';
import { policyNotices, watchPolicy } from './policy.ts';
import { listenersOf, Nginx } from './server/nginx.ts';
import { Supervisor } from './server/supervisor.ts';
import type { Flags, Settings } from './settings.ts';

/** Besides what wakes any group, a host wakes when the policy changes, and when NGINX objects to its site. */
export function nginxPipeline(runtime: Runtime<Settings, Flags>): Observable<unknown> {
  const { cluster, settings$, flags, log, service, report } = runtime;
  const supervisor = service(
    () => new Supervisor<Deployment>(new Nginx(flags, log), flags.nginxShutdownDelay, log),
  );
  const groups = watchHosts(cluster, settings$);
  const [backends, secrets] = [watchBackends(cluster), watchOnDemand(cluster, Secret)];
  const policy$ = watchPolicy(cluster, settings$, supervisor.globals);

  const triggers$ = merge(
    combineLatest([policy$, groups.view$]).pipe(
      // The supervisor's hosts include any whose Ingresses went while the section was off.
      map(([, view]) => [...new Set([ANY_HOST, ...new Map(view.entries()).keys(), ...supervisor.hosts()])]),
      tap((hosts) => supervisor.expect(hosts)),
      mergeAll(),
      map((key): Trigger => ({ key, causes: ['settings or ConfigMap changed'], backlog: true })),
    ),
    supervisor.rejected$.pipe(map((key): Trigger => ({ key, causes: ['rejected by NGINX'] }))),
  );
  const deploy = deployHost({
    supervisor,
    sources: { backends, secrets },
    policy$,
    listeners: listenersOf(flags),
    log,
  });

  return merge(
    report(
      combineLatest([policyNotices(cluster, secrets, policy$), supervisor.problem$], (notices, message) =>
        message ? [...notices, { message, isProblem: true }] : notices,
      ),
    ),
    groupPipeline(runtime, {
      groups,
      isRelevant,
      deploy,
      triggers$,
      inputs: [backends.services, backends.slices, secrets.metadata],
    }),
  ).pipe(tap({ subscribe: () => supervisor.want(true), unsubscribe: () => supervisor.want(false) }));
}
