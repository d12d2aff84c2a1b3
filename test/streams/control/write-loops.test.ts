import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { interval, Subscription } from 'rxjs';
import { ConfigMap, eachObject, Event, reconcile, wake } from '../../../src/streams/index.ts';
import { memoryCluster } from '../../../src/testing/index.ts';
import { thing } from '../../support/changes.ts';
import { capturedLog } from '../../support/logs.ts';

let open;
beforeEach(() => void (jest.useFakeTimers(), (open = new Subscription())));
afterEach(() => void (open.unsubscribe(), jest.useRealTimers()));

const object = (data, name = 'a') => thing(name, { namespace: 'n' }, { data });

/** Keeps each ConfigMap's data at what `wanted` gives. A run takes a millisecond, so that time can pass. */
function keep(wanted) {
  const cluster = memoryCluster();
  const configMaps = cluster.watch(ConfigMap);
  const { log, lines } = capturedLog();
  const run = eachObject(configMaps, async (found, { write }) => {
    await new Promise((resolve) => setTimeout(resolve, 1));
    await write.update(
      ConfigMap,
      found,
      { ...found, data: wanted(found.data, found.metadata.name) },
      { unconditional: true },
    );
  });
  open.add(configMaps.changes$.pipe(wake(), reconcile(run, { cluster, log })).subscribe());
  const { api } = cluster;
  const writesIn = async (ms) => {
    const before = api.writes.length;
    await jest.advanceTimersByTimeAsync(ms);
    return api.writes.slice(before).filter(({ kind }) => kind === ConfigMap).length;
  };
  const data = (name = 'a') => api.objects(ConfigMap).find(({ metadata }) => metadata.name === name).data;
  return { api, lines, writesIn, data, warnings: () => api.objects(Event).map(({ message }) => message) };
}

test('a run that its own write wakes is slowed, with one Warning that names the field, and holds no worker', async () => {
  const { api, writesIn, warnings, lines, data } = keep(({ n }, name) =>
    name === 'a' ? { n: `${Number(n) + 1}` } : { n: 'set' },
  );
  api.put(ConfigMap, object({ n: '0' }));
  expect(await writesIn(200)).toBeLessThan(15);
  expect(await writesIn(10_000)).toBe(20);
  expect(warnings()).toEqual([expect.stringContaining('each write of data.n in ConfigMap n/a wakes')]);
  expect(lines).toHaveLength(1);

  api.put(ConfigMap, object({ n: '0' }, 'b'));
  await writesIn(5);
  expect(data('b')).toEqual({ n: 'set' });
});

test('a key that keeps restoring a field is slowed, and is fast again once what it writes changes', async () => {
  let address = 'ours';
  const { api, writesIn, warnings, data } = keep(() => ({ address }));
  const rival = interval(5).subscribe(() => api.put(ConfigMap, object({ address: 'theirs' })));
  expect(await writesIn(200)).toBeLessThan(15);
  expect(await writesIn(10_000)).toBe(20);
  expect(warnings()).toEqual([expect.stringContaining('keeps changing data.address in ConfigMap n/a')]);

  rival.unsubscribe();
  await writesIn(1000);
  for (address of ['one', 'two', 'three']) {
    api.put(ConfigMap, object({ address: 'stale' }));
    await writesIn(5);
    expect(data()).toEqual({ address });
  }
});

test('a burst of real changes stays fast, also when it goes back and forth', async () => {
  const { api, writesIn, warnings, data } = keep(({ input }) => ({ input, output: input }));
  for (let edit = 0; edit < 100; edit++) {
    api.put(ConfigMap, object({ input: `${edit % 2}` }));
    await writesIn(5);
    expect(data().output).toBe(`${edit % 2}`);
  }
  expect(warnings()).toEqual([]);
});

test('a run that its own writes wake stays fast while it makes progress', async () => {
  const next = (data) =>
    Object.keys(data).length < 100 ? { ...data, [`step${Object.keys(data).length}`]: 'done' } : data;
  const { api, writesIn, warnings } = keep(next);
  api.put(ConfigMap, object({}));
  expect(await writesIn(300)).toBe(100);
  expect(warnings()).toEqual([]);
});
