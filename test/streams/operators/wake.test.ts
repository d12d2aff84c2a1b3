import { test } from '@jest/globals';
import { wake } from '../../../src/streams/index.ts';
import { marbles } from '../../../src/testing/index.ts';
import { change, keys, thing } from '../../support/changes.ts';

const inGroup = (group) => thing('a', { labels: { group } });
const byGroup = ({ metadata }) => [metadata.labels.group];

test('wakes the object itself, says why, and puts what was already there in the backlog', () =>
  marbles(({ cold, expectObservable }) => {
    const source = cold('i-r|', { i: change(undefined, thing('a'), true), r: change(thing('a'), undefined) });
    expectObservable(source.pipe(wake())).toBe('i-r|', {
      i: { key: 'a', causes: [{ type: 'found', kind: 'Thing', key: 'a' }], backlog: true },
      r: { key: 'a', causes: [{ type: 'removed', kind: 'Thing', key: 'a' }] },
    });
  }));

test('an object that moves wakes both parents, one that stays wakes one, and a malformed one none', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const source = cold('m----s-b---s', {
      m: change(inGroup('x'), inGroup('y')),
      s: change(inGroup('y'), inGroup('y')),
      b: change(undefined, thing('b')),
    });
    expectObservable(source.pipe(wake(byGroup), keys()), '^--------!').toBe('(xy)-y');
    expectSubscriptions(source.subscriptions).toBe('^--------!');
  }));
