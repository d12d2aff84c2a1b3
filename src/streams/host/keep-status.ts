import {
  auditTime,
  combineLatest,
  EMPTY,
  filter,
  first,
  map,
  merge,
  mergeMap,
  of,
  switchMap,
  tap,
  timer,
  type Observable,
} from 'rxjs';
import type { Collection } from '../collection/collection.ts';
import { eachObject } from '../control/each-object.ts';
import { reconcile } from '../control/reconcile.ts';
import type { Trigger } from '../control/work.ts';
import type { Kind } from '../objects/kind.ts';
import { debouncePerKey } from '../operators/debounce-per-key.ts';
import { configStatus, summarize, type Failing } from './config-status.ts';
import type { Failures } from './failures.ts';
import type { Config } from './program.ts';
import type { HostContext } from './runtime.ts';
import type { SectionReport } from './supervise.ts';

export const STATUS_SETTLE_MS = 50;
/** Thousands of objects that begin to fail together cost one write every few seconds. */
const FAILURES_DEBOUNCE = { quietMs: 100, maxWaitMs: 3000 };
/** Long enough for a new leader's triggers to have passed their debounce. */
const CATCH_UP_MS = 12_000;

export interface StatusSources {
  readonly kind: Kind<Config>;
  readonly configs: Collection<Config>;
  readonly key: string;
  readonly sections: readonly string[];
  readonly reports$: Observable<readonly SectionReport[]>;
  readonly failures: Failures;
}

/** Keeps the status of the config resource. */
export function keepStatus(
  process: HostContext,
  { kind, configs, key, sections, reports$, failures }: StatusSources,
): Observable<unknown> {
  let reports: readonly SectionReport[] = [];
  // A new leader knows of no failure until the keys have run again. Until then it must not report that all is well.
  const catchingUp = new Set<string>();
  const trigger = (cause: string) => (): Trigger => ({ key, causes: [cause] });

  const caughtUp$ = process.leadership.leading$.pipe(
    tap(() => sections.forEach((section) => catchingUp.add(section))),
    switchMap((leading) => (leading ? merge(...sections.map(whenCaughtUp)) : EMPTY)),
  );
  function whenCaughtUp(section: string): Observable<unknown> {
    const isOver = (): boolean =>
      !catchingUp.has(section) ||
      (failures.isIdle(section) &&
        reports.some(({ status }) => status.name === section && status.state !== 'Starting'));
    return timer(CATCH_UP_MS, 1000).pipe(
      first(isOver),
      mergeMap(() => (catchingUp.delete(section) ? of(section) : EMPTY)),
    );
  }

  const write = eachObject(configs, async (config, { write, clock }) => {
    const bySection = failures.bySection();
    const failingIn = (section: string): Failing => {
      const now = summarize(bySection.get(section));
      const stored = config.status?.reconcilers?.find(({ name }) => name === section)?.failing;
      const isOff = reports.some(({ status }) => status.name === section && status.state === 'Off');
      if (isOff || (now?.count ?? 0) >= (stored?.count ?? 0)) catchingUp.delete(section);
      return catchingUp.has(section) ? stored : now;
    };
    if (reports.length > 0)
      await write.updateStatus(kind, config, configStatus(config, reports, failingIn, clock.now()));
  });

  return merge(
    combineLatest([reports$.pipe(tap((latest) => (reports = latest))), configs.object$(key)]).pipe(
      auditTime(STATUS_SETTLE_MS),
      map(trigger('status changed')),
    ),
    merge(failures.changed$.pipe(filter((section) => sections.includes(section))), caughtUp$).pipe(
      map(trigger('failures changed')),
      debouncePerKey(of(FAILURES_DEBOUNCE)),
    ),
  ).pipe(
    reconcile(write, {
      ...process,
      name: 'config',
      concurrency$: process.draining$.pipe(map((draining) => (draining ? 0 : 1))),
    }),
  );
}
