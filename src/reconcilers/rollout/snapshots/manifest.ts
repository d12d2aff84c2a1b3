import {
  isJsonObject,
  keyOf,
  splitApiVersion,
  type JsonObject,
  type KubeObject,
  type UnknownObject,
} from '../../../streams/index.ts';
import { FLEET_GROUP } from '../model/kinds.ts';
import { compareText } from '../model/text.ts';

/** An object as a snapshot holds it. */
export type Manifest = UnknownObject & { apiVersion: string; kind: string };

/** `Deployment.apps`, or `ConfigMap` in the core group. */
export function groupKind({ group, kind }: { group: string; kind: string }): string {
  return group ? `${kind}.${group}` : kind;
}

export function groupKindOf({ apiVersion, kind }: Manifest): string {
  return groupKind({ ...splitApiVersion(apiVersion), kind });
}

/** Names an object whatever its version: `Deployment.apps shop/web`. */
export function identityOf(manifest: Manifest): string {
  return `${groupKindOf(manifest)} ${keyOf(manifest)}`;
}

export function isEnvelope(kind: string): boolean {
  return kind === `ResourceEnvelope.${FLEET_GROUP}` || kind === `ClusterResourceEnvelope.${FLEET_GROUP}`;
}

// prettier-ignore
const KIND_ORDER = [
  'PriorityClass', 'Namespace', 'NetworkPolicy', 'ResourceQuota', 'LimitRange', 'PodDisruptionBudget',
  'ServiceAccount', 'Secret', 'ConfigMap', 'StorageClass', 'PersistentVolume', 'PersistentVolumeClaim',
  'CustomResourceDefinition', 'ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding', 'Service', 'DaemonSet',
  'Pod', 'ReplicationController', 'ReplicaSet', 'Deployment', 'HorizontalPodAutoscaler', 'StatefulSet', 'Job',
  'CronJob', 'IngressClass', 'Ingress', 'APIService', 'MutatingWebhookConfiguration',
  'ValidatingWebhookConfiguration',
];

/** A sort order in which an object comes after those that it needs. Unlisted kinds come last. */
export function compareApplyOrder(a: Manifest, b: Manifest): number {
  return (
    rankOf(a) - rankOf(b) ||
    compareText(a.apiVersion, b.apiVersion) ||
    compareText(a.kind, b.kind) ||
    compareText(keyOf(a), keyOf(b))
  );
}

function rankOf({ kind }: Manifest): number {
  const rank = KIND_ORDER.indexOf(kind);
  return rank < 0 ? KIND_ORDER.length : rank;
}

/** A deep copy with sorted keys. Large integers are shared, because a clone of one cannot be written as JSON. */
export function sortedCopy(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sortedCopy);
  if (!isJsonObject(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, sortedCopy(value[key])]));
}

/** A copy without the fields that each cluster assigns for itself, such as the uid or a Service's cluster IP. */
export function withoutAssignedFields({ status: _, ...object }: Manifest): Manifest {
  const manifest = sortedCopy(object) as Manifest;
  const { name, namespace, labels, annotations = {}, finalizers } = manifest.metadata;
  manifest.metadata = { name, namespace, labels, annotations, finalizers };
  drop(annotations, 'kubectl.kubernetes.io/last-applied-configuration', 'deployment.kubernetes.io/revision');
  STRIP_BY_KIND[groupKindOf(manifest)]?.(manifest as never);
  if (Object.keys(annotations).length === 0) delete manifest.metadata.annotations;
  return manifest;
}

interface JobSpec {
  manualSelector?: boolean;
  selector?: { matchLabels?: object };
  template: { metadata?: { labels?: object } };
}

const STRIP_BY_KIND: Record<string, (manifest: never) => void> = {
  Service({ spec }: { spec: { clusterIP?: string; ports?: object[] } }) {
    if (spec.clusterIP !== 'None') drop(spec, 'clusterIP', 'clusterIPs');
    drop(spec, 'healthCheckNodePort');
    for (const port of spec.ports ?? []) drop(port, 'nodePort');
  },
  'Job.batch'({ spec: { manualSelector, selector, template } }: { spec: JobSpec }) {
    if (manualSelector) return;
    for (const labels of [selector?.matchLabels, template.metadata?.labels])
      drop(labels, 'controller-uid', 'batch.kubernetes.io/controller-uid');
    drop(template.metadata, 'creationTimestamp');
  },
  // A claim that names the hub's volume would be Lost on a member.
  PersistentVolumeClaim({ metadata: { annotations = {} }, spec }: KubeObject & { spec: object }) {
    if (annotations['pv.kubernetes.io/bound-by-controller']) drop(spec, 'volumeName');
    const binding =
      /^(pv|volume|volume\.beta)\.kubernetes\.io\/(bind-|bound-|selected-node|storage-provisioner)/;
    drop(annotations, ...Object.keys(annotations).filter((key) => binding.test(key)));
  },
};

function drop(object: object | undefined, ...fields: string[]): void {
  for (const field of fields) delete (object as JsonObject | undefined)?.[field];
}
