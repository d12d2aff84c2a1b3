import {
  isDeleting,
  keyOf,
  requeueAfter,
  setFinalizer,
  withFinalizer,
  withMetadata,
  type Context,
  type KubeObject,
  type Outcome,
  type ReconcileObject,
} from '../../../streams/index.ts';
import type { Binding, Placement } from '../model/kinds.ts';
import { byPlacement, childrenOf, IS_LATEST, isLatest } from '../model/labels.ts';
import { isForMember, MEMBER_UID, memberInfoOf } from '../model/members.ts';
import { isRolling } from '../model/policy.ts';
import { inParallel } from './in-parallel.ts';
import { expiredPolicies, newBinding, policySnapshotFor, rescheduled, schedule } from './plan.ts';
import { roll, type PlacementSources } from './roll.ts';
import {
  placementStatus,
  policyStatus,
  scheduledCondition,
  type ConditionState,
  type RollingState,
} from './status.ts';
import { validatePlacement } from './validate.ts';

const FINALIZER = 'kubernetes-fleet.io/crp-cleanup';
/** A KubeFleet hub adds this to placements, and nothing else would remove it. */
const SCHEDULER_FINALIZER = 'kubernetes-fleet.io/scheduler-cleanup';

export function schedulePlacement(hub: PlacementSources): ReconcileObject<Placement> {
  const { kinds } = hub;
  const bindingsOf = (placement: Placement, { read }: Context): Binding[] =>
    read.input(hub.bindings).lookup(byPlacement, keyOf(placement));

  async function report(
    placement: Placement,
    condition: ConditionState,
    context: Context,
    rolling?: RollingState,
  ): Promise<void> {
    const { write, events, clock } = context;
    const status = placementStatus(
      kinds,
      placement,
      condition,
      bindingsOf(placement, context),
      rolling,
      clock.now(),
    );
    await write.updateStatus(kinds.Placement, placement, status);
    await events[condition.status === 'True' ? 'recovered' : 'failing'](kinds.Placement, placement, {
      ...condition,
      topic: 'scheduling',
    });
  }

  async function apply(placement: Placement, context: Context): Promise<Outcome | void> {
    const { read, write, clock } = context;
    const policies = await read.list(hub.policies, byPlacement, keyOf(placement));
    const members = await read.all(hub.members, memberInfoOf);
    const memberOf = new Map(members.map((member) => [member.name, member]));
    for (const binding of bindingsOf(placement, context)) {
      const member = memberOf.get(binding.spec.targetCluster);
      if (member && !isForMember(binding, member)) await write.delete(kinds.Binding, binding);
    }
    const bindings = bindingsOf(placement, context);

    const wanted = policySnapshotFor(kinds, placement, policies);
    const { name } = wanted.metadata;
    for (const old of policies.filter((each) => isLatest(each) && each.metadata.name !== name))
      await write.update(kinds.PolicySnapshot, old, withMetadata(old, { labels: { [IS_LATEST]: 'false' } }));
    const stored = policies.find(({ metadata }) => metadata.name === name);
    const policy = await (stored
      ? write.update(kinds.PolicySnapshot, stored, wanted)
      : write.create(kinds.PolicySnapshot, wanted));

    const plan = schedule(placement.spec.policy, name, members, bindings);
    const unbound = new Set(plan.picked);
    const forMember = (binding: Binding): Binding => {
      const uid = isDeleting(binding) ? undefined : memberOf.get(binding.spec.targetCluster)?.uid;
      return uid ? withMetadata(binding, { annotations: { [MEMBER_UID]: uid } }) : binding;
    };
    await inParallel(bindings, (binding) => {
      const isPicked = unbound.delete(binding.spec.targetCluster);
      return write.update(kinds.Binding, binding, forMember(rescheduled(binding, name, isPicked)));
    });
    await inParallel([...unbound], (member) =>
      write.create(kinds.Binding, forMember(newBinding(placement, name, member))),
    );
    // The status comes after the bindings, because runs take `Scheduled` to mean that all bindings exist.
    const status = policyStatus(placement, policy, plan, clock.now());
    await write.updateStatus(kinds.PolicySnapshot, policy, status);

    for (const old of expiredPolicies(placement, policy, policies, bindingsOf(placement, context)))
      await write.delete(kinds.PolicySnapshot, old, { unconditional: true });
    if (!isRolling(placement)) return report(placement, scheduledCondition(plan), context);

    const rolling = await roll(hub, placement, memberOf, context);
    if (!rolling) return;
    const { selection, wakeAt } = rolling;
    const invalid = {
      status: 'False',
      reason: 'InvalidResourceSelectors',
      message: selection.problem ?? '',
    } as const;
    await report(placement, selection.isInvalid ? invalid : scheduledCondition(plan), context, rolling);
    if (wakeAt !== undefined) return requeueAfter(Math.max(0, wakeAt - clock.now()));
  }

  async function cleanup(placement: Placement, { live, write }: Context): Promise<Outcome | void> {
    const query = { ...childrenOf(placement.metadata), metadataOnly: true };
    for (const kind of [kinds.Binding, kinds.PolicySnapshot, kinds.Snapshot]) {
      const children = await live.list<KubeObject>(kind, query);
      for (const child of children) await write.delete(kind, child, { unconditional: true });
      // Keep the placement until its bindings are gone, as pruning reads its delete strategy. Their removal wakes it.
      if (kind === kinds.Binding && children.length > 0) return { type: 'done' };
    }
  }

  const finalized = withFinalizer(kinds.Placement, FINALIZER, { apply, cleanup });
  return async (placement, context) => {
    if (isDeleting(placement))
      return finalized(
        await setFinalizer(context.write, kinds.Placement, placement, SCHEDULER_FINALIZER, false),
        context,
      );
    // A refused edit changes nothing but the status, so what is placed stays as it is.
    const error = validatePlacement(placement);
    return error
      ? report(placement, { status: 'False', reason: 'InvalidPlacement', message: error.message }, context)
      : finalized(placement, context);
  };
}
