import { ConfigMap } from '../../src/streams/index.ts';
import { simulate } from '../../src/testing/index.ts';
import { figure, medians } from '../support/results.ts';
import { Timer, timersProgram } from '../support/timers.ts';

/** An hour under `simulate`, in which each resource is reconciled and writes once a minute. */
export async function run({ scale, runs }) {
  const rows = [];
  for (const count of [1, 10 * scale, 100 * scale]) {
    const { ms } = await medians(runs, async () => {
      const startedAt = performance.now();
      await simulateHour(count);
      return { ms: performance.now() - startedAt };
    });
    rows.push(figure(`an hour of ${count} resources`, ms, 'ms'));
  }
  return rows;
}

// A function of its own, because the clocks are virtual until the world is disposed of.
async function simulateHour(count) {
  await using world = simulate(timersProgram);
  for (let n = 0; n < count; n++)
    await world.put(Timer, { metadata: { name: `t${n}` }, spec: { label: 'a' } });
  await world.advance('1h');
  const writes = world.writes(ConfigMap).length;
  if (writes !== 61 * count) throw new Error(`${count} resources made ${writes} writes`);
}
