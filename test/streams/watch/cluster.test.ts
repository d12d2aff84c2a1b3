import { expect, test } from '@jest/globals';
import { defer, delay, EMPTY, ignoreElements, map, NEVER, of, startWith, throwError, timer } from 'rxjs';
import {
  ApiError,
  ConfigMap,
  createCluster,
  distinctMap,
  Event,
  Secret,
  watchOnDemand,
} from '../../../src/streams/index.ts';
import { marbles, MemoryApi, memoryCluster, virtualClock } from '../../../src/testing/index.ts';
import { briefly, thing } from '../../support/changes.ts';

const put = (api, name, data = {}) => api.put(ConfigMap, thing(name, {}, { data }));
const at = (ms, act) => timer(ms).subscribe(act);
const verbs = (api) => api.requests.map(({ verb }) => verb).join();
const values = { a: '+a', b: '+b', c: '+c', e: '~a', r: '-a', s: 'synced' };
/** The in-memory server, with its watches altered. */
const withWatch = (api, alter) =>
  createCluster(
    { request: (request) => api.request(request), watch: (request) => alter(api.watch(request)) },
    { clock: virtualClock },
  );

test('subscribers share one watch, a late one gets the objects and the marker, and the last closes it', () =>
  marbles(({ expectObservable, flush }) => {
    const cluster = memoryCluster();
    put(cluster.api, 'a');
    at(6, () => put(cluster.api, 'b'));
    at(16, () => put(cluster.api, 'a', { n: '1' }));
    expectObservable(cluster.watch(ConfigMap).updates$.pipe(briefly()), '^-----------!').toBe(
      '(as)--b',
      values,
    );
    expectObservable(cluster.watch(ConfigMap).updates$.pipe(briefly()), '---------^---------!').toBe(
      '---------(abs)--e',
      values,
    );
    flush();
    expect(verbs(cluster.api)).toBe('list,watch');
    expect(cluster.api.openWatches).toBe(0);
  }));

test('after a reset it resumes from the last version, once a list of one shows that the server has reached it', () =>
  marbles(({ expectObservable, flush }) => {
    const cluster = memoryCluster();
    at(5, () => (cluster.api.disconnect(), put(cluster.api, 'a')));
    expectObservable(cluster.watch(ConfigMap).updates$.pipe(briefly()), '^ 1s !').toBe('s 204ms a', values);
    flush();
    expect(verbs(cluster.api)).toBe('list,watch,list,watch');
    expect(cluster.api.requests[2]).toMatchObject({ metadataOnly: true, query: { limit: 1 } });
  }));

test('after a 410 it lists again and emits only the difference, where a new uid is a new object', () =>
  marbles(({ expectObservable }) => {
    const { api, ...cluster } = memoryCluster();
    ['a', 'b'].forEach((name) => put(api, name));
    at(10, () => {
      api.disconnect();
      api.remove(ConfigMap, { name: 'a' });
      ['a', 'c'].forEach((name) => put(api, name));
      api.compact();
    });
    expectObservable(cluster.watch(ConfigMap).updates$.pipe(briefly()), '^ 1s !').toBe(
      '(abs) 605ms (rac)',
      values,
    );
  }));

test('a watch that outlives its own timeout is replaced', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    let stalls = 1;
    const cluster = withWatch(api, (events$) =>
      stalls-- > 0 ? NEVER.pipe(startWith({ type: 'OPENED' })) : events$,
    );
    at(10, () => put(api, 'a'));
    expectObservable(cluster.watch(ConfigMap).changes$.pipe(briefly()), '^ 90s !').toBe('65200ms a', values);
  }));

test('one watch is kept short, and its stall makes the others reconnect', () =>
  marbles(({ expectObservable, flush }) => {
    const api = new MemoryApi();
    const timeouts = [];
    const watch = (request) =>
      timeouts.push(request.query.timeoutSeconds) <= 2
        ? NEVER.pipe(startWith({ type: 'OPENED' }))
        : api.watch(request);
    const request = (request) => api.request(request);
    const cluster = createCluster({ request, watch }, { clock: virtualClock, probeSeconds: 8 });
    at(10, () => put(api, 'a'));
    expectObservable(cluster.watch(ConfigMap, { name: 'probe' }).changes$, '^ 15s !').toBe('');
    expectObservable(cluster.watch(ConfigMap).changes$.pipe(briefly()), '^ 15s !').toBe('12200ms a', values);
    flush();
    expect(timeouts.toSorted()).toEqual([60, 60, 8, 8]);
  }));

test('a stall also replaces a page of a list in flight, and a list of one object has a short timeout', () =>
  marbles(({ expectObservable, flush }) => {
    const api = new MemoryApi();
    const lists = [];
    let watches = 0;
    const watch = (request) => (watches++ ? api.watch(request) : NEVER.pipe(startWith({ type: 'OPENED' })));
    const request = (request) =>
      request.query.limit > 1 && lists.push(request.timeoutMs) === 2 ? NEVER : api.request(request);
    const cluster = createCluster({ request, watch }, { clock: virtualClock, probeSeconds: 8 });
    put(api, 'a');
    expectObservable(cluster.watch(ConfigMap, { namespace: 'other', name: 'x' }).changes$, '^ 15s !').toBe(
      '',
    );
    expectObservable(cluster.watch(ConfigMap).changes$.pipe(briefly()), '^ 15s !').toBe('12s a', values);
    flush();
    expect(lists).toEqual([10_000, 70_000, 70_000]);
  }));

test('a quiet watch on Events keeps up with compactions, although it gets no bookmarks', () =>
  marbles(({ expectObservable, flush }) => {
    let lists = 0;
    const now = () => Math.floor(virtualClock.elapsed() / 1000) + 1;
    const request = ({ query }) => {
      if (query.limit > 1) lists++;
      return of({ items: [], metadata: { resourceVersion: String(now()) } });
    };
    // A version is a second, and is compacted five minutes later.
    const watch = ({ query }) =>
      query.resourceVersion < now() - 300
        ? throwError(() => new ApiError(410, 'compacted'))
        : timer(query.timeoutSeconds * 1000).pipe(ignoreElements(), startWith({ type: 'OPENED' }));
    expectObservable(
      createCluster({ request, watch }, { clock: virtualClock }).watch(Event).changes$,
      '^ 60m !',
    ).toBe('');
    flush();
    expect(lists).toBe(1);
  }));

test('confined to some namespaces, a watch is the union of one in each', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    const cluster = createCluster(api, { clock: virtualClock, namespaces: ['a', 'b'] });
    api.intercept = ({ namespace }) =>
      ['a', 'b'].includes(namespace) ? undefined : new ApiError(403, 'denied');
    ['a', 'b', 'c'].forEach((namespace, position) =>
      at(10 * (position + 1), () => api.put(ConfigMap, { metadata: { name: 'x', namespace } })),
    );
    expectObservable(cluster.watch(ConfigMap).changes$.pipe(map(({ key }) => key[0])), '^ 1s !').toBe(
      '10ms a 9ms b',
    );
    expect(cluster.watch(ConfigMap).id).toBe(cluster.watch(ConfigMap).id);
  }));

test('a server that hangs up at once is not hammered', () =>
  marbles(({ expectObservable, flush }) => {
    let watches = 0;
    const cluster = withWatch(new MemoryApi(), () => (watches++, EMPTY.pipe(startWith({ type: 'OPENED' }))));
    expectObservable(cluster.watch(ConfigMap).changes$, '^ 60s !').toBe('');
    flush();
    expect(watches).toBe(11);
  }));

test('a denial is a state that ends by itself, and a 429 is waited out', () =>
  marbles(({ expectObservable }) => {
    const cluster = memoryCluster();
    const script = [
      new ApiError(403, 'denied'),
      new ApiError(403, 'denied'),
      new ApiError(429, 'busy', { retryAfterMs: 3000 }),
    ];
    cluster.api.intercept = () => script.shift();
    const state$ = cluster
      .watch(ConfigMap)
      .state$.pipe(map(({ view, problem }) => problem?.message ?? (view ? 'synced' : 'unknown')));
    expectObservable(state$, '^ 9s !').toBe('(ud) 596ms b 2999ms s', {
      u: 'unknown',
      d: 'denied',
      b: 'busy',
      s: 'synced',
    });
  }));

test('an object that breaks the projection harms only itself', () =>
  marbles(({ expectObservable }) => {
    const cluster = memoryCluster();
    cluster.api.put(ConfigMap, thing('a'));
    put(cluster.api, 'b', { n: '1', unused: '2' });
    const project = ({ metadata, data }) => ({ metadata, data: { n: data.n } });
    const data$ = cluster
      .watch(ConfigMap, { project })
      .changes$.pipe(map(({ after }) => after.data ?? 'metadata only'));
    expectObservable(data$, '^-!').toBe('(ab)', { a: 'metadata only', b: { n: '1' } });
  }));

test('a write shows at once, and a slow watch never takes it back', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    const cluster = withWatch(api, delay(10));
    const object = put(api, 'a', { n: '0' });
    at(1, () => put(api, 'a', { n: '1' }));
    at(2, () =>
      cluster.send({ verb: 'patch', kind: ConfigMap, name: 'a', body: { data: { n: '2' } } }).subscribe(),
    );
    at(4, () => cluster.send({ verb: 'delete', kind: ConfigMap, name: 'a' }, object).subscribe());
    at(6, () => put(api, 'a', { n: '3' }));
    expectObservable(
      cluster
        .watch(ConfigMap)
        .object$('a')
        .pipe(distinctMap((found) => found?.data.n ?? 'x')),
      '^ 30ms !',
    ).toBe('0-2-x 11ms 3');
  }));

/** A server that `restore` replaces with one that has only `contents`, and lower versions. */
function restorable() {
  let api = new MemoryApi();
  const port = {
    request: (request) => defer(() => api.request(request)),
    watch: (request) => defer(() => api.watch(request)),
  };
  return {
    cluster: createCluster(port, { clock: virtualClock }),
    api: () => api,
    restore(fill) {
      const old = api;
      fill((api = new MemoryApi()));
      old.disconnect();
    },
  };
}
const numberOfA = (collection) => collection.object$('a').pipe(distinctMap((found) => found?.data.n ?? 'x'));

test('when versions have gone backwards it lists again, and forgets its pending writes', () =>
  marbles(({ expectObservable }) => {
    const { cluster, api, restore } = restorable();
    ['0', '0', '0', '1'].forEach((n) => put(api(), 'a', { n }));
    at(10, () => {
      // The answer arrives, and the event is lost with the connection.
      api().disconnect();
      cluster.send({ verb: 'patch', kind: ConfigMap, name: 'a', body: { data: { n: '2' } } }).subscribe();
      restore((restored) => put(restored, 'a', { n: '0' }));
    });
    at(1000, () => put(api(), 'a', { n: '3' }));
    expectObservable(numberOfA(cluster.watch(ConfigMap)), '^ 2s !').toBe('1 9ms 2 599ms 0 389ms 3');
  }));

test('after an outage it lists again, as a restored etcd may have passed our version by then', () =>
  marbles(({ expectObservable }) => {
    const { cluster, api, restore } = restorable();
    ['0', '1'].forEach((n) => put(api(), 'a', { n }));
    at(10, () =>
      restore((restored) => {
        // The same uid and version as before, with other content.
        ['0', '2'].forEach((n) => put(restored, 'a', { n }));
        restored.intercept = () => new ApiError(0, 'refused');
      }),
    );
    at(300, () => (api().intercept = () => undefined));
    expectObservable(numberOfA(cluster.watch(ConfigMap)), '^ 2s !').toBe('1 609ms 2');
  }));

test('a Secret that is being read goes back with a restore', () =>
  marbles(({ expectObservable }) => {
    const { cluster, api, restore } = restorable();
    const putSecret = (to, n) => to.put(Secret, thing('a', {}, { data: { n } }));
    ['0', '0', '1'].forEach((n) => putSecret(api(), n));
    at(10, () => restore((restored) => putSecret(restored, '0')));
    expectObservable(numberOfA(watchOnDemand(cluster, Secret).holding('a')), '^ 2s !').toBe('1 609ms 0');
  }));

test('a fetch that a write overtakes does not bring the older Secret back', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    const slowGets = (request) =>
      request.verb === 'get' ? api.request(request).pipe(delay(10)) : api.request(request);
    const cluster = createCluster(
      { request: slowGets, watch: (request) => api.watch(request).pipe(delay(50)) },
      { clock: virtualClock },
    );
    api.put(Secret, thing('a', {}, { data: { n: '0' } }));
    // This watch never hears of the write, so nothing cancels the fetch.
    const metadata = createCluster(
      { request: (request) => api.request(request), watch: () => NEVER },
      { clock: virtualClock },
    );
    const secrets = watchOnDemand(cluster, Secret, metadata.watch(Secret, { metadataOnly: true }));
    at(5, () =>
      cluster.send({ verb: 'patch', kind: Secret, name: 'a', body: { data: { n: '1' } } }).subscribe(),
    );
    expectObservable(numberOfA(secrets.holding('a')), '^ 40ms !').toBe('-----1');
  }));

test('a pending write that no event answers ends with the next watch, and hides nothing after it', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    const cluster = memoryCluster(api);
    const object = put(api, 'a', { n: '0' });
    // The server says that it is deleted, and keeps it, as an aggregated API server may.
    at(10, () => {
      api.request = () => NEVER.pipe(startWith({ kind: 'Status', metadata: {} }));
      cluster.send({ verb: 'delete', kind: ConfigMap, name: 'a' }, object).subscribe().unsubscribe();
      delete api.request;
    });
    at(130_000, () => put(api, 'a', { n: '1' }));
    expectObservable(numberOfA(cluster.watch(ConfigMap)), '^ 140s !').toBe('0 9ms x 129989ms 1');
  }));
