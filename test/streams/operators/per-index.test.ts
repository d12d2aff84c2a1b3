import { expect, test } from '@jest/globals';
import { finalize, map, NEVER, switchMap, tap, throwError } from 'rxjs';
import { perIndex } from '../../../src/streams/index.ts';
import { marbles } from '../../../src/testing/index.ts';
import { briefly, change, thing } from '../../support/changes.ts';

const byTeam = ({ teams }) => teams.split('');
const filed = (name, teams) => thing(name, {}, { teams });
const values = {
  a: change(undefined, filed('a', 'x')),
  b: change(undefined, filed('b', 'x')),
  c: change(undefined, filed('c', 'xy')),
  m: change(filed('a', 'x'), filed('a', 'y')),
  A: change(filed('a', 'x'), undefined),
  B: change(filed('b', 'x'), undefined),
  '?': change(undefined, thing('malformed')),
};

test('a stream runs from the first object until the last, and again for the next', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const [source, inner] = [cold('-a-b-?-A-B-a', values), cold('r')];
    expectObservable(source.pipe(perIndex(byTeam, () => inner)), '^-------------!').toBe('-r---------r');
    expectSubscriptions(inner.subscriptions).toBe(['-^-------!', '-----------^--!']);
    expectSubscriptions(source.subscriptions).toBe('^-------------!');
  }));

test('each value sees its own changes, a departure included, and an object can be under several', () =>
  marbles(({ cold, expectObservable }) => {
    const run = ({ value, changes$, objects }) =>
      changes$.pipe(map(({ key }) => `${key} in ${value} of ${[...objects.keys()].join('')}`));
    expectObservable(cold('a-c----m', values).pipe(perIndex(byTeam, run))).toBe('1-(23)-(45)', {
      1: 'a in x of a',
      2: 'c in x of ac',
      3: 'c in y of c',
      4: 'a in y of ca',
      5: 'a in x of c',
    });
  }));

test('a late subscriber gets the current objects first', () =>
  marbles(({ cold, expectObservable }) => {
    const run = ({ changes$ }) => cold('-----s').pipe(switchMap(() => changes$.pipe(briefly())));
    expectObservable(cold('a-b-A---B', values).pipe(perIndex(byTeam, run))).toBe('-----b--B', {
      b: '+b',
      B: '-b',
    });
  }));

test('a move starts the new stream before it ends the old', () => {
  const log = [];
  marbles(({ cold, expectObservable }) => {
    const run = ({ value }) =>
      NEVER.pipe(
        tap({ subscribe: () => log.push(`+${value}`) }),
        finalize(() => log.push(`-${value}`)),
      );
    expectObservable(cold('a-m-|', values).pipe(perIndex(byTeam, run))).toBe('----|');
  });
  expect(log).toEqual(['+x', '+y', '-x', '-y']);
});

test("a stream's failure is the whole one's, and starts no other", () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const other = cold('-');
    const run = ({ value }) => (value === 'x' ? throwError(() => 'error') : other);
    expectObservable(cold('-c', values).pipe(perIndex(byTeam, run))).toBe('-#');
    expectSubscriptions(other.subscriptions).toBe([]);
  }));
