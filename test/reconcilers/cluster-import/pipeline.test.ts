import { describe, test } from '@jest/globals';
import { map, shareReplay } from 'rxjs';
import { clusterTriggers } from '../../../src/reconcilers/cluster-import/pipeline.ts';
import { resolveSettings } from '../../../src/reconcilers/cluster-import/effective-settings.ts';
import { settingsSchema } from '../../../src/reconcilers/cluster-import/settings.ts';
import { selectClusters } from '../../../src/reconcilers/cluster-import/inputs.ts';
import { collectionFrom, marbles } from '../../../src/testing/index.ts';

const cluster = (name, labels = {}, finalizers = undefined) => ({
  metadata: { namespace: `of-${name}`, name, labels, finalizers },
  ready: true,
});
const namespace = (name, labels = {}) => ({ metadata: { name: `of-${name}`, labels } });
const team = (name) => ({ matchLabels: { team: name } });
const [a, b, c] = ['a', 'b', 'c'].map((name) => cluster(name, { team: name }));

const SECTIONS = {
  A: { selector: team('a') },
  B: { selector: team('b') },
  C: { selector: team('c') },
  // Cluster a by its Namespace, by both, and by its own labels with another option.
  N: { namespaceSelector: team('a') },
  U: { selector: team('a'), namespaceSelector: team('a') },
  O: { selector: team('a'), agentNamespace: 'other' },
};

/** Each letter of `woken` is the name of a cluster that is queued. */
function expectWoken({ edits, clusters = 'x', namespaces = 'n', woken, contents = {} }) {
  marbles(({ cold, expectObservable }) => {
    const values = {
      x: [a, b, c],
      n: [namespace('a', { team: 'a' }), namespace('b'), namespace('c')],
      ...contents,
    };
    const effective$ = cold(edits, SECTIONS).pipe(
      map((cluster) => resolveSettings(settingsSchema.parse({ cluster }))),
      shareReplay({ bufferSize: 1, refCount: true }),
    );
    const all = collectionFrom('Cluster', cold(clusters, values));
    const selected = selectClusters(all, collectionFrom('Namespace', cold(namespaces, values)), effective$);
    expectObservable(clusterTriggers({ clusters: all, selected }).pipe(map(({ key }) => key.at(-1)))).toBe(
      woken,
    );
  });
}

// prettier-ignore
describe('what wakes a cluster', () => {
  test('a selector edit wakes those that leave and join, and no other', () =>
    expectWoken({
      edits: 'A---B',
      woken: 'a---(ab)',
    }));

  test('a selector edit during the initial list wakes only what the new selector matches', () =>
    expectWoken({
      edits:    'A-B----',
      clusters: '-----x-',
      woken:    '-----b-',
    }));

  test('nothing wakes until Namespaces are listed too', () =>
    expectWoken({
      edits:      'B-N----',
      clusters:   '-x-----',
      namespaces: '-----n-',
      woken:      '-----a-',
    }));

  test('two edits in quick succession end on the second', () =>
    expectWoken({
      edits: 'A---(BC)',
      woken: 'a---(abbc)',
    }));

  test('of two edits in quick succession during the list, the first has no effect', () =>
    expectWoken({
      edits:    'ABC---',
      clusters: '----x-',
      woken:    '----c-',
    }));

  test.each([['U--A--B'], ['U--N--B']])('one selected both ways stays quiet when an edit takes one way: %s', (edits) =>
    expectWoken({
      edits,
      woken: 'a-----(ab)',
    }));

  test("one selected both ways stays quiet when its Namespace's label goes, and leaves with its own", () =>
    expectWoken({
      edits:      'U------',
      namespaces: 'n--m---',
      clusters:   'x-----y',
      woken:      'a-----a',
      contents: { m: [namespace('a')], y: [cluster('a')] },
    }));

  test('a new option changes no selection: it reaches the runs that read it', () =>
    expectWoken({
      edits: 'A--O',
      woken: 'a---',
    }));

  test('outside the selection, only a cluster with our finalizer wakes', () =>
    expectWoken({
      edits:    'A----',
      clusters: 'x--y-',
      woken:    'b--c-',
      contents: {
        x: [cluster('b', {}, ['fleet.addons.cluster.x-k8s.io']), cluster('c', {}, ['another'])],
        y: [cluster('b'), cluster('c', {}, ['fleet.addons.cluster.x-k8s.io'])],
      },
    }));
});
