import { combineLatest, map, merge, mergeMap, tap, type Observable } from 'rxjs';
import { Secret, watchOnDemand, type Runtime, type Trigger } from '../../../streams/index.ts';
import { groupIngresses, groupPipeline, watchBackends } from '../groups/index.ts';
import { reconcileHost, type PlannedSite } from './effects.ts';
import { watchIngresses } from './hosts.ts';
import { isRelevant } from './plan/annotations.ts';
import { ANY_HOST } from './plan/parse-ingress.ts';
import { listenersOf, Nginx } from './server/nginx.ts';
import { Supervisor } from './server/supervisor.ts';
import type { Flags, Settings } from './settings.ts';
import { configNotices, watchSharedConfig } from './shared-config.ts';

/** Each host is one group of Ingresses, and one key. */
export function nginxPipeline(runtime: Runtime<Settings, Flags>): Observable<unknown> {
  const { cluster, settings$, flags, log, service, report } = runtime;
  const supervisor = service(
    () => new Supervisor<PlannedSite>(new Nginx(flags, log), flags.nginxShutdownDelay, log),
  );
  const { ingresses, byHost$ } = watchIngresses(cluster, settings$);
  const groups = groupIngresses(ingresses, byHost$);
  const [backends, secrets] = [watchBackends(cluster), watchOnDemand(cluster, Secret)];
  const config$ = watchSharedConfig(cluster, settings$, supervisor.globals);

  const triggers$ = combineLatest([config$, groups.view$]).pipe(
    mergeMap(([, view], position) => {
      // No Ingress wakes the default server, or a host whose Ingresses were deleted while the section was off.
      const otherHosts = [ANY_HOST, ...supervisor.hosts()];
      // NGINX must not start with a host that was planned from an earlier config.
      supervisor.waitForHosts([...otherHosts, ...Array.from(view.entries(), ([host]) => host)]);
      // After its first run, a host is woken by its read of the config.
      return position === 0 ? otherHosts : [];
    }),
    map((key): Trigger => ({ key, causes: [{ type: 'resumed' }], backlog: true })),
  );

  return merge(
    report(
      combineLatest([configNotices(cluster, secrets, config$), supervisor.problem$], (notices, message) =>
        message ? [...notices, { message, isProblem: true }] : notices,
      ),
    ),
    groupPipeline(runtime, {
      groups,
      isRelevant,
      deploy: reconcileHost(supervisor, { backends, secrets }, config$, listenersOf(flags)),
      triggers$,
      inputs: [backends.services, backends.slices, secrets.metadata],
    }),
  ).pipe(
    tap({ subscribe: () => supervisor.setEnabled(true), unsubscribe: () => supervisor.setEnabled(false) }),
  );
}
