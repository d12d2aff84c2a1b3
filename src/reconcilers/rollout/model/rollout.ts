import { sameData, timestamp } from '../../../streams/index.ts';
import { isCurrentlyTrue } from './conditions.ts';
import type { Binding } from './kinds.ts';
import { withApplyDefaults } from './policy.ts';

// What a staged run and a rolling update both do to a binding.

export function hasSameRollout(a: Binding['spec'], b: Binding['spec']): boolean {
  return sameData(rolloutFieldsOf(a), rolloutFieldsOf(b));
}

/** The fields that a rollout sets, normalized so that a binding written by KubeFleet compares equal. */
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
