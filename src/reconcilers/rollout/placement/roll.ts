import {
  asError,
  isDeleting,
  keyFor,
  keyOf,
  type Collection,
  type Context,
  type KubeObject,
  type OnDemand,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import type { Hub } from '../model/hub.ts';
import type { Binding, Placement, Snapshot } from '../model/kinds.ts';
import { byPlacement } from '../model/labels.ts';
import type { MemberInfo } from '../model/members.ts';
import { hasStarted, rolloutStartedStatus } from '../model/rollout.ts';
import { mastersIn, partNames } from '../snapshots/format.ts';
import { overrideListsFor } from '../snapshots/overrides.ts';
import { readOverrides, readSnapshot } from '../snapshots/read.ts';
import type { SelectionState } from './follow.ts';
import { inParallel } from './in-parallel.ts';
import { planRolling, type Target } from './rolling.ts';
import type { RollingState } from './status.ts';

export interface PlacementSources extends Hub {
  readonly snapshots: OnDemand<Snapshot>;
  readonly selections: Collection<SelectionState>;
}

/** Takes the next step of a rolling update. Returns nothing until the placement's current spec has been snapshotted. */
export async function roll(
  sources: PlacementSources,
  placement: Placement,
  members: ReadonlyMap<string, MemberInfo>,
  context: Context,
): Promise<(RollingState & { wakeAt?: number }) | undefined> {
  const { kinds } = sources;
  const { read, live, write, clock } = context;
  const bindings = (): Binding[] => read.input(sources.bindings).lookup(byPlacement, keyOf(placement));
  // An edit may change the clusters and the selectors together, and the new clusters must not get the old objects.
  const selection = await read.get(sources.selections, keyOf(placement));
  const { uid, generation } = placement.metadata;
  if (!selection || selection.uid !== uid || selection.generation !== generation) return undefined;
  if (selection.problem) return { selection, problem: selection.problem };
  const target = await targetOf(sources, placement, members, context).catch(asError);
  if (target instanceof Error) return { selection, problem: target.message };
  if (!target) return undefined;

  for (const binding of bindings()) {
    const name = binding.spec.targetCluster;
    if (!members.has(name) && !isDeleting(binding) && !(await live.get(MemberCluster, { name })))
      await write.delete(kinds.Binding, binding);
  }
  const start = async (binding: Binding): Promise<void> => {
    if (binding.spec.resourceSnapshotName && !isDeleting(binding) && !hasStarted(binding))
      await write.updateStatus(kinds.Binding, binding, rolloutStartedStatus(binding, clock.now()));
  };
  const { bind, unbind, waiting, wakeAt } = planRolling(placement, bindings(), target, clock.now());
  await inParallel(unbind, (binding) => write.delete(kinds.Binding, binding));
  await inParallel(bind, async ({ binding, bound }) =>
    start(await write.update(kinds.Binding, binding, bound)),
  );
  // A crash, or a new policy, leaves a binding without a current `RolloutStarted`.
  await inParallel(
    bindings().filter((binding) => !hasStarted(binding)),
    start,
  );
  return { selection, snapshotName: target.snapshotName, waiting, wakeAt };
}

/** The newest snapshot on the hub, which a replica that has just become the leader may not have taken itself. */
async function targetOf(
  { cluster, snapshots }: PlacementSources,
  placement: Placement,
  members: ReadonlyMap<string, MemberInfo>,
  { read }: Context,
): Promise<Target | undefined> {
  const parts = await read.list<KubeObject>(snapshots.metadata, byPlacement, keyOf(placement));
  const [master] = mastersIn(parts);
  const names = new Set(parts.map(({ metadata }) => metadata.name));
  if (!master || !Iterator.from(partNames(master)).every((name) => names.has(name))) return undefined;
  const overrides = await readOverrides(cluster, read, placement.metadata.namespace);
  const hasOverrides = overrides.overrides.length + overrides.snapshots.length > 0;
  const { manifests = [] } = hasOverrides
    ? await readSnapshot(master.metadata, (part) => read.get(snapshots, keyFor(part)))
    : {};
  const listsFor = overrideListsFor(overrides, placement.metadata, manifests);
  return {
    snapshotName: master.metadata.name,
    overridesOn: (name) => listsFor(members.get(name)?.labels ?? {}),
  };
}
