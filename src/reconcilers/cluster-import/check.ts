import { firstValueFrom } from 'rxjs';
import { hasCode, nameFromKey, type Cluster } from '../../streams/index.ts';
import { MemberCluster } from '../kinds/member-cluster.ts';
import { byImportedFrom } from './member-cluster-plan.ts';

/** The grant that the imported MemberClusters need, as lines of YAML for the WeirConfig's spec. */
export async function checkClusterImport(cluster: Cluster): Promise<string[]> {
  try {
    const members = await firstValueFrom(cluster.list(MemberCluster));
    const namespaces = new Set(
      members.flatMap(byImportedFrom).flatMap((key) => nameFromKey(key).namespace ?? []),
    );
    if (namespaces.size === 0) return [];
    return [
      '# The namespaces that MemberClusters were imported from. Keep those that you trust.',
      'clusterImport:',
      `  memberNamespaces: ${JSON.stringify([...namespaces].sort())}`,
    ];
  } catch (error) {
    if (hasCode(error, 404)) return [];
    if (hasCode(error, 403)) return ['# clusterImport is not checked: you may not list MemberClusters'];
    throw error;
  }
}
