import { expect, test } from '@jest/globals';
import { NEVER, startWith } from 'rxjs';
import { createMetrics } from '../../../src/streams/host/metrics.ts';
import { ConfigMap, reconcile } from '../../../src/streams/index.ts';
import { memoryCluster, virtualClock } from '../../../src/testing/index.ts';
import { thing, triggers } from '../../support/changes.ts';
import { eventually } from '../../support/eventually.ts';

test('a closed queue leaves no series, not even from a run that ends after it', async () => {
  const { registry, observe } = createMetrics(virtualClock);
  const series = async () =>
    (await registry.metrics()).split('\n').filter((line) => line.includes('member-1'));
  const late = Promise.withResolvers();
  const run = async (key, { write }) => {
    await write.create(ConfigMap, thing(key, { namespace: 'n' }));
    if (key === 'a') throw new Error('once');
    await late.promise;
  };
  let finished = 0;
  const counting = (activity) => (
    observe(activity),
    activity.type === 'finished' && activity.report.key === 'b' && finished++
  );
  const queue = NEVER.pipe(
    startWith(triggers.a, triggers.b),
    reconcile(run, { cluster: memoryCluster(), name: 'member-1', observe: counting }),
  ).subscribe();
  await eventually(async () =>
    expect(await series()).toContain('weir_writes_total{controller="member-1",result="sent"} 2'),
  );

  queue.unsubscribe();
  late.resolve();
  await eventually(() => finished === 1);
  expect(await series()).toEqual([]);
});
