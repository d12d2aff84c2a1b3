import {
  auditTime,
  BehaviorSubject,
  combineLatest,
  distinctUntilChanged,
  EMPTY,
  filter,
  lastValueFrom,
  merge,
  of,
  scan,
  shareReplay,
  switchMap,
  take,
  takeUntil,
  tap,
  timer,
  type Observable,
} from 'rxjs';
import { hasCode } from '../api/api-error.ts';
import type { Election } from '../control/leader-election.ts';
import { alwaysLeading } from '../control/leadership.ts';
import { keyFor } from '../objects/object.ts';
import { distinctMap } from '../operators/distinct-map.ts';
import type { Collection } from '../collection/collection.ts';
import type { Webhooks } from '../webhooks/registration.ts';
import type { ReconcilerState } from '../webhooks/webhook.ts';
import type { Failures } from './failures.ts';
import { keepStatus, STATUS_SETTLE_MS } from './keep-status.ts';
import { logElection, logStates } from './logs.ts';
import { configKindOf, type Config, type Program } from './program.ts';
import { Runs } from './runs.ts';
import type { HostContext } from './runtime.ts';
import { baseFrom, decide, type Decision } from './settings.ts';
import { supervise, type SectionReport } from './supervise.ts';

export interface HostOptions extends Pick<
  HostContext,
  'cluster' | 'namespace' | 'connect' | 'log' | 'observe' | 'metrics'
> {
  readonly configName: string;
  /** The program is confined to this namespace, and its config resource is there. */
  readonly onlyNamespace?: string;
  /** As commander parsed them. */
  readonly flags: object;
  /** `observe` must feed it. */
  readonly failures: Failures;
  /** The webhooks that nothing serves, to warn of once they are needed. */
  readonly unserved?: Webhooks;
  /** Absent: this process always leads. */
  readonly election?: Election;
}

export interface Host {
  /** True from the first sync until shutdown, whatever happens to the API server in between. */
  readonly isReady: () => boolean;
  readonly sections: () => readonly SectionReport[];
  /** What a section's webhooks are told of it. */
  readonly stateOf: (section: string) => ReconcilerState | undefined;
  /** Lets runs in progress finish, then releases the Lease. */
  readonly stop: () => Promise<void>;
}

/** Leaves time for the release within a pod's default 30 s of grace. */
const DRAIN_MS = 20_000;

/** Runs a program's reconcilers as its config resource says, and follows each edit of it. */
export function startHost(program: Program, options: HostOptions): Host {
  const { cluster, configName, election, log } = options;
  const kind = program.config && configKindOf(program, options.onlyNamespace !== undefined);
  const configs = kind && cluster.watch(kind, { name: configName });
  const configKey = keyFor({ namespace: options.onlyNamespace, name: configName });
  const config$ = configs ? currentConfig(configs, configKey) : of(undefined);
  const runs = new Runs();
  const draining$ = new BehaviorSubject(false);

  const sections = program.reconcilers.map((reconciler) => {
    const base = baseFrom(reconciler, options.flags, options.namespace, !kind);
    const decision$ = config$.pipe(
      scan((previous: Decision | undefined, config) => decide(reconciler, base, previous, config), undefined),
      distinctMap((decision) => decision ?? {}),
      shareReplay({ bufferSize: 1, refCount: true }),
    );
    const { flags, required } = base;
    return { reconciler, flags, required, decision$, idle$: runs.idle$(reconciler.section) };
  });

  const process: HostContext = {
    ...options,
    component: program.name,
    leadership: election ?? alwaysLeading,
    observe: (activity) => {
      options.observe(activity);
      runs.observe(activity);
    },
    draining$,
    services: new Map(),
    settingsOf: (section) =>
      sections
        .find(({ reconciler }) => reconciler.section === section)
        ?.decision$.pipe(distinctMap(({ active }) => active?.settings)) ?? of(undefined),
  };

  let synced = false;
  let latest: readonly SectionReport[] = [];
  const reports$ = combineLatest(
    sections.map((section) => supervise(process, section).pipe(logStates(log))),
  ).pipe(
    tap((reports) => {
      latest = reports;
      synced ||= reports.every((report) => report.synced);
    }),
    shareReplay({ bufferSize: 1, refCount: true }),
  );
  const status$ =
    kind && configs
      ? keepStatus(process, {
          kind,
          configs,
          key: configKey,
          sections: program.reconcilers.map(({ section }) => section),
          reports$,
          failures: options.failures,
        })
      : EMPTY;
  const idle$ = reports$.pipe(
    auditTime(STATUS_SETTLE_MS),
    distinctMap((reports) => reports.every(({ status }) => status.state === 'Off')),
    filter(Boolean),
    tap(() =>
      log.info(
        'nothing is turned on: give the %s named %s a section, such as spec.%s: {}',
        kind?.kind,
        configKey,
        program.reconcilers[0]?.section,
      ),
    ),
  );
  const { admission = [], converted = [] } = options.unserved ?? {};
  const needsWebhook = ({ status }: SectionReport): boolean =>
    converted.length > 0 ||
    (status.state !== 'Off' && admission.some(({ section }) => section === status.name));
  const unserved$ = reports$.pipe(
    filter((reports) => reports.some(needsWebhook)),
    take(1),
    tap(() =>
      log.warn('its webhooks are not served: pass --webhook-address, as the output of manifests does'),
    ),
  );
  const logLevel$ = config$.pipe(tap((config) => (log.level = config?.spec?.logLevel ?? 'info')));

  const work = merge(logLevel$, reports$, status$, idle$, unserved$).subscribe();
  const campaign = election && logElection(election, log, options.observe).subscribe();

  return {
    isReady: () =>
      synced &&
      !draining$.value &&
      sections.every(({ reconciler, required }) => !required || process.services.has(reconciler.section)) &&
      [...process.services.values()].every((service) => service.isReady()),
    sections: () => latest,
    stateOf: (section) => {
      const report = latest.find(({ status }) => status.name === section);
      return report && { settings: report.scope, reconcilerDryRun: report.isDryRun };
    },
    stop: async () => {
      draining$.next(true);
      const services = Promise.allSettled([...process.services.values()].map((service) => service.stop()));
      await lastValueFrom(runs.idle$().pipe(takeUntil(timer(DRAIN_MS))), { defaultValue: undefined });
      // Ending the campaign is what refuses any further write, so the rest of the teardown can follow the release.
      campaign?.unsubscribe();
      await lastValueFrom(election?.release$ ?? EMPTY, { defaultValue: undefined });
      work.unsubscribe();
      await services;
    },
  };
}

/** Without its CRD there can be no config, so the flags decide. Any other failure leaves it unknown. */
function currentConfig(configs: Collection<Config>, name: string): Observable<Config | undefined> {
  return configs.state$.pipe(
    filter(({ view, problem }) => view !== undefined || hasCode(problem, 404)),
    distinctUntilChanged((a, b) => a.view === b.view),
    switchMap(({ view }) => view?.object$(name) ?? of(undefined)),
    shareReplay({ bufferSize: 1, refCount: true }),
  );
}
