import {
  combineLatest,
  concat,
  connect,
  defer,
  EMPTY,
  filter,
  merge,
  of,
  switchMap,
  timer,
  type MonoTypeOperatorFunction,
  type Observable,
} from 'rxjs';
import { switchWhenReady } from '../operators/switch-when-ready.ts';
import type { Trigger } from './work.ts';

export interface GateOptions {
  readonly leading$: Observable<boolean>;
  /** Whether triggers pass without the Lease too. */
  readonly everyReplica: boolean;
  /** Each value but the first, which must come on subscription, replays the source. */
  readonly replay$: Observable<unknown>;
}

const MAX_MISSED = 1000;
/** What `timer` emits. */
const REPLAY = 0;

/**
 * A standby stays subscribed to its source, which keeps its caches warm, and passes nothing. On gaining the Lease
 * it passes the latest changes, which the leader before may have missed, and then subscribes anew for a replay.
 *
 *     leading  f-----t--------f---
 *     source   ---a------b------c-      replays x
 *     result   ------(ax)b--------
 */
export function gateOnLeadership({
  leading$,
  everyReplica,
  replay$,
}: GateOptions): MonoTypeOperatorFunction<Trigger> {
  return (triggers$) =>
    defer(() => {
      const missed = new Map<string, Trigger>();
      let passing = false;

      function passes(trigger: Trigger | undefined): trigger is Trigger {
        if (trigger && !passing && !trigger.backlog) {
          missed.delete(trigger.key);
          missed.set(trigger.key, trigger);
          if (missed.size > MAX_MISSED) missed.delete(missed.keys().next().value ?? '');
        }
        return passing && trigger !== undefined;
      }

      function catchUp(): Observable<Trigger | typeof REPLAY> {
        const latest = [...missed.values()].reverse();
        missed.clear();
        // A long replay blocks the event loop, so it waits one turn for the missed changes to start. With none it
        // starts at once, because a change that passed during the wait would be queued twice.
        return latest.length > 0 ? concat(latest, timer(0)) : of(REPLAY);
      }

      return leading$.pipe(
        switchMap((leading, position) => {
          passing = leading || everyReplica;
          return leading || position === 0 ? catchUp() : EMPTY;
        }),
        connect((steps$) =>
          merge(
            steps$.pipe(filter((step) => step !== REPLAY)),
            combineLatest([steps$.pipe(filter((step) => step === REPLAY)), replay$]).pipe(
              switchWhenReady(() => merge(triggers$, of(undefined))),
              filter(passes),
            ),
          ),
        ),
      );
    });
}
