import { setTimeout as sleep } from 'node:timers/promises';
import { bestPeer, withIngresses } from '../support/ingress-world.ts';
import { atMost, figure, median } from '../support/results.ts';

const PROBES = 200;

/** From creating an Ingress until it has its status: alone, and while every other one waits for a new address. */
export function run({ scale, runs }) {
  const count = 10_000 * scale;
  return withIngresses(count, async (world, contenders) => {
    const results = await world.compare(contenders, runs, async (start) => {
      const contender = await start();
      const alone = [];
      for (let probe = 0; probe < PROBES; probe++) alone.push((await world.probe()).ms);

      const [{ done: begun }, { done }] = [await world.expectEdits(1), await world.expectEdits(count)];
      await world.changeAddress();
      await begun;
      // All are made while the backlog is still long, and do not wait for each other.
      const behind = await Promise.all(
        Array.from({ length: 15 }, (_, n) => sleep(n * 100 * Math.min(scale, 1)).then(world.probe)),
      );
      await done;
      await contender.stop();
      return { alone: median(alone), behind: median(behind.map(({ ms }) => ms)) };
    });
    const { weir } = results;
    return [
      ...Object.entries(results).flatMap(([name, { alone, behind }]) => [
        figure(`${name}: p50 alone`, alone, 'ms'),
        figure(`${name}: p50 behind the backlog`, behind, 'ms'),
      ]),
      atMost('alone, against the floor', weir.alone / results.floor?.alone, 1.25),
      figure(
        'behind the backlog, against the best TypeScript peer',
        weir.behind / bestPeer(results, 'behind'),
        'x',
      ),
      atMost(
        'behind the backlog, against controller-runtime',
        weir.behind / results['controller-runtime']?.behind,
        1,
      ),
    ];
  });
}
