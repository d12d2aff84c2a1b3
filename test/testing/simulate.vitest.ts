import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ready } from '../../src/streams/index.ts';
import { matchers, simulate } from '../../src/testing/index.ts';
import { Backup, Job, nightly, programOf, scheduler } from './programs-under-test.ts';

expect.extend(matchers);

test('a Job a minute', async () => {
  await using world = simulate(scheduler);
  world.put(Backup, nightly);
  await world.advance('3m');
  expect(world.runs('shop/nightly')).toMatchMarbles('r 1m r 1m r 1m r');
  expect(() => expect(world.writes(Job)).toMatchMarbles('c')).toThrow("Received: 'c 1m cd 1m cd 1m cd'");
  await expect(world.patch(Backup, 'shop/nightly', { spec: { everySeconds: 13 } })).rejects.toThrow(
    'unlucky',
  );
});

test('timers/promises is virtual too, and real afterwards', async () => {
  const world = simulate(programOf({ reconcile: () => sleep(30_000).then(() => ready()) }));
  world.put(Backup, nightly);
  await world.advance('1m');
  expect(world.writes(Backup)).toMatchMarbles('30s s');
  await world.stop();
  await sleep(1);
});
