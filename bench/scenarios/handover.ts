import { setTimeout as sleep } from 'node:timers/promises';
import { filter, firstValueFrom } from 'rxjs';
import { Ingress, Lease } from '../../src/streams/index.ts';
import { only, withIngresses } from '../support/ingress-world.ts';
import { atMost, figure, median } from '../support/results.ts';

/** From SIGTERM to the leader until the standby has published the status of an Ingress made at that moment. */
export const run = ({ scale, runs }) =>
  withIngresses(10_000 * scale, async (world, contenders) => {
    const { box } = world;
    const writes = [];
    for (let n = 0; n < 200; n++) {
      const startedAt = performance.now();
      await box.patch(Ingress, 'default/site-0', { metadata: { annotations: { n: String(n) } } });
      writes.push(performance.now() - startedAt);
    }

    async function handOver(start, name, triesLeft = 5) {
      if (triesLeft === 0) throw new Error(`${name}'s leader keeps writing after SIGTERM`);
      const leader = await start({ elect: true });
      await world.probe();
      const standby = await start({ elect: true });
      await sleep(1000);
      const lease$ = box.plane.cluster
        .watch(Lease, { namespace: 'default' })
        .object$(`default/${name === 'weir' ? 'weir-default' : 'peer'}`);
      const watching = lease$.subscribe();
      const { spec } = await firstValueFrom(lease$);
      const when = (isSo) =>
        firstValueFrom(lease$.pipe(filter(({ spec: now }) => isSo(now.holderIdentity)))).then((lease) => ({
          lease,
          at: performance.now(),
        }));
      const released = when((holder) => holder !== spec.holderIdentity);
      const claimed = when((holder) => holder && holder !== spec.holderIdentity);

      const startedAt = performance.now();
      const stopped = leader.stop();
      const { ms, object } = await world.probe();
      const byStandby =
        Number(object.metadata.resourceVersion) > Number((await released).lease.metadata.resourceVersion);
      const [releasedMs, claimedMs] = [(await released).at - startedAt, (await claimed).at - startedAt];
      watching.unsubscribe();
      await Promise.all([stopped, standby.stop()]);
      // The leader may still have got to it, and then nothing was measured.
      return byStandby ? { ms, releasedMs, claimedMs } : handOver(start, name, triesLeft - 1);
    }

    const results = await world.compare(
      only(contenders, (name) => ['weir', 'controller-runtime'].includes(name)),
      runs,
      handOver,
    );
    return [
      figure('one API write', median(writes), 'ms'),
      ...Object.entries(results).map(([name, { ms }]) => figure(`${name}: time`, ms, 'ms')),
      figure('weir: until the Lease is released', results.weir.releasedMs, 'ms'),
      figure('weir: until the standby holds it', results.weir.claimedMs, 'ms'),
      atMost('against controller-runtime', results.weir.ms / results['controller-runtime']?.ms, 0.05),
    ];
  });
