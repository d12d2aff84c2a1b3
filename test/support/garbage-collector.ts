import { startDaemon } from '../../src/testing/index.ts';
import { toolPath } from './tools.ts';

/** The real garbage collector. Start it once the CRDs are installed, as it looks for new kinds only every 30 seconds. */
export function startGarbageCollector({ kubeconfig }) {
  return startDaemon(toolPath('kube-controller-manager'), [
    `--kubeconfig=${kubeconfig}`,
    '--controllers=garbage-collector-controller',
    '--leader-elect=false',
    '--secure-port=0',
    '--kube-api-qps=500',
  ]);
}
