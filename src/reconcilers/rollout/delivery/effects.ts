import type { Observable } from 'rxjs';
import {
  asError,
  gone,
  InputError,
  isDeleting,
  keyFor,
  requeueAfter,
  setFinalizer,
  withFinalizer,
  type Context,
  type OnDemand,
  type Outcome,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import type { Hub } from '../model/hub.ts';
import type { Binding, Snapshot } from '../model/kinds.ts';
import { byPlacement, PARENT } from '../model/labels.ts';
import { isForMember, memberInfoOf } from '../model/members.ts';
import { isReportDiff } from '../model/policy.ts';
import type { Settings } from '../placement/settings.ts';
import { notSupported, unsupportedInApply } from '../placement/validate.ts';
import { groupKindOf, identityOf } from '../snapshots/manifest.ts';
import { overrideIn } from '../snapshots/overrides.ts';
import { readBoundOverrides, readSnapshot } from '../snapshots/read.ts';
import { BoundMember } from './bound-member.ts';
import type { MemberConnection } from './connection.ts';
import { envelopesIn, withoutEnvelopes, withOverrides } from './content.ts';
import { isAbandoned, keepsEdits, mayDelete, shouldDeliver } from './plan.ts';
import { prune, type ShouldDelete } from './prune.ts';
import { completedJobsOf, deliveredKindsOf, withCompletedJobs, withDeliveredKinds } from './records.ts';
import { errorIn, type ObjectResult } from './result.ts';
import { bindingStatus, failureIn, type DeliveryFailure } from './status.ts';
import { sync } from './sync.ts';
import { isJob, jobVersionOf, normalized } from './workloads.ts';

const FINALIZER = 'kubernetes-fleet.io/work-cleanup';
/** A KubeFleet hub adds this to bindings, and nothing else would remove it. */
const SCHEDULER_FINALIZER = 'kubernetes-fleet.io/scheduler-crb-cleanup';
const COMPARE_EVERY_MS = 15_000;

// A tracked read keeps its projection. Written inside `deliver`, that would keep the whole run's variables too.
const alsoPruneOf = ({ alsoPrune }: Settings): readonly string[] => alsoPrune;

const withEditsKept = (binding: Binding): Binding => ({
  ...binding,
  spec: { ...binding.spec, applyStrategy: { ...binding.spec.applyStrategy, whenToApply: 'IfNotDrifted' } },
});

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
  const { cluster, kinds, members, placements, snapshots, settings$, connection } = sources;
  const { read, live, write, clock } = context;

  const report = (
    binding: Binding,
    failure?: DeliveryFailure,
    results: ObjectResult[] = [],
  ): Promise<Binding> =>
    write.updateStatus(kinds.Binding, binding, bindingStatus(binding, failure, results, clock.now()));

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

  const memberOf = async (binding: Binding): Promise<BoundMember> =>
    new BoundMember(binding, connection, await connection.cluster(context, binding), context);

  async function apply(stored: Binding): Promise<Outcome | void> {
    const { spec, metadata } = stored;
    const snapshot = await runStep('WorkSynchronized', stored, async () => {
      const unsupported = unsupportedInApply(spec.applyStrategy);
      if (unsupported.length > 0) throw notSupported(unsupported);
      const name = { name: spec.resourceSnapshotName, namespace: metadata.namespace };
      const { id, manifests } = await readSnapshot(name, (part) => read.get(snapshots, keyFor(part)));
      return { id, manifests: withoutEnvelopes(manifests), envelopes: envelopesIn(manifests) };
    });
    const manifests = await runStep('Overridden', stored, async () => {
      const overrides = await readBoundOverrides(stored, (kind, name) =>
        read.get(cluster.watch(kind, { optional: true }), keyFor(name), overrideIn),
      );
      const member =
        overrides.length > 0 ? await read.get(members, spec.targetCluster, memberInfoOf) : undefined;
      if (overrides.length > 0 && !member)
        throw new InputError(`the MemberCluster ${spec.targetCluster} does not exist`);
      return (member ? withOverrides(snapshot.manifests, overrides, member) : snapshot.manifests).map(
        normalized,
      );
    });

    // A kind is recorded before any object of it is applied, and dropped only after the last is pruned.
    const isReport = isReportDiff(spec.applyStrategy);
    const wanted = isReport ? [] : manifests.map(groupKindOf);
    let binding = await write.update(
      kinds.Binding,
      stored,
      withDeliveredKinds(stored, [...wanted, ...deliveredKindsOf(stored)]),
    );

    const syncAndRecordJobs = async (member: BoundMember): Promise<ObjectResult[]> => {
      const completedJobs = completedJobsOf(binding);
      const results = await sync(member, { snapshot: snapshot.id, manifests, completedJobs });
      if (isReport || errorIn(results)) return results;
      const versions = results
        .filter(({ manifest, job }) => isJob(manifest) && job === 'Complete')
        .map(({ manifest }) => jobVersionOf(manifest));
      binding = await write.update(kinds.Binding, binding, withCompletedJobs(binding, new Set(versions)));
      // The Jobs that have just succeeded can now get their TTL.
      return versions.every((version) => completedJobs.has(version)) ? results : syncAndRecordJobs(member);
    };
    const results = await runStep('Applied', binding, async () => {
      const isKeeping = await read.get(placements, byPlacement(binding)[0] ?? '', keepsEdits);
      const member = await memberOf(isKeeping ? withEditsKept(binding) : binding);
      const results = await syncAndRecordJobs(member);
      // Prune only once the new version is available, because old pods may still use the old objects.
      if (!isReport && !failureIn(binding, results)) await prune(member, manifests, shouldDelete);
      return results.map((each) => ({
        ...each,
        envelope: snapshot.envelopes.get(identityOf(each.manifest)),
      }));
    });

    const failure = failureIn(binding, results);
    if (!failure && !isReport)
      binding = await write.update(kinds.Binding, binding, withDeliveredKinds(binding, wanted));
    await report(binding, failure, results);
    const error = errorIn(results);
    if (error) {
      connection.forgetKinds();
      throw error;
    }
    // The watches show only what Weir has applied.
    if (isReport || results.some(({ held }) => held?.as === 'diffed')) return requeueAfter(COMPARE_EVERY_MS);
  }

  async function cleanup(binding: Binding): Promise<void> {
    const { metadata, spec } = binding;
    if (deliveredKindsOf(binding).length === 0) return;
    // Without the MemberCluster there are no credentials, so its objects stay where they are.
    const member = await live.get(MemberCluster, { name: spec.targetCluster });
    if (!member || isDeleting(member) || !isForMember(binding, memberInfoOf(member))) return;
    const name = metadata.labels?.[PARENT];
    const placement = name
      ? await live.get(kinds.Placement, { name, namespace: metadata.namespace })
      : undefined;
    const isKept = isAbandoned(binding, placement) || isReportDiff(spec.applyStrategy);
    await runStep('Applied', binding, async () => {
      const member = await memberOf(binding);
      await prune(member, [], async (record, kind) => !isKept && shouldDelete(record, kind));
    });
  }

  if (!shouldDeliver(current)) return gone();
  const finalized = withFinalizer(kinds.Binding, FINALIZER, { apply, cleanup });
  if (!isDeleting(current)) return finalized(current, context);
  return finalized(await setFinalizer(write, kinds.Binding, current, SCHEDULER_FINALIZER, false), context);
}
