import { sameData, timestamp, withMetadata } from '../../../streams/index.ts';
import { isCurrentlyTrue } from '../model/conditions.ts';
import type { Binding, Run } from '../model/kinds.ts';
import { withApplyDefaults } from '../model/policy.ts';
import type { ClusterStatus } from '../model/schemas.ts';
import { masterName } from '../snapshots/format.ts';

/**
 * The uids of the last few runs that bound a binding. A run marks a cluster as started before it writes the binding.
 * If the binding then differs, this tells whether a crash prevented the write or another run has overwritten it.
 */
const BOUND_BY = 'kube-weir.dev/bound-by';
const RUNS_REMEMBERED = 10;

function boundByUids({ metadata }: Binding): string[] {
  return metadata.annotations?.[BOUND_BY]?.split(',') ?? [];
}

export function wasBoundBy(binding: Binding, { metadata }: Run): boolean {
  return boundByUids(binding).includes(metadata.uid ?? '');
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
  const runs = [...new Set([...boundByUids(binding), run.metadata.uid])].slice(-RUNS_REMEMBERED);
  return withMetadata(
    {
      ...binding,
      spec: sameData(rolloutFieldsOf(spec), rolloutFieldsOf(binding.spec)) ? binding.spec : spec,
    },
    { annotations: { [BOUND_BY]: runs.join() } },
  );
}

/** The fields that a run sets, normalized so that a binding written by KubeFleet compares equal. */
function rolloutFieldsOf(spec: Binding['spec']): unknown {
  return [
    spec.state,
    spec.resourceSnapshotName,
    spec.clusterResourceOverrideSnapshots ?? [],
    spec.resourceOverrideSnapshots ?? [],
    withApplyDefaults(spec.applyStrategy),
  ];
}

export function hasStarted(binding: Binding): boolean {
  return isCurrentlyTrue(binding, 'RolloutStarted');
}

export function isRolledOut(binding: Binding): boolean {
  return (
    hasStarted(binding) && (isCurrentlyTrue(binding, 'Available') || isCurrentlyTrue(binding, 'DiffReported'))
  );
}

/** The status that tells delivery to begin. It always gets a new transition time. */
export function rolloutStartedStatus({ metadata, spec, status }: Binding, now: number): Binding['status'] {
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
