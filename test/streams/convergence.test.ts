import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import * as fc from 'fast-check';
import { BehaviorSubject, delay, filter, firstValueFrom, merge, mergeMap, of, Subscription } from 'rxjs';
import {
  byNamespace,
  ConfigMap,
  createCluster,
  gone,
  keyOf,
  Namespace,
  reconcile,
  Secret,
  TrackedReads,
  wake,
  watchOnDemand,
  watchScoped,
} from '../../src/streams/index.ts';
import { MemoryApi, virtualClock } from '../../src/testing/index.ts';

const namespace = fc.constantFrom('n1', 'n2', 'n3');
const name = fc.constantFrom('a', 'b', 'c');
const team = fc.constantFrom('x', 'y');
const selector = fc.option(
  team.map((team) => ({ matchLabels: { team } })),
  { nil: undefined },
);
const step = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({ do: fc.constantFrom('put', 'write'), namespace, name, team, uses: name }),
  },
  { weight: 3, arbitrary: fc.record({ do: fc.constant('secret'), namespace, name, value: fc.nat(3) }) },
  {
    weight: 2,
    arbitrary: fc.record({ do: fc.constantFrom('remove', 'removeSecret', 'delete'), namespace, name }),
  },
  fc.record({ do: fc.constant('relabel'), namespace, team }),
  fc.record({
    do: fc.constant('scope'),
    selector,
    namespaceSelector: selector,
    namespaces: fc.option(fc.uniqueArray(namespace, { minLength: 1 }), { nil: undefined }),
  }),
  fc.record({ do: fc.constantFrom('disconnect', 'expire') }),
  { weight: 4, arbitrary: fc.record({ do: fc.constant('wait'), ms: fc.constantFrom(1, 5, 30, 1000) }) },
);
const world = fc.record({
  steps: fc.array(step, { minLength: 10, maxLength: 60, size: 'max' }),
  serverSide: fc.subarray(['selector', 'namespaces']),
  watchLagMs: fc.constantFrom(0, 3, 40),
  listLagMs: fc.constantFrom(0, 3, 40),
});

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

test('after any edits, disconnects, 410s and scope changes, caches and reads equal a recomputation', async () => {
  await fc.assert(fc.asyncProperty(world, converges), { seed: 2027, numRuns: 250 });
});

async function converges({ steps, serverSide, watchLagMs, listLagMs }) {
  const api = new MemoryApi();
  const cluster = createCluster(
    {
      request: (request) =>
        api
          .request(request)
          .pipe(
            mergeMap((answer) =>
              ['list', 'get'].includes(request.verb) ? of(answer).pipe(delay(listLagMs)) : of(answer),
            ),
          ),
      watch: (request) => api.watch(request).pipe(delay(watchLagMs)),
    },
    { clock: virtualClock },
  );
  const scope$ = new BehaviorSubject({});
  const selected = watchScoped(cluster, ConfigMap, scope$, { serverSide });
  const all = cluster.watch(ConfigMap);
  const secrets = watchOnDemand(cluster, Secret);
  const reads = new TrackedReads();
  const [folded, derived] = [new Map(), new Map()];

  const derive = async (key, { read }) => {
    const object = await read.get(selected, key);
    if (!object) return (derived.delete(key), gone());
    const { namespace } = object.metadata;
    const secret = await read.get(secrets, `${namespace}/${object.data.uses}`, ({ data }) => data.value);
    derived.set(key, {
      secret,
      siblings: await read.list(all, byNamespace, namespace, ({ data }) => data.uses),
    });
  };
  const faults = [];
  const open = new Subscription();
  open.add(all.state$.subscribe());
  open.add(
    merge(
      selected.changes$.pipe(
        filter(({ before }) => !before),
        wake(),
      ),
      reads.stale$,
    )
      .pipe(reconcile(derive, { cluster, reads }))
      .subscribe(),
  );
  open.add(
    selected.changes$.subscribe(({ key, before, after }) => {
      if (folded.get(key) !== before) faults.push(`${key}: before is not the last after`);
      if (after) folded.set(key, after);
      else folded.delete(key);
    }),
  );

  for (const { do: action, namespace, name, team, uses, value, ms, ...scope } of steps) {
    const object = { metadata: { namespace, name, labels: { team } }, data: { uses } };
    if (action === 'put') api.put(ConfigMap, object);
    if (action === 'secret') api.put(Secret, { metadata: { namespace, name }, data: { value } });
    if (action === 'remove') api.remove(ConfigMap, { namespace, name });
    if (action === 'removeSecret') api.remove(Secret, { namespace, name });
    if (action === 'relabel') api.put(Namespace, { metadata: { name: namespace, labels: { team } } });
    if (action === 'scope') scope$.next(scope);
    if (action === 'expire') api.compact();
    if (action === 'disconnect' || action === 'expire') api.disconnect();
    if (action === 'wait') await jest.advanceTimersByTimeAsync(ms);
    if (action === 'write' || action === 'delete') {
      const request =
        action === 'write' ? { verb: 'patch', patchType: 'apply', body: object } : { verb: 'delete' };
      const written = await firstValueFrom(
        cluster.send({ ...request, kind: ConfigMap, namespace, name }),
      ).catch(() => undefined);
      const { view } = await firstValueFrom(all.state$);
      // Read your writes, however far the watch lags.
      if (written && view) expect(view.get(keyOf(written))).toEqual(action === 'write' ? written : undefined);
    }
  }
  await jest.advanceTimersByTimeAsync(25_000);

  const { selector, namespaces, namespaceSelector } = scope$.value;
  const hasTeam = (object, wanted) => !wanted || object?.metadata.labels.team === wanted.matchLabels.team;
  const find = (kind, key) => api.objects(kind).find((object) => keyOf(object) === key);
  const expected = api.objects(ConfigMap).filter((object) => {
    const { namespace } = object.metadata;
    return (
      hasTeam(object, selector) &&
      (namespaces?.includes(namespace) ?? true) &&
      hasTeam(find(Namespace, namespace), namespaceSelector)
    );
  });
  const recompute = ({ metadata: { namespace }, data }) => ({
    secret: find(Secret, `${namespace}/${data.uses}`)?.data.value,
    siblings: ['a', 'b', 'c'].flatMap((name) => find(ConfigMap, `${namespace}/${name}`)?.data.uses ?? []),
  });
  const byKey = (valueOf) => Object.fromEntries(expected.map((object) => [keyOf(object), valueOf(object)]));
  const tracked = reads.keys().sort();
  open.unsubscribe();

  expect(faults).toEqual([]);
  expect(Object.fromEntries(folded)).toEqual(byKey((object) => object));
  expect(Object.fromEntries(derived)).toEqual(byKey(recompute));
  expect(tracked).toEqual(expected.map(keyOf).sort());
  expect({ watches: api.openWatches, timers: jest.getTimerCount(), reads: reads.keys() }).toEqual({
    watches: 0,
    timers: 0,
    reads: [],
  });
}
