import type * as k8s from '@kubernetes/client-node';
import type { Builtin, Deployment, KubeObject, Service } from '../../../streams/index.ts';

export interface Availability {
  /** Why the object is not available. */
  readonly pending?: string;
  /** Nothing shows whether it works, so a rolling update gives it time to fail. */
  readonly isUntracked?: boolean;
  /** Only for a Job. */
  readonly job?: 'Complete' | 'Running' | 'Idle';
}

interface StatusCondition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly observedGeneration?: number;
}
type WithStatus = KubeObject & { status?: { observedGeneration?: unknown; conditions?: unknown } };

// prettier-ignore
const AVAILABLE_AT_ONCE = new Set([
  'Namespace', 'Secret', 'ConfigMap', 'ServiceAccount', 'LimitRange', 'ResourceQuota', 'ControllerRevision.apps',
  'NetworkPolicy.networking.k8s.io', 'IngressClass.networking.k8s.io', 'PriorityClass.scheduling.k8s.io',
  ...['CSIDriver', 'CSIStorageCapacity', 'StorageClass'].map((kind) => `${kind}.storage.k8s.io`),
  ...['Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'].map((kind) => `${kind}.rbac.authorization.k8s.io`),
]);
const NOT_SEEN = 'its controller has not seen this version';

/** What `kubectl rollout status` says of the workloads that it knows, and kstatus of every other kind. */
export function availabilityOf(groupKind: string, object: KubeObject): Availability {
  if (groupKind === 'Job.batch') return jobAvailability(object);
  const rule = RULES[groupKind];
  if (rule) return { pending: rule(object as never) || undefined };
  return AVAILABLE_AT_ONCE.has(groupKind) ? {} : standardAvailability(object);
}

function conditionOf({ status }: WithStatus, type: string): StatusCondition | undefined {
  const conditions = Array.isArray(status?.conditions)
    ? (status.conditions as (StatusCondition | null)[])
    : [];
  return conditions.find((condition) => condition?.type === type) ?? undefined;
}

function describe({ type, status, reason }: StatusCondition): string {
  return `${type} is ${status}${reason ? `: ${reason}`.slice(0, 100) : ''}`;
}

function standardAvailability(object: WithStatus): Availability {
  const [ready, ...unsettled] = ['Ready', 'Stalled', 'Reconciling'].map((type) => conditionOf(object, type));
  const seen = [object.status?.observedGeneration, ready?.observedGeneration];
  if (seen.some((each) => typeof each === 'number' && each < (object.metadata.generation ?? 0)))
    return { pending: NOT_SEEN };
  const cause =
    unsettled.find((each) => each?.status === 'True') ?? (ready?.status === 'True' ? undefined : ready);
  if (cause) return { pending: describe(cause) };
  // A condition without a generation may still be about the previous version.
  return ready && seen.some((each) => each !== undefined) ? {} : { isUntracked: true };
}

function jobAvailability(job: Builtin<k8s.V1Job>): Availability {
  if (conditionOf(job, 'Complete')?.status === 'True') return { job: 'Complete' };
  const failed = conditionOf(job, 'Failed');
  if (failed?.status === 'True') return { job: 'Idle', pending: describe(failed) };
  const hasBegun = job.status?.startTime !== undefined || job.spec?.suspend;
  return {
    job: job.status?.ready ? 'Running' : 'Idle',
    ...(hasBegun ? { isUntracked: true } : { pending: 'it has not started' }),
  };
}

function unseen({ metadata, status }: WithStatus): string | false {
  return status?.observedGeneration !== metadata.generation && NOT_SEEN;
}

function short(count: number | undefined = 0, wanted: number, state: string): string | false {
  return count < wanted && `${count} of ${wanted} pods are ${state}`;
}

function surplus(count: number | undefined = 0, wanted: number): string | false {
  return count > wanted && `old pods remain: ${count - wanted}`;
}

function replicaSetRule(set: Builtin<k8s.V1ReplicaSet>): string | false {
  const wanted = set.spec?.replicas ?? 1;
  return (
    unseen(set) ||
    short(set.status?.availableReplicas, wanted, 'available') ||
    surplus(set.status?.replicas, wanted)
  );
}

/** Each gives the reason why the object is not available, or false. */
const RULES: Record<string, (object: never) => string | false> = {
  'Deployment.apps'(deployment: Deployment) {
    const { spec, status = {} } = deployment;
    const wanted = spec?.replicas ?? 1;
    const progress = conditionOf(deployment, 'Progressing');
    return (
      unseen(deployment) ||
      (progress?.reason === 'ProgressDeadlineExceeded' && describe(progress)) ||
      short(status.updatedReplicas, wanted, 'updated') ||
      surplus(status.replicas, wanted) ||
      short(
        Math.min(status.availableReplicas ?? 0, wanted - (status.unavailableReplicas ?? 0)),
        wanted,
        'available',
      )
    );
  },
  'StatefulSet.apps'(set: Builtin<k8s.V1StatefulSet>) {
    const { spec, status } = set;
    const wanted = spec?.replicas ?? 1;
    const { type, rollingUpdate } = spec?.updateStrategy ?? {};
    const partition = rollingUpdate?.partition ?? 0;
    const unready =
      unseen(set) ||
      short(status?.availableReplicas, wanted, 'available') ||
      surplus(status?.replicas, wanted);
    if (unready || type === 'OnDelete') return unready;
    return (
      short(status?.updatedReplicas, wanted - partition, 'updated') ||
      (partition === 0 && status?.currentRevision !== status?.updateRevision && 'its update has not finished')
    );
  },
  'DaemonSet.apps'(set: Builtin<k8s.V1DaemonSet>) {
    const { spec, status } = set;
    const wanted = status?.desiredNumberScheduled ?? 0;
    return (
      unseen(set) ||
      (spec?.updateStrategy?.type !== 'OnDelete' &&
        short(status?.updatedNumberScheduled, wanted, 'updated')) ||
      short(status?.numberAvailable, wanted, 'available')
    );
  },
  'ReplicaSet.apps': replicaSetRule,
  ReplicationController: replicaSetRule,
  Pod: (pod: Builtin<k8s.V1Pod>) =>
    pod.status?.phase !== 'Succeeded' && conditionOf(pod, 'Ready')?.status !== 'True' && 'it is not ready',
  PersistentVolumeClaim: ({ status }: Builtin<k8s.V1PersistentVolumeClaim>) =>
    status?.phase !== 'Bound' && 'it is not bound',
  Service({ spec, status }: Service) {
    const [first] = status?.loadBalancer?.ingress ?? [];
    return spec?.type === 'LoadBalancer' && !first?.ip && !first?.hostname && 'it has no address';
  },
  'CustomResourceDefinition.apiextensions.k8s.io': (definition: WithStatus) =>
    ['Established', 'NamesAccepted'].some((type) => conditionOf(definition, type)?.status !== 'True') &&
    'it is not established',
  'PodDisruptionBudget.policy': unseen,
};
