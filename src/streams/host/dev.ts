import { startControlPlane } from '../control-plane/control-plane.ts';
import { crdsOf, installCrd } from './crds.ts';
import type { Program } from './program.ts';
import { runProgram } from './run.ts';

/** What `dev` does: runs a program, webhooks and all, on a throwaway cluster until `signalled`. */
export async function runOnThrowawayCluster(
  program: Program,
  flags: { kubeconfig?: string; onlyNamespace?: string },
  signalled: Promise<void>,
): Promise<void> {
  const { name } = program;
  if (flags.kubeconfig)
    throw new Error(`dev makes its own cluster: use ${name} run for the one in a kubeconfig`);
  const interrupt = new AbortController();
  void signalled.then(() => interrupt.abort(new Error('interrupted')));
  await using plane = await startControlPlane({ signal: interrupt.signal });
  const crds = crdsOf(program, undefined, { isNamespaced: flags.onlyNamespace !== undefined });
  await Promise.all(crds.map((crd) => installCrd(plane.cluster, crd)));
  const local = { httpAddress: '127.0.0.1:0', webhookAddress: '127.0.0.1:0', webhookHost: '127.0.0.1' };
  await using running = await runProgram(program, { ...local, ...flags, kubeconfig: plane.kubeconfig });
  console.error(`
${name} is running on a throwaway cluster, with every CRD installed. Ctrl-C removes it all.

  export KUBECONFIG=${plane.kubeconfig}
  ${plane.kubectl ?? 'kubectl'} get ${crds[0]?.spec.names.plural ?? 'namespaces'}

  Live page: ${running.debugUrl ?? 'not served'}
  Metrics:   ${running.url}/metrics
`);
  await signalled;
}
