import { currentCondition, isDeleting } from '../../../streams/index.ts';
import { UNTRACKED } from '../delivery/status.ts';
import { deliveryFailureOf, isCurrentlyTrue } from '../model/conditions.ts';
import type { Binding, Placement } from '../model/kinds.ts';
import { withApplyDefaults } from '../model/policy.ts';
import { hasSameRollout } from '../model/rollout.ts';
import { compareText } from '../model/text.ts';
import type { OverrideLists } from '../snapshots/overrides.ts';

/** What every picked cluster should come to have. */
export interface Target {
  readonly snapshotName: string;
  readonly overridesOn: (cluster: string) => OverrideLists;
}

export interface RollingPlan {
  readonly bind: readonly { readonly binding: Binding; readonly bound: Binding }[];
  readonly unbind: readonly Binding[];
  /** The picked clusters that must wait for their turn. */
  readonly waiting: ReadonlySet<string>;
  /** When a cluster whose availability cannot be seen will have had its time. */
  readonly wakeAt?: number;
}

/** A percentage is rounded up. */
function scaled(limit: number | string | undefined = '25%', total: number): number {
  return typeof limit === 'number' ? limit : Math.ceil((Number.parseInt(limit) * total) / 100);
}

/** From when the cluster counts as available. Infinity if it is not. */
function readyAt(binding: Binding, periodSeconds: number): number {
  if (isDeleting(binding)) return Infinity;
  if (isCurrentlyTrue(binding, 'DiffReported')) return 0;
  const available = currentCondition(binding, 'Available');
  if (available?.status !== 'True') return Infinity;
  if (available.reason !== UNTRACKED || periodSeconds === 0) return 0;
  // `Available` may have been True all along, so the period also counts from the start of this version.
  const times = [available, currentCondition(binding, 'RolloutStarted') ?? available];
  // Stored times are rounded down to the second.
  return Math.max(...times.map((each) => Date.parse(each.lastTransitionTime))) + (periodSeconds + 1) * 1000;
}

/**
 * The bindings to move now. It rests on the bindings alone, and any part of it keeps the limits, so a crash between
 * its writes does no harm.
 */
export function planRolling(
  { spec }: Placement,
  bindings: readonly Binding[],
  target: Target,
  now: number,
): RollingPlan {
  const { maxUnavailable, maxSurge, unavailablePeriodSeconds = 60 } = spec.strategy?.rollingUpdate ?? {};
  const applyStrategy = withApplyDefaults(spec.strategy?.applyStrategy);
  const live = bindings
    .filter((each) => !isDeleting(each))
    .sort((a, b) => compareText(a.spec.targetCluster, b.spec.targetCluster));
  const picked = live.filter((each) => each.spec.state !== 'Unscheduled');
  const dropped = live.filter((each) => each.spec.state === 'Unscheduled');
  const { numberOfClusters, clusterNames } = spec.policy ?? {};
  const wanted = numberOfClusters ?? (clusterNames?.length ? new Set(clusterNames).size : picked.length);

  const times = new Map(bindings.map((each) => [each, readyAt(each, unavailablePeriodSeconds)]));
  const isReady = (binding: Binding): boolean => (times.get(binding) ?? Infinity) <= now;
  const isPlaced = (binding: Binding): boolean => binding.spec.resourceSnapshotName !== '';
  const isFailing = (binding: Binding): boolean => deliveryFailureOf(binding) !== undefined;
  // How many more clusters may become unavailable, and how many more may get the objects. A dropped cluster that
  // is down holds no place, or it would keep out its replacement.
  let spare = bindings.filter(isReady).length - (wanted - scaled(maxUnavailable, wanted));
  const holders = bindings.filter(
    (each) => isPlaced(each) && !(each.spec.state === 'Unscheduled' && isFailing(each)),
  );
  let room = wanted + scaled(maxSurge, wanted) - holders.length;

  const unbind = dropped.filter((binding) => {
    if (!isPlaced(binding)) return true;
    const cost = isFailing(binding) ? 0 : 1;
    if (spare < cost) return false;
    spare -= cost;
    return true;
  });
  const bind: RollingPlan['bind'][number][] = [];
  const waiting = new Set<string>();
  for (const binding of picked) {
    const { targetCluster } = binding.spec;
    const next = { ...binding.spec, ...target.overridesOn(targetCluster), applyStrategy };
    const bound: Binding = {
      ...binding,
      spec: { ...next, state: 'Bound', resourceSnapshotName: target.snapshotName },
    };
    if (hasSameRollout(bound.spec, binding.spec)) continue;
    // A cluster that is failing has nothing to lose, which is how a fix gets past a bad version.
    const mayMove = isPlaced(binding) ? isFailing(binding) || spare-- > 0 : room-- > 0;
    if (mayMove) bind.push({ binding, bound });
    else waiting.add(targetCluster);
  }
  const wakeAt = Math.min(...times.values().filter((time) => time > now));
  const hasMore = waiting.size > 0 || unbind.length < dropped.length;
  return { bind, unbind, waiting, wakeAt: hasMore && wakeAt < Infinity ? wakeAt : undefined };
}
