import { expect, test } from '@jest/globals';
import { map, of, timer } from 'rxjs';
import { ConfigMap, distinctMap, Namespace, select, watchScoped } from '../../../src/streams/index.ts';
import { collectionFrom, marbles, memoryCluster } from '../../../src/testing/index.ts';
import { briefly, thing } from '../../support/changes.ts';

const values = { a: '+a', b: '+b', c: '+c', A: '-a', B: '-b', e: '~b', s: 'synced' };

test('the new source syncs before the old one closes, and an object in both causes nothing', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const first = cold('-0', { 0: [thing('b'), thing('a')] });
    const second = cold('---0', { 0: [thing('b'), thing('c')] });
    const selection$ = cold('1------2', { 1: first, 2: second }).pipe(
      map((contents$) => ({ sources: [collectionFrom('Thing', contents$)] })),
    );
    expectObservable(select('Thing', selection$).updates$.pipe(briefly()), '^ 15ms !').toBe(
      '-(bas)----(Ac)',
      values,
    );
    expectSubscriptions(first.subscriptions).toBe('^---------!');
    expectSubscriptions(second.subscriptions).toBe('-------^ 8ms !');
  }));

test('an edit during the first list does not restart it, and only the last selection counts', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const contents = cold('----0', { 0: [thing('a'), thing('b'), thing('c')] });
    const sources = [collectionFrom('Thing', contents)];
    const selection$ = cold('abc').pipe(
      map((name) => ({ sources, matches: ({ metadata }) => metadata.name === name })),
    );
    expectObservable(select('Thing', selection$).updates$.pipe(briefly()), '^--------!').toBe(
      '----(cs)',
      values,
    );
    expectSubscriptions(contents.subscriptions).toBe('^--------!');
  }));

test('it says that it is switching until the new source has synced', () =>
  marbles(({ cold, expectObservable }) => {
    const selection$ = cold('x---x').pipe(
      map(() => ({ sources: [collectionFrom('Thing', cold('--0', { 0: [] }))] })),
    );
    const settled$ = select('Thing', selection$).state$.pipe(
      distinctMap(({ view, switching }) => (view && !switching ? 'y' : 'n')),
    );
    expectObservable(settled$, '^-------!').toBe('n-y-n-y');
  }));

test('a new source that lags does not turn an object back', () =>
  marbles(({ cold, expectObservable }) => {
    const edition = (n) => thing('b', {}, { n });
    const ahead = collectionFrom('Thing', cold('123', { 1: [edition(1)], 2: [edition(2)], 3: [edition(3)] }));
    const behind = collectionFrom(
      'Thing',
      cold('1234', { 1: [edition(1)], 2: [edition(2)], 3: [edition(3)], 4: [edition(4)] }),
    );
    const selected = select('Thing', cold('a---b', { a: { sources: [ahead] }, b: { sources: [behind] } }));
    expectObservable(selected.changes$.pipe(map(({ after }) => String(after.n))), '^--------!').toBe(
      '123----4',
    );
  }));

test('objects come and go with the labels of their Namespace, and none passes while that is unknown', () =>
  marbles(({ expectObservable }) => {
    const cluster = memoryCluster();
    cluster.api.put(ConfigMap, thing('a', { namespace: 'n' }));
    timer(2).subscribe(() => cluster.api.put(Namespace, thing('n')));
    timer(4).subscribe(() => cluster.api.put(Namespace, thing('n', { labels: { private: 'yes' } })));
    const scope$ = of({
      namespaceSelector: { matchExpressions: [{ key: 'private', operator: 'DoesNotExist' }] },
    });
    expectObservable(watchScoped(cluster, ConfigMap, scope$).changes$.pipe(briefly()), '^-----!').toBe(
      '--a-r',
      { a: '+n/a', r: '-n/a' },
    );
  }));

test.each([
  [3, 3],
  [500, 1],
])('%i namespaces take %i connections', (count, connections) =>
  marbles(({ expectObservable, flush }) => {
    const cluster = memoryCluster();
    const namespaces = Array.from({ length: count }, (_, n) => `n${n}`);
    expectObservable(watchScoped(cluster, ConfigMap, of({ namespaces })).changes$, '^---!').toBe('');
    expectObservable(timer(2).pipe(map(() => cluster.api.openWatches))).toBe('--(n|)', { n: connections });
    flush();
    expect(cluster.api.openWatches).toBe(0);
  }),
);
