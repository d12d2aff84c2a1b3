import { test } from '@jest/globals';
import { identity, map, NEVER, of, startWith, timer } from 'rxjs';
import { groupIngresses, groupPipeline } from '../../../../src/reconcilers/ingress/groups/index.ts';
import { gone, reconcile } from '../../../../src/streams/index.ts';
import { collectionFrom, marbles, memoryCluster } from '../../../../src/testing/index.ts';

const ingress = (name, group, { version = 0, ...rest } = {}) => ({
  metadata: { namespace: 'shop', name, annotations: { group, ...rest.annotations } },
  spec: { rules: [{ host: `v${version}.example.com` }] },
  status: rest.status,
});
const byAnnotation = ({ metadata }) => [metadata.annotations.group];
const always = (value) => NEVER.pipe(startWith(value));

/** Emits `group:members` for each deployment. */
function deployments(contents$, options = {}) {
  const { grouping$ = always(byAnnotation), settings$ = always({ debounce: 3, maxWait: 8 }) } = options;
  const groups = groupIngresses(collectionFrom('Ingress', contents$), grouping$);
  const deployed = new Map();
  const cluster = memoryCluster();
  const state = { groups };
  const runtime = {
    settings$,
    trace: () => identity,
    reconcile: (run, choices) => {
      state.reads = choices.reads;
      return reconcile(run, { ...choices, cluster, concurrency$: of(4), leadership: options.leadership });
    },
  };
  const deploy = (group, members, { read }) => {
    deployed.set(group, members.map(({ metadata }) => metadata.name).join());
    if (options.services) void read.get(options.services, `shop/${group}`, ({ spec }) => spec);
    return timer(0).pipe(map(() => (members.length > 0 ? undefined : gone())));
  };
  state.result$ = groupPipeline(runtime, { groups, deploy, isRelevant: (name) => name === 'group' }).pipe(
    map(({ key }) => `${key}:${deployed.get(key)}`),
  );
  return state;
}

const edits = (name, group, others = []) =>
  Object.fromEntries(
    [...'0123456789'].map((version) => [version, [ingress(name, group, { version }), ...others]]),
  );

test('a burst becomes one deployment for each group', () =>
  marbles(({ cold, expectObservable }) => {
    const both = (version) => [ingress('a', 'red', { version }), ingress('b', 'blue', { version })];
    const { result$ } = deployments(cold('0123', { 0: both(0), 1: both(1), 2: both(2), 3: both(3) }));
    expectObservable(result$, '^ 30ms !').toBe('------(rb)', { r: 'red:a', b: 'blue:b' });
  }));

test('a busy group does not starve, and does not hold up a quiet one', () =>
  marbles(({ cold, expectObservable }) => {
    const { result$ } = deployments(cold('0-1-2-3--4-5-6-7', edits('a', 'red', [ingress('b', 'blue')])), {
      settings$: always({ debounce: 4, maxWait: 8 }),
    });
    expectObservable(result$, '^ 30ms !').toBe('----b---r--------r', { r: 'red:a', b: 'blue:b' });
  }));

test('an edit of the timing applies to the next burst', () =>
  marbles(({ cold, expectObservable }) => {
    const settings$ = cold('a----b', { a: { debounce: 3, maxWait: 8 }, b: { debounce: 1, maxWait: 8 } });
    const { result$ } = deployments(cold('-0-----1', edits('a', 'red')), { settings$ });
    expectObservable(result$, '^ 30ms !').toBe('----r---r', { r: 'red:a' });
  }));

test('an Ingress that moves wakes its old group and its new one', () =>
  marbles(({ cold, expectObservable }) => {
    const { result$ } = deployments(cold('a-----b', { a: [ingress('a', 'red')], b: [ingress('a', 'blue')] }));
    expectObservable(result$, '^ 30ms !').toBe('---r-----(eb)', { r: 'red:a', e: 'red:', b: 'blue:a' });
  }));

test('status and unrelated annotations wake nothing', () =>
  marbles(({ cold, expectObservable }) => {
    const { result$ } = deployments(
      cold('a-----b-c', {
        a: [ingress('a', 'red')],
        b: [ingress('a', 'red', { status: { loadBalancer: {} } })],
        c: [ingress('a', 'red', { annotations: { note: 'hello' } })],
      }),
    );
    expectObservable(result$, '^ 30ms !').toBe('---r', { r: 'red:a' });
  }));

test('a new rule for grouping wakes only the groups whose members it moves', () =>
  marbles(({ cold, expectObservable }) => {
    const moveA = (each) => (each.metadata.name === 'a' ? ['green'] : byAnnotation(each));
    const { result$ } = deployments(cold('a', { a: [ingress('a', 'red'), ingress('b', 'blue')] }), {
      grouping$: cold('a---------b', { a: byAnnotation, b: moveA }),
    });
    expectObservable(result$, '^ 30ms !').toBe('---(rb)------(eg)', {
      r: 'red:a',
      b: 'blue:b',
      e: 'red:',
      g: 'green:a',
    });
  }));

test('a Service that comes later wakes only the group that read it', () =>
  marbles(({ cold, expectObservable }) => {
    const service = { metadata: { namespace: 'shop', name: 'red' }, spec: {} };
    const services = collectionFrom('Service', cold('a------b', { a: [], b: [service] }));
    const { result$ } = deployments(cold('a', { a: [ingress('a', 'red'), ingress('b', 'blue')] }), {
      services,
    });
    expectObservable(result$, '^ 30ms !').toBe('---(rb)------r', { r: 'red:a', b: 'blue:b' });
  }));

test('gaining the Lease deploys every group with all its members', () =>
  marbles(({ cold, expectObservable }) => {
    const leadership = { leading$: cold('f---------t', { f: false, t: true }), isLeading: () => true };
    const { result$ } = deployments(cold('a', { a: [ingress('b', 'red'), ingress('a', 'red')] }), {
      leadership,
    });
    expectObservable(result$, '^ 30ms !').toBe('-------------r', { r: 'red:a,b' });
  }));

test('a group that goes leaves no state', () =>
  marbles(({ cold, expectObservable }) => {
    const services = collectionFrom('Service', always([]));
    const state = deployments(cold('a-----b', { a: [ingress('a', 'red')], b: [] }), { services });
    const held$ = cold('-----x------x').pipe(map(() => state.reads.keys()));
    expectObservable(state.result$, '^ 30ms !').toBe('---r-----e', { r: 'red:a', e: 'red:' });
    expectObservable(held$).toBe('-----a------b', { a: ['red'], b: [] });
    const names$ = state.groups.current$.pipe(map((view) => [...view.entries()].map(([name]) => name)));
    expectObservable(names$, '^ 30ms !').toBe('a-----b', { a: ['red'], b: [] });
  }));
