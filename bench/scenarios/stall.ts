import { startProxy } from '../../test/support/proxy.ts';
import { withIngresses } from '../support/ingress-world.ts';
import { atMost } from '../support/results.ts';

/** From the moment when every open connection goes silent until a new Ingress has its status. */
export const run = ({ scale, runs }) =>
  withIngresses(100 * scale, async (world) => {
    const proxy = await startProxy(world.box.plane.port);
    const seconds = [];
    try {
      for (let round = 0; round < runs; round++) {
        const weir = await world.box.startWeir({ port: proxy.port, user: await world.administrator() });
        // The watch that shows a stall has then only just begun, which is the worst case.
        await weir.settled();
        proxy.stall();
        seconds.push((await world.probe()).ms / 1000);
        await weir.stop();
      }
    } finally {
      await proxy.stop();
    }
    return [atMost('the longest', Math.max(...seconds), 15, 's')];
  });
