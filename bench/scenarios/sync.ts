import { setTimeout as sleep } from 'node:timers/promises';
import { bestPeer, withIngresses } from '../support/ingress-world.ts';
import { atMost, figure } from '../support/results.ts';

/** From starting the process until its caches have synced. */
export const run = ({ scale, runs }) =>
  withIngresses(10_000 * scale, async (world, contenders) => {
    const results = await world.compare(contenders, runs, async (start) => {
      const contender = await start();
      // The first pass over the objects counts towards the peak.
      await sleep(1000);
      const { peakRssMb, cpuMs } = contender.usage();
      await contender.stop();
      return { ms: contender.syncMs, peakRssMb, cpuMs };
    });
    return [
      ...Object.entries(results).flatMap(([name, { ms, peakRssMb, cpuMs }]) => [
        figure(`${name}: time`, ms, 'ms'),
        figure(`${name}: CPU`, cpuMs, 'ms'),
        figure(`${name}: peak RSS`, peakRssMb, 'MB'),
      ]),
      atMost(
        'peak RSS against the best TypeScript peer',
        results.weir.peakRssMb / bestPeer(results, 'peakRssMb'),
        0.5,
      ),
      atMost('time against the floor', results.weir.ms / results.floor?.ms, 1.2),
      atMost('time against controller-runtime', results.weir.ms / results['controller-runtime']?.ms, 1.25),
    ];
  });
