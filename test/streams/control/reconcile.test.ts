import { expect, test } from '@jest/globals';
import {
  BehaviorSubject,
  bufferCount,
  EMPTY,
  firstValueFrom,
  map,
  NEVER,
  of,
  shareReplay,
  startWith,
  throwError,
  tap,
} from 'rxjs';
import {
  ApiError,
  byNamespace,
  ConfigMap,
  describeCause,
  eachObject,
  Event,
  gone,
  named,
  reconcile,
  reportingFailures,
  requeueAfter,
  wake,
  withFinalizer,
} from '../../../src/streams/index.ts';
import { collectionFrom, marbles, memoryCluster, reconcileOnce } from '../../../src/testing/index.ts';
import { keys, thing, triggers } from '../../support/changes.ts';
import { eventually } from '../../support/eventually.ts';

const secret = (data, labels = undefined) => thing('s', { namespace: 'n', labels }, { data });
const leadershipOf = (leading$) => {
  let leading = false;
  leading$ = leading$.pipe(
    map((value) => (leading = value === 'y')),
    shareReplay(1),
  );
  return { leading$, isLeading: () => leading };
};
const until = (frames) => `^ ${frames - 1}ms !`;
// Reads register before they are awaited, so a marble test can make them and move on.
const reading =
  (use) =>
  (key, { read }) => (use(read, key).catch(() => {}), EMPTY);

test('a miss wakes the key when the object appears, and a projection ignores other edits', () =>
  marbles(({ cold, expectObservable }) => {
    const secrets = collectionFrom(
      'Secret',
      cold('0-a-l-b-0', { 0: [], a: [secret('a')], l: [secret('a', { x: 'y' })], b: [secret('b')] }),
    );
    const run = reading((read) => read.get(secrets, 'n/s', ({ data }) => data));
    const reports$ = cold('-a', triggers).pipe(
      reconcile(run, { cluster: memoryCluster(), inputs: [secrets] }),
    );
    expectObservable(reports$.pipe(map(({ causes }) => causes.map(describeCause).join())), until(12)).toBe(
      '-a1---2-3',
      {
        a: 'a',
        1: 'Secret n/s added',
        2: 'Secret n/s changed',
        3: 'Secret n/s removed',
      },
    );
  }));

test('a read by index wakes only the keys that read that value', () =>
  marbles(({ cold, expectObservable }) => {
    const things = collectionFrom('Thing', cold('0---1', { 0: [], 1: [thing('x', { namespace: 'b' })] }));
    const run = reading((read, key) => read.list(things, byNamespace, key));
    expectObservable(
      cold('-ab', triggers).pipe(reconcile(run, { cluster: memoryCluster(), inputs: [things] }), keys()),
      until(9),
    ).toBe('-ab-b');
  }));

test('a collection is open only while some key depends on it', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const contents = cold('0', { 0: [] });
    const things = collectionFrom('Thing', contents);
    const script = [EMPTY, EMPTY, of(gone())];
    const run = (key, context) => (reading((read) => read.get(things, 'x'))(key, context), script.shift());
    expectObservable(
      cold('-a-a-a', triggers).pipe(reconcile(run, { cluster: memoryCluster() }), keys()),
      until(9),
    ).toBe('-a-a-a');
    expectSubscriptions(contents.subscriptions).toBe('-^---!');
  }));

test('nothing runs before its inputs have synced, and all is let go on unsubscribing', () =>
  marbles(({ cold, expectObservable, expectSubscriptions, flush }) => {
    const [source, contents, cluster] = [cold('a', triggers), cold('----0', { 0: [] }), memoryCluster()];
    expectObservable(
      source.pipe(
        reconcile(() => EMPTY, { cluster, inputs: [collectionFrom('Thing', contents)] }),
        keys(),
      ),
      until(6),
    ).toBe('----a');
    expectSubscriptions(source.subscriptions).toBe(until(6));
    expectSubscriptions(contents.subscriptions).toBe(until(6));
    flush();
    expect(cluster.api.openWatches).toBe(0);
  }));

test('a standby stays warm and idle, gaining the Lease queues every key, and losing it aborts', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const contents = cold('-0', { 0: [thing('a'), thing('b')] });
    const leadership = leadershipOf(cold('n--y---n--y'));
    const reports$ = collectionFrom('Thing', contents).changes$.pipe(
      wake(),
      reconcile(() => cold('---|'), { cluster: memoryCluster(), leadership }),
    );
    expectObservable(
      reports$.pipe(map(({ key, outcome }) => (outcome.type === 'done' ? key : 'x'))),
      until(20),
    ).toBe('------ax-----b--a--b');
    expectSubscriptions(contents.subscriptions).toBe(until(20));
  }));

test('work on every replica goes on without the Lease, and runs again on gaining it', () =>
  marbles(({ cold, expectObservable }) => {
    const things = collectionFrom('Thing', cold('-0', { 0: [thing('a')] }));
    const options = {
      cluster: memoryCluster(),
      leadership: leadershipOf(cold('n---y')),
      runsOn: 'every-replica',
    };
    expectObservable(
      things.changes$.pipe(
        wake(),
        reconcile(() => EMPTY, options),
        keys(),
      ),
      until(9),
    ).toBe('-a--a');
  }));

test('a write is refused once the deadline has passed, even before any timer says so', async () => {
  const cluster = memoryCluster();
  const leadership = { leading$: new BehaviorSubject(true), isLeading: () => false };
  const run = async (_, { write }) => void (await write.create(ConfigMap, thing('a', { namespace: 'n' })));
  const { outcome } = await firstValueFrom(of(triggers.a).pipe(reconcile(run, { cluster, leadership })));
  expect(outcome.error.message).toBe('this replica does not hold the Lease');
  expect(cluster.api.writes).toEqual([]);
});

test("an aborted run's context refuses writes and effects", async () => {
  const cluster = memoryCluster();
  let context;
  NEVER.pipe(
    startWith(triggers.a),
    reconcile((_, given) => ((context = given), NEVER), { cluster }),
  )
    .subscribe()
    .unsubscribe();
  await expect(context.write.create(ConfigMap, thing('a'))).rejects.toMatchObject({ name: 'AbortError' });
  await expect(context.write.effect('cloud', async () => 'ran')).rejects.toMatchObject({
    name: 'AbortError',
  });
  expect(cluster.api.writes).toEqual([]);
});

test('a read of a kind that is denied fails with the cause, and wakes the key once that is mended', async () => {
  const cluster = memoryCluster();
  cluster.api.intercept = ({ kind }) => (kind === ConfigMap ? new ApiError(403, 'denied') : undefined);
  const reports = [];
  const run = async (_, { read }) => void (await read.get(cluster.watch(ConfigMap), 'n/a'));
  const running = NEVER.pipe(
    startWith(triggers.a),
    reconcile(run, { cluster, backoff: { initialMs: 1e6, maxMs: 1e6 } }),
  ).subscribe((report) => reports.push(report));
  await eventually(() => expect(reports[0].outcome.error.message).toBe('denied'));
  cluster.api.intercept = () => undefined;
  await eventually(() =>
    expect(reports[1]).toMatchObject({
      causes: [{ type: 'readable', name: 'ConfigMap' }],
      outcome: { type: 'done' },
    }),
  );
  running.unsubscribe();
});

test('an update sends only the difference, with the version, and nothing when there is none', async () => {
  const cluster = memoryCluster();
  const { metadata } = cluster.api.put(
    ConfigMap,
    thing('a', { namespace: 'n', annotations: { mine: '1' } }, { data: { keep: '1', drop: '2' } }),
  );
  const run = eachObject(cluster.watch(ConfigMap), async (current, { write }) => {
    await write.update(ConfigMap, current, {
      metadata: { ...current.metadata, annotations: undefined, finalizers: [] },
      data: { keep: '1' },
    });
  });
  await reconcileOnce(cluster, run, 'n/a');
  await reconcileOnce(cluster, run, 'n/a');
  expect(cluster.api.writes.map(({ body }) => body)).toEqual([
    {
      metadata: { uid: metadata.uid, resourceVersion: metadata.resourceVersion, annotations: { mine: null } },
      data: { drop: null },
    },
  ]);
});

test('a finalizer stays until clean-up has succeeded, and leaves the others', async () => {
  const cluster = memoryCluster();
  cluster.api.put(ConfigMap, thing('a', { namespace: 'n', finalizers: ['other'] }));
  const script = [() => Promise.reject(new Error('no')), async () => requeueAfter(1), async () => {}];
  const run = eachObject(
    cluster.watch(ConfigMap),
    withFinalizer(ConfigMap, 'ours', { apply: async () => {}, cleanup: () => script.shift()() }),
  );
  const step = async () =>
    [
      (await reconcileOnce(cluster, run, 'n/a')).type,
      ...cluster.api.objects(ConfigMap)[0].metadata.finalizers,
    ].join();

  expect(await step()).toBe('done,other,ours');
  cluster.api.remove(ConfigMap, { namespace: 'n', name: 'a' });
  expect([await step(), await step(), await step()]).toEqual([
    'retry,other,ours',
    'requeue,other,ours',
    'gone,other',
  ]);
});

test('a lasting failure is shown on its object once, a conflict never, and the recovery once', async () => {
  const cluster = memoryCluster();
  cluster.api.put(ConfigMap, thing('a', { namespace: 'n' }));
  for (const error of [
    new ApiError(409, 'conflict'),
    new Error('bad'),
    new Error('bad'),
    undefined,
    undefined,
  ]) {
    await reconcileOnce(
      cluster,
      eachObject(
        cluster.watch(ConfigMap),
        reportingFailures(ConfigMap, async () => error && Promise.reject(error)),
      ),
      'n/a',
    );
  }
  expect(cluster.api.objects(Event).map(({ type, message }) => `${type} ${message}`)).toEqual([
    'Warning bad',
    'Normal The earlier failure is over',
  ]);
});

test('a live read ends with its run', async () => {
  const cluster = memoryCluster();
  let isInFlight = false;
  const unanswered$ = NEVER.pipe(
    tap({ subscribe: () => (isInFlight = true), finalize: () => (isInFlight = false) }),
  );
  const run = (_, { live }) => live.list(ConfigMap);
  const options = { cluster: { ...cluster, list: () => unanswered$ }, timeoutMs: 1 };
  const ended = firstValueFrom(of(triggers.a).pipe(reconcile(run, options)));
  expect(isInFlight).toBe(true);
  expect((await ended).outcome.error.message).toBe('timed out after 1 ms');
  expect(isInFlight).toBe(false);
});

test.each([
  ['off', [true, false], ['dry-run', 'sent', 'sent'], ['first', 'second']],
  ['on', [false, true], ['sent', 'dry-run', 'dry-run'], ['first']],
])(
  'a run is never half dry: turning a dry run %s starts it again',
  async (_, [before, after], results, made) => {
    const cluster = memoryCluster();
    const dryRun$ = new BehaviorSubject(before);
    const writes = [];
    const run = async (_, { write }) => {
      await write.create(ConfigMap, thing('first', { namespace: 'n' }));
      dryRun$.next(after);
      await write.create(ConfigMap, thing('second', { namespace: 'n' }));
    };
    const observe = ({ write }) => write && writes.push(write.result);
    const reports$ = NEVER.pipe(startWith(triggers.a), reconcile(run, { cluster, dryRun$, observe }));
    const outcomes = await firstValueFrom(
      reports$.pipe(
        map(({ outcome }) => outcome.type),
        bufferCount(2),
      ),
    );
    expect(outcomes).toEqual(['aborted', 'done']);
    expect(writes).toEqual(results);
    expect(cluster.api.objects(ConfigMap).map(({ metadata }) => metadata.name)).toEqual(made);
  },
);

test('an aborted run keeps the reads of the run before it', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const contents = cold('0', { 0: [] });
    const things = collectionFrom('Thing', contents);
    // Only the first run comes to its read. The second is aborted, and the third never ends.
    const script = [reading((read) => read.get(things, 'x')), () => NEVER, () => NEVER];
    const options = { cluster: memoryCluster(), leadership: leadershipOf(cold('y----n')) };
    const outcomes$ = cold('-a-a', triggers).pipe(
      reconcile((key, context) => script.shift()(key, context), options),
      map(({ outcome }) => outcome.type),
    );
    expectObservable(outcomes$, until(9)).toBe('-d---x', { d: 'done', x: 'aborted' });
    expectSubscriptions(contents.subscriptions).toBe('-^-------!');
  }));

test('a value wakes the keys that read it, when what they read of it is new, behind fresh changes', () =>
  marbles(({ hot, cold, expectObservable, expectSubscriptions, flush }) => {
    const source = hot('--1-1-2-3', { 1: { a: 1, b: 1 }, 2: { a: 1, b: 2 }, 3: { a: 3, b: 2 } });
    const settings$ = named('settings', source);
    const queued = [];
    const observe = ({ type, trigger }) => type === 'queued' && queued.push(trigger);
    const run = reading((read, key) => read.value(settings$, (settings) => settings[key]));
    const keys$ = cold('ab', triggers).pipe(reconcile(run, { cluster: memoryCluster(), observe }), keys());
    expectObservable(keys$, until(10)).toBe('ab----b-a');
    expectSubscriptions(source.subscriptions).toBe(until(10));
    flush();
    expect(queued.at(-1)).toEqual({ key: 'a', causes: [{ type: 'value', name: 'settings' }], backlog: true });
  }));

test('a value may be undefined or an instance, is not frozen, and a failed stream fails the read', async () => {
  const cluster = memoryCluster();
  const values = [undefined, new Map(), { plain: true }];
  const seen = [];
  await reconcileOnce(
    cluster,
    async (_, { read }) => {
      for (const value of values) seen.push(await read.value(of(value)));
    },
    'a',
  );
  expect(seen.map((value, position) => value === values[position])).toEqual([true, true, true]);
  expect(Object.isFrozen(values[2])).toBe(false);
  const outcome = await reconcileOnce(
    cluster,
    (_, { read }) => read.value(throwError(() => new Error('no'))),
    'a',
  );
  expect(outcome).toMatchObject({ type: 'retry', error: { message: 'no' } });
});

test('local work needs no Lease, and a dry run skips it', async () => {
  const done = [];
  const leadership = { leading$: new BehaviorSubject(false), isLeading: () => false };
  for (const isDry of [false, true]) {
    const run = async (_, { write }) => void (await write.local('reload', () => done.push(isDry)));
    const options = { cluster: memoryCluster(), leadership, runsOn: 'every-replica', dryRun$: of(isDry) };
    const { outcome } = await firstValueFrom(of(triggers.a).pipe(reconcile(run, options)));
    expect(outcome.type).toBe('done');
  }
  expect(done).toEqual([false]);
});
