import {
  combineLatest,
  filter,
  ignoreElements,
  map,
  merge,
  mergeMap,
  take,
  tap,
  type Observable,
} from 'rxjs';
import {
  ConfigMap,
  distinctMap,
  Secret,
  watchOnDemand,
  type Runtime,
  type Trigger,
} from '../../../streams/index.ts';
import { groupPipeline, watchBackends, watchRecords } from '../groups/index.ts';
import { watchDecision } from './applied-settings.ts';
import { isRelevant } from './dialects/annotations.ts';
import { Policy } from './model/policy.ts';
import { reconcileHost } from './effects.ts';
import { watchHosts } from './hosts.ts';
import { classNamesOf } from './plan/applied.ts';
import { ANY_HOST } from './model/host.ts';
import { keepRecords } from './records.ts';
import { servedBy } from './served.ts';
import { listenersOf } from './server/nginx.ts';
import type { Flags, Settings } from './settings.ts';
import { configNotices, watchSharedConfig } from './shared-config.ts';
import { countRefused, supervisorOf } from './supervision.ts';

/** Each host is one group of Ingresses, and one key. */
export function nginxPipeline(runtime: Runtime<Settings, Flags>): Observable<unknown> {
  const { cluster, flags, report } = runtime;
  const served = servedBy(runtime);
  const supervisor = supervisorOf(runtime, served);
  const records = watchRecords(cluster, runtime.namespace, `nginx.${flags.configName}`);
  const decision$ = watchDecision(cluster, runtime.settings$, records);
  const applied$ = decision$.pipe(
    distinctMap(({ applied }) => applied),
    filter((applied) => applied !== undefined),
  );
  const settings$ = applied$.pipe(distinctMap(({ settings }) => settings));
  const hosts = watchHosts(cluster, applied$, (host) => supervisor.desired(host)?.entries);
  const { groups } = hosts;
  const [backends, secrets] = [watchBackends(cluster), watchOnDemand(cluster, Secret)];
  const config$ = watchSharedConfig(cluster, applied$, supervisor.desired(ANY_HOST)?.patches);
  const configMaps = watchOnDemand(cluster, ConfigMap);
  const policies = cluster.watch(Policy, { optional: true });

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

  const problems$ = combineLatest([decision$, supervisor.problem$], ({ problems }, own) =>
    [...problems, ...(own ? [own] : [])].map((message) => ({ message, isProblem: true })),
  );
  // With no usable settings the rest would never sync, and status would say Starting instead of why.
  const serving$ = applied$.pipe(
    take(1),
    mergeMap(() =>
      merge(
        report(configNotices(secrets, config$)),
        groupPipeline(
          { ...runtime, settings$ },
          {
            groups,
            isRelevant,
            deploy: reconcileHost(
              supervisor,
              { backends, secrets, configMaps, policies, hosts, records },
              config$,
              { listeners: listenersOf(flags), hasCrypt: flags.nginxCrypt },
            ),
            triggers$,
            inputs: [hosts.overLimit, backends.services, backends.slices, secrets.metadata],
          },
        ),
        merge(keepRecords(runtime, records, served.hosts, applied$), countRefused(runtime, served)).pipe(
          ignoreElements(),
        ),
      ),
    ),
  );

  return merge(
    report(problems$),
    serving$,
    applied$.pipe(
      tap((applied) => served.classes$.next(classNamesOf(applied))),
      ignoreElements(),
    ),
  ).pipe(
    tap({ subscribe: () => supervisor.setEnabled(true), unsubscribe: () => supervisor.setEnabled(false) }),
  );
}
