import type { Observable } from 'rxjs';
import {
  asError,
  gone,
  isDeleting,
  keyFor,
  keyOf,
  setFinalizer,
  withFinalizer,
  type Context,
  type OnDemand,
  type ReconcileObject,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import type { Hub } from '../model/hub.ts';
import type { Binding, Snapshot } from '../model/kinds.ts';
import { PARENT } from '../model/labels.ts';
import { someOf } from '../model/text.ts';
import { notSupported, unsupportedInApply } from '../placement/refusals.ts';
import type { Settings } from '../placement/settings.ts';
import { groupKindOf, identityOf, inOrder, isEnvelope, type Manifest } from '../snapshots/manifest.ts';
import { overridesFor } from '../snapshots/overrides.ts';
import { readOverrides, readSnapshot } from '../snapshots/read.ts';
import type { Connection } from './connection.ts';
import { kindsDelivered, withInventory, type Mark } from './marks.ts';
import { MemberObjects } from './member.ts';
import { bindingStatus, isAbandoned, isDue, mayDelete, type Setback } from './plan.ts';

const FINALIZER = 'kubernetes-fleet.io/work-cleanup';
/** Left on the bindings that a KubeFleet hub made. */
const SCHEDULER_FINALIZER = 'kubernetes-fleet.io/scheduler-crb-cleanup';

export function deliver(
  { cluster, kinds, members }: Hub,
  snapshots: OnDemand<Snapshot>,
  settings$: Observable<Settings>,
  connection: Connection,
): ReconcileObject<Binding> {
  const report = (
    binding: Binding,
    setback: Setback | undefined,
    { write, clock }: Context,
  ): Promise<Binding> =>
    write.updateStatus(kinds.Binding, binding, bindingStatus(binding, setback, clock.now()));

  /** Shows a failure in the binding's condition for that step. */
  async function attempt<T>(
    step: Setback['step'],
    binding: Binding,
    context: Context,
    work: () => Promise<T>,
  ): Promise<T> {
    try {
      return await work();
    } catch (error) {
      connection.forgetKinds();
      await report(binding, { step, message: asError(error).message }, context);
      throw error;
    }
  }

  const objectsOf = async (binding: Binding, context: Context): Promise<MemberObjects> =>
    new MemberObjects(binding, connection, await connection.cluster(context), context);

  /** The setting is read only when there is an object to prune, so that an edit of it wakes no other binding. */
  const shouldDelete = async (mark: Mark, kind: string, { read }: Context): Promise<boolean> =>
    mayDelete(mark, kind, await read.value(settings$, ({ alsoPrune }) => alsoPrune));

  async function refuseOverrides(
    { metadata, spec }: Binding,
    manifests: Manifest[],
    { read }: Context,
  ): Promise<void> {
    const placement = { name: metadata.labels?.[PARENT] ?? '', namespace: metadata.namespace };
    const labels = await read.get(members, spec.targetCluster, (member) => member.metadata.labels);
    const names = [
      ...(spec.clusterResourceOverrideSnapshots ?? []),
      ...(spec.resourceOverrideSnapshots ?? []).map(keyFor),
      ...overridesFor(await readOverrides(cluster, read), placement, manifests)(labels ?? {}).map(keyOf),
    ];
    refuse(names.map((name) => `overrides (${name})`));
  }

  async function apply(found: Binding, context: Context): Promise<void> {
    const { read, write } = context;
    const { id, manifests } = await attempt('WorkSynchronized', found, context, async () => {
      const name = { name: found.spec.resourceSnapshotName, namespace: found.metadata.namespace };
      const { id, manifests } = await readSnapshot(snapshots, name, read);
      const envelopes = manifests.filter((each) => isEnvelope(groupKindOf(each)));
      refuse([
        ...unsupportedInApply(found.spec.applyStrategy),
        ...envelopes.map((each) => `envelopes (${identityOf(each)})`),
      ]);
      return { id, manifests: manifests.toSorted(inOrder) };
    });
    await attempt('Overridden', found, context, () => refuseOverrides(found, manifests, context));

    // A kind is recorded before any object of it is applied, and dropped only after the last is pruned.
    const wanted = manifests.map(groupKindOf);
    const binding = await write.update(
      kinds.Binding,
      found,
      withInventory(found, [...wanted, ...kindsDelivered(found)]),
    );
    const pending = await attempt('Applied', binding, context, async () => {
      const objects = await objectsOf(binding, context);
      const pending = await objects.apply(id, manifests);
      // Until the new version works, the old one may still need what it had.
      if (pending.length === 0)
        await objects.prune(manifests, (mark, kind) => shouldDelete(mark, kind, context));
      return pending;
    });

    if (pending.length > 0) {
      await report(binding, { step: 'Available', message: `waiting for ${someOf(pending, 3)}` }, context);
    } else {
      const pruned = await write.update(kinds.Binding, binding, withInventory(binding, wanted));
      await report(pruned, undefined, context);
    }
  }

  async function cleanup(binding: Binding, context: Context): Promise<void> {
    const { live } = context;
    const { metadata, spec } = binding;
    if (kindsDelivered(binding).length === 0) return;
    // Without the MemberCluster there are no credentials, so its objects stay where they are.
    if (!(await live.get(MemberCluster, { name: spec.targetCluster }))) return;
    const name = metadata.labels?.[PARENT];
    const placement = name
      ? await live.get(kinds.Placement, { name, namespace: metadata.namespace })
      : undefined;
    const isKept = isAbandoned(binding, placement);
    await attempt('Applied', binding, context, async () => {
      const objects = await objectsOf(binding, context);
      await objects.prune([], async (mark, kind) => !isKept && shouldDelete(mark, kind, context));
    });
  }

  const finalized = withFinalizer(kinds.Binding, FINALIZER, { apply, cleanup });
  return async (binding, context) => {
    if (!isDue(binding)) return gone();
    if (!isDeleting(binding)) return finalized(binding, context);
    const released = await setFinalizer(context.write, kinds.Binding, binding, SCHEDULER_FINALIZER, false);
    return finalized(released, context);
  };
}

function refuse(unsupported: readonly string[]): void {
  if (unsupported.length > 0) throw notSupported(unsupported);
}
