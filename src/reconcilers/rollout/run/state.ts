import { hash } from 'node:crypto';
import { InputError, isDeleting, textValue, withMetadata } from '../../../streams/index.ts';
import type { ApprovalRequest, Binding, Placement, PolicySnapshot, Run, Strategy } from '../model/kinds.ts';
import { CLUSTER_COUNT, POLICY_INDEX } from '../model/labels.ts';
import type { MemberInfo } from '../model/members.ts';
import { isRolling } from '../model/policy.ts';

/** All that a run's next step depends on, as plain data. */
export interface ObservedState {
  readonly placement?: Placement;
  /** The placement's policy snapshots that are labelled as the latest. */
  readonly policies: readonly PolicySnapshot[];
  readonly bindings: readonly Binding[];
  readonly members: readonly MemberInfo[];
  /** Read only until the run has its own copy. */
  readonly strategy?: Strategy;
  /** By name. */
  readonly requests: ReadonlyMap<string, ApprovalRequest>;
}

/** The placement's bindings by cluster: those to update, and those to delete. */
export interface Fleet {
  readonly selected: ReadonlyMap<string, Binding>;
  readonly unscheduled: ReadonlyMap<string, Binding>;
  /** The clusters that are not leaving. */
  readonly members: ReadonlyMap<string, MemberInfo>;
}

export function fleetOf({ bindings, members }: ObservedState): Fleet {
  const byCluster = (wanted: (binding: Binding) => boolean): Map<string, Binding> =>
    new Map(bindings.filter(wanted).map((binding) => [binding.spec.targetCluster, binding]));
  return {
    selected: byCluster((binding) => binding.spec.state !== 'Unscheduled' && !isDeleting(binding)),
    unscheduled: byCluster((binding) => binding.spec.state === 'Unscheduled'),
    members: new Map(members.filter(({ isLeaving }) => !isLeaving).map((member) => [member.name, member])),
  };
}

/** On a run: a digest of the uid of each of its members. Its status has only names, which a new member can take. */
const MEMBERS = 'kube-weir.dev/members';

function digestOf({ uid = '' }: MemberInfo): string {
  return hash('sha256', uid, 'base64url').slice(0, 8);
}

export function withMembers(run: Run, observed: ObservedState): Run {
  const { selected, members } = fleetOf(observed);
  const digests = [...members.values()].filter(({ name }) => selected.has(name)).map(digestOf);
  return withMetadata(run, { annotations: { [MEMBERS]: digests.join() } });
}

/** The fleet without the members that came after the run was initialized. */
export function fleetOfRun({ metadata }: Run, observed: ObservedState): Fleet {
  const recorded = metadata.annotations?.[MEMBERS];
  if (recorded === undefined) return fleetOf(observed);
  const digests = new Set(recorded.split(','));
  return fleetOf({ ...observed, members: observed.members.filter((each) => digests.has(digestOf(each))) });
}

export function externalPlacement({ spec }: Run, { placement }: ObservedState): Placement {
  if (!placement || isDeleting(placement))
    throw new InputError(`the placement ${spec.placementName} does not exist`);
  if (isRolling(placement))
    throw new InputError(`the placement ${spec.placementName} must have strategy.type External`);
  return placement;
}

export function latestPolicy({ policies }: ObservedState): PolicySnapshot | undefined {
  return policies.length === 1 ? policies[0] : undefined;
}

export function policyIndexOf({ metadata }: PolicySnapshot): string | undefined {
  return metadata.labels?.[POLICY_INDEX];
}

const countSchema = textValue.integer(0, Number.MAX_SAFE_INTEGER);

/** How many clusters the policy asks for. PickAll names no number. */
export function expectedCount({ metadata, spec: { policy } }: PolicySnapshot): number | undefined {
  if (policy?.placementType === 'PickFixed') return new Set(policy.clusterNames).size;
  if (policy?.placementType !== 'PickN') return undefined;
  const count = countSchema.safeParse(metadata.annotations?.[CLUSTER_COUNT]).data;
  if (count === undefined)
    throw new InputError(
      `the policy snapshot ${metadata.name} needs a number in its annotation ${CLUSTER_COUNT}`,
    );
  return count;
}
