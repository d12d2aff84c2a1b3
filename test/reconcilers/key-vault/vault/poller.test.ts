import { expect, test } from '@jest/globals';
import { concatMap, defer, from, ignoreElements, map, merge, of, takeUntil, tap, timer } from 'rxjs';
import { VaultError } from '../../../../src/reconcilers/key-vault/vault/api.ts';
import { Poller } from '../../../../src/reconcilers/key-vault/vault/poller.ts';
import { marbles, virtualClock } from '../../../../src/testing/index.ts';

const LONG_AGO = -1e9;

/**
 * Polls `names` until `endMs` in virtual time, in a vault that answers in 10 ms, with pages of two.
 * `script` maps times to edits. Returns the requests as `TIME NAME`, and the results as `TIME NAME VALUE ERROR`.
 */
function poll(names, { endMs, others = 0, script = {}, intervalMs$ = of(10_000), fail = () => undefined }) {
  const stored = [...names, ...Array.from({ length: others }, (_, i) => `other${i}`)];
  const secrets = new Map(stored.map((name) => [name, { id: '1', value: '1', updatedMs: LONG_AGO }]));
  const [requests, results] = [[], []];
  const request = (what, answer) =>
    defer(() => {
      requests.push(`${virtualClock.now()} ${what}`);
      const [error, result] = [fail(what, virtualClock.now()), answer()];
      return timer(10).pipe(
        map(() => {
          if (error || !result) throw error ?? new VaultError('refused', 'missing');
          return result;
        }),
      );
    });
  const page = (i) => [...secrets].slice(2 * i, 2 * i + 2).map(([name, { updatedMs }]) => [name, updatedMs]);
  const api = {
    get: ({ name }) => request(name, () => secrets.get(name)),
    list: () =>
      from(Array(Math.ceil(secrets.size / 2)).keys()).pipe(concatMap((i) => request('page', () => page(i)))),
  };
  const set = (name, value) =>
    secrets.set(name, { id: value, value, updatedMs: Math.floor(virtualClock.now() / 1000) * 1000 });
  const objectOf = (name) => ({
    vault: 'v',
    type: 'secrets',
    name,
    version: name === 'pinned' ? '1' : undefined,
  });

  marbles(({ expectObservable }) => {
    const poller = new Poller(api, virtualClock);
    const refresh = (name) => poller.refresh(`v/secrets/${name}`);
    const note =
      (name) =>
      ({ version, error }) =>
        results.push([virtualClock.now(), name, version?.value, error].filter(Boolean).join(' '));
    const all$ = merge(
      poller.run(intervalMs$),
      ...Object.entries(script).map(([ms, edit]) =>
        timer(Number(ms)).pipe(tap(() => edit({ set, refresh, secrets }))),
      ),
      ...names.map((name) => poller.poll(objectOf(name)).pipe(tap(note(name)))),
    );
    expectObservable(all$.pipe(ignoreElements(), takeUntil(timer(endMs)))).toBe(`${endMs}ms |`);
  });
  return { requests, results, later: requests.filter((each) => !each.startsWith('0 ')) };
}

const four = ['a', 'b', 'c', 'd'];

test('a poll lists, and gets only what changed or went', () => {
  const script = { 15_000: ({ set, secrets }) => (set('b', '2'), secrets.delete('d')) };
  const { later, results } = poll(four, { endMs: 25_000, script });
  expect(later).toEqual(['10000 page', '10010 page', '20000 page', '20010 page', '20020 b', '20020 d']);
  expect(results.slice(4)).toEqual(['20030 b 2', '20030 d missing']);
});

test('a second version within the same second is not missed, and then the gets stop', () => {
  const script = {
    9000: ({ set }) => set('a', '2'),
    9100: ({ refresh }) => refresh('a'),
    9900: ({ set }) => set('a', '3'),
  };
  const { later, results } = poll(four, { endMs: 55_000, script });
  expect(results.slice(4)).toEqual(['9110 a 2', '10010 a 3']);
  expect(later.filter((each) => each.endsWith(' a'))).toEqual(['9100 a', '10000 a', '20000 a']);
});

test('where listing is forbidden, gets are spread over the interval', () => {
  const fail = (what) => (what === 'page' ? new VaultError('refused', 'forbidden') : undefined);
  const { later } = poll(four, { endMs: 29_000, fail });
  expect(later).toEqual([
    '10000 page',
    '10010 a',
    '12510 b',
    '15010 c',
    '17510 d',
    '20000 a',
    '22500 b',
    '25000 c',
    '27500 d',
  ]);
});

test('a list that costs more than the gets is given up', () => {
  const { later } = poll(['a', 'b'], { endMs: 29_000, others: 100 });
  expect(later).toEqual(['10000 page', '10010 page', '10020 a', '15020 b', '20000 a', '25000 b']);
});

test('a pinned version, and what lists show as unchanged, are read once in sixty polls', () => {
  const { later } = poll([...four, 'pinned'], { endMs: 609_000 });
  const gets = later.map((each) => each.split(' ')[1]).filter((what) => what !== 'page');
  expect(gets.sort()).toEqual([...four, 'pinned']);
});

test('a 429 pauses every request: for as long as it says, or else twice as long each time', () => {
  const fail = (_, now) =>
    now < 7000 ? new VaultError('throttled', '429', now === 0 ? 500 : undefined) : undefined;
  const { requests, results } = poll(['a', 'b'], { endMs: 15_000, intervalMs$: of(60_000), fail });
  expect([...new Set(requests.map((each) => parseInt(each)))]).toEqual([0, 510, 2520, 6530, 14_540]);
  expect(results).toEqual(['2000 a', '2000 b', '14550 a 1', '14550 b 1']);
});

test('throttling that lasts a minute is an error for each object', () => {
  const fail = (_, now) => (now > 0 ? new VaultError('throttled', '429') : undefined);
  const { results } = poll(four, { endMs: 600_000, fail });
  expect(
    results
      .slice(4)
      .map((each) => each.replace(/^\d+ /, ''))
      .sort(),
  ).toEqual(four.map((name) => `${name} 1 429`));
});

test('a short failure is not reported, and an outage is one error that keeps the value', () => {
  const isDown = (now) => now === 10_000 || (now >= 20_000 && now < 60_000);
  const fail = (_, now) => (isDown(now) ? new VaultError('unavailable', `down at ${now}`) : undefined);
  expect(poll(['a'], { endMs: 65_000, fail }).results).toEqual([
    '10 a 1',
    '23540 a 1 down at 23530',
    '60010 a 1',
  ]);
});

test('an outage reaches objects that are polled by list', () => {
  const fail = (_, now) => (now > 0 ? new VaultError('unavailable', 'down') : undefined);
  expect(poll(four, { endMs: 30_000, fail }).results.filter((each) => each.endsWith('1 down'))).toHaveLength(
    4,
  );
});

test('the interval is live', () => {
  const intervalMs$ = merge(of(3_600_000), timer(5000).pipe(map(() => 1000)));
  expect(poll(['a'], { endMs: 7500, intervalMs$ }).requests).toEqual(['0 a', '6000 a', '7000 a']);
});
