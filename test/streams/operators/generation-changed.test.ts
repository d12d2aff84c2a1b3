import { test } from '@jest/globals';
import { generationChanged } from '../../../src/streams/index.ts';
import { marbles } from '../../../src/testing/index.ts';
import { change, thing } from '../../support/changes.ts';

const first = thing('a', { generation: 1 });
const values = {
  l: change(first, thing('a', { generation: 1, labels: { a: 'b' } }, { status: {} })),
  g: change(first, thing('a', { generation: 2 })),
  d: change(first, thing('a', { generation: 1, deletionTimestamp: 'now' })),
  r: change(first, undefined),
};

test('passes spec edits, deletions and removals until it is unsubscribed, and drops label and status edits', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const source = cold('l-g-d-r--g', values);
    expectObservable(source.pipe(generationChanged()), '^-------!').toBe('--g-d-r', values);
    expectSubscriptions(source.subscriptions).toBe('^-------!');
  }));

test('passes a status edit that a new list shows, as a restore of etcd may have undone the status', () =>
  marbles(({ cold, expectObservable }) => {
    const listed = { l: { ...values.l, backlog: true } };
    expectObservable(cold('l', listed).pipe(generationChanged())).toBe('l', listed);
  }));
