import { test } from '@jest/globals';
import { marbles, memoryCluster, memoryRuntime } from 'kube-weir/testing';
import { map } from 'rxjs';
import { greeter, Guest } from './greeter.ts';

test('a Guest wakes for its spec and for new settings, and not for its labels', () =>
  marbles(({ cold, hot, expectObservable }) => {
    const cluster = memoryCluster();
    const guest = (name, labels = {}) => ({ metadata: { name: 'a', labels }, spec: { name } });
    const guests = '  --n-l-s----';
    const settings = 'h-------w--';
    const woken = '   --a---a-a--';

    const edits = { n: guest('Ada'), l: guest('Ada', { vip: 'yes' }), s: guest('Ada Lovelace') };
    hot(guests, edits).subscribe((edited) => cluster.api.put(Guest, edited));
    const runtime = memoryRuntime(greeter, {
      cluster,
      settings: cold(settings, { h: {}, w: { greeting: 'Welcome' } }),
    });

    // Promises do not run in virtual time, so look at the keys that reach the queue.
    const keys$ = greeter.run({ ...runtime, reconcile: () => map(({ key }) => key) });
    expectObservable(keys$, '^----------!').toBe(woken);
  }));
