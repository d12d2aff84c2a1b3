// One run of the route scenario. It is started in a network namespace of its own, and sends its parent the result.
import { once } from 'node:events';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { Agent, createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Ingress, IngressClass } from '../../src/streams/index.ts';
import { startDaemon } from '../../src/testing/index.ts';
import { times } from '../../test/support/client.ts';
import { eventually } from '../../test/support/eventually.ts';
import { ingressClass, loopbackNginx, route, serviceAt } from '../../test/support/nginx.ts';
import { startSandbox } from '../../test/support/sandbox.ts';
import { enterTrial, podAt } from './namespace.ts';
import { usageOf } from './process.ts';
import { median } from './results.ts';
import { startTraefik } from './traefik.ts';
import { TYPICAL_ANNOTATIONS } from './typical.ts';

const SAMPLES = 9;
const PODS = Array.from({ length: 100 }, (_, index) => podAt(index));
const { count, nginx, traefik, isAnnotated, isDistinct } = enterTrial();
const services = isDistinct ? count : PODS.length;

await Promise.all(
  PODS.map((pod) => once(createServer((_, response) => response.end('ok')).listen(3000, pod), 'listening')),
);
const client = await loopbackNginx();
const box = await startSandbox({ sections: ['nginx'], audit: false });

const create = (name, index = 0) =>
  box.create(
    Ingress,
    route(name, `${name}.test`, [['Prefix', '/', `web-${index % services}`]], {
      annotations: isAnnotated ? TYPICAL_ANNOTATIONS : {},
    }),
  );
const served = (name, by = client) =>
  eventually(async () => (await by.status(`http://${name}.test`)) === 200, {
    everyMs: 5,
    timeoutMs: 300_000,
  });

async function timeOne(name, add = create, by = client) {
  const startedAt = performance.now();
  await add(name);
  await served(name, by);
  return performance.now() - startedAt;
}

/**
 * `quietMs` outlasts whatever the contender still does after a change. The changes of `bare` alternate with the
 * lone ones, so that both meet the same machine.
 */
async function measure(quietMs, bare = undefined) {
  let [requests, failures, isDone] = [0, 0, false];
  const agents = [false, new Agent({ keepAlive: true })];
  const traffic = times(agents.length, async (index) => {
    for (; !isDone; await sleep(20)) {
      const url = `http://old-${requests++ % count}.test`;
      if ((await client.status(url, { agent: agents[index] }).catch(String)) !== 200) failures++;
    }
  });

  const [lone, reloads, busy] = [[], [], []];
  const afterQuiet = (...args) => sleep(quietMs).then(() => timeOne(...args));
  for (let index = 0; index < SAMPLES; index++) {
    lone.push(await afterQuiet(`new-${index}`));
    if (bare) reloads.push(await afterQuiet(`new-${index}`, bare.add, bare.client));
  }
  await sleep(quietMs);
  for (; busy.length < SAMPLES; await sleep(200)) busy.push(timeOne(`new-${SAMPLES + busy.length}`));
  const busyMs = median(await Promise.all(busy));
  isDone = true;
  await traffic;
  await times(2 * SAMPLES, (index) => box.delete(Ingress, `default/new-${index}`));
  return { loneMs: median(lone), ...(bare && { bareMs: median(reloads) }), busyMs, requests, failures };
}

async function timeNewServices() {
  const names = ['a', 'b', 'c'].map((name) => `fresh-${name}`);
  const samples = [];
  for (const name of names) {
    await box.apply(serviceAt(name, [PODS[0]]));
    await sleep(2000);
    samples.push(
      await timeOne(name, () => box.create(Ingress, route(name, `${name}.test`, [['Prefix', '/', name]]))),
    );
  }
  for (const name of names) await box.delete(Ingress, `default/${name}`);
  return median(samples);
}

async function withWeir() {
  const startedAt = performance.now();
  const weir = await box.startWeir({ args: client.args, env: { TMPDIR: box.plane.folder } });
  await eventually(weir.ready, { timeoutMs: 300_000 });
  const readyMs = performance.now() - startedAt;
  await weir.settled();
  const folder = (await readdir(box.plane.folder)).find((name) => name.startsWith('weir-nginx-'));
  const bare = await startBareNginx(await readFile(join(box.plane.folder, folder, 'nginx.conf'), 'utf8'));
  try {
    await served('old-0', bare.client);
    return {
      ...(await measure(1000, bare)),
      newServiceMs: await timeNewServices(),
      readyMs,
      peakRssMb: usageOf(weir.pid).peakRssMb,
    };
  } finally {
    bare.stop();
    await weir.stop();
  }
}

/** Weir's own configuration on other ports. A change names one more host beside `old-0`, as Weir's does, and sends SIGHUP. */
async function startBareNginx(config) {
  const { folder } = box.plane;
  const file = join(folder, 'nginx.conf');
  const own = await loopbackNginx();
  let text = config
    .replaceAll(/listen unix:(\w+\.sock)/g, (_, name) => `listen unix:${join(folder, name)}`)
    .replaceAll(client.flags.nginxHttpAddress, own.flags.nginxHttpAddress)
    .replaceAll(client.flags.nginxHttpsAddress, own.flags.nginxHttpsAddress);
  await writeFile(file, text);
  const { pid } = startDaemon(nginx, ['-p', folder, '-c', file, '-e', 'stderr']);
  return {
    client: own,
    async add(name) {
      text = text.replace(/^.*old-0\.test.*\n/gm, (line) => line + line.replaceAll('old-0', name));
      await writeFile(file, text);
      process.kill(pid, 'SIGHUP');
    },
    // The workers too.
    stop: () => process.kill(-pid, 'SIGKILL'),
  };
}

async function withTraefik(quietMs, ...args) {
  const daemon = startTraefik(
    traefik,
    box,
    client.httpPort,
    args,
    isAnnotated ? 'kubernetesIngressNGINX' : undefined,
  );
  try {
    await served(`old-${count - 1}`);
    return await measure(quietMs);
  } finally {
    await daemon.stop();
  }
}

try {
  await box.apply(ingressClass());
  await times(services, (index) => box.apply(serviceAt(`web-${index}`, [PODS[index % PODS.length]])));
  await times(count, (index) => create(`old-${index}`, index));
  await box.configure({ nginx: {} });
  const result = { weir: await withWeir() };
  if (traefik) {
    await box.delete(IngressClass, 'nginx');
    await box.apply(
      ingressClass('nginx', isAnnotated ? 'k8s.io/ingress-nginx' : 'traefik.io/ingress-controller'),
    );
    if (!isAnnotated && !isDistinct) result.traefik = await withTraefik(3000);
    result.eagerTraefik = await withTraefik(1000, '--providers.providersThrottleDuration=0s');
  }
  await new Promise((resolve) => process.send(result, resolve));
} finally {
  await box.stop();
}
process.exit();
