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
  type Labels,
  type OnDemand,
  type Outcome,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import type { Hub } from '../model/hub.ts';
import type { Binding, Snapshot } from '../model/kinds.ts';
import { PARENT } from '../model/labels.ts';
import { isForMember, memberInfoOf } from '../model/members.ts';
import { listNames } from '../model/text.ts';
import type { Settings } from '../placement/settings.ts';
import { notSupported, unsupportedInApply } from '../placement/validate.ts';
import {
  compareApplyOrder,
  groupKindOf,
  identityOf,
  isEnvelope,
  type Manifest,
} from '../snapshots/manifest.ts';
import { overridesFor } from '../snapshots/overrides.ts';
import { readOverrides, readSnapshot } from '../snapshots/read.ts';
import type { MemberConnection } from './connection.ts';
import { memberObjects, type ShouldDelete } from './member-objects.ts';
import { bindingStatus, isAbandoned, mayDelete, shouldDeliver, type DeliveryFailure } from './plan.ts';
import { deliveredKindsOf, withDeliveredKinds } from './records.ts';

const FINALIZER = 'kubernetes-fleet.io/work-cleanup';
/** A KubeFleet hub adds this to bindings, and nothing else would remove it. */
const SCHEDULER_FINALIZER = 'kubernetes-fleet.io/scheduler-crb-cleanup';

// A tracked read keeps its projection. Written inside `deliver`, that would keep the whole run's variables too.
const labelsOf = ({ metadata }: MemberCluster): Labels | undefined => metadata.labels;
const alsoPruneOf = ({ alsoPrune }: Settings): readonly string[] => alsoPrune;

export interface DeliverySources extends Hub {
  readonly snapshots: OnDemand<Snapshot>;
  readonly settings$: Observable<Settings>;
  readonly connection: MemberConnection;
}

/** Brings a binding's member to the binding's snapshot, or prunes the member if the binding is being deleted. */
export async function deliver(
  sources: DeliverySources,
  current: Binding,
  context: Context,
): Promise<Outcome | void> {
  const { cluster, kinds, members, snapshots, settings$, connection } = sources;
  const { read, live, write, clock } = context;

  const report = (binding: Binding, failure?: DeliveryFailure): Promise<Binding> =>
    write.updateStatus(kinds.Binding, binding, bindingStatus(binding, failure, clock.now()));

  /** Runs one step, and reports a failure in the binding's condition for it. */
  async function runStep<T>(
    step: DeliveryFailure['step'],
    binding: Binding,
    work: () => Promise<T>,
  ): Promise<T> {
    try {
      return await work();
    } catch (error) {
      connection.forgetKinds();
      await report(binding, { step, message: asError(error).message });
      throw error;
    }
  }

  /** The setting is read only when there is an object to prune, so that an edit of it wakes no other binding. */
  const shouldDelete: ShouldDelete = async (record, kind) =>
    mayDelete(record, kind, await read.value(settings$, alsoPruneOf));

  async function rejectOverrides({ metadata, spec }: Binding, manifests: Manifest[]): Promise<void> {
    const placement = { name: metadata.labels?.[PARENT] ?? '', namespace: metadata.namespace };
    const labels = await read.get(members, spec.targetCluster, labelsOf);
    const names = [
      ...(spec.clusterResourceOverrideSnapshots ?? []),
      ...(spec.resourceOverrideSnapshots ?? []).map(keyFor),
      ...overridesFor(await readOverrides(cluster, read), placement, manifests)(labels ?? {}).map(keyOf),
    ];
    rejectUnsupported(names.map((name) => `overrides (${name})`));
  }

  async function apply(stored: Binding): Promise<void> {
    const { id, manifests } = await runStep('WorkSynchronized', stored, async () => {
      const name = { name: stored.spec.resourceSnapshotName, namespace: stored.metadata.namespace };
      const { id, manifests } = await readSnapshot(snapshots, name, read);
      const envelopes = manifests.filter((each) => isEnvelope(groupKindOf(each)));
      rejectUnsupported([
        ...unsupportedInApply(stored.spec.applyStrategy),
        ...envelopes.map((each) => `envelopes (${identityOf(each)})`),
      ]);
      return { id, manifests: manifests.toSorted(compareApplyOrder) };
    });
    await runStep('Overridden', stored, () => rejectOverrides(stored, manifests));

    // A kind is recorded before any object of it is applied, and dropped only after the last is pruned.
    const wanted = manifests.map(groupKindOf);
    const listed = withDeliveredKinds(stored, [...wanted, ...deliveredKindsOf(stored)]);
    const binding = await write.update(kinds.Binding, stored, listed);
    const pending = await runStep('Applied', binding, async () => {
      const objects = await memberObjects(binding, connection, context);
      const pending = await objects.apply(id, manifests);
      // Prune only once the new version is available, because old pods may still use the old objects.
      if (pending.length === 0) await objects.prune(manifests, shouldDelete);
      return pending;
    });

    if (pending.length > 0)
      await report(binding, { step: 'Available', message: `waiting for ${listNames(pending, 3)}` });
    else await report(await write.update(kinds.Binding, binding, withDeliveredKinds(binding, wanted)));
  }

  async function cleanup(binding: Binding): Promise<void> {
    const { metadata, spec } = binding;
    if (deliveredKindsOf(binding).length === 0) return;
    // Without the MemberCluster there are no credentials, so its objects stay where they are.
    const member = await live.get(MemberCluster, { name: spec.targetCluster });
    if (!member || !isForMember(binding, memberInfoOf(member))) return;
    const name = metadata.labels?.[PARENT];
    const placement = name
      ? await live.get(kinds.Placement, { name, namespace: metadata.namespace })
      : undefined;
    const isKept = isAbandoned(binding, placement);
    await runStep('Applied', binding, async () => {
      const objects = await memberObjects(binding, connection, context);
      await objects.prune([], async (record, kind) => !isKept && shouldDelete(record, kind));
    });
  }

  if (!shouldDeliver(current)) return gone();
  const finalized = withFinalizer(kinds.Binding, FINALIZER, { apply, cleanup });
  if (!isDeleting(current)) return finalized(current, context);
  return finalized(await setFinalizer(write, kinds.Binding, current, SCHEDULER_FINALIZER, false), context);
}

function rejectUnsupported(unsupported: readonly string[]): void {
  if (unsupported.length > 0) throw notSupported(unsupported);
}
