import { canUnshare } from '../../test/support/pod-network.ts';
import { obtainTool } from '../../test/support/tools.ts';
import { inNamespace } from '../support/namespace.ts';
import { atMost, figure, medians } from '../support/results.ts';

/** The pods of one Service are replaced, among 300 hosts with WebSockets open. */
export async function run({ scale, runs }) {
  const nginx = await obtainTool('nginx');
  if (!nginx || !canUnshare()) return [figure('deploy (needs nginx and network namespaces)', NaN)];
  const rows = [];
  for (const sizes of [
    { pods: 200, replaced: 200, step: 1 },
    { pods: 5000, replaced: 1000, step: 50 },
  ]) {
    const result = await medians(runs, () =>
      inNamespace('traffic-trial', { scenario: 'deploy', nginx, hosts: Math.ceil(300 * scale), ...sizes }),
    );
    rows.push(
      atMost(`${sizes.replaced} of ${sizes.pods} pods replaced: reloads`, result.reloads, 0, ''),
      atMost(`  Failed requests, of ${result.requests}`, result.failures, 0, ''),
      atMost('  Closed WebSockets', result.closed, 0, ''),
      atMost(
        `  Peak memory, against ${Math.round(result.restMb)} MB at rest`,
        result.peakMb / result.restMb,
        1.2,
      ),
      atMost('  Traffic follows a lone change', result.firstFollowMs, 1000, 'ms'),
      atMost('  Traffic follows a change that comes right after another', result.busyFollowMs, 1000, 'ms'),
      figure('  Traffic follows the first endpoint, right after the last one went', result.fromNoneMs, 'ms'),
    );
  }
  return rows;
}
