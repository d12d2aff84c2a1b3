import { expect, test } from '@jest/globals';
import { onCallbackError } from '../../../src/streams/callback-error.ts';
import { Store } from '../../../src/streams/collection/store.ts';
import { objectStore } from '../../../src/streams/collection/object-store.ts';
import { ConfigMap, defineIndex, ownersOf } from '../../../src/streams/index.ts';
import { thing } from '../../support/changes.ts';

const entry = (name, labels = undefined) => [
  name,
  thing(name, { uid: name, resourceVersion: JSON.stringify(labels ?? 1), labels }),
];

test('an edit or a subscription made while telling of a change waits its turn', () => {
  const store = new Store('Thing');
  const [second, late] = [[], []];
  const into = (seen) => (batch) => seen.push(batch.map(({ key }) => key).join());
  store.batches$.subscribe(([{ key }]) => {
    if (key !== 'a') return;
    store.history$.subscribe(into(late));
    store.edit([entry('b')]);
  });
  store.batches$.subscribe(into(second));
  store.edit([entry('a')]);
  expect({ second, late }).toEqual({ second: ['a', 'b'], late: ['a', 'b'] });
});

test('an index follows edits, and files a malformed object nowhere', () => {
  const errors = new Set();
  using _ = onCallbackError(({ key }) => errors.add(key));
  const store = new Store('Thing');
  const byTeam = ({ metadata }) => [metadata.labels.team];
  const team = (name) => store.lookup(byTeam, name).map(({ metadata }) => metadata.name);
  store.edit([entry('b', { team: 'x' }), entry('a', { team: 'x' }), entry('bad')]);
  expect(team('x')).toEqual(['a', 'b']);
  store.edit([entry('a', { team: 'y' }), ['b', undefined], ['bad', undefined]]);
  expect([team('x'), team('y')]).toEqual([[], ['a']]);
  expect([...errors]).toEqual(['bad']);
});

test('a relist that only lacks the apiVersion is no change, and another apiVersion is one', () => {
  const store = objectStore('Service');
  const metadata = { name: 'a', uid: '1', resourceVersion: '7' };
  store.edit([['a', { apiVersion: 'v1', metadata }]]);
  const batches = [];
  store.batches$.subscribe((changes) => batches.push(changes));
  store.replace(new Map([['a', { metadata }]]));
  expect(batches).toEqual([]);
  store.replace(new Map([['a', { apiVersion: 'v2', metadata }]]));
  expect(batches).toHaveLength(1);
});

/** How often an edit of one object reads `field` of its metadata, after 200 lookups with indexes made inline. */
function readsPerEdit(makeIndex, field) {
  const store = new Store('Thing');
  store.edit([entry('a')]);
  for (let run = 0; run < 200; run++) store.lookup(makeIndex(), 'x');
  let reads = 0;
  store.edit([['b', { metadata: Object.defineProperty({ name: 'b' }, field, { get: () => void reads++ }) }]]);
  return reads;
}

test('an index that is written inline is kept once if it has a name, and a bounded number of times if not', () => {
  expect(readsPerEdit(() => ownersOf(ConfigMap), 'ownerReferences')).toBe(1);
  expect(
    readsPerEdit(
      () =>
        ({ metadata }) => [metadata.namespace],
      'namespace',
    ),
  ).toBe(16);
});

test('one name may serve two different functions, but not one function with two meanings', () => {
  const store = new Store('Thing');
  store.edit([entry('a', { team: 'x', tier: 'y' })]);
  const byLabel = (label) => defineIndex('label', ({ metadata }) => [metadata.labels[label]]);
  expect(store.lookup(byLabel('team'), 'x')).toHaveLength(1);
  expect(
    store.lookup(
      defineIndex('label', ({ metadata }) => [metadata.name]),
      'a',
    ),
  ).toHaveLength(1);
  expect(() => store.lookup(byLabel('tier'), 'y')).toThrow('two different indexes of Thing are named label');
});
