// One run of proxy, deploy or edge-at-rest. It is started in a network namespace, and sends its parent the result.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { Agent, createServer } from 'node:http';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Ingress, IngressClass } from '../../src/streams/index.ts';
import { startDaemon } from '../../src/testing/index.ts';
import { times } from '../../test/support/client.ts';
import { eventually } from '../../test/support/eventually.ts';
import {
  echoed,
  endpointSlice,
  ingressClass,
  loopbackNginx,
  route,
  serviceAt,
} from '../../test/support/nginx.ts';
import { startSandbox } from '../../test/support/sandbox.ts';
import { cleanEnv, WEIR } from '../../test/support/weir-process.ts';
import { enterTrial, podAt } from './namespace.ts';
import { treeUsageOf, usageOf } from './process.ts';
import { median } from './results.ts';
import { startTraefik } from './traefik.ts';
import { TYPICAL_ANNOTATIONS } from './typical.ts';

const { scenario, nginx, traefik, ...sizes } = enterTrial();
const client = await loopbackNginx();
const box = await startSandbox({ sections: ['nginx'], audit: false });
const PATIENT = { timeoutMs: 300_000, everyMs: 200 };
const site = (name, service = name, annotations = {}) =>
  route(name, `${name}.test`, [['Prefix', '/', service]], { annotations });

/** Its output is read and thrown away, as a container runtime would read it. */
async function withWeir(work) {
  const flags = [
    `--kubeconfig=${box.plane.kubeconfig}`,
    '--namespace=weir-system',
    '--http-address=127.0.0.1:8080',
    ...client.args,
  ];
  const weir = spawn(process.execPath, [WEIR, 'run', ...flags], {
    env: cleanEnv(),
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const closed = once(weir, 'close');
  weir.stdout.resume();
  try {
    await eventually(async () => (await fetch('http://127.0.0.1:8080/readyz')).ok, PATIENT);
    return await work(weir.pid);
  } finally {
    weir.kill();
    await closed;
  }
}

async function metric(name) {
  const lines = (await (await fetch('http://127.0.0.1:8080/metrics')).text()).split('\n');
  return lines
    .filter((line) => line.split(/[{ ]/)[0] === name)
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

async function startNginx(workers, http) {
  const folder = await mkdtemp(join(box.plane.folder, 'nginx-'));
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
    .map((use) => `${use}_temp_path ${use};`)
    .join(' ');
  await writeFile(
    join(folder, 'nginx.conf'),
    `user root; daemon off; pid pid; worker_processes ${workers}; events {} http { ${paths} access_log off; ${http} }`,
  );
  const { pid } = startDaemon(nginx, ['-p', folder, '-c', join(folder, 'nginx.conf'), '-e', 'stderr']);
  // The workers too.
  return { pid, stop: () => process.kill(-pid, 'SIGKILL') };
}

/** Every pod answers with its address, and echoes on an upgraded connection. */
function startPods(isGone = () => false) {
  const server = createServer(({ socket }, response) =>
    isGone(socket.localAddress) ? socket.destroy() : response.end(socket.localAddress),
  );
  server.on('upgrade', (_, socket) => {
    socket.write('HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n');
    socket.on('error', () => socket.destroy()).pipe(socket);
  });
  return once(server.listen(3000, '0.0.0.0'), 'listening');
}

async function proxy({ seconds }) {
  async function load(pid) {
    await eventually(async () => (await client.status('http://web.test')) === 200);
    const wrk = (duration) =>
      promisify(execFile)('wrk', [
        '-t1',
        '-c32',
        `-d${duration}s`,
        '-H',
        'Host: web.test',
        `http://127.0.0.1:${client.httpPort}/`,
      ]);
    await wrk(2);
    await sleep(1000);
    const [before, own] = [treeUsageOf(pid), usageOf(pid)];
    const { stdout } = await wrk(seconds);
    // The last lines of the access log are part of the cost.
    await sleep(1000);
    if (/Non-2xx/.test(stdout)) throw new Error(stdout);
    const cpuMs = treeUsageOf(pid).cpuMs - before.cpuMs;
    return {
      rate: (1000 * Number(/(\d+) requests in/.exec(stdout)[1])) / cpuMs,
      parentShare: (usageOf(pid).cpuMs - own.cpuMs) / cpuMs,
    };
  }
  const loadAndStop = (daemon) => load(daemon.pid).finally(() => daemon.stop());
  const pods = [podAt(0), podAt(1)];
  const backend = await startNginx(1, 'server { listen 3000; return 200 ok; }');
  try {
    await box.apply([...serviceAt('web', pods), site('web')]);
    const weir = await withWeir(load);
    await box.delete(IngressClass, 'nginx');
    await box.apply([ingressClass('nginx', 'k8s.io/ingress-nginx'), site('web', 'web', TYPICAL_ANNOTATIONS)]);
    await box.configure({ nginx: { ingressClass: 'nginx' } });
    const annotated = await withWeir(load);
    const plain = await loadAndStop(
      await startNginx(
        availableParallelism(),
        `upstream web { ${pods.map((pod) => `server ${pod}:3000;`).join(' ')} keepalive 64; }
         server { listen 127.0.0.1:${client.httpPort}; location / { proxy_pass http://web; proxy_set_header Host $host; } }`,
      ),
    );
    await box.delete(IngressClass, 'nginx');
    await box.apply(ingressClass('nginx', 'traefik.io/ingress-controller'));
    const peer = traefik && (await loadAndStop(startTraefik(traefik, box, client.httpPort)));
    await box.delete(IngressClass, 'nginx');
    await box.apply(ingressClass('nginx', 'k8s.io/ingress-nginx'));
    const annotatedPeer =
      traefik &&
      (await loadAndStop(startTraefik(traefik, box, client.httpPort, [], 'kubernetesIngressNGINX')));
    return {
      annotated: annotated.rate,
      annotatedTraefik: annotatedPeer?.rate,
      weir: weir.rate,
      nodeShare: weir.parentShare,
      plain: plain.rate,
      traefik: peer?.rate,
    };
  } finally {
    await backend.stop();
  }
}

/** Replaces the pods of one Service, `step` at a time. Each goes on answering for two seconds after it is removed. */
async function deploy({ hosts, pods, replaced, step }) {
  const goneAt = new Map();
  await startPods((pod) => goneAt.get(pod) < performance.now());
  const addresses = Array.from({ length: pods }, (_, index) => podAt(index));
  const slice = (number) =>
    endpointSlice('web', addresses.slice(number * 1000, (number + 1) * 1000), { name: `web-${number}` });
  await box.apply([
    serviceAt('web', [])[0],
    site('web'),
    ...serviceAt('other', [podAt(20_000)]),
    ...serviceAt('probe', [podAt(0)]),
    site('probe'),
  ]);
  await times(Math.ceil(pods / 1000), (number) => box.apply(slice(number)));
  await times(hosts, (index) => box.create(Ingress, site(`host-${index}`, 'other')));

  return withWeir(async (pid) => {
    const sockets = [];
    await times(hosts, async (index) =>
      sockets.push(await client.upgraded(index % 2 ? 'web.test' : `host-${index}.test`)),
    );
    let [requests, failures, isDone] = [0, 0, false];
    const agent = new Agent({ keepAlive: true });
    const traffic = times(4, async () => {
      for (; !isDone; await sleep(5), requests++)
        if ((await client.status('http://web.test', { agent }).catch(String)) !== 200) failures++;
    });
    await sleep(5000);
    const [rest, reloads] = [treeUsageOf(pid), await metric('nginx_ingress_controller_success')];
    let peakMb = 0;
    for (let first = 0; first < replaced; first += step) {
      const old = addresses.splice(
        first,
        step,
        ...Array.from({ length: step }, (_, index) => podAt(pods + first + index)),
      );
      await box.apply(slice(Math.floor(first / 1000)));
      for (const pod of old) goneAt.set(pod, performance.now() + 2000);
      await sleep(100);
      if (first % 10 === 0) peakMb = Math.max(peakMb, treeUsageOf(pid).pssMb);
    }
    // The first change finds the name at rest, and each later one finds it just answered, which is the worst case.
    const follows = [];
    for (let index = 1; index <= 5; index++) {
      await box.apply(endpointSlice('probe', [podAt(20_000 + index)]));
      const startedAt = performance.now();
      await eventually(
        async () => (await client.request('http://probe.test')).content === podAt(20_000 + index),
        { everyMs: 10 },
      );
      follows.push(performance.now() - startedAt);
    }
    await box.apply(endpointSlice('probe', []));
    await eventually(async () => (await client.status('http://probe.test')) === 503);
    await box.apply(endpointSlice('probe', [podAt(20_000)]));
    const emptyAt = performance.now();
    await eventually(async () => (await client.status('http://probe.test')) === 200, { everyMs: 10 });
    const fromNoneMs = performance.now() - emptyAt;
    isDone = true;
    await traffic;
    const open = await Promise.all(
      sockets.map(async (socket) => !socket.destroyed && (await echoed(socket)) === 'ping'),
    );
    for (const socket of sockets) socket.destroy();
    agent.destroy();
    return {
      reloads: (await metric('nginx_ingress_controller_success')) - reloads,
      closed: open.filter((isOpen) => !isOpen).length,
      requests,
      failures,
      restMb: rest.pssMb,
      peakMb,
      fromNoneMs,
      firstFollowMs: follows[0],
      busyFollowMs: median(follows.slice(1)),
    };
  });
}

async function atRest({ hosts, seconds }) {
  await startPods();
  await times(hosts, (index) =>
    box.apply([...serviceAt(`host-${index}`, [podAt(index)]), site(`host-${index}`)]),
  );
  return withWeir(async (pid) => {
    const statuses = [];
    await times(hosts, async (index) => statuses.push(await client.status(`http://host-${index}.test`)));
    // V8 compacts its heap a few times in the half minute after a busy start.
    await sleep(45_000);
    const [before, own] = [treeUsageOf(pid), usageOf(pid)];
    await sleep(seconds * 1000);
    const { cpuMs, pssMb } = treeUsageOf(pid);
    return {
      percent: (cpuMs - before.cpuMs) / (10 * seconds),
      ownPercent: (usageOf(pid).cpuMs - own.cpuMs) / (10 * seconds),
      pssMb,
      failures: statuses.filter((status) => status !== 200).length,
    };
  });
}

try {
  await box.apply(ingressClass());
  await box.configure({ nginx: {} });
  const result = await { proxy, deploy, atRest }[scenario](sizes);
  await new Promise((resolve) => process.send(result, resolve));
} finally {
  await box.stop();
}
process.exit();
