import { withMetadata } from '../../../streams/index.ts';
import type { Binding, Run } from '../model/kinds.ts';
import { hasSameRollout } from '../model/rollout.ts';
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
      spec: hasSameRollout(spec, binding.spec) ? binding.spec : spec,
    },
    { annotations: { [BOUND_BY]: runs.join() } },
  );
}
