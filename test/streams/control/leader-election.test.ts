import { expect, test } from '@jest/globals';
import { defer, delay, ignoreElements, switchMap, merge, takeUntil, timer } from 'rxjs';
import { ApiError, createCluster, Lease, leaderElection } from '../../../src/streams/index.ts';
import { marbles, MemoryApi, memoryCluster, virtualClock } from '../../../src/testing/index.ts';

const bools = { y: true, n: false };
const lease = { namespace: 'n', name: 'lock' };

/** A replica that campaigns until `endMs`, and goes on telling whether it leads. */
function replica(api, identity, endMs = 1e9) {
  const election = leaderElection(memoryCluster(api), { ...lease, identity });
  return merge(election.campaign$.pipe(takeUntil(timer(endMs)), ignoreElements()), election.leading$);
}

test('the first replica leads and keeps leading; the second waits', () =>
  marbles(({ expectObservable, flush }) => {
    const api = new MemoryApi();
    expectObservable(replica(api, 'a'), '^ 60s !').toBe('(ny)', bools);
    expectObservable(replica(api, 'b'), '-^ 60s !').toBe('-n', bools);
    flush();
    expect(api.openWatches).toBe(0);
  }));

test('a standby waits out the Lease of a leader that died', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    expectObservable(replica(api, 'a', 5000), '^ 60s !').toBe('(ny) 4996ms n', bools);
    // The last renewal was at 4 s.
    expectObservable(replica(api, 'b'), '-^ 60s !').toBe('-n 18998ms y', bools);
  }));

test('a standby takes a released Lease at once', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    api.put(Lease, { metadata: lease, spec: { holderIdentity: 'other', leaseDurationSeconds: 30 } });
    timer(100).subscribe(() => api.put(Lease, { metadata: lease, spec: {} }));
    expectObservable(replica(api, 'b'), '^ 60s !').toBe('n 99ms y', bools);
  }));

test('a leader that cannot renew stops before others may start, and campaigns again', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    timer(1000).subscribe(() => (api.intercept = () => new ApiError(0, 'down')));
    timer(19_000).subscribe(() => (api.intercept = () => undefined));
    expectObservable(replica(api, 'a'), '^ 30s !').toBe('(ny) 9996ms n 9999ms y', bools);
  }));

test('a leader stops at once when the Lease names another', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    timer(100).subscribe(() =>
      api.put(Lease, { metadata: lease, spec: { holderIdentity: 'other', leaseDurationSeconds: 30 } }),
    );
    expectObservable(replica(api, 'a'), '^ 20s !').toBe('(ny) 96ms n', bools);
  }));

test("deleting another's Lease does not hand it over early", () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    api.put(Lease, { metadata: lease, spec: { holderIdentity: 'other', leaseDurationSeconds: 5 } });
    timer(1000).subscribe(() => api.remove(Lease, lease));
    expectObservable(replica(api, 'b'), '^ 20s !').toBe('n 5999ms y', bools);
  }));

/** A replica whose writes reach the server after `sendMs`, and whose answers and events return after `answerMs`. */
function distantReplica(api, identity, { sendMs = 0, answerMs = 0 }) {
  const request = (sent) =>
    sent.verb === 'list'
      ? api.request(sent)
      : timer(sendMs).pipe(
          switchMap(() => defer(() => api.request(sent))),
          delay(answerMs),
        );
  const cluster = createCluster(
    { request, watch: (sent) => api.watch(sent).pipe(delay(answerMs)) },
    { clock: virtualClock },
  );
  const election = leaderElection(cluster, { ...lease, identity });
  return merge(election.campaign$.pipe(ignoreElements()), election.leading$);
}

test('of two replicas that claim a free Lease at once, the later does not take it from the first', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    api.put(Lease, { metadata: lease, spec: {} });
    expectObservable(distantReplica(api, 'a', { sendMs: 10, answerMs: 50 }), '^ 1s !').toBe(
      'n 59ms y',
      bools,
    );
    expectObservable(distantReplica(api, 'b', { sendMs: 20, answerMs: 50 }), '^ 1s !').toBe('n', bools);
  }));

test('a term counts from when the claim was sent, however late the answer comes', () =>
  marbles(({ expectObservable }) => {
    const api = new MemoryApi();
    timer(1).subscribe(() => (api.intercept = () => new ApiError(500, 'down')));
    expectObservable(distantReplica(api, 'a', { answerMs: 3000 }), '^ 20s !').toBe(
      'n 2999ms y 6999ms n',
      bools,
    );
  }));
