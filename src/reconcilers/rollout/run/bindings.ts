import { sameData, timestamp, withMetadata } from '../../../streams/index.ts';
import { isTrueNow } from '../model/conditions.ts';
import type { Binding, Run } from '../model/kinds.ts';
import { withDefaults } from '../model/policy.ts';
import type { ClusterStatus } from '../model/schemas.ts';
import { masterName } from '../snapshots/format.ts';

/**
 * The uids of the last few runs that bound a binding. A slot is recorded before its binding is touched, so a
 * binding that differs may be one that a crash left untouched, or one that another run took. This tells which.
 */
const BOUND_BY = 'kube-weir.dev/bound-by';
const RUNS_REMEMBERED = 10;

function binders({ metadata }: Binding): string[] {
  return metadata.annotations?.[BOUND_BY]?.split(',') ?? [];
}

export function wasBoundBy(binding: Binding, { metadata }: Run): boolean {
  return binders(binding).includes(metadata.uid ?? '');
}

/** The binding as this run wants it. */
export function boundTo(run: Run, cluster: ClusterStatus, binding: Binding): Binding {
  const spec: Binding['spec'] = {
    ...binding.spec,
    state: 'Bound',
    resourceSnapshotName: masterName(run.spec.placementName, run.status?.resourceSnapshotIndexUsed ?? ''),
    clusterResourceOverrideSnapshots: cluster.clusterResourceOverrideSnapshots,
    resourceOverrideSnapshots: cluster.resourceOverrideSnapshots,
    applyStrategy: run.status?.appliedStrategy,
  };
  const runs = [...new Set([...binders(binding), run.metadata.uid])].slice(-RUNS_REMEMBERED);
  return withMetadata(
    { ...binding, spec: sameData(orderIn(spec), orderIn(binding.spec)) ? binding.spec : spec },
    { annotations: { [BOUND_BY]: runs.join() } },
  );
}

/** What a run decides in a binding, without the differences that KubeFleet's own writes would iron out. */
function orderIn(spec: Binding['spec']): unknown {
  return [
    spec.state,
    spec.resourceSnapshotName,
    spec.clusterResourceOverrideSnapshots ?? [],
    spec.resourceOverrideSnapshots ?? [],
    withDefaults(spec.applyStrategy),
  ];
}

export function hasStarted(binding: Binding): boolean {
  return isTrueNow(binding, 'RolloutStarted');
}

export function hasArrived(binding: Binding): boolean {
  return hasStarted(binding) && (isTrueNow(binding, 'Available') || isTrueNow(binding, 'DiffReported'));
}

/** The status that tells delivery to begin. Its transition time is always fresh. */
export function started({ metadata, spec, status }: Binding, now: number): Binding['status'] {
  const type = 'RolloutStarted';
  const others = status?.conditions?.filter((condition) => condition.type !== type) ?? [];
  const condition = {
    type,
    status: 'True',
    reason: type,
    message: `Rolling out ${spec.resourceSnapshotName}`,
    observedGeneration: metadata.generation,
    lastTransitionTime: timestamp(now),
  } as const;
  return { ...status, conditions: [condition, ...others] };
}
