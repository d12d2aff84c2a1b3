import {
  isDeleting,
  ownerReference,
  sameData,
  withMetadata,
  type KubeObject,
} from '../../../streams/index.ts';
import type { Binding, KindSet, Placement, PolicySnapshot } from '../model/kinds.ts';
import { CLUSTER_COUNT, IS_LATEST, PARENT, POLICY_INDEX } from '../model/labels.ts';
import { clusterMatcher, MAX_CLUSTERS, type MemberInfo } from '../model/members.ts';
import { historyLimit, withoutCount } from '../model/policy.ts';
import type { PlacementPolicy } from '../model/schemas.ts';
import { listNames } from '../model/text.ts';
import { hashOf } from '../snapshots/format.ts';
import { pickBest } from './ranking.ts';

const PREVIOUS_STATE = 'kubernetes-fleet.io/previous-binding-state';

export interface Schedule {
  readonly picked: readonly string[];
  /** Why the policy is not fulfilled. */
  readonly shortfall?: string;
}

function policyNumberOf({ metadata }: KubeObject): number {
  return Number(metadata.labels?.[POLICY_INDEX] ?? -1) || 0;
}

/** The snapshot for the placement's current policy: the newest if it has that policy, and otherwise a new one. */
export function policySnapshotFor(
  kinds: KindSet,
  placement: Placement,
  existing: readonly PolicySnapshot[],
): PolicySnapshot {
  const { name, namespace, generation } = placement.metadata;
  const policy = withoutCount(placement.spec.policy);
  const [newest] = existing.toSorted((a, b) => policyNumberOf(b) - policyNumberOf(a));
  const index = String(newest ? policyNumberOf(newest) + 1 : 0);
  const snapshot: PolicySnapshot =
    newest && sameData(withoutCount(newest.spec.policy), policy)
      ? newest
      : {
          metadata: {
            name: `${name}-${index}`,
            namespace,
            labels: { [PARENT]: name, [POLICY_INDEX]: index },
            ownerReferences: [ownerReference(kinds.Placement, placement, { controller: true })],
          },
          spec: { policy, policyHash: btoa(hashOf(policy ?? null)) },
        };
  return withMetadata(snapshot, {
    labels: { [IS_LATEST]: 'true' },
    annotations: {
      'kubernetes-fleet.io/CRP-generation': String(generation),
      [CLUSTER_COUNT]: placement.spec.policy?.numberOfClusters?.toString(),
    },
  });
}

export function expiredPolicies(
  placement: Placement,
  latest: PolicySnapshot,
  all: readonly PolicySnapshot[],
  bindings: readonly Binding[],
): PolicySnapshot[] {
  const used = new Set(bindings.map(({ spec }) => spec.schedulingPolicySnapshotName));
  return all.filter(
    (each) =>
      policyNumberOf(each) <= policyNumberOf(latest) - historyLimit(placement) &&
      !used.has(each.metadata.name),
  );
}

/** A cluster that was picked stays picked until the policy changes or it leaves. */
export function schedule(
  policy: PlacementPolicy | undefined = {},
  snapshotName: string,
  members: readonly MemberInfo[],
  bindings: readonly Binding[],
): Schedule {
  const bindingOf = new Map(bindings.map((binding) => [binding.spec.targetCluster, binding]));
  // A cluster whose objects are still being removed can be picked again once they are gone.
  const eligible = members.filter(({ name, isLeaving }) => {
    const binding = bindingOf.get(name);
    return !isLeaving && !(binding && isDeleting(binding));
  });

  if (policy.placementType === 'PickFixed') {
    const present = new Set(eligible.map(({ name }) => name));
    const wanted = [...new Set(policy.clusterNames)];
    const absent = wanted.filter((name) => !present.has(name));
    const shortfall = absent.length > 0 ? `these clusters are not members: ${listNames(absent)}` : undefined;
    return { picked: wanted.filter((name) => present.has(name)), shortfall };
  }

  const passes = filterOf(policy);
  const isKept = ({ name }: MemberInfo): boolean => {
    const spec = bindingOf.get(name)?.spec;
    return spec?.schedulingPolicySnapshotName === snapshotName && spec.state !== 'Unscheduled';
  };
  const ranked = eligible
    .filter((member) => passes(member) || isKept(member))
    .sort((a, b) => rankOf(bindingOf.get(a.name)?.spec) - rankOf(bindingOf.get(b.name)?.spec));
  const count = policy.numberOfClusters ?? ranked.length;
  const most = Math.min(count, MAX_CLUSTERS);
  const kept = ranked.filter(isKept);
  const best =
    kept.length > most
      ? pickBest(policy, most, [], kept, kept)
      : pickBest(
          policy,
          most,
          kept,
          ranked.filter((member) => !isKept(member)),
          ranked,
        );
  const picked = best.map(({ name }) => name);
  if (picked.length === count) return { picked };
  const limit = count > MAX_CLUSTERS ? `, and a placement takes at most ${MAX_CLUSTERS}` : '';
  return { picked, shortfall: `found ${picked.length} of ${count} clusters${limit}` };
}

/** Among equals, PickN prefers the clusters that already have the placement's objects. */
function rankOf(spec: Binding['spec'] | undefined): number {
  return spec ? ['Bound', 'Scheduled', 'Unscheduled'].indexOf(spec.state) : 3;
}

function filterOf({ affinity, tolerations = [] }: PlacementPolicy): (member: MemberInfo) => boolean {
  const required = affinity?.clusterAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const matches = clusterMatcher(required ?? { clusterSelectorTerms: [] });
  const isTolerated = (taint: MemberInfo['taints'][number]): boolean =>
    tolerations.some(({ key, operator, value = '' }) =>
      operator === 'Exists' ? !key || key === taint.key : key === taint.key && value === (taint.value ?? ''),
    );
  return ({ labels, taints }) => matches(labels) && taints.every(isTolerated);
}

export function decisionFor(clusterName: string): NonNullable<Binding['spec']['clusterDecision']> {
  return { clusterName, selected: true, reason: 'picked by the scheduling policy' };
}

/** The name is deterministic, so that retrying a create cannot give a cluster two bindings. */
export function newBinding({ metadata }: Placement, snapshotName: string, cluster: string): Binding {
  const cut = (name: string, length: number): string => name.slice(0, length).replace(/[.-]+$/, '');
  return {
    metadata: {
      name: `${cut(metadata.name, 26)}-${cut(cluster, 27)}-${hashOf([metadata.name, cluster]).slice(0, 8)}`,
      namespace: metadata.namespace,
      labels: { [PARENT]: metadata.name },
    },
    spec: {
      state: 'Scheduled',
      targetCluster: cluster,
      schedulingPolicySnapshotName: snapshotName,
      resourceSnapshotName: '',
      clusterDecision: decisionFor(cluster),
    },
  };
}

/** A dropped cluster keeps its objects until a rollout removes it, so it can come back as it was. */
export function rescheduled(binding: Binding, snapshotName: string, isPicked: boolean): Binding {
  const { spec } = binding;
  if (isDeleting(binding) || (!isPicked && spec.state === 'Unscheduled')) return binding;
  if (!isPicked)
    return withMetadata<Binding>(
      { ...binding, spec: { ...spec, state: 'Unscheduled' } },
      { annotations: { [PREVIOUS_STATE]: spec.state } },
    );
  const state = spec.resourceSnapshotName ? 'Bound' : 'Scheduled';
  return withMetadata<Binding>(
    { ...binding, spec: { ...spec, state, schedulingPolicySnapshotName: snapshotName } },
    { annotations: { [PREVIOUS_STATE]: undefined } },
  );
}
