import { expect, test } from '@jest/globals';
import { filter as filterValues } from 'ix/iterable/operators';
import * as fc from 'fast-check';
import { BehaviorSubject, firstValueFrom, map, throwError } from 'rxjs';
import { onCallbackError } from '../../../src/streams/callback-error.ts';
import {
  byNamespace,
  defineIndex,
  derive,
  deriveAsync,
  describeCause,
  localCollection,
  wake,
} from '../../../src/streams/index.ts';
import { collectionFrom, marbles } from '../../../src/testing/index.ts';
import { thing } from '../../support/changes.ts';

const inSpace = (namespace, name, labels = undefined) => thing(name, { namespace, labels });
const shown = () => map(({ key, after }) => `${key}=${after ?? 'gone'}`);

test('only a different result is emitted, with the change that caused it, and all is let go at the end', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const [a, b] = [inSpace('x', 'a'), inSpace('x', 'b')];
    const contents = cold('1-2-l-0', { 1: [a], 2: [a, b], l: [a, inSpace('x', 'b', { l: '1' })], 0: [] });
    const counts = derive(collectionFrom('Pod', contents), byNamespace, (pods) => pods.length);
    expectObservable(counts.changes$.pipe(shown()), '^-------!').toBe('1-2---0', {
      1: 'x=1',
      2: 'x=2',
      0: 'x=gone',
    });
    expectObservable(
      counts.changes$.pipe(
        wake(),
        map(({ causes }) => causes.map(describeCause).join()),
      ),
      '^-------!',
    ).toBe('1-2---0', {
      1: 'Pod x/a found',
      2: 'Pod x/b added',
      0: 'Pod x/a removed,Pod x/b removed',
    });
    expectSubscriptions(contents.subscriptions).toBe('^-------!');
  }));

test('it is unknown until its source has synced', () =>
  marbles(({ cold, expectObservable }) => {
    const derived = derive(collectionFrom('Pod', cold('---0', { 0: [] })), byNamespace, () => 1);
    expectObservable(derived.updates$, '^----!').toBe('---s', { s: 'synced' });
  }));

test('a throw is reported with its key, which keeps its last value, and harms no other', async () => {
  const errors = [];
  using _ = onCallbackError(({ message }) => errors.push(message));
  const source = localCollection('Number');
  const inverses = derive(
    source,
    ({ group }) => [group],
    ([{ n }]) => 1n / n,
    'Inverse',
  );
  const seen = [];
  const subscription = inverses.changes$.pipe(shown()).subscribe((change) => seen.push(change));
  source.edit([['a', { group: 'x', n: 1n }]]);
  source.edit([
    ['a', { group: 'x', n: 0n }],
    ['b', { group: 'y', n: 2n }],
  ]);
  subscription.unsubscribe();
  expect(seen).toEqual(['x=1', 'y=0']);
  expect(errors).toEqual(['derive threw on Inverse x: Division by zero']);
});

test('after any edits and regroupings it equals a recomputation, and its changes fold to the same', () => {
  const edit = fc.tuple(fc.constantFrom('a', 'b', 'c', 'd'), fc.option(fc.nat(12), { nil: undefined }));
  const step = fc.oneof(fc.array(edit, { maxLength: 4 }), fc.integer({ min: 1, max: 4 }));
  const byRemainder = (modulus) =>
    defineIndex(`remainder ${modulus}`, (n) =>
      n % 5 === 4 ? [] : [`${n % modulus}`, `${(n * 2) % modulus}`],
    );
  fc.assert(
    fc.property(fc.array(step, { maxLength: 30 }), (steps) => {
      const [source, index$, model, folded] = [
        localCollection('Number'),
        new BehaviorSubject(byRemainder(2)),
        new Map(),
        new Map(),
      ];
      const subscription = derive(source, index$, (members) => members.join()).changes$.subscribe(
        ({ key, before, after }) => {
          folded.set(key, before === folded.get(key) && before !== after ? after : 'out of step');
        },
      );
      for (const each of steps) {
        if (typeof each === 'number') index$.next(byRemainder(each));
        else {
          source.edit(each);
          for (const [key, value] of each) model.set(key, value);
        }
        const expected = {};
        for (const [, n] of [...model].filter(([, n]) => n !== undefined).sort())
          for (const group of new Set(index$.value(n)))
            expected[group] = group in expected ? `${expected[group]},${n}` : `${n}`;
        expect(Object.fromEntries(folded)).toEqual(expected);
      }
      subscription.unsubscribe();
    }),
    { seed: 2027, numRuns: 300 },
  );
});

test('deriveAsync follows one stream for each value while it has members', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const [a, b] = [inSpace('x', 'a'), inSpace('x', 'b')];
    const pods = collectionFrom('Pod', cold('1-2-----0', { 1: [a], 2: [a, b], 0: [] }));
    const polled = cold('-p-p-q|');
    expectObservable(deriveAsync(pods, byNamespace, () => polled).changes$.pipe(shown()), '^---------!').toBe(
      '-p---q--0',
      { p: 'x=p', q: 'x=q', 0: 'x=gone' },
    );
    expectSubscriptions(polled.subscriptions).toBe('^-----!');
  }));

test('a stream of deriveAsync that fails is reported, and harms no other', () =>
  marbles(({ cold, expectObservable, flush }) => {
    const errors = [];
    using _ = onCallbackError(({ key }) => errors.push(key));
    const pods = collectionFrom('Pod', cold('1', { 1: [inSpace('bad', 'a'), inSpace('y', 'a')] }));
    const follow = ({ value }) => (value === 'bad' ? throwError(() => new Error('no')) : cold('-p'));
    expectObservable(deriveAsync(pods, byNamespace, follow).changes$.pipe(shown()), '^--!').toBe('-p', {
      p: 'y=p',
    });
    flush();
    expect(errors).toEqual(['bad']);
  }));

test('a query is lazy, and sees the values as they are each time it is iterated', async () => {
  const numbers = localCollection('Number');
  const even = (await firstValueFrom(numbers.view$)).values().pipe(filterValues((n) => n % 2 === 0));
  numbers.edit([
    ['a', 0],
    ['b', 1],
  ]);
  expect([...even]).toEqual([0]);
  numbers.edit([['b', 2]]);
  expect([...even]).toEqual([0, 2]);
});
