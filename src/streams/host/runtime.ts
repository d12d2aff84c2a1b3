import type { Logger } from 'pino';
import { combineLatest, map, pipe, tap, type Observable } from 'rxjs';
import type { Observe } from '../activity.ts';
import type { Leadership } from '../control/leadership.ts';
import { reconcile } from '../control/reconcile.ts';
import { distinctMap } from '../operators/distinct-map.ts';
import type { Cluster } from '../watch/cluster.ts';
import { collectionOf } from '../collection/collection.ts';
import { named } from '../collection/value.ts';
import type { Health } from './health.ts';
import type { Reconciler, BackgroundService, Runtime } from './reconciler.ts';
import type { Decision } from './settings.ts';

/** What all the reconcilers of a process share. */
export interface HostContext extends Pick<
  Runtime<unknown>,
  'namespace' | 'connect' | 'settingsOf' | 'metrics'
> {
  readonly component: string;
  readonly cluster: Cluster;
  readonly leadership: Leadership;
  readonly log: Logger;
  readonly observe: Observe;
  /** True from the start of a shutdown. Runs in progress may finish, and no more start. */
  readonly draining$: Observable<boolean>;
  readonly services: Map<string, BackgroundService>;
}

export function runtimeFor(
  process: HostContext,
  { section, runsOn }: Pick<Reconciler, 'section' | 'runsOn'>,
  active$: Observable<NonNullable<Decision['active']>>,
  flags: Record<string, unknown>,
  health: Health,
): Runtime<Record<string, unknown>, Record<string, unknown>> {
  const { cluster, component, leadership, observe, services, draining$ } = process;
  const queueName = (name?: string): string => (name ? `${section}/${name}` : section);
  return {
    flags,
    namespace: process.namespace,
    metrics: process.metrics,
    connect: process.connect,
    settingsOf: process.settingsOf,
    log: process.log.child({ reconciler: section }),
    leading$: leadership.leading$,
    settings$: named('settings', active$.pipe(distinctMap(({ settings }) => settings))),
    cluster: {
      ...cluster,
      watch: (kind, options) => {
        const { id, state$ } = cluster.watch(kind, options);
        return collectionOf(id, kind.kind, health.watched(state$));
      },
    },
    trace: (name) => tap((trigger) => observe({ type: 'passed', queue: queueName(name), trigger })),
    report: (notices$) => health.reported(notices$),
    service: <R extends BackgroundService>(create: () => R, name = section) =>
      services.getOrInsertComputed(name, create) as R,
    reconcile: (run, { name, inputs = [], ...choices } = {}) =>
      pipe(
        reconcile(run, {
          runsOn,
          ...choices,
          name: queueName(name),
          inputs: inputs.map(({ id, kind, state$ }) => ({ id, kind, state$: health.watched(state$) })),
          concurrency$: combineLatest([active$, draining$], ({ concurrency }, draining) =>
            draining ? 0 : concurrency,
          ),
          dryRun$: active$.pipe(map(({ dryRun }) => dryRun)),
          cluster,
          component,
          leadership,
          observe,
          log: process.log,
        }),
        health.denials(),
      ),
  };
}
