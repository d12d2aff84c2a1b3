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
  type ObjectName,
  type UnknownObject,
  type View,
} from '../../../streams/index.ts';
import { KUBECONFIG_SECRET, MemberCluster } from '../../kinds/member-cluster.ts';
import type { Binding, KindSet } from '../model/kinds.ts';
import { byPlacement } from '../model/labels.ts';
import { isForMember, memberInfoOf } from '../model/members.ts';
import { isReportDiff } from '../model/policy.ts';
import { listNames } from '../model/text.ts';
import { groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import { overrideIn } from '../snapshots/overrides.ts';
import { readBoundOverrides, readSnapshot } from '../snapshots/read.ts';
import { autoscaledIn, withMemberReplicas } from './autoscaling.ts';
import { withoutEnvelopes, withOverrides } from './content.ts';
import { differencesBetween } from './differences.ts';
import { kubeconfigIn, secretNameFrom } from './kubeconfig.ts';
import { recordOn } from './records.ts';
import { isJob, normalized } from './workloads.ts';

// For `weir check`, which reads the hub and the members once and writes nothing.

export function revertsDrift({ spec: { applyStrategy } }: Binding): boolean {
  return !isReportDiff(applyStrategy) && applyStrategy?.whenToApply !== 'IfNotDrifted';
}

/** The objects on a binding's member that a delivery would put back. Paths only, as values may be secret. */
export async function driftOn(hub: Cluster, kinds: KindSet, binding: Binding): Promise<string[]> {
  const { spec, metadata } = binding;
  async function need<T extends KubeObject>(kind: Kind<T>, name: ObjectName): Promise<T> {
    const found = await firstValueFrom(hub.get(kind, name));
    if (!found) throw new Error(`the ${kind.kind} ${name.name} does not exist`);
    return found;
  }
  const member = await need(MemberCluster, { name: spec.targetCluster });
  if (!isForMember(binding, memberInfoOf(member))) return [];
  const secret = secretNameFrom(spec.targetCluster, member.metadata.annotations?.[KUBECONFIG_SECRET]);
  const config = kubeconfigIn(await need(Secret, secret));
  const name = { name: spec.resourceSnapshotName, namespace: metadata.namespace };
  const snapshot = await readSnapshot(name, (part) => need(kinds.Snapshot, part));
  const overrides = await readBoundOverrides(binding, (kind, name) => need(kind, name).then(overrideIn));
  const manifests = withOverrides(withoutEnvelopes(snapshot.manifests), overrides, memberInfoOf(member));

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
