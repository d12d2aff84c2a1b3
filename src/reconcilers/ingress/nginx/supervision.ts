import { tap, type Observable } from 'rxjs';
import { nameFromKey, type Runtime } from '../../../streams/index.ts';
import type { PlannedSite } from './effects.ts';
import { refusedIn, type Served } from './served.ts';
import { TrafficMetrics } from './server/metrics.ts';
import { Nginx } from './server/nginx.ts';
import { Supervisor } from './server/supervisor.ts';
import type { Flags } from './settings.ts';

/** The process's one supervisor, which tells `served` of each load. */
export function supervisorOf(
  { service, flags, log, metrics }: Runtime<unknown, Flags>,
  served: Served,
): Supervisor<PlannedSite> {
  return service(
    () =>
      new Supervisor<PlannedSite>(
        new Nginx(flags, log, new TrafficMetrics(metrics)),
        {
          shutdownDelayMs: flags.nginxShutdownDelay,
          isRequired: flags.nginxHttpAddress !== undefined,
          onServed: (changes) => served.hosts.edit(changes.map(([host, site]) => [host, site?.summary])),
        },
        log,
      ),
  );
}

export function countRefused(
  { metrics }: Pick<Runtime<unknown>, 'metrics'>,
  { hosts }: Served,
): Observable<unknown> {
  const refused = metrics.gauge(
    'weir_nginx_refused_ingresses',
    'Ingresses that are refused on any of their hosts.',
    ['namespace'],
  );
  return hosts.current$.pipe(
    tap((view) => {
      refused.reset();
      for (const key of refusedIn(view)) refused.inc({ namespace: nameFromKey(key).namespace });
    }),
  );
}
