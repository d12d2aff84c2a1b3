import { filter, firstValueFrom } from 'rxjs';
import {
  createCluster,
  hasCode,
  httpApi,
  keyOf,
  Secret,
  splitApiVersion,
  watchDiscovered,
  type Cluster,
  type Kind,
  type KubeObject,
  type LiveReader,
  type UnknownObject,
  type View,
} from '../../../streams/index.ts';
import { KUBECONFIG_SECRET, MemberCluster } from '../../kinds/member-cluster.ts';
import type { Binding, KindSet } from '../model/kinds.ts';
import { byPlacement } from '../model/labels.ts';
import { isForMember, memberInfoOf } from '../model/members.ts';
import { overrideKindSets } from '../model/override-kinds.ts';
import { listNames } from '../model/text.ts';
import { manifestsIn, partNames } from '../snapshots/format.ts';
import { groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import { overrideIn } from '../snapshots/overrides.ts';
import { autoscaledIn, withMemberReplicas } from './autoscaling.ts';
import { withoutEnvelopes, withOverrides } from './content.ts';
import { differencesBetween } from './differences.ts';
import { kubeconfigIn, secretNameFrom } from './kubeconfig.ts';
import { recordOn } from './records.ts';
import { isJob, normalized } from './workloads.ts';

// For `weir check`, which reads the hub and the members once and writes nothing.

export function revertsDrift({ spec: { applyStrategy } }: Binding): boolean {
  return applyStrategy?.type !== 'ReportDiff' && applyStrategy?.whenToApply !== 'IfNotDrifted';
}

/** The objects on a binding's member that a delivery would put back. Paths only, as values may be secret. */
export async function driftOn(hub: Cluster, kinds: KindSet, binding: Binding): Promise<string[]> {
  const { spec, metadata } = binding;
  async function need<T extends KubeObject>(kind: Kind<T>, name: string, namespace?: string): Promise<T> {
    const found = await firstValueFrom(hub.get(kind, { name, namespace }));
    if (!found) throw new Error(`the ${kind.kind} ${name} does not exist`);
    return found;
  }
  const member = await need(MemberCluster, spec.targetCluster);
  if (!isForMember(binding, memberInfoOf(member))) return [];
  const secret = secretNameFrom(spec.targetCluster, member.metadata.annotations?.[KUBECONFIG_SECRET]);
  const config = kubeconfigIn(await need(Secret, secret.name, secret.namespace));
  const master = await need(kinds.Snapshot, spec.resourceSnapshotName, metadata.namespace);
  const parts = [master];
  for (const name of partNames(master)) parts.push(await need(kinds.Snapshot, name, metadata.namespace));
  const [clusterScoped, namespaced] = overrideKindSets;
  const overrides = await Promise.all([
    ...(spec.clusterResourceOverrideSnapshots ?? []).map((name) =>
      need(clusterScoped.OverrideSnapshot, name),
    ),
    ...(spec.resourceOverrideSnapshots ?? []).map(({ name, namespace }) =>
      need(namespaced.OverrideSnapshot, name, namespace),
    ),
  ]);
  const manifests = withOverrides(
    withoutEnvelopes(manifestsIn(parts)),
    overrides.map(overrideIn),
    memberInfoOf(member),
  );

  const cluster = createCluster(httpApi(() => config));
  try {
    return await driftIn(cluster, binding, manifests.map(normalized));
  } finally {
    cluster.api.close();
  }
}

async function driftIn(member: Cluster, binding: Binding, manifests: readonly Manifest[]): Promise<string[]> {
  const [placement = ''] = byPlacement(binding);
  const takesOver = (binding.spec.applyStrategy?.whenToTakeOver ?? 'Always') === 'Always';
  const reader: Pick<LiveReader, 'list'> = {
    list: (kind, query) => firstValueFrom(member.list(kind, query)),
  };
  const autoscaled = autoscaledIn(manifests);
  const views = new Map<string, ReturnType<typeof objectsLike>>();
  const drifted: string[] = [];
  for (const manifest of manifests.filter((each) => !isJob(each))) {
    const { apiVersion, kind, metadata } = manifest;
    const view = await views.getOrInsertComputed(`${apiVersion} ${kind} ${metadata.namespace}`, () =>
      objectsLike(member, manifest),
    );
    const existing = view?.get(keyOf(manifest));
    const record = existing && recordOn(existing, groupKindOf(manifest));
    if (!existing || (record ? record.placement !== placement : !takesOver)) continue;
    const scaling = { placement, isAutoscaled: autoscaled.has(identityOf(manifest)), isApplied: true };
    const wanted = await withMemberReplicas(reader, manifest, existing, scaling);
    const paths = differencesBetween(wanted, existing).map(({ path }) => path);
    if (paths.length > 0) drifted.push(`${identityOf(manifest)} has drifted at ${listNames(paths, 5)}`);
  }
  return drifted;
}

/** The member's objects of the manifest's kind and namespace, or undefined if it does not serve the kind. */
async function objectsLike(
  member: Cluster,
  { apiVersion, kind, metadata: { namespace } }: Manifest,
): Promise<View<UnknownObject> | undefined> {
  const { group, version } = splitApiVersion(apiVersion);
  const { state$ } = watchDiscovered(member, { group, kind, versions: [version] }, { namespace });
  const { view, problem } = await firstValueFrom(
    state$.pipe(filter((state) => !!(state.view ?? state.problem))),
  );
  if (problem && !hasCode(problem, 404)) throw problem;
  return view;
}
