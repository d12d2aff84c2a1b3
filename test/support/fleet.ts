import { catchError, EMPTY, filter, mergeMap } from 'rxjs';
import { MemberCluster } from '../../src/reconcilers/kinds/member-cluster.ts';
import { isCurrentlyTrue } from '../../src/reconcilers/rollout/model/conditions.ts';
import { clusterKinds, namespacedKinds } from '../../src/reconcilers/rollout/model/kinds.ts';
import { apiVersionOf, findCondition, keyOf } from '../../src/streams/index.ts';

export const PARENT = 'kubernetes-fleet.io/parent-CRP';
export const APPROVAL = { type: 'Approval' };
export const timedWait = (waitTime) => ({ type: 'TimedWait', waitTime });

export const kindsIn = (namespace) => (namespace ? namespacedKinds : clusterKinds);

export function condition(type, observedGeneration = 1, status = 'True', message = '') {
  return {
    type,
    status,
    reason: type,
    message,
    observedGeneration,
    lastTransitionTime: '2020-01-01T00:00:00Z',
  };
}

export const reasonOf = (target, type = 'Progressing') => findCondition(target?.conditions, type)?.reason;
export const messageOf = (target, type = 'Progressing') => findCondition(target?.conditions, type)?.message;

const typed = (kind, metadata, fields) => ({
  apiVersion: apiVersionOf(kind),
  kind: kind.kind,
  metadata,
  ...fields,
});

export function member(name, labels = {}, { annotations = undefined, taints = undefined } = {}) {
  const identity = { kind: 'ServiceAccount', name, namespace: 'fleet-system' };
  return typed(MemberCluster, { name, labels, annotations }, { spec: { identity, taints } });
}

/** A stage of the clusters whose label `env` is its name. */
export const stage = (name, fields = {}) => ({
  name,
  labelSelector: { matchLabels: { env: name } },
  ...fields,
});

/** Builds the objects of one placement, whose strategy has the same name. With a namespace, they are of the namespaced kinds. */
export function fleetObjects(name, namespace = undefined) {
  const kinds = kindsIn(namespace);
  const child = (suffix, labels = {}, annotations = undefined) => ({
    name: `${name}-${suffix}`,
    namespace,
    labels: { [PARENT]: name, ...labels },
    annotations,
  });
  const latest = { 'kubernetes-fleet.io/is-latest-snapshot': 'true' };
  const selector = namespace ? { kind: 'ConfigMap' } : { kind: 'Namespace', name };
  return {
    kinds,
    placement: (spec = {}) =>
      typed(
        kinds.Placement,
        { name, namespace },
        {
          spec: {
            resourceSelectors: [{ group: '', version: 'v1', ...selector }],
            ...spec,
            strategy: { type: 'External', ...spec.strategy },
          },
        },
      ),
    strategy: (...stages) => typed(kinds.Strategy, { name, namespace }, { spec: { stages } }),
    run: (run, spec = {}) =>
      typed(
        kinds.Run,
        { name: run, namespace },
        {
          spec: { placementName: name, stagedRolloutStrategyName: name, state: 'Run', ...spec },
        },
      ),
    policy: (index = '0', policy = undefined, annotations = undefined) =>
      typed(
        kinds.PolicySnapshot,
        child(index, { ...latest, 'kubernetes-fleet.io/policy-index': index }, annotations),
        {
          spec: { policy, policyHash: 'aGFzaA==' },
          status: { observedCRPGeneration: 1, conditions: [condition('Scheduled')] },
        },
      ),
    snapshot: (index = '0', selectedResources = [], { byKubeFleet = false } = {}) =>
      typed(
        kinds.Snapshot,
        child(
          `${index}-snapshot`,
          { 'kubernetes-fleet.io/resource-index': index },
          {
            'kubernetes-fleet.io/resource-hash': index,
            'kube-weir.dev/kubefleet-kinds': byKubeFleet ? undefined : '*',
          },
        ),
        { spec: { selectedResources } },
      ),
    binding: (clusterName, spec = {}) =>
      typed(kinds.Binding, child(clusterName), {
        spec: {
          state: 'Scheduled',
          targetCluster: clusterName,
          schedulingPolicySnapshotName: `${name}-0`,
          resourceSnapshotName: '',
          clusterDecision: { clusterName, selected: true, reason: 'picked' },
          ...spec,
        },
      }),
  };
}

/** Stands in for KubeFleet's scheduler: creates a policy snapshot and a binding for each cluster. */
export async function schedule(box, objects, clusters) {
  await box.apply(clusters.map((name) => objects.binding(name)));
  const { status, ...policy } = objects.policy();
  await box.apply(policy);
  await box.patchStatus(objects.kinds.PolicySnapshot, keyOf(policy), status);
}

export const isAwaitingAgent = (binding) =>
  isCurrentlyTrue(binding, 'RolloutStarted') && !isCurrentlyTrue(binding, 'Available');

/** The status with which a member agent reports success. */
export function availableStatus({ metadata, status }) {
  const others = status.conditions.filter(({ type }) => type !== 'Available');
  return { conditions: [...others, condition('Available', metadata.generation)] };
}

/** Stands in for the member agents: each binding that `wanted` accepts is available as soon as it has started. */
export function startAgents(cluster, kind, wanted = (_binding) => true) {
  const report = (binding) => {
    const { name, namespace } = binding.metadata;
    const body = { status: availableStatus(binding) };
    return cluster.api.request({ verb: 'patch', kind, name, namespace, subresource: 'status', body });
  };
  return cluster
    .watch(kind)
    .changes$.pipe(
      filter(({ after }) => after && isAwaitingAgent(after) && wanted(after)),
      mergeMap(({ after }) => report(after).pipe(catchError(() => EMPTY))),
    )
    .subscribe();
}
