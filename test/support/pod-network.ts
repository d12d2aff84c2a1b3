import { spawn, spawnSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync, existsSync, rmSync, watch } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { authority, certificate } from './certificates.ts';
import { clientOf } from './nginx.ts';
import { WORKERS } from './nginx-workers.ts';
import { toolPath } from './tools.ts';

export const PODS = Array.from({ length: 10 }, (_, index) => `192.0.2.${index + 1}`);

export const IPV6_POD = '2001:db8::1';
/** A Service may take it as its cluster IP. It answers as a pod does. */
export const CLUSTER_IP = '10.96.0.77';
/** Never answers. */
export const DEAD_POD = '198.51.100.9';

export const canUnshare = () => spawnSync('unshare', ['-rn', 'ip', 'link', 'set', 'lo', 'up']).status === 0;

/** For `describeWith`. No program is called "network namespaces", so the suite is then skipped by that name. */
export const podNetworkNeeds = () => ['nginx', 'nsenter', ...(canUnshare() ? [] : ['network namespaces'])];

/**
 * EndpointSlices refuse loopback addresses, so NGINX and the pods share a network namespace with no way out.
 * Each pod echoes requests as JSON: HTTP on 3000 (with WebSockets) and 3001, h2c on 3002, FastCGI on 3004, and HTTPS
 * on 3443. On 3003 it is an authentication service. See pod-servers.js.
 * Pass `args` to Weir, which stays outside.
 */
export async function startPodNetwork() {
  const folder = await mkdtemp(join(tmpdir(), 'weir-pods-'));
  const main = fileURLToPath(new URL('pod-network-main.js', import.meta.url));
  const child = spawn('unshare', ['-rn', process.execPath, main], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  const exited = once(child, 'exit');
  const [http, https, ...extra] = [8000, 8443, 8001, 8444].map((port) => ({
    port,
    socketPath: join(folder, `${port}.sock`),
  }));
  const root = authority('pods');
  const { chain, key } = certificate('pod', {
    hosts: ['pod', 'secure.default.svc'],
    issuer: authority('issuer', { issuer: root }),
  });
  const tls = { cert: chain.slice(0, -1).join(''), key };
  child.send({ pods: [...PODS, IPV6_POD, CLUSTER_IP], relays: [http, https, ...extra], tls });
  await Promise.race([
    once(child, 'message'),
    exited.then(() => Promise.reject(new Error('no pod network'))),
  ]);

  const binary = join(folder, 'nginx');
  const enter = `nsenter --target ${child.pid} --user --net --preserve-credentials`;
  const script = [
    '#!/bin/sh',
    'if [ "$1" = -p ]; then',
    `  grep '^resolver ' nginx.conf > '${folder}/new' && mv '${folder}/new' '${folder}/resolvers'`,
    `  while [ -e '${folder}/resolvers' ]; do sleep 0.05; done`,
    'fi',
    `exec ${enter} '${toolPath('nginx')}' "$@"`,
  ];
  await writeFile(binary, script.join('\n'), { mode: 0o700 });
  const relay = relayLookups(child, folder);
  return {
    ...clientOf({ socketPath: http.socketPath }, { socketPath: https.socketPath }),
    /** For ports 8001 and 8444. */
    extra: clientOf(...extra.map(({ socketPath }) => ({ socketPath }))),
    /** Its intermediate issued the pods' certificate. */
    podAuthority: root,
    folder,
    sockets: { http: http.socketPath, https: https.socketPath },
    args: [
      `--nginx-binary=${binary}`,
      '--nginx-http-address=127.0.0.1:8000',
      '--nginx-https-address=127.0.0.1:8443',
      '--nginx-shutdown-delay=0s',
      `--nginx-workers=${WORKERS}`,
    ],
    /** Resolves when a pod next holds a request back for its X-Delay header. */
    delaying: () =>
      new Promise((resolve) => child.on('message', (message) => message === 'delaying' && resolve())),
    async stop() {
      relay.stop();
      child.kill();
      await exited;
      await rm(folder, { recursive: true, force: true });
    },
  };
}

/** Carries NGINX's lookups out to Weir's resolver. NGINX's start waits until the file that names its ports is removed. */
function relayLookups(child, folder) {
  const file = join(folder, 'resolvers');
  const [known, open] = [new Set(), []];
  let missing = 0;
  const watcher = watch(folder, () => {
    if (missing > 0 || !existsSync(file)) return;
    for (const [, port] of readFileSync(file, 'utf8').matchAll(/127\.0\.0\.1:(\d+)/g)) {
      if (known.has(port)) continue;
      known.add(port);
      missing += 2;
      child.send({ resolverPort: Number(port) });
    }
    if (missing === 0) rmSync(file);
  });
  child.on('message', ({ resolverPort }, inner) => {
    if (!resolverPort) return;
    open.push(inner);
    const outers = new Map();
    inner.on('message', (query, { port }) => {
      const outer = outers.getOrInsertComputed(port, () => {
        open.push(createSocket('udp4').on('message', (answer) => inner.send(answer, port, '127.0.0.1')));
        return open.at(-1);
      });
      outer.send(query, resolverPort, '127.0.0.1');
    });
    inner.on('connection', (client) => {
      const server = connect(resolverPort, '127.0.0.1');
      for (const socket of [client, server]) socket.on('error', () => (client.destroy(), server.destroy()));
      client.pipe(server).pipe(client);
    });
    if (--missing === 0) rmSync(file);
  });
  return { stop: () => [watcher, ...open].forEach((each) => each.close()) };
}
