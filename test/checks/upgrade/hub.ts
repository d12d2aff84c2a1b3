import { Deployment } from '../../../src/streams/index.ts';
import { startControlPlane } from '../../../src/testing/index.ts';
import { helm } from '../../support/chart.ts';
import { clientFor } from '../../support/client.ts';
import { tokenFor } from '../../support/sandbox.ts';
import { runWeir, spawnWeir } from '../../support/weir-process.ts';

/** A cluster with nothing of Weir's on it. A `build` has the `script` of the command and the folder of the `chart`. */
export async function startHub(cleanup) {
  const plane = await startControlPlane();
  cleanup.defer(() => plane.stop());
  const client = clientFor(plane.cluster);
  await client.namespace('weir-system');

  return {
    ...client,
    plane,
    helm: ({ chart }, ...args) => helm({ ...plane, chart }, ...args),

    /** Runs a command as the administrator, and returns what it prints. */
    async weir({ script }, ...args) {
      const { code, stdout, stderr } = await runWeir(args, { KUBECONFIG: plane.kubeconfig }, script);
      if (code !== 0) throw new Error(`weir ${args.join(' ')} ended with ${code}:\n${stdout}${stderr}`);
      return stdout;
    },

    /** The report of today's `weir check`, whether or not it passes. */
    async check(...args) {
      const { stdout, stderr } = await runWeir(['check', '-o', 'json', ...args], {
        KUBECONFIG: plane.kubeconfig,
      });
      if (!stdout) throw new Error(`weir check failed: ${stderr}`);
      return JSON.parse(stdout);
    },

    /** There are no nodes, so this runs what a pod of the chart's Deployment would, as its service account. */
    async startPod({ script }, name, { args = [], env = {} }) {
      const { spec } = (await client.get(Deployment, `weir-system/${name}`)).spec.template;
      const kubeconfig = await plane.writeKubeconfig({
        token: await tokenFor(plane, spec.serviceAccountName),
      });
      const pod = await spawnWeir(
        [...spec.containers[0].args.slice(1), '--kubeconfig', kubeconfig, ...args],
        { POD_NAMESPACE: 'weir-system', ...env },
        [],
        script,
      );
      cleanup.defer(() => pod.stop());
      return pod;
    },
  };
}
