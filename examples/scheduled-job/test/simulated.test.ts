import { expect, test } from '@jest/globals';
import { Job } from 'kube-weir/kinds';
import { matchers, simulate } from 'kube-weir/testing';
import { ScheduledJob, ScheduledJobV2 } from '../src/kinds.ts';
import { program } from '../src/program.ts';

expect.extend(matchers);

const now = '2027-01-01T00:00:00Z';
const jobTemplate = { spec: { template: { spec: { containers: [{ name: 'main', image: 'backup' }] } } } };
const backup = (spec = {}) => ({
  metadata: { name: 'backup' },
  spec: { schedule: '* * * * *', jobTemplate, ...spec },
});
const completeNewest = (world) =>
  world.patchStatus(Job, world.list(Job).at(-1).metadata.name, {
    conditions: [{ type: 'Complete', status: 'True' }],
  });

test.each([
  ['Allow', '1m c 1m c 1m c'],
  ['Forbid', '1m c'],
  ['Replace', '1m c 1m dc 1m dc'],
])('a Job a minute that never ends, under %s', async (concurrencyPolicy, writes) => {
  await using world = simulate(program, { now });
  await world.put(ScheduledJob, backup({ concurrencyPolicy }));
  await world.advance('3m');
  expect(world.writes(Job)).toMatchMarbles(writes);
});

test('follows the time zone', async () => {
  await using world = simulate(program, { now });
  await world.put(ScheduledJob, backup({ schedule: '0 3 * * *', timeZone: 'Europe/Berlin' }));
  await world.advance('2d');
  expect(world.writes(Job)).toMatchMarbles('2h c 1d c');
});

test('starts no Job twice, also when it keeps no history', async () => {
  await using world = simulate(program, { now });
  await world.put(ScheduledJob, backup({ successfulJobsHistoryLimit: 0 }));
  await world.advance('1m10s');
  await completeNewest(world);
  await world.restart();
  await world.advance('50s');
  expect(world.writes(Job)).toMatchMarbles('1m c 10s d 50s c');
});

test.each([
  [undefined, '1h30s c'],
  [10, ''],
])('after an outage, with a deadline of %s', async (startingDeadlineSeconds, writes) => {
  await using world = simulate(program, { now });
  await world.put(ScheduledJob, backup({ startingDeadlineSeconds }));
  await world.shutDown();
  await world.advance('1h30s');
  await world.restart();
  expect(world.writes(Job)).toMatchMarbles(writes);
});

test('tidies a schedule, refuses a bad one, and serves it in v2', async () => {
  await using world = simulate(program, { now });
  await expect(world.put(ScheduledJob, backup({ schedule: '61 * * * *' }))).rejects.toThrow('61');
  await expect(world.put(ScheduledJob, backup({ timeZone: 'Mars/Base' }))).rejects.toThrow('Mars/Base');
  await world.put(ScheduledJob, backup({ schedule: ' 5  4 * * 1\n' }));
  expect(world.get(ScheduledJobV2, 'backup').spec.schedule).toMatchObject({ minute: '5', dayOfWeek: '1' });
});
