import { readFile } from 'node:fs/promises';
import { catchError, EMPTY, filter, mergeMap, Subscription } from 'rxjs';
import { KUBECONFIG_SECRET } from '../../src/reconcilers/kinds/member-cluster.ts';
import { Pod, timestamp } from '../../src/streams/index.ts';
import { startControlPlane } from '../../src/testing/index.ts';
import { clientFor } from './client.ts';
import { member } from './fleet.ts';

export const configMap = (name, namespace, data = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
  data,
});

export function deployment(name, namespace, image) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image }] } };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, namespace },
    spec: { replicas: 2, selector: { matchLabels: labels }, template },
  };
}

export function kubeconfigSecret(name, text, key = 'value') {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: `${name}-kubeconfig`, namespace: 'default' },
    data: { [key]: btoa(text) },
  };
}

export const reachableMember = (name, env = name) =>
  member(name, { env }, { annotations: { [KUBECONFIG_SECRET]: `default/${name}-kubeconfig` } });

/** A member cluster: a real API server and, by default, the real Deployment and ReplicaSet controllers. */
export async function startMember(
  name,
  options = { controllers: ['deployment-controller', 'replicaset-controller'] },
) {
  const plane = await startControlPlane(options);
  const kubelets = new Subscription();
  return {
    ...clientFor(plane.cluster),
    name,
    plane,
    kubeconfig: async (user = undefined, port = undefined) =>
      readFile(await plane.writeKubeconfig(user, port), 'utf8'),

    /** Makes it a member of the hub, with the label `env` set to its name. */
    async join(hub) {
      await hub.apply([kubeconfigSecret(name, await this.kubeconfig()), reachableMember(name)]);
    },

    /** There are no nodes, so this stands in for their kubelets: from now on, every pod is reported ready, or done if it runs once. */
    startPods() {
      const report = ({ metadata: { name, namespace }, spec }) => {
        const ready = { type: 'Ready', status: 'True', lastTransitionTime: timestamp(Date.now()) };
        const body = {
          status:
            spec.restartPolicy === 'Never'
              ? { phase: 'Succeeded' }
              : { phase: 'Running', conditions: [ready] },
        };
        return plane.cluster.api.request({
          verb: 'patch',
          kind: Pod,
          name,
          namespace,
          subresource: 'status',
          body,
        });
      };
      const pods$ = plane.cluster.watch(Pod).changes$.pipe(
        filter(({ after }) => after?.status.phase === 'Pending'),
        mergeMap(({ after }) => report(after).pipe(catchError(() => EMPTY))),
      );
      kubelets.add(pods$.subscribe());
    },

    stop: () => (kubelets.unsubscribe(), plane.stop()),
  };
}
