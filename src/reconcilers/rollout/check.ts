import { firstValueFrom } from 'rxjs';
import {
  asError,
  createCluster,
  defineKind,
  hasCode,
  httpApi,
  isDeleting,
  keyOf,
  Secret,
  splitApiVersion,
  unlessNotFound,
  type Cluster,
  type Kind,
  type KubeObject,
  type LiveReader,
  type UnknownObject,
} from '../../streams/index.ts';
import { KUBECONFIG_SECRET, MemberCluster } from '../kinds/member-cluster.ts';
import { autoscaledIn, withMemberReplicas } from './delivery/autoscaling.ts';
import { withoutEnvelopes, withOverrides } from './delivery/content.ts';
import { differencesBetween } from './delivery/differences.ts';
import { kubeconfigIn, secretNameFrom } from './delivery/kubeconfig.ts';
import { hasDeliveryBegun, recordOn } from './delivery/records.ts';
import { isJob, normalized } from './delivery/workloads.ts';
import { kindSets, type Binding, type KindSet } from './model/kinds.ts';
import { byPlacement } from './model/labels.ts';
import { memberInfoOf } from './model/members.ts';
import { overrideKindSets } from './model/override-kinds.ts';
import { listNames } from './model/text.ts';
import { isRolling } from './placement/rolling.ts';
import { validatePlacement } from './placement/validate.ts';
import { manifestsIn, partNames } from './snapshots/format.ts';
import { groupKindOf, identityOf, type Manifest } from './snapshots/manifest.ts';
import { overrideIn } from './snapshots/overrides.ts';

const WEBHOOKS = ['fleet-validating-webhook-configuration', 'fleet-guard-rail-webhook-configuration'];
const Webhooks = defineKind<KubeObject>(
  'admissionregistration.k8s.io/v1',
  'ValidatingWebhookConfiguration',
  'validatingwebhookconfigurations',
  'Cluster',
);

type Reads = Pick<LiveReader, 'get' | 'list'>;

function readsOf(cluster: Cluster): Reads {
  return {
    get: (kind, name) => firstValueFrom(cluster.get(kind, name)),
    list: (kind, query) => firstValueFrom(cluster.list(kind, query)),
  };
}

/** Lines for `weir check`: what the `placement` section would do that it has not done yet. It writes nothing. */
export async function checkPlacements(cluster: Cluster): Promise<string[]> {
  const hub = readsOf(cluster);
  const lines: string[] = [];
  for (const kinds of kindSets) {
    try {
      lines.push(...(await checkScope(hub, kinds)));
    } catch (error) {
      if (hasCode(error, 403)) lines.push(`note     placement  not checked: ${error.message}`);
      else unlessNotFound(error);
    }
  }
  if (lines.length === 0) return lines;
  for (const name of WEBHOOKS)
    if (await hub.get(Webhooks, { name }).catch(() => undefined))
      lines.push(
        `note     placement  KubeFleet's ${Webhooks.kind} ${name} must be deleted once its hub is stopped`,
      );
  return lines;
}

async function checkScope(hub: Reads, kinds: KindSet): Promise<string[]> {
  const placements = await hub.list(kinds.Placement);
  const bindingsOf = Map.groupBy(await hub.list(kinds.Binding), (binding) => byPlacement(binding)[0]);
  const lines: string[] = [];
  for (const placement of placements.filter((each) => !isDeleting(each))) {
    const say = (verdict: string, message: string): unknown =>
      lines.push(`${verdict.padEnd(7)}  placement  ${keyOf(placement)}: ${message}`);
    const bound = (bindingsOf.get(keyOf(placement)) ?? []).filter(
      (each) => each.spec.resourceSnapshotName && !isDeleting(each),
    );
    const error = validatePlacement(placement);
    const fresh = bound.filter((each) => !hasDeliveryBegun(each)).map(({ spec }) => spec.targetCluster);
    const isFollowed =
      placement.status?.conditions?.some(({ type }) => type.endsWith('RolloutStarted')) &&
      bound.some(hasDeliveryBegun);
    const verb =
      placement.spec.strategy?.applyStrategy?.type === 'ReportDiff' ? 'report differences' : 'deliver';
    if (error) say('note', `is refused: ${error.message}`);
    else if (isRolling(placement) && !isFollowed) say('starts', `would start to ${verb}, with RollingUpdate`);
    else if (fresh.length > 0) say('starts', `would start to ${verb} to ${listNames(fresh)}`);

    for (const binding of bound.filter(revertsDrift)) {
      const { targetCluster } = binding.spec;
      await driftOn(hub, kinds, binding).then(
        (objects) => objects.forEach((object) => say('reverts', `on ${targetCluster}, ${object}`)),
        (error: unknown) => say('note', `${targetCluster} was not checked: ${asError(error).message}`),
      );
    }
  }
  return lines;
}

function revertsDrift({ spec: { applyStrategy } }: Binding): boolean {
  return applyStrategy?.type !== 'ReportDiff' && applyStrategy?.whenToApply !== 'IfNotDrifted';
}

async function driftOn(hub: Reads, kinds: KindSet, binding: Binding): Promise<string[]> {
  const { spec, metadata } = binding;
  async function need<T extends KubeObject>(kind: Kind<T>, name: string, namespace?: string): Promise<T> {
    const found = await hub.get(kind, { name, namespace });
    if (!found) throw new Error(`the ${kind.kind} ${name} does not exist`);
    return found;
  }
  const member = await need(MemberCluster, spec.targetCluster);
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
    return await driftIn(cluster, byPlacement(binding)[0] ?? '', manifests.map(normalized));
  } finally {
    cluster.api.close();
  }
}

/** Paths only, as values may be secret. */
async function driftIn(
  cluster: Cluster,
  placement: string,
  manifests: readonly Manifest[],
): Promise<string[]> {
  const member = readsOf(cluster);
  const autoscaled = autoscaledIn(manifests);
  const plurals = new Map<
    string,
    Promise<{ resources: { name: string; kind: string; namespaced: boolean }[] } | undefined>
  >();
  const drifted: string[] = [];
  for (const manifest of manifests.filter((each) => !isJob(each))) {
    const { apiVersion } = manifest;
    const path = `/${splitApiVersion(apiVersion).group ? 'apis' : 'api'}/${apiVersion.split('/').map(encodeURIComponent).join('/')}`;
    const served = await plurals.getOrInsertComputed(path, () =>
      firstValueFrom(cluster.api.read<never>(path)).catch(unlessNotFound),
    );
    const resource = served?.resources.find(
      ({ name, kind }) => kind === manifest.kind && !name.includes('/'),
    );
    if (!resource) continue;
    const kind = defineKind<UnknownObject>(
      apiVersion,
      manifest.kind,
      resource.name,
      resource.namespaced ? 'Namespaced' : 'Cluster',
    );
    const existing = await member.get(kind, manifest.metadata);
    if (!existing || (recordOn(existing, groupKindOf(manifest))?.placement ?? placement) !== placement)
      continue;
    const scaling = { placement, isAutoscaled: autoscaled.has(identityOf(manifest)), isApplied: true };
    const paths = differencesBetween(
      await withMemberReplicas(member, manifest, existing, scaling),
      existing,
    ).map(({ path }) => path);
    if (paths.length > 0) drifted.push(`${identityOf(manifest)} has drifted at ${listNames(paths, 5)}`);
  }
  return drifted;
}
