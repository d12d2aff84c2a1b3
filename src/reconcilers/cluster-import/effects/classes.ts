import {
  gone,
  isDeleting,
  keyFor,
  keyOf,
  reportingFailures,
  sameData,
  setFinalizer,
  type KubeObject,
  type Reconcile,
  type ReconcileObject,
} from '../../../streams/index.ts';
import { ClusterClass, kindAsRead } from '../cluster-api.ts';
import { usesFleet } from '../effective-settings.ts';
import type { Inputs } from '../inputs.ts';
import { ClusterGroup } from '../kinds.ts';
import {
  classFromLabels,
  classGroupFor,
  classLabels,
  FINALIZER,
  isGroupUpToDate,
  withoutVersion,
} from '../plan.ts';
import { apply } from './apply.ts';

/** Gives a class its group. Weir puts no finalizer on a class, but removes upstream's. */
export function syncClass({ effective$, groups }: Inputs): ReconcileObject<KubeObject> {
  const sync: ReconcileObject<KubeObject> = async (clusterClass, { read, write }) => {
    if (isDeleting(clusterClass)) {
      await setFinalizer(write, kindAsRead(ClusterClass, clusterClass), clusterClass, FINALIZER, false);
      return gone();
    }
    const options = await read.value(effective$, ({ options }) => usesFleet(options) && options.clusterClass);
    if (!options) return;
    const existing = await read.get(groups, keyOf(clusterClass), withoutVersion);
    const wanted = classGroupFor(clusterClass, options);
    if (!existing || (options.patchResource && !isGroupUpToDate(existing, wanted)))
      await apply(write, ClusterGroup, wanted);
  };
  return (object, context) => reportingFailures(kindAsRead(ClusterClass, object), sync)(object, context);
}

/** Copies a class's labels to the other groups that are labelled with it. */
export function syncGroup({ effective$, classes, groups }: Inputs): Reconcile {
  const sync = reportingFailures<ClusterGroup>(ClusterGroup, async (group, { read, write, events }) => {
    await setFinalizer(write, ClusterGroup, group, FINALIZER, false);
    const classRef = classFromLabels(group);
    if (!classRef || keyFor(classRef) === keyOf(group) || isDeleting(group)) return gone();

    const labels = await read.get(classes, keyFor(classRef), ({ metadata }) => ({
      ...metadata.labels,
      ...classLabels(classRef),
    }));
    const topic = 'class';
    const message = `ClusterClass ${keyFor(classRef)} ${labels ? 'exists' : 'does not exist'}`;
    if (!labels) return events.failing(ClusterGroup, group, { topic, reason: 'ClassNotFound', message });
    // With the uid, the apply cannot bring back a group that has just been deleted.
    const { name, namespace, uid } = group.metadata;
    if (!sameData(group.metadata.labels, labels))
      await apply(write, ClusterGroup, { metadata: { name, namespace, uid, labels } });
    return events.recovered(ClusterGroup, group, { topic, reason: 'ClassFound', message });
  });
  return async (key, context) => {
    const isOn = await context.read.value(effective$, ({ options }) => usesFleet(options));
    const group = isOn && (await context.read.untracked(groups)).get(key);
    return group ? sync(group, context) : gone();
  };
}
