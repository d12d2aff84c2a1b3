import { isJsonObject, keyOf, splitApiVersion, type UnknownObject } from '../../../streams/index.ts';
import { FLEET_GROUP } from '../model/schemas.ts';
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

/** Names an object as KubeFleet's statuses do. */
export function resourceIdentifierOf({ apiVersion, kind, metadata: { name, namespace } }: Manifest): object {
  const { group, version } = splitApiVersion(apiVersion);
  return { group: group || undefined, version, kind, name, namespace };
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
