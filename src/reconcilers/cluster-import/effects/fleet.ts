import {
  byNamespace,
  defineIndex,
  firstUnlessAborted,
  hasFinalizer,
  isDeleting,
  keyFor,
  keyOf,
  Namespace,
  sameData,
  unlessNotFound,
  type Context,
  type KubeObject,
  type ObjectName,
} from '../../../streams/index.ts';
import { kindAsRead, CapiCluster, classOf, type CachedCluster } from '../cluster-api.ts';
import { BundleNamespaceMapping, ClusterGroup, FleetCluster } from '../kinds.ts';
import {
  ALLOW_WORKSPACE,
  withoutVersion,
  byCapiCluster,
  FINALIZER,
  findFleetCluster,
  fleetClusterFor,
  importedName,
  contains,
  isUpToDate,
  classFromLabels,
  mappingFor,
  namespaceGroupFor,
  paused,
  resumed,
} from '../plan.ts';
import type { ClusterOptions } from '../settings.ts';
import type { Inputs } from '../inputs.ts';
import { apply, MANAGER, managerFor, NAMESPACE_MANAGER } from './apply.ts';
import { readProviderValues } from './template-values.ts';

const byOwnerUid = defineIndex<KubeObject>(
  'owner uid',
  ({ metadata }) => metadata.ownerReferences?.map(({ uid }) => uid) ?? [],
);

export async function importToFleet(
  inputs: Inputs,
  cluster: CachedCluster,
  options: ClusterOptions,
  context: Context,
): Promise<void> {
  const { read, write, events } = context;
  const kind = kindAsRead(CapiCluster, cluster);
  const { namespace = '' } = cluster.metadata;
  const name = importedName(cluster, options);
  const existing = findFleetCluster(
    cluster,
    name,
    await read.get(inputs.fleetClusters, keyFor({ namespace, name }), withoutVersion),
    await read.list(inputs.fleetClusters, byCapiCluster, keyOf(cluster), withoutVersion),
  );
  const nameInUse = existing?.metadata.name ?? name;

  if (!existing || options.patchResource) {
    const providerValues = await readProviderValues(inputs, cluster, existing, context);
    const wanted = fleetClusterFor(cluster, options, providerValues, existing);
    // Its labels are the only record of the class that a cluster had before, so this comes first.
    const before = existing && classFromLabels(existing)?.namespace;
    if (before && before !== classFromLabels(wanted)?.namespace)
      await releaseMapping(inputs, cluster, before, context);
    if (!existing || !isUpToDate(existing, wanted, cluster)) await apply(write, FleetCluster, wanted);
    if (!existing)
      await events.happened(kind, cluster, { reason: 'Imported', message: `Created Fleet Cluster ${name}` });
  }

  // After the apply, so that Fleet resumes with the cluster's new labels.
  if (existing && resumed(existing)) await resume(inputs, cluster, existing, context);

  const { name: className = '', namespace: classNamespace } = classOf(cluster) ?? {};
  if (classNamespace && options.applyClassGroup && options.patchResource) {
    const classRef = { name: className, namespace: classNamespace };
    await applyClassObjects(inputs, cluster, classRef, managerFor(nameInUse), context);
  }

  if ((await read.get(inputs.namespaces, namespace, allowsWorkspace)) === false) {
    const metadata = { name: namespace, annotations: { [ALLOW_WORKSPACE]: 'true' } };
    await apply(write, Namespace, { metadata }, NAMESPACE_MANAGER);
  }

  const topic = 'name';
  const named = { topic, reason: 'Named', message: `The Fleet Cluster is ${name}` };
  if (nameInUse === name) return events.recovered(kind, cluster, named);
  const message = `Fleet Cluster ${nameInUse} keeps its name: delete it to have the cluster imported as ${name}`;
  return events.failing(kind, cluster, { topic, reason: 'NameKept', message });
}

/** Stops Fleet's deliveries to a cluster that has left the selection. What is installed there stays. */
export async function leaveFleet(
  { fleetClusters }: Inputs,
  cluster: CachedCluster,
  { read, write, events }: Context,
): Promise<void> {
  const view = await read.untracked(fleetClusters).catch(unlessNotFound);
  for (const fleetCluster of view?.lookup(byCapiCluster, keyOf(cluster)) ?? []) {
    const next = paused(fleetCluster);
    if (next) await write.update(FleetCluster, fleetCluster, next);
    // One that someone else has paused gets no write, and its cluster has the finalizer only until it has left.
    else if (!hasFinalizer(cluster, FINALIZER) || resumed(fleetCluster)) continue;
    const message = `No longer selected: Fleet Cluster ${fleetCluster.metadata.name} is paused, and keeps what it has`;
    await events.happened(kindAsRead(CapiCluster, cluster), cluster, { reason: 'Left', message });
  }
}

async function resume(
  { fleetClusters }: Inputs,
  cluster: CachedCluster,
  existing: FleetCluster,
  { read, write, events }: Context,
): Promise<void> {
  const current = (await read.untracked(fleetClusters)).get(keyOf(existing));
  const next = current && resumed(current);
  if (!next) return;
  await write.update(FleetCluster, current, next);
  const message = `Selected again: resumed Fleet Cluster ${next.metadata.name}`;
  await events.happened(kindAsRead(CapiCluster, cluster), cluster, { reason: 'Rejoined', message });
}

/** Removes what only the deleted cluster still needed. Garbage collection removes the objects that it owns. */
export async function cleanUpFleet(inputs: Inputs, cluster: CachedCluster, context: Context): Promise<void> {
  const { namespace = '' } = cluster.metadata;
  const classNamespace = classOf(cluster)?.namespace;
  if (classNamespace) await releaseMapping(inputs, cluster, classNamespace, context);
  // An empty apply removes the annotation only if it is ours.
  const isAnnotated = await context.read.get(inputs.namespaces, namespace, allowsWorkspace);
  if (isAnnotated && (await otherClusters(inputs, cluster, context)).length === 0)
    await apply(context.write, Namespace, { metadata: { name: namespace } }, NAMESPACE_MANAGER);
}

async function applyClassObjects(
  { mappings, groups }: Inputs,
  cluster: CachedCluster,
  classRef: Required<ObjectName>,
  manager: string,
  { read, write }: Context,
): Promise<void> {
  const mapping = mappingFor(cluster, classRef.namespace);
  if (!sameData(await read.get(mappings, keyOf(mapping), selectorsOf), selectorsOf(mapping)))
    await apply(write, BundleNamespaceMapping, mapping, manager);

  const group = namespaceGroupFor(cluster, classRef);
  // The projection leaves out the other owners, so that one cluster's arrival wakes no other.
  const memberships = await read.list(
    groups,
    byOwnerUid,
    cluster.metadata.uid ?? '',
    ({ metadata: { name, labels }, spec }) => ({
      name,
      isCurrent: contains(labels, group.metadata.labels) && sameData(spec, group.spec),
    }),
  );
  if (!memberships.some(({ name, isCurrent }) => isCurrent && name === group.metadata.name))
    await apply(write, ClusterGroup, group, manager);
}

async function releaseMapping(
  inputs: Inputs,
  cluster: CachedCluster,
  classNamespace: string,
  context: Context,
): Promise<void> {
  const others = await otherClusters(inputs, cluster, context);
  if (others.some((other) => classOf(other)?.namespace === classNamespace)) return;
  // A mapping has no labels or owners. Only its field managers, which no cache keeps, tell whether it is ours.
  const { name, namespace } = mappingFor(cluster, classNamespace).metadata;
  const live$ = inputs.api.request<KubeObject & { metadata: { managedFields?: { manager?: string }[] } }>({
    verb: 'get',
    kind: BundleNamespaceMapping,
    name,
    namespace,
  });
  const mapping = await firstUnlessAborted(live$, context.signal).catch(unlessNotFound);
  if (mapping?.metadata.managedFields?.some(({ manager }) => manager?.endsWith(MANAGER)))
    await context.write.delete(BundleNamespaceMapping, mapping);
}

/** The rest of its namespace. Unselected clusters count, because they keep their Fleet Clusters. */
async function otherClusters(
  { clusters }: Inputs,
  { metadata }: KubeObject,
  { read }: Context,
): Promise<CachedCluster[]> {
  const all = await read.list(clusters, byNamespace, metadata.namespace ?? '');
  return all.filter((other) => other.metadata.uid !== metadata.uid && !isDeleting(other));
}

function allowsWorkspace({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[ALLOW_WORKSPACE] === 'true';
}

function selectorsOf({ bundleSelector, namespaceSelector }: BundleNamespaceMapping): unknown {
  return { bundleSelector, namespaceSelector };
}
