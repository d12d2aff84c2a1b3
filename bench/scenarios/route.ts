import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { canUnshare } from '../../test/support/pod-network.ts';
import { obtainTool } from '../../test/support/tools.ts';
import { atMost, figure, mediansOf } from '../support/results.ts';

/** A new Ingress to its first 200, among many. */
export async function run({ scale, runs }) {
  const [nginx, traefik] = [await obtainTool('nginx'), await obtainTool('traefik')];
  if (!nginx || !canUnshare()) return [figure('route (needs nginx and network namespaces)', NaN)];
  if (!traefik) console.log('SKIP Traefik (needs traefik)');
  const count = Math.round(3000 * scale);
  const samples = [];
  for (let run = 0; run < runs; run++) samples.push(await inNamespace({ count, nginx, traefik }));

  const of = (contender) => (samples[0][contender] ? mediansOf(samples.map((each) => each[contender])) : {});
  const [weir, peer, eager] = ['weir', 'traefik', 'eagerTraefik'].map(of);
  const failures = samples.reduce((sum, sample) => sum + sample.weir.failures, 0);
  return [
    figure(`Start to ready, with ${count} Ingresses`, weir.readyMs, 'ms'),
    figure('Peak RSS, without NGINX', weir.peakRssMb, 'MB'),
    figure('A lone change: Weir', weir.loneMs, 'ms'),
    figure('A lone change: a bare NGINX reload', weir.bareMs, 'ms'),
    figure('A lone change: Traefik', peer.loneMs, 'ms'),
    figure('Changes 200 ms apart: Weir', weir.busyMs, 'ms'),
    figure('Changes 200 ms apart: Traefik', peer.busyMs, 'ms'),
    figure('Changes 200 ms apart: Traefik, with its throttle off', eager.busyMs, 'ms'),
    atMost('A lone change, against a bare reload', weir.loneMs / weir.bareMs, 1.25),
    figure('A lone change, against Traefik', weir.loneMs / peer.loneMs, 'x'),
    atMost('Changes 200 ms apart, against Traefik', weir.busyMs / peer.busyMs, 0.5),
    figure('Requests to other hosts meanwhile', weir.requests),
    atMost('Of those, failed in all runs', failures, 0, ''),
  ];
}

/** EndpointSlices refuse loopback addresses, so the whole trial runs in a network namespace with no way out. */
async function inNamespace(options) {
  const trial = fileURLToPath(new URL('../support/route-trial.ts', import.meta.url));
  const child = spawn('unshare', ['-rn', process.execPath, trial, JSON.stringify(options)], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  let result;
  child.on('message', (message) => (result = message));
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error(`the route trial ended with ${code}`);
  return result;
}
