import type { Command } from 'commander';
import {
  addRunFlags,
  crdFamilies,
  crdsOf,
  installCrd,
  runProgram,
  untilSignalled,
} from '../../streams/index.ts';
import { weir } from '../weir.ts';

export function addDevCommand(root: Command): void {
  addRunFlags(root.command('dev'), weir)
    .description('run on a throwaway etcd and kube-apiserver, until Ctrl-C')
    .action(async (flags: { kubeconfig?: string }) => {
      if (flags.kubeconfig)
        throw new Error('dev makes its own cluster: use weir run for the one in a kubeconfig');
      const { startControlPlane } = await import('../../testing/control-plane.ts');
      const interrupt = new AbortController();
      const signalled = untilSignalled().then(() => interrupt.abort(new Error('interrupted')));
      await using plane = await startControlPlane({ signal: interrupt.signal });
      await Promise.all(
        crdsOf(weir, [...crdFamilies(weir).keys()]).map((crd) => installCrd(plane.cluster, crd)),
      );
      await using running = await runProgram(weir, {
        httpAddress: '127.0.0.1:0',
        ...flags,
        kubeconfig: plane.kubeconfig,
      });
      console.error(`
Weir is running on a throwaway cluster, with every CRD installed. Ctrl-C removes it all.

  export KUBECONFIG=${plane.kubeconfig}
  ${plane.kubectl ?? 'kubectl'} get weirconfigs

  Live page: ${running.debugUrl ?? 'not served'}
  Metrics:   ${running.url}/metrics
`);
      await signalled;
    });
}
