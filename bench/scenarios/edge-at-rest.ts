import { canUnshare } from '../../test/support/pod-network.ts';
import { obtainTool } from '../../test/support/tools.ts';
import { inNamespace } from '../support/namespace.ts';
import { atMost, figure, medians } from '../support/results.ts';

/** Many hosts, each with a Service of its own, and no change. */
export async function run({ scale, runs }) {
  const nginx = await obtainTool('nginx');
  if (!nginx || !canUnshare()) return [figure('edge-at-rest (needs nginx and network namespaces)', NaN)];
  const hosts = Math.round(3000 * scale);
  const result = await medians(runs, () =>
    inNamespace('traffic-trial', { scenario: 'atRest', nginx, hosts, seconds: 30 }),
  );
  return [
    atMost(`Weir and NGINX with ${hosts} Services, of a core`, result.percent, 5, '%'),
    figure("Of that, Weir's own process", result.ownPercent, '%'),
    figure('Their memory', result.pssMb, 'MB'),
    atMost('Hosts that did not answer once it was ready', result.failures, 0, ''),
  ];
}
