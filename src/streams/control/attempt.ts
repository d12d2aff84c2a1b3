import {
  catchError,
  defaultIfEmpty,
  defer,
  from,
  fromEvent,
  isObservable,
  map,
  of,
  takeLast,
  takeUntil,
  type Observable,
} from 'rxjs';
import { asError, TerminalError } from '../errors.ts';
import type { Outcome } from './work.ts';

/** Nothing means done. A throw is retried with back-off, unless it is a `TerminalError`. */
export type Result = Promise<Outcome | void> | Observable<Outcome | void>;

/**
 * Runs work, and emits its one outcome when it has settled. Never fails. An abort unsubscribes from an
 * Observable; a Promise is waited for, because it may still be doing something.
 */
export function attempt(work: () => Result, signal: AbortSignal): Observable<Outcome> {
  return defer(() => {
    const result = work();
    if (!isObservable(result)) return from(Promise.resolve(result));
    return result.pipe(
      takeUntil(signal.aborted ? of(true) : fromEvent(signal, 'abort')),
      takeLast(1),
      defaultIfEmpty(undefined),
    );
  }).pipe(
    map((outcome): Outcome => (isOutcome(outcome) ? outcome : { type: 'done' })),
    catchError((error: unknown) =>
      of<Outcome>({ type: error instanceof TerminalError ? 'terminal' : 'retry', error: asError(error) }),
    ),
  );
}

// Without types, a run may well end by returning the object that it wrote.
function isOutcome(value: Outcome | void): value is Outcome {
  return ['done', 'gone', 'aborted', 'requeue', 'retry', 'terminal'].includes(value?.type ?? '');
}
