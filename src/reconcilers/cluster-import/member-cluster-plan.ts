import * as z from 'zod';
import { defineIndex, keyFor, keyOf, parseStored, type Index, type Labels } from '../../streams/index.ts';
import { KUBECONFIG_SECRET, type MemberCluster } from '../kinds/member-cluster.ts';
import { kubeconfigSecretOf, type CachedCluster } from './cluster-api.ts';
import { importedName, isUsableName, labelsFor } from './plan.ts';
import type { ClusterOptions } from './settings.ts';

/** `NAMESPACE/NAME` of the cluster. Only a MemberCluster that has it is ever edited or deleted. */
const IMPORTED_FROM = 'kube-weir.dev/imported-from';
/** The keys of the labels that were copied, joined by commas, so that labels which others add are kept. */
const IMPORTED_LABELS = 'kube-weir.dev/imported-labels';

/** On a cluster that has left: what others had added to its MemberCluster, for the one that it gets if it returns. */
export const MEMBER_ADDITIONS = 'kube-weir.dev/member-additions';

const additionsSchema = z.object({
  labels: z.record(z.string(), z.string()),
  annotations: z.record(z.string(), z.string()),
  taints: z
    .array(z.object({ key: z.string(), value: z.string().optional(), effect: z.literal('NoSchedule') }))
    .optional(),
});

/** KubeFleet's CRD requires an identity for a member agent. There is no agent, so this names nobody. */
const NO_AGENT = { apiGroup: 'rbac.authorization.k8s.io', kind: 'User', name: 'kube-weir.dev:no-agent' };

export const byImportedFrom = byAnnotation(IMPORTED_FROM);
export const bySecret = byAnnotation(KUBECONFIG_SECRET);

function byAnnotation(name: string): Index<MemberCluster> {
  return defineIndex(`annotation ${name}`, ({ metadata }) => [metadata.annotations?.[name]?.trim() ?? '']);
}

export function secretKeyOf(cluster: CachedCluster): string {
  return keyFor({ namespace: cluster.metadata.namespace, name: kubeconfigSecretOf(cluster) });
}

/** In order of preference. MemberClusters have no namespace, so clusters in different ones can want the same name. */
export function memberNames(cluster: CachedCluster, options: ClusterOptions): string[] {
  const name = importedName(cluster, options);
  return [name, `${cluster.metadata.namespace}-${name}`].filter(isUsableName);
}

export function newMember(cluster: CachedCluster, name: string): MemberCluster {
  const added = parseStored(additionsSchema, cluster.metadata.annotations?.[MEMBER_ADDITIONS]);
  const annotations = {
    ...added?.annotations,
    [IMPORTED_FROM]: keyOf(cluster),
    [KUBECONFIG_SECRET]: secretKeyOf(cluster),
  };
  const spec = { identity: NO_AGENT, taints: added?.taints };
  return withClusterLabels({ metadata: { name, labels: added?.labels, annotations }, spec }, cluster);
}

/** Without a grant, the member loses the labels that its cluster has lost or changed, and gains none. */
export function withClusterLabels(
  member: MemberCluster,
  cluster: CachedCluster,
  isGranted = true,
): MemberCluster {
  const { labels, annotations } = member.metadata;
  const wanted = Object.fromEntries(
    Object.entries(labelsFor(cluster) ?? {}).filter(([key, value]) => isGranted || labels?.[key] === value),
  );
  return {
    ...member,
    metadata: {
      ...member.metadata,
      labels: { ...addedLabels(member), ...wanted },
      annotations: { ...annotations, [IMPORTED_LABELS]: Object.keys(wanted).sort().join() },
    },
  };
}

/** The value for `MEMBER_ADDITIONS`, or undefined if nobody has added anything. */
export function additionsTo(member: MemberCluster): string | undefined {
  const labels = addedLabels(member);
  const annotations = Object.fromEntries(
    Object.entries(member.metadata.annotations ?? {}).filter(
      ([name]) => ![IMPORTED_FROM, IMPORTED_LABELS, KUBECONFIG_SECRET].includes(name),
    ),
  );
  const taints = member.spec?.taints;
  const isEmpty = Object.keys({ ...labels, ...annotations }).length === 0 && !taints?.length;
  return isEmpty ? undefined : JSON.stringify({ labels, annotations, taints });
}

function addedLabels({ metadata: { labels = {}, annotations } }: MemberCluster): Labels {
  const copied = new Set(annotations?.[IMPORTED_LABELS]?.split(','));
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !copied.has(key)));
}
