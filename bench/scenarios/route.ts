import { canUnshare } from '../../test/support/pod-network.ts';
import { obtainTool } from '../../test/support/tools.ts';
import { inNamespace } from '../support/namespace.ts';
import { atMost, figure, mediansOf } from '../support/results.ts';

/** A new Ingress to its first 200, among many. */
export async function run({ scale, runs, isAnnotated = false, isDistinct = false }) {
  const [nginx, traefik] = [await obtainTool('nginx'), await obtainTool('traefik')];
  if (!nginx || !canUnshare()) return [figure('route (needs nginx and network namespaces)', NaN)];
  if (!traefik) console.log('SKIP Traefik (needs traefik)');
  const count = Math.round(3000 * scale);
  const samples = [];
  for (let run = 0; run < runs; run++)
    samples.push(await inNamespace('route-trial', { count, nginx, traefik, isAnnotated, isDistinct }));

  const of = (contender) => (samples[0][contender] ? mediansOf(samples.map((each) => each[contender])) : {});
  const [weir, peer, eager] = ['weir', 'traefik', 'eagerTraefik'].map(of);
  const failures = samples.reduce((sum, sample) => sum + sample.weir.failures, 0);
  return [
    figure(`Start to ready, with ${count} Ingresses`, weir.readyMs, 'ms'),
    figure('Peak RSS, without NGINX', weir.peakRssMb, 'MB'),
    figure('A lone change: Weir', weir.loneMs, 'ms'),
    figure('A lone change: Weir, to a Service that is new to NGINX', weir.newServiceMs, 'ms'),
    figure('A lone change: a bare NGINX reload', weir.bareMs, 'ms'),
    figure('A lone change: Traefik', peer.loneMs, 'ms'),
    figure('A lone change: Traefik, with its throttle off', eager.loneMs, 'ms'),
    figure('Changes 200 ms apart: Weir', weir.busyMs, 'ms'),
    figure('Changes 200 ms apart: Traefik', peer.busyMs, 'ms'),
    figure('Changes 200 ms apart: Traefik, with its throttle off', eager.busyMs, 'ms'),
    atMost('A lone change, against a bare reload', weir.loneMs / weir.bareMs, 1.25),
    figure('A lone change, against Traefik', weir.loneMs / peer.loneMs, 'x'),
    atMost('Changes 200 ms apart, against Traefik', weir.busyMs / peer.busyMs, 0.5),
    atMost('A lone change, against Traefik with its throttle off', weir.loneMs / eager.loneMs, 1),
    atMost('Changes 200 ms apart, against Traefik with its throttle off', weir.busyMs / eager.busyMs, 1),
    figure('Requests to other hosts meanwhile', weir.requests),
    atMost('Of those, failed in all runs', failures, 0, ''),
  ].filter(({ value }) => !(isAnnotated || isDistinct) || Number.isFinite(value));
}
