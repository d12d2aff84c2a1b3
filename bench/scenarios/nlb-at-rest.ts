import { nlbService, podSlice } from '../../test/support/alb-fixtures.ts';
import { times } from '../../test/support/client.ts';
import { addressesOf } from '../../test/support/fixtures.ts';
import { Service } from '../../src/streams/index.ts';
import { hasMoto, patiently, withAlbWorld } from '../support/alb-world.ts';
import { usageOf } from '../support/process.ts';
import { atMost, figure, medians } from '../support/results.ts';

/** Creates 200 Services with a load balancer each, then restarts Weir, which checks every one against AWS. */
export async function run({ scale, runs }) {
  if (!hasMoto()) return [figure('writes', NaN)];
  const count = Math.round(200 * scale);
  const result = await medians(runs, () =>
    withAlbWorld({ services: true }, (box, aws) => measure(box, aws, count), { audit: true }),
  );
  return [
    figure(`creating ${count} load balancers took`, result.createMs, 'ms'),
    figure('writes to create one', result.creates / count),
    figure('checking them after a restart took', result.restartMs, 'ms'),
    figure('reads to check one', result.reads / count),
    atMost('AWS writes at rest', result.awsWrites, 0, ''),
    atMost('Kubernetes writes at rest', result.kubeWrites, 0, ''),
    figure('CPU since the restart', result.cpuMs, 'ms'),
    figure('peak RSS', result.peakRssMb, 'MB'),
  ];
}

async function measure(box, aws, count) {
  await times(count, (n) =>
    box.apply([
      nlbService(`app-${n}`, {}, { allocateLoadBalancerNodePorts: false }),
      podSlice(`app-${n}`, { pod: `10.0.${100 + (n >> 8)}.${n & 255}` }),
    ]),
  );
  const converged = async () => {
    const startedAt = performance.now();
    const weir = await box.startWeir({ env: aws.env });
    await patiently(
      async () =>
        (await weir.reconciles('alb/services')) >= count && (await weir.reconciles('alb/targets')) >= count,
    );
    await patiently(() => weir.settled(1500));
    return { weir, ms: aws.calls.at(-1).at - startedAt };
  };
  const kubeWrites = async () =>
    (await box.writes()).filter(({ resource }) => resource !== 'weirconfigs').length;

  const first = await converged();
  await first.weir.stop();
  const served = (await box.list(Service)).filter(addressesOf).length;
  if (served !== count) throw new Error(`only ${served} Services have an address`);
  const before = { calls: aws.calls.length, creates: aws.writes().length, kubeWrites: await kubeWrites() };
  const second = await converged();
  return {
    createMs: first.ms,
    creates: before.creates,
    restartMs: second.ms,
    reads: aws.calls.length - before.calls,
    awsWrites: aws.writes(before.calls).length,
    kubeWrites: (await kubeWrites()) - before.kubeWrites,
    ...usageOf(second.weir.pid),
  };
}
