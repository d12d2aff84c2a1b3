import { fileURLToPath } from 'node:url';
import { filter, firstValueFrom, take, toArray } from 'rxjs';
import { crdsOf, Deployment, installCrd, Namespace, Secret } from '../../src/streams/index.ts';
import { startControlPlane, TestClient } from '../../src/testing/index.ts';
import { times } from '../../test/support/client.ts';
import { eventually } from '../../test/support/eventually.ts';
import { serverMetrics } from '../../test/support/server-metrics.ts';
import { bundled } from '../support/contenders.ts';
import { buildGoPeer, launch } from '../support/process.ts';
import { atMost, figure, mediansOf } from '../support/results.ts';
import { Site, sitesProgram } from '../support/sites.ts';

const SITES = fileURLToPath(new URL('../support/sites.ts', import.meta.url));
const SITES_PER_SECRET = 100;
const PHASES = ['first sync', 'restart', 'Secret edit'];
const LOCAL = ['--http-address=127.0.0.1:0', '--debug-address=127.0.0.1:0', '--enable-leader-election=false'];

/** Sites that each own a Deployment, a Service and a ConfigMap. Each contender gets a new API server. */
export async function run({ scale, runs }) {
  const secrets = Math.ceil(20 * scale);
  const count = secrets * SITES_PER_SECRET;
  const goPeer = buildGoPeer();
  const operator = await bundled('sites', SITES);
  const contenders = {
    weir: (env) =>
      launch(process.execPath, [operator, 'run', ...LOCAL], { env: { ...env, SITES: `${count}` } }),
    ...(goPeer && {
      'controller-runtime': (env) => launch(goPeer, ['-job=owner', `-sites=${count}`], { env }),
    }),
  };

  const samples = { weir: [], 'controller-runtime': [] };
  for (let round = 0; round < runs; round++)
    for (const [name, start] of Object.entries(contenders)) samples[name].push(await measure(start, secrets));
  const [weir, peer] = Object.values(samples).map((each) => (each.length > 0 ? mediansOf(each) : {}));
  const total = (result, unit) => PHASES.reduce((sum, phase) => sum + result[`${phase}, ${unit}`], 0);
  return [
    ...Object.keys(weir).flatMap((label) => [
      figure(`${label}: weir`, weir[label]),
      figure(`${label}: controller-runtime`, peer[label] ?? NaN),
    ]),
    // Each start applies three children a Site and gets each Secret. The first also writes a status for each Site.
    atMost(
      'requests beyond the least',
      total(weir, 'requests') - (7 * count + 2 * secrets + SITES_PER_SECRET + 1),
      0,
      '',
    ),
    atMost('requests: weir / controller-runtime', total(weir, 'requests') / total(peer, 'requests'), 0.75),
    atMost('time: weir / controller-runtime', total(weir, 'ms') / total(peer, 'ms'), 1),
  ];
}

async function measure(start, secrets) {
  await using plane = await startControlPlane();
  const client = new TestClient(plane.cluster.api);
  await installCrd(plane.cluster, crdsOf(sitesProgram(0))[0]);
  await times(secrets, async (position) => {
    const namespace = `team-${position}`;
    await client.apply(Namespace, { metadata: { name: namespace } });
    await client.apply(Secret, { metadata: { namespace, name: 'keys' }, stringData: { token: 'a' } });
  });
  await times(secrets * SITES_PER_SECRET, (position) =>
    client.apply(Site, {
      metadata: { namespace: `team-${position % secrets}`, name: `site-${position}` },
      spec: { image: 'site:1', secretName: 'keys' },
    }),
  );

  const sample = {};
  let counted = await requestsAtRest(plane);
  async function record(phase, ms, ownRequests = 0) {
    const [before, after] = [counted, (counted = await requestsAtRest(plane))];
    Object.assign(sample, { [`${phase}, ms`]: ms, [`${phase}, requests`]: after - before - ownRequests });
  }

  const first = await start({ KUBECONFIG: plane.kubeconfig });
  await record('first sync', first.syncMs);
  await first.stop();
  const second = await start({ KUBECONFIG: plane.kubeconfig });
  await record('restart', second.syncMs);

  const deployments = plane.cluster.watch(Deployment, { namespace: 'team-0', metadataOnly: true });
  const rolled = firstValueFrom(
    deployments.changes$.pipe(
      filter(({ after }) => after?.metadata.generation === 2),
      take(SITES_PER_SECRET),
      toArray(),
    ),
  );
  await firstValueFrom(deployments.view$);
  const editedAt = performance.now();
  await client.patch(Secret, 'team-0/keys', { stringData: { token: 'b' } });
  await rolled;
  await record('Secret edit', performance.now() - editedAt, 1);
  const { cpuMs, peakRssMb } = second.usage();
  await second.stop();
  return { ...sample, 'CPU since the restart, ms': cpuMs, 'peak RSS, MB': peakRssMb };
}

/** The server's count of requests for single objects of the scenario's kinds, once it has stopped growing. */
async function requestsAtRest(plane) {
  const counts =
    /^apiserver_request_total.*resource="(sites|deployments|services|configmaps|secrets)".*verb="(?!LIST|WATCH)/;
  let last;
  const { total } = await eventually(
    async () => {
      const lines = (await serverMetrics(plane)).filter((line) => counts.test(line));
      const [before, now] = [
        last,
        (last = lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)),
      ];
      return before === now && { total: now };
    },
    { everyMs: 1000 },
  );
  return total;
}
