import { bestPeer, withIngresses } from '../support/ingress-world.ts';
import { atLeast, atMost, figure } from '../support/results.ts';

/** From one change of address until every Ingress has it. */
export function run({ scale, runs }) {
  const count = 10_000 * scale;
  return withIngresses(count, async (world, contenders) => {
    const results = await world.compare(contenders, runs, async (start) => {
      const contender = await start();
      await world.probe();
      const [before, { cpuMs }] = [await world.statusWrites(), contender.usage()];
      const { done } = await world.expectEdits(count);
      const startedAt = performance.now();
      await world.changeAddress();
      await done;
      const ms = performance.now() - startedAt;
      const [after, usage] = [await world.statusWrites(), contender.usage()];
      await contender.stop();
      return {
        ms,
        cpuMs: usage.cpuMs - cpuMs,
        peakRssMb: usage.peakRssMb,
        writes: after.writes - before.writes,
        conflicts: after.conflicts - before.conflicts,
      };
    });
    const { weir } = results;
    return [
      ...Object.entries(results).flatMap(([name, { ms, cpuMs, peakRssMb }]) => [
        figure(`${name}: writes a second`, (count * 1000) / ms),
        figure(`${name}: CPU a write`, cpuMs / count, 'ms'),
        figure(`${name}: peak RSS`, peakRssMb, 'MB'),
      ]),
      figure('weir: time', weir.ms, 'ms'),
      atLeast('rate against the best TypeScript peer', bestPeer(results, 'ms') / weir.ms, 2),
      atMost('time against the floor', weir.ms / results.floor?.ms, 1.1),
      atMost('time against controller-runtime', weir.ms / results['controller-runtime']?.ms, 1),
      atMost('writes an object', weir.writes / count, 1, ''),
      atMost('conflicts', weir.conflicts, 0, ''),
    ];
  });
}
