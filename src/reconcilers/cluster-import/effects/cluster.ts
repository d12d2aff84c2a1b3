import {
  asError,
  eachObject,
  gone,
  hasCode,
  hasFinalizer,
  isDeleting,
  keyOf,
  reportingFailures,
  setFinalizer,
  TerminalError,
  type Context,
  type Outcome,
  type Reconcile,
} from '../../../streams/index.ts';
import { kindAsRead, CapiCluster, type CachedCluster } from '../cluster-api.ts';
import { FINALIZER } from '../plan.ts';
import type { Inputs } from '../inputs.ts';
import { importToFleet, cleanUpFleet, leaveFleet } from './fleet.ts';
import { importAsMember, leaveMembers, mayBeMember, removeMember } from './member-cluster.ts';

export function syncCluster(inputs: Inputs): Reconcile {
  async function sync(cluster: CachedCluster, context: Context): Promise<Outcome | void> {
    const importOptions = await context.read.value(inputs.effective$, ({ options }) => options);
    const { targets, cluster: options, suspended } = importOptions;
    const isSelected = context.read.input(inputs.selected).get(keyOf(cluster)) !== undefined;

    if (isDeleting(cluster)) {
      if (!hasFinalizer(cluster, FINALIZER)) return gone();
      await cleanUpFleet(inputs, cluster, context);
      if (targets.includes('MemberCluster')) await removeMember(inputs, cluster, context);
      await setOwnFinalizer(cluster, false, context);
      return gone();
    }
    if (!isSelected || !options) {
      // Not `gone()`: the key must keep its read of the options, to wake when the config is valid again.
      if (suspended) return;
      // Without options the import is off, which is no reason to cut any cluster off.
      if (options)
        await settleAll([
          targets.includes('RancherFleet') && leaveFleet(inputs, cluster, context),
          targets.includes('MemberCluster') && leaveMembers(inputs, cluster, context),
        ]);
      await setOwnFinalizer(cluster, false, context);
      return gone();
    }
    if (!cluster.ready) return gone();

    const isImported = targets.includes('RancherFleet') || (await mayBeMember(inputs, cluster, context));
    const updated = await setOwnFinalizer(cluster, isImported, context);
    if (!updated) return gone();
    await settleAll([
      targets.includes('RancherFleet') && importToFleet(inputs, updated, options, context),
      targets.includes('MemberCluster') && importAsMember(inputs, updated, options, context),
    ]);
  }

  return eachObject(inputs.clusters, (cluster, context) =>
    reportingFailures(kindAsRead(CapiCluster, cluster), sync)(cluster, context),
  );
}

/** A target that fails must not block the other. Of two errors, one that is retried wins. */
async function settleAll(work: readonly (Promise<void> | false)[]): Promise<void> {
  const results = await Promise.allSettled(work.filter((each) => each !== false));
  const errors = results.flatMap((result) => (result.status === 'rejected' ? asError(result.reason) : []));
  const error = errors.find((each) => !(each instanceof TerminalError)) ?? errors[0];
  if (error) throw error;
}

/** Returns undefined if the cluster was deleted first. */
async function setOwnFinalizer(
  cluster: CachedCluster,
  wanted: boolean,
  { write }: Context,
): Promise<CachedCluster | undefined> {
  try {
    return await setFinalizer(write, kindAsRead(CapiCluster, cluster), cluster, FINALIZER, wanted);
  } catch (error) {
    if (hasCode(error, 404) && error.reason === 'NotFound') return undefined;
    throw error;
  }
}
