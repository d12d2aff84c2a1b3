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
import { importToFleet, cleanUpFleet } from './fleet.ts';
import { importAsMember, removeMember } from './member-cluster.ts';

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
      await setOwnFinalizer(cluster, false, context);
      return gone();
    }
    if (!cluster.ready) return gone();

    const updated = await setOwnFinalizer(cluster, true, context);
    if (!updated) return gone();
    // A target that fails must not block the import to the other.
    const results = await Promise.allSettled([
      targets.includes('RancherFleet') && importToFleet(inputs, updated, options, context),
      targets.includes('MemberCluster') && importAsMember(inputs, updated, options, context),
    ]);
    const errors = results.flatMap((result) => (result.status === 'rejected' ? asError(result.reason) : []));
    const error = errors.find((each) => !(each instanceof TerminalError)) ?? errors[0];
    if (error) throw error;
  }

  return eachObject(inputs.clusters, (cluster, context) =>
    reportingFailures(kindAsRead(CapiCluster, cluster), sync)(cluster, context),
  );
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
