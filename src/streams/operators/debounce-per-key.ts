import {
  debounceTime,
  defer,
  merge,
  reduce,
  timer,
  withLatestFrom,
  type MonoTypeOperatorFunction,
  type Observable,
} from 'rxjs';
import { mergeTriggers, type Trigger } from '../control/work.ts';
import { perGroup } from './per-group.ts';

/** The timing of `debouncePerKey`. */
export interface Debounce {
  /** A key is passed on once it has been quiet for this long, */
  readonly quietMs: number;
  /** or this long after the first trigger of a burst, so that a busy key does not starve. */
  readonly maxWaitMs: number;
}

/**
 * Merges each key's burst of triggers into one. A burst uses the timing in force when it starts, and a key that
 * has been passed on leaves no state. `timing$` must emit on subscription.
 *
 *     source   a-a-b------a-a-a-a-a---
 *     result   -----a-b----------a---a      quiet 3, at most 7
 */
export function debouncePerKey(timing$: Observable<Debounce>): MonoTypeOperatorFunction<Trigger> {
  return (triggers$) =>
    defer(() => {
      let timing: Debounce;
      return triggers$.pipe(
        withLatestFrom(timing$, (trigger, latest) => ((timing = latest), trigger)),
        perGroup(
          ({ key }) => key,
          (burst$) => merge(burst$.pipe(debounceTime(timing.quietMs)), timer(timing.maxWaitMs)),
          reduce(mergeTriggers),
        ),
      );
    });
}
