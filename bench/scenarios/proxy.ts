import { findProgram } from '../../src/testing/index.ts';
import { canUnshare } from '../../test/support/pod-network.ts';
import { obtainTool } from '../../test/support/tools.ts';
import { inNamespace } from '../support/namespace.ts';
import { atLeast, figure, medians } from '../support/results.ts';

/** Small keep-alive requests through one host. The cost is the CPU time of all the contender's processes. */
export async function run({ scale, runs }) {
  const [nginx, traefik] = [await obtainTool('nginx'), await obtainTool('traefik')];
  if (!nginx || !findProgram('wrk') || !canUnshare())
    return [figure('proxy (needs nginx, wrk and network namespaces)', NaN)];
  const result = await medians(runs, () =>
    inNamespace('traffic-trial', { scenario: 'proxy', nginx, traefik, seconds: Math.ceil(8 * scale) }),
  );
  return [
    figure('Requests a CPU second: Weir, with its access log and metrics', result.weir),
    figure("Of that CPU time, Weir's own process", 100 * result.nodeShare, '%'),
    figure('Requests a CPU second: a plain nginx.conf that logs nothing', result.plain),
    figure('Requests a CPU second: Traefik', result.traefik),
    atLeast('Against the plain nginx.conf', result.weir / result.plain, 0.6),
    atLeast('Against Traefik', result.weir / result.traefik, 2.5),
    figure('With typical annotations on a class of ingress-nginx: Weir', result.annotated),
    figure('The same: Traefik, with its provider for them', result.annotatedTraefik),
    atLeast('  Against the plain nginx.conf', result.annotated / result.plain, 0.6),
    atLeast('  Against Traefik', result.annotated / result.annotatedTraefik, 2.5),
  ];
}
