import type * as k8s from '@kubernetes/client-node';
import { defineKind, hasCode, type LiveReader, type UnknownObject } from '../../../streams/index.ts';
import { groupKind, groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import { recordOn } from './records.ts';
import { specOf, withSpec } from './workloads.ts';

const Autoscaler = defineKind<UnknownObject>(
  'autoscaling/v2',
  'HorizontalPodAutoscaler',
  'horizontalpodautoscalers',
  'Namespaced',
);
const SCALERS = [groupKind(Autoscaler), 'ScaledObject.keda.sh'];

function targetOf(scaler: UnknownObject): string {
  const target = (specOf(scaler).scaleTargetRef ?? {}) as Partial<k8s.V2CrossVersionObjectReference>;
  const { apiVersion = 'apps/v1', kind = 'Deployment', name = '' } = target;
  return identityOf({ apiVersion, kind, metadata: { name, namespace: scaler.metadata.namespace } });
}

/** The identities of the workloads that these manifests bring an autoscaler for. */
export function autoscaledIn(manifests: readonly Manifest[]): Set<string> {
  return new Set(manifests.filter((each) => SCALERS.includes(groupKindOf(each))).map(targetOf));
}

export interface Scaling {
  readonly placement: string;
  readonly isAutoscaled: boolean;
  /** Whether the member already has this version of the manifest. */
  readonly isApplied: boolean;
}

/** The manifest with the member's own count of replicas, if an autoscaler there decides it. */
export async function withMemberReplicas(
  member: Pick<LiveReader, 'list'>,
  manifest: Manifest,
  existing: UnknownObject,
  { placement, isAutoscaled, isApplied }: Scaling,
): Promise<Manifest> {
  const [{ replicas: wanted }, { replicas }] = [specOf(manifest), specOf(existing)];
  // Zero turns an autoscaler off, so a release may set it, and may end it.
  if (
    typeof replicas !== 'number' ||
    replicas === (wanted ?? 1) ||
    wanted === 0 ||
    (replicas === 0 && wanted && !isApplied)
  )
    return manifest;
  if (isAutoscaled) return withSpec(manifest, { replicas });
  const scalers = await member
    .list(Autoscaler, { namespace: manifest.metadata.namespace })
    .catch((error: unknown) => {
      if (hasCode(error, 403, 404)) return [];
      throw error;
    });
  // One of this placement's that is not among the manifests is about to be pruned.
  const isMembersOwn = (scaler: UnknownObject): boolean =>
    targetOf(scaler) === identityOf(manifest) &&
    recordOn(scaler, groupKind(Autoscaler))?.placement !== placement;
  return scalers.some(isMembersOwn) ? withSpec(manifest, { replicas }) : manifest;
}
