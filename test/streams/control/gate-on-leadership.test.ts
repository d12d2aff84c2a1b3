import { test } from '@jest/globals';
import { concat, map, NEVER, of, range, startWith, take, toArray } from 'rxjs';
import { gateOnLeadership } from '../../../src/streams/control/gate-on-leadership.ts';
import { marbles } from '../../../src/testing/index.ts';

const once$ = NEVER.pipe(startWith(false));
const booleans = { t: true, f: false };
const fresh = (key) => ({ key, causes: [] });

/** Replays x on each subscription, as a collection would. */
function keysDuring(changes$, terms) {
  return concat(of({ ...fresh('x'), backlog: true }), changes$.pipe(map(fresh))).pipe(
    gateOnLeadership({ everyReplica: false, replay$: once$, ...terms }),
    map(({ key }) => key),
  );
}

test('a new leader passes what it saw last, then replays; losing the Lease replays nothing', () =>
  marbles(({ cold, hot, expectObservable, expectSubscriptions }) => {
    const leading$ = cold('f-----t------f---', booleans);
    const changes$ = hot(' -aba--------c--d-');
    const keys$ = keysDuring(changes$, { leading$ });
    expectObservable(keys$, '^---------------!').toBe('------(abx)-c');
    expectSubscriptions(changes$.subscriptions).toBe(['^-----!', '------^---------!']);
  }));

test('with nothing missed, the replay comes before any later change can pass', () =>
  marbles(({ hot, expectObservable }) => {
    const leading$ = concat(of(false), hot('--t', booleans));
    expectObservable(keysDuring(hot('--a'), { leading$ })).toBe('--(xa)');
  }));

test('on every replica, triggers pass without the Lease, and gaining it still replays', () =>
  marbles(({ cold, hot, expectObservable }) => {
    const keys$ = keysDuring(hot('-a----b'), { leading$: cold('f--t-f', booleans), everyReplica: true });
    expectObservable(keys$).toBe('xa-x--b');
  }));

test('a standby remembers only the latest thousand keys', () =>
  marbles(({ cold, expectObservable }) => {
    const keys$ = keysDuring(range(0, 5000), { leading$: concat(of(false), cold('-t', booleans)) });
    const expected = [...Array.from({ length: 1000 }, (_, n) => 4999 - n), 'x'];
    expectObservable(keys$.pipe(take(1001), toArray())).toBe('-(a|)', { a: expected });
  }));
