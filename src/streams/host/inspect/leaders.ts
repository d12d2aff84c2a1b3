import { hostname } from 'node:os';
import { firstValueFrom } from 'rxjs';
import { hasCode } from '../../api/api-error.ts';
import { Lease } from '../../objects/builtin-kinds.ts';
import type { ObjectMeta } from '../../objects/object.ts';
import type { Cluster } from '../../watch/cluster.ts';

const LEADER_OF = 'kube-weir.dev/leader-of';
const CONFIG_NAME = 'kube-weir.dev/config-name';
const DEBUG_PORT = 'kube-weir.dev/debug-port';

export interface Leader {
  readonly namespace: string;
  /** A pod's name, or outside a cluster a host's. */
  readonly replica: string;
  readonly configName: string;
  readonly debugPort: number;
}

export function replicaName(): string {
  return process.env.POD_NAME ?? hostname();
}

/** An identity is the replica's name, an underscore and a random id. */
export function replicaOf(identity: string | undefined): string | undefined {
  return identity?.replace(/_[^_]*$/, '') || undefined;
}

/** What a leader puts on its Lease, so that `why` can find it. */
export function leaderMetadata(
  program: string,
  configName: string,
  debugPort: number | undefined,
): Pick<ObjectMeta, 'labels' | 'annotations'> {
  return {
    labels: { [LEADER_OF]: labelValue(program) },
    annotations: { [CONFIG_NAME]: configName, [DEBUG_PORT]: String(debugPort ?? '') },
  };
}

/** Looks in every namespace, or if that is denied in the likely ones. */
export async function findLeaders(
  cluster: Cluster,
  program: string,
  likely: readonly string[],
): Promise<Leader[]> {
  const selector = { matchLabels: { [LEADER_OF]: labelValue(program) } };
  const list = (namespace?: string): Promise<Lease[]> =>
    firstValueFrom(cluster.list(Lease, { namespace, selector }));
  const leases = await list().catch(async (error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    const found = await Promise.all([...new Set(likely)].map((namespace) => list(namespace).catch(() => [])));
    if (found.flat().length === 0) throw error;
    return found.flat();
  });
  return leases.flatMap(({ metadata: { namespace = '', annotations = {} }, spec }) => {
    const [replica, debugPort] = [replicaOf(spec?.holderIdentity), Number(annotations[DEBUG_PORT])];
    const configName = annotations[CONFIG_NAME] ?? '';
    return replica && debugPort > 0 ? { namespace, replica, configName, debugPort } : [];
  });
}

/** A program's name may be anything, and a label that the server refuses would keep it from leading. */
function labelValue(name: string): string {
  return name
    .replace(/[^\w.-]/g, '-')
    .slice(0, 63)
    .replace(/^[_.-]+|[_.-]+$/g, '');
}
