import {
  catchError,
  combineLatest,
  concat,
  defer,
  distinctUntilChanged,
  filter,
  ignoreElements,
  map,
  merge,
  mergeMap,
  of,
  startWith,
  switchMap,
  timer,
  type Observable,
} from 'rxjs';
import { backoffMs } from '../backoff.ts';
import { asError, locationOf } from '../errors.ts';
import type { Scope } from '../watch/scope.ts';
import { firstOccurrence } from '../log.ts';
import { isExpected, stackOf } from './error-text.ts';
import { Health, type HealthReport } from './health.ts';
import type { SectionStatus } from './program.ts';
import type { Reconciler } from './reconciler.ts';
import { runtimeFor, type HostContext } from './runtime.ts';
import type { Decision } from './settings.ts';

export interface SectionReport {
  readonly status: SectionStatus;
  readonly synced: boolean;
  /** The section as it is written cannot be used. */
  readonly isInvalid: boolean;
  readonly isDryRun: boolean;
  readonly lastGood: unknown;
  readonly scope: Scope | undefined;
}

export interface Section {
  readonly reconciler: Reconciler;
  readonly flags: Record<string, unknown>;
  /** Must replay its latest value. */
  readonly decision$: Observable<Decision>;
  /** Completes once no run from an earlier start is still settling. */
  readonly idle$: Observable<never>;
}

const RESTART_BACKOFF = { initialMs: 1000, maxMs: 60_000 };
const STARTING: HealthReport = { starting: true, synced: false, notices: [] };
const MAX_MESSAGE = 4096;

/** Runs a reconciler while its section is on, starts it again if its pipeline fails, and says how it is doing. */
export function supervise(
  process: HostContext,
  { reconciler, flags, decision$, idle$ }: Section,
): Observable<SectionReport> {
  const active$ = decision$.pipe(
    map(({ active }) => active),
    filter((active) => active !== undefined),
  );

  const isNew = firstOccurrence();
  /** A throw in a plain RxJS operator ends the pipeline, and only its stack tells which operator it was. */
  function describeFailure(error: Error): string {
    if (isExpected(error)) return error.message;
    const location = locationOf(error);
    const message = location ? `${error.message} (at ${location})` : error.message;
    if (isNew(message))
      process.log.error(
        { reconciler: reconciler.section, stack: stackOf(error) },
        'the pipeline failed: %s',
        message,
      );
    return message;
  }

  const run = (failures: number): Observable<HealthReport> =>
    defer(() => {
      const health = new Health();
      const pipeline$ = reconciler.run(runtimeFor(process, reconciler, active$, flags, health));
      return merge(pipeline$.pipe(ignoreElements()), health.report$);
    }).pipe(
      catchError((error: unknown) => {
        const failed = {
          ...STARTING,
          starting: false,
          notices: [{ message: describeFailure(asError(error)), isProblem: true }],
        };
        const pause$ = timer(backoffMs(RESTART_BACKOFF, failures + 1, process.cluster.clock));
        return concat(of(failed), pause$.pipe(mergeMap(() => concat(idle$, run(failures + 1)))));
      }),
    );

  const health$ = decision$.pipe(
    map(({ active }) => active !== undefined),
    distinctUntilChanged(),
    switchMap((on) => (on ? concat(idle$, run(0)).pipe(startWith(STARTING)) : of(undefined))),
  );
  return combineLatest([health$, decision$], (health, decision) => ({
    status: statusOf(reconciler.section, decision, health),
    synced: health?.synced ?? true,
    isInvalid: decision.error !== undefined,
    isDryRun: decision.active?.dryRun ?? false,
    lastGood: decision.lastGood,
    scope: decision.active?.settings,
  }));
}

function statusOf(
  name: string,
  { active, error }: Decision,
  health: HealthReport | undefined,
): SectionStatus {
  if (!active || !health) return { name, state: error ? 'Invalid' : 'Off', message: error };
  const notices = [
    ...(error ? [{ message: `running on its last good settings, because ${error}`, isProblem: true }] : []),
    ...health.notices,
    ...(active.dryRun ? [{ message: 'dry run: writes are logged and not made', isProblem: false }] : []),
  ];
  const state = health.starting
    ? 'Starting'
    : notices.some(({ isProblem }) => isProblem)
      ? 'Degraded'
      : 'Running';
  return {
    name,
    state,
    message:
      notices
        .map(({ message }) => message)
        .join('; ')
        .slice(0, MAX_MESSAGE) || undefined,
  };
}
