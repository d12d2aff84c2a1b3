import {
  byNamespace,
  firstUnlessAborted,
  isDeleting,
  keyFor,
  keyOf,
  Namespace,
  sameData,
  unlessNotFound,
  type Context,
  type Index,
  type KubeObject,
  type ObjectName,
} from '../../../streams/index.ts';
import { asRead, CapiCluster, classOf, type SourceCluster } from '../cluster-api.ts';
import { BundleNamespaceMapping, ClusterGroup, FleetCluster } from '../kinds.ts';
import {
  ALLOW_WORKSPACE,
  asValue,
  bySource,
  existingFor,
  fleetClusterFor,
  importedName,
  includes,
  isUpToDate,
  labelledClass,
  mappingFor,
  namespaceGroupFor,
} from '../plan.ts';
import type { ClusterOptions } from '../settings.ts';
import type { Sources } from '../sources.ts';
import { apply, MANAGER, managerFor, NAMESPACE_MANAGER } from './apply.ts';
import { readProvided } from './values.ts';

const byOwnerUid: Index<KubeObject> = ({ metadata }) => metadata.ownerReferences?.map(({ uid }) => uid) ?? [];

export async function importToFleet(
  sources: Sources,
  cluster: SourceCluster,
  options: ClusterOptions,
  context: Context,
): Promise<void> {
  const { read, write, events } = context;
  const kind = asRead(CapiCluster, cluster);
  const { namespace = '' } = cluster.metadata;
  const name = importedName(cluster, options);
  const existing = existingFor(
    cluster,
    name,
    await read.get(sources.fleetClusters, keyFor({ namespace, name }), asValue),
    await read.list(sources.fleetClusters, bySource, keyOf(cluster), asValue),
  );
  const nameInUse = existing?.metadata.name ?? name;

  if (!existing || options.patchResource) {
    const wanted = fleetClusterFor(
      cluster,
      options,
      await readProvided(sources, cluster, existing, context),
      existing,
    );
    // Its labels are the only record of the class that a cluster had before, so this comes first.
    const before = existing && labelledClass(existing)?.namespace;
    if (before && before !== labelledClass(wanted)?.namespace)
      await releaseMapping(sources, cluster, before, context);
    if (!existing || !isUpToDate(existing, wanted, cluster)) await apply(write, FleetCluster, wanted);
    if (!existing)
      await events.happened(kind, cluster, { reason: 'Imported', message: `Created Fleet Cluster ${name}` });
  }

  const used = classOf(cluster);
  if (used?.namespace && options.applyClassGroup && options.patchResource)
    await joinClass(
      sources,
      cluster,
      { name: used.name, namespace: used.namespace },
      managerFor(nameInUse),
      context,
    );

  if ((await read.get(sources.namespaces, namespace, allowsWorkspace)) === false) {
    const metadata = { name: namespace, annotations: { [ALLOW_WORKSPACE]: 'true' } };
    await apply(write, Namespace, { metadata }, NAMESPACE_MANAGER);
  }

  const topic = 'name';
  if (nameInUse === name)
    return events.recovered(kind, cluster, {
      topic,
      reason: 'Named',
      message: `The Fleet Cluster is ${name}`,
    });
  const message = `Fleet Cluster ${nameInUse} keeps its name: delete it to have the cluster imported as ${name}`;
  return events.failing(kind, cluster, { topic, reason: 'NameKept', message });
}

/** Takes down what a deleted cluster was the last to need. Owner references see to the rest. */
export async function leaveFleet(sources: Sources, cluster: SourceCluster, context: Context): Promise<void> {
  const { namespace = '' } = cluster.metadata;
  const classNamespace = classOf(cluster)?.namespace;
  if (classNamespace) await releaseMapping(sources, cluster, classNamespace, context);
  // An empty apply takes the annotation away only if it is ours.
  if ((await neighbours(sources, cluster, context)).length === 0)
    await apply(context.write, Namespace, { metadata: { name: namespace } }, NAMESPACE_MANAGER);
}

async function joinClass(
  { mappings, groups }: Sources,
  cluster: SourceCluster,
  used: Required<ObjectName>,
  manager: string,
  { read, write }: Context,
): Promise<void> {
  const mapping = mappingFor(cluster, used.namespace);
  if (!sameData(await read.get(mappings, keyOf(mapping), selectorsOf), selectorsOf(mapping)))
    await apply(write, BundleNamespaceMapping, mapping, manager);

  const group = namespaceGroupFor(cluster, used);
  // The projection leaves out the other owners, so that one cluster's arrival wakes no other.
  const joined = await read.list(
    groups,
    byOwnerUid,
    cluster.metadata.uid ?? '',
    ({ metadata: { name, labels }, spec }) => ({
      name,
      isRight: includes(labels, group.metadata.labels) && sameData(spec, group.spec),
    }),
  );
  if (!joined.some(({ name, isRight }) => isRight && name === group.metadata.name))
    await apply(write, ClusterGroup, group, manager);
}

async function releaseMapping(
  sources: Sources,
  cluster: SourceCluster,
  classNamespace: string,
  context: Context,
): Promise<void> {
  const others = await neighbours(sources, cluster, context);
  if (others.some((other) => classOf(other)?.namespace === classNamespace)) return;
  // A mapping has no labels or owners. Only its field managers, which no cache keeps, tell whether it is ours.
  const { name, namespace } = mappingFor(cluster, classNamespace).metadata;
  const live$ = sources.api.request<KubeObject & { metadata: { managedFields?: { manager?: string }[] } }>({
    verb: 'get',
    kind: BundleNamespaceMapping,
    name,
    namespace,
  });
  const mapping = await firstUnlessAborted(live$, context.signal).catch(unlessNotFound);
  if (mapping?.metadata.managedFields?.some(({ manager }) => manager?.endsWith(MANAGER)))
    await context.write.delete(BundleNamespaceMapping, mapping);
}

/** Unselected ones count, as they keep their Fleet Clusters. */
async function neighbours(
  { clusters }: Sources,
  { metadata }: KubeObject,
  { read }: Context,
): Promise<SourceCluster[]> {
  return (await read.untracked(clusters))
    .lookup(byNamespace, metadata.namespace ?? '')
    .filter((other) => other.metadata.uid !== metadata.uid && !isDeleting(other));
}

function allowsWorkspace({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[ALLOW_WORKSPACE] === 'true';
}

function selectorsOf({ bundleSelector, namespaceSelector }: BundleNamespaceMapping): unknown {
  return { bundleSelector, namespaceSelector };
}
