import { strictEqual } from 'node:assert';
import { filter, firstValueFrom, timeout } from 'rxjs';
import { MemberCluster } from '../../src/reconcilers/kinds/member-cluster.ts';
import { MAX_CLUSTERS } from '../../src/reconcilers/rollout/model/members.ts';
import { ConfigMap } from '../../src/streams/index.ts';
import { times } from '../../test/support/client.ts';
import { eventually } from '../../test/support/eventually.ts';
import {
  availableStatus,
  fleetObjects,
  isAwaitingAgent,
  member,
  reasonOf,
  schedule,
  stage,
} from '../../test/support/fleet.ts';
import { configMap, kubeconfigSecret, reachableMember, startMember } from '../../test/support/members.ts';
import { startSandbox } from '../../test/support/sandbox.ts';
import { startMemberProxy } from '../support/member-proxy.ts';
import { usageOf } from '../support/process.ts';
import { atMost, figure, median, medians } from '../support/results.ts';

async function timed(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export async function run(options) {
  const [few, many] = [100, 1000].map((count) => Math.min(Math.ceil(count * options.scale), MAX_CLUSTERS));
  const figures = await staged(options);
  const [small, large] = [await rolling(few, options), await rolling(many, options)];
  return [
    ...figures,
    figure(`RollingUpdate of ${few} clusters`, small.totalMs, 'ms'),
    figure(`RollingUpdate of ${many} clusters`, large.totalMs, 'ms'),
    figure('its CPU for each cluster', large.cpuMs / many, 'ms'),
    figure(`its CPU / that of ${few}`, large.cpuMs / small.cpuMs, 'x'),
    figure('its peak RSS', large.peakRssMb, 'MB'),
    atMost(`RollingUpdate of ${many} / of ${few}`, large.totalMs / small.totalMs, 12),
  ];
}

/** From an edit on the hub until it is available on every cluster, a quarter of them at a time. */
async function rolling(count, { runs }) {
  const objects = fleetObjects('shop', 'shop');
  const [box, target] = await Promise.all([
    startSandbox({ sections: ['placement'], crds: ['rollout'], audit: false }),
    startMember('all', {}),
  ]);
  const proxy = await startMemberProxy(target.plane, 'shop');
  const placement$ = box.plane.cluster.watch(objects.kinds.Placement).object$('shop/shop');
  async function release(index) {
    await box.apply(configMap('web', 'shop', { version: `${index}` }));
    const isDone = ({ status } = {}) =>
      status?.observedResourceIndex === `${index}` &&
      reasonOf(status, 'ResourcePlacementAvailable') === 'ResourceAvailable';
    await firstValueFrom(placement$.pipe(filter(isDone), timeout(600_000)));
  }
  try {
    await times(count, async (position) => {
      const name = `c${position}`;
      await target.namespace(name);
      await box.apply(kubeconfigSecret(name, await target.kubeconfig({ token: name }, proxy.port)));
      await box.create(MemberCluster, reachableMember(name));
    });
    await Promise.all([box.namespace('shop'), box.configure({ placement: {} })]);
    await box.apply([
      configMap('web', 'shop', { version: '0' }),
      objects.placement({ strategy: { type: 'RollingUpdate' } }),
    ]);
    const weir = await box.startWeir();
    await release(0);
    return await medians(runs, async (run) => {
      // Releases are far apart, so only the watches are open. A small fleet would otherwise save its TLS handshakes.
      await eventually(async () => (await proxy.connections()) <= count * 1.05, {
        timeoutMs: 120_000,
        everyMs: 250,
      });
      const { cpuMs } = usageOf(weir.pid);
      const totalMs = await timed(() => release(run + 1));
      const usage = usageOf(weir.pid);
      const delivered = await target.list(ConfigMap, { fieldSelector: 'metadata.name=web' });
      strictEqual(delivered.filter(({ data }) => data.version === `${run + 1}`).length, count);
      return { totalMs, cpuMs: usage.cpuMs - cpuMs, peakRssMb: usage.peakRssMb };
    });
  } finally {
    await box.stop();
    proxy.stop();
    await target.stop();
  }
}

/** One stage of clusters that are available at once, updated one at a time. */
async function staged({ scale, runs }) {
  const count = Math.min(Math.round(200 * scale), MAX_CLUSTERS);
  const names = Array.from({ length: count }, (_, position) => `c${String(position).padStart(4, '0')}`);
  const objects = fleetObjects('shop');
  const { Binding, Run } = objects.kinds;
  const box = await startSandbox({ sections: ['stagedUpdate'], crds: ['rollout'], audit: false });
  const bindings = box.plane.cluster.watch(Binding);
  const watching = bindings.state$.subscribe();

  async function measure(index) {
    const name = `run${index}`;
    const weir = await box.startWeir();
    await weir.settled();
    const { cpuMs } = usageOf(weir.pid);
    const startedAt = performance.now();
    await box.apply([objects.snapshot(`${index}`), objects.run(name, { resourceSnapshotIndex: `${index}` })]);

    const [gaps, smallWrites, statusWrites] = [[], [], []];
    let availableAt;
    for (const cluster of names) {
      const started$ = bindings.object$(`shop-${cluster}`).pipe(filter(isAwaitingAgent), timeout(60_000));
      const binding = await firstValueFrom(started$);
      if (availableAt) gaps.push(performance.now() - availableAt);
      smallWrites.push(
        await timed(() => box.patchStatus(Binding, binding.metadata.name, availableStatus(binding))),
      );
      availableAt = performance.now();
    }
    await eventually(async () => reasonOf((await box.get(Run, name)).status) === 'UpdateRunSucceeded');
    const totalMs = performance.now() - startedAt;
    const usage = usageOf(weir.pid);
    await weir.stop();

    // The write that records a slot, at the size that it has halfway through.
    const [finished] = (await box.get(Run, name)).status.stagesStatus;
    const clusters = finished.clusters.map((each, position) =>
      position < count / 2 ? each : { clusterName: each.clusterName },
    );
    for (let sample = 0; sample < 21; sample++) {
      const stagesStatus = [{ ...finished, clusters, stageName: `s${sample}` }];
      statusWrites.push(await timed(() => box.patchStatus(Run, name, { stagesStatus })));
    }
    const [gap, small, status] = [gaps, smallWrites, statusWrites].map(median);
    return { gap, small, status, totalMs, cpuMs: usage.cpuMs - cpuMs, peakRssMb: usage.peakRssMb };
  }

  try {
    await times(count, (position) => box.create(MemberCluster, member(names[position], { env: 'prod' })));
    await box.apply([objects.placement(), objects.strategy(stage('prod'))]);
    await schedule(box, objects, names);
    await box.configure({ stagedUpdate: {} });
    const { gap, small, status, totalMs, cpuMs, peakRssMb } = await medians(runs, measure);
    return [
      figure(`p50 from available to next started, of ${count} clusters`, gap, 'ms'),
      figure("one write of a binding's status", small, 'ms'),
      figure("one write of the run's status", status, 'ms'),
      figure('p50 / one write of a binding', gap / small, 'x'),
      atMost(
        "p50 / the three writes that it needs: the run's and two of a binding",
        gap / (status + 2 * small),
        1.1,
      ),
      figure('time', totalMs, 'ms'),
      figure('CPU for each cluster', cpuMs / count, 'ms'),
      figure('peak RSS', peakRssMb, 'MB'),
    ];
  } finally {
    watching.unsubscribe();
    await box.stop();
  }
}
