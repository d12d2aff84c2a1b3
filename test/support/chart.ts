import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { toolPath } from './tools.ts';

const CHART = fileURLToPath(new URL('../../deploy/chart', import.meta.url));

/** Runs a Helm command on the chart, as the release `weir`, and returns what it prints. */
export async function helm({ kubeconfig, folder, chart: path = CHART }, command, values = {}, ...args) {
  const chart =
    command === 'uninstall'
      ? []
      : [path, '--values=-', ...(command === 'template' ? ['--kube-version=1.34.0'] : [])];
  const env = { KUBECONFIG: kubeconfig, HOME: folder };
  const running = promisify(execFile)(
    toolPath('helm'),
    [command, 'weir', ...chart, '--namespace=weir-system', ...args],
    { env },
  );
  running.child.stdin.on('error', () => {}).end(JSON.stringify(values));
  const { stdout, stderr } = await running;
  return command === 'template' ? stdout : stdout + stderr;
}
