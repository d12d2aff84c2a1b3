import { defineIndex, keyFor, keyOf, type Index } from '../../streams/index.ts';
import { KUBECONFIG_SECRET, type MemberCluster } from '../kinds/member-cluster.ts';
import { kubeconfigSecretOf, type CachedCluster } from './cluster-api.ts';
import { importedName, isUsableName, labelsFor } from './plan.ts';
import type { ClusterOptions } from './settings.ts';

/** `NAMESPACE/NAME` of the cluster. Only a MemberCluster that has it is ever edited or deleted. */
const IMPORTED_FROM = 'kube-weir.dev/imported-from';
/** The keys of the labels that were copied, joined by commas, so that labels which others add are kept. */
const IMPORTED_LABELS = 'kube-weir.dev/imported-labels';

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
  const annotations = { [IMPORTED_FROM]: keyOf(cluster), [KUBECONFIG_SECRET]: secretKeyOf(cluster) };
  return withClusterLabels({ metadata: { name, annotations }, spec: { identity: NO_AGENT } }, cluster);
}

export function withClusterLabels(member: MemberCluster, cluster: CachedCluster): MemberCluster {
  const { labels = {}, annotations } = member.metadata;
  const copied = new Set(annotations?.[IMPORTED_LABELS]?.split(','));
  const others = Object.entries(labels).filter(([key]) => !copied.has(key));
  const wanted = labelsFor(cluster) ?? {};
  return {
    ...member,
    metadata: {
      ...member.metadata,
      labels: { ...Object.fromEntries(others), ...wanted },
      annotations: { ...annotations, [IMPORTED_LABELS]: Object.keys(wanted).sort().join() },
    },
  };
}
