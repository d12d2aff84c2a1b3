import type { Logger } from 'pino';
import {
  distinctUntilChanged,
  merge,
  skipWhile,
  tap,
  type MonoTypeOperatorFunction,
  type Observable,
} from 'rxjs';
import type { Observe } from '../activity.ts';
import { hasCode, isTransient } from '../api/api-error.ts';
import { onCallbackError } from '../callback-error.ts';
import { describeCause } from '../cause.ts';
import type { Election } from '../control/leader-election.ts';
import type { Report } from '../control/work.ts';
import { asError } from '../errors.ts';
import { firstOccurrence, jsonLogger } from '../log.ts';
import { sameData } from '../objects/json.ts';
import { isExpected, stackOf } from './error-text.ts';
import { TRANSIENT_ATTEMPTS } from './failures.ts';
import type { SectionReport } from './supervise.ts';

/** JSON lines, or readable ones on a terminal. */
export async function createLogger(): Promise<Logger> {
  if (!process.stdout.isTTY) return jsonLogger(process.stdout);
  const { default: pretty } = await import('pino-pretty');
  return jsonLogger(pretty({ singleLine: true, sync: true }));
}

/** Logs what no run reports: a throw in a projection or an index, and a failed Promise that nothing awaited. */
export function logStrayErrors(log: Logger): Disposable {
  const isNew = firstOccurrence();
  const onRejection = (thrown: unknown): void => {
    const error = asError(thrown);
    if (isNew(error.message))
      log.error({ stack: stackOf(error) }, 'a Promise that nothing awaited has failed: %s', error.message);
  };
  const listeners = new DisposableStack();
  listeners.use(
    onCallbackError(({ message, ...fields }) => isNew(message) && log.error(fields, '%s', message)),
  );
  process.on('unhandledRejection', onRejection);
  listeners.defer(() => process.off('unhandledRejection', onRejection));
  return listeners;
}

/** Errors are logged by message and stack alone: their other fields can hold the request that was sent. */
export function logActivity(log: Logger): Observe {
  const failingWatches = new Map<string, string>();
  const failingKeys = new Map<string, Map<string, Failure>>();
  const isNewWarning = firstOccurrence();

  return (activity) => {
    switch (activity.type) {
      case 'watch-failed': {
        const { watch, error } = activity;
        if (hasCode(error, 410)) return log.debug({ watch }, 'listing again: %s', error.message);
        // An outage fails every watch again and again, and is still one line.
        if (!failingWatches.values().some((message) => message === error.message))
          log.warn({ watch }, '%s', error.message);
        return void failingWatches.set(watch, error.message);
      }
      case 'watch-alive':
        if (failingWatches.delete(activity.watch)) log.info({ watch: activity.watch }, 'watching again');
        return;
      case 'watch-warning':
        if (isNewWarning(activity.message))
          log.warn({ watch: activity.watch }, 'the API server warns: %s', activity.message);
        return;
      case 'watch-closed':
        return void failingWatches.delete(activity.watch);
      case 'queue-opened':
        return void failingKeys.set(activity.queue, new Map());
      case 'queue-closed':
        return void failingKeys.delete(activity.queue);
      case 'write': {
        const { queue, key, write } = activity;
        const what = write.verb === 'effect' ? write.target : `${write.verb} ${write.target}`;
        if (write.result === 'dry-run') log.info({ queue, key }, 'dry run: would %s', what);
        else if (write.result !== 'skipped') log.debug({ queue, key, result: write.result }, '%s', what);
        return;
      }
      case 'finished':
        return logReport(log, activity.queue, activity.report, failingKeys.get(activity.queue));
      default:
    }
  };
}

interface Failure {
  readonly message: string;
  readonly count: number;
}

/** A key's failure is logged once, until the message changes or a run succeeds. */
function logReport(log: Logger, queue: string, report: Report, failing?: Map<string, Failure>): void {
  const { key, outcome, durationMs } = report;
  if (!('error' in outcome)) {
    if (outcome.type !== 'aborted') failing?.delete(key);
    if (log.isLevelEnabled('debug'))
      log.debug({ queue, key, causes: report.causes.map(describeCause), durationMs }, outcome.type);
    return;
  }
  const { error } = outcome;
  const last = failing?.get(key);
  const count = last?.message === error.message ? last.count + 1 : 1;
  failing?.set(key, { message: error.message, count });

  const fields = {
    queue,
    key,
    causes: report.causes.map(describeCause),
    willRetry: outcome.type === 'retry',
  };
  const isConflict = hasCode(error, 409) && isTransient(error);
  if (count !== (isConflict ? TRANSIENT_ATTEMPTS : 1)) return log.debug(fields, '%s', error.message);
  if (isConflict) {
    const causes =
      'the run writes from a stale copy, creates what exists, or has a rival that writes the same object';
    return log.warn(fields, '%d conflicts in a row, so %s: %s', count, causes, error.message);
  }
  if (isExpected(error)) log.warn(fields, '%s', error.message);
  else log.error({ ...fields, stack: stackOf(error) }, '%s', explain(error));
}

/** V8 does not say why an object is read-only. */
function explain({ name, message }: Error): string {
  return name === 'TypeError' && /read only property|not extensible|Cannot delete property/.test(message)
    ? `${message}: objects from a cache are frozen, so write a changed copy`
    : message;
}

export function logStates(log: Logger): MonoTypeOperatorFunction<SectionReport> {
  let last: unknown;
  return tap(({ status }) => {
    const { name, state, message } = status;
    if (sameData(status, last ?? { name, state: 'Off' })) return;
    last = status;
    log[state === 'Degraded' || state === 'Invalid' ? 'warn' : 'info'](
      { reconciler: name, state },
      '%s',
      message ?? `${name} is ${state}`,
    );
  });
}

/** Runs the campaign, and logs how it goes. */
export function logElection(
  { campaign$, leading$ }: Election,
  log: Logger,
  observe: Observe,
): Observable<unknown> {
  return merge(
    leading$.pipe(
      skipWhile((leading) => !leading),
      tap((leading) => log.info(leading ? 'leading' : 'lost the Lease')),
    ),
    campaign$.pipe(
      tap((error) => observe({ type: 'lease-failed', error })),
      distinctUntilChanged((a, b) => a.message === b.message),
      tap((error) => log.warn({ lease: true }, '%s', error.message)),
    ),
  );
}
