import {
  defineIndex,
  InputError,
  isOwnedBy,
  keyFor,
  keyOf,
  objectNameSchema,
  ownerReference,
  ownersOf,
  sameData,
  withMetadata,
  type KubeObject,
  type Labels,
  type ObjectName,
} from '../../streams/index.ts';
import {
  kindAsRead,
  CapiCluster,
  classOf,
  ClusterClass,
  kubeconfigSecretOf,
  type CachedCluster,
} from './cluster-api.ts';
import type { BundleNamespaceMapping, ClusterGroup, FleetCluster, TemplateValues } from './kinds.ts';
import type { ClassOptions, ClusterOptions } from './settings.ts';

export const FINALIZER = 'fleet.addons.cluster.x-k8s.io';
const CLASS_NAME = `clusterclass-name.${FINALIZER}`;
const CLASS_NAMESPACE = `clusterclass-namespace.${FINALIZER}`;
export const ALLOW_WORKSPACE = 'field.cattle.io/allow-fleetworkspace-creation-for-existing-namespace';
/** On a Fleet Cluster that Weir paused because its cluster left the selection. */
const PAUSED = 'kube-weir.dev/paused-on-leaving';
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const DEFAULT_TOLERATIONS = [
  { key: 'node.kubernetes.io/not-ready', operator: 'Exists', effect: 'NoSchedule' },
  { key: 'node.cluster.x-k8s.io/uninitialized', operator: 'Exists', effect: 'NoSchedule' },
  {
    key: 'node.cloudprovider.kubernetes.io/uninitialized',
    operator: 'Equal',
    value: 'true',
    effect: 'NoSchedule',
  },
];

/** An object without its resourceVersion, which changes on every write. */
export function withoutVersion<T extends KubeObject>(object: T): T {
  const { resourceVersion: _, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** Finds a Fleet Cluster by the key of the cluster that it was made from, whatever its name. */
export const byCapiCluster = defineIndex<FleetCluster>('source cluster', (fleetCluster) => {
  const name = fleetCluster.spec?.templateValues?.Cluster?.metadata?.name;
  return name
    ? [keyFor({ namespace: fleetCluster.metadata.namespace, name })]
    : ownersOf(CapiCluster)(fleetCluster);
});

export function importedName({ metadata }: KubeObject, { naming }: ClusterOptions): string {
  return `${naming?.prefix ?? ''}${metadata.name}${naming?.suffix ?? ''}`;
}

/** Fleet and KubeFleet both put a cluster's name in labels. */
export function isUsableName(name: string): boolean {
  return name.length <= 63 && objectNameSchema.safeParse(name).success;
}

/**
 * The Fleet Cluster to keep up to date, if there is one yet. A second would deploy a second agent, so one that was
 * imported under another name stays in use.
 */
export function findFleetCluster(
  cluster: CachedCluster,
  name: string,
  named: FleetCluster | undefined,
  imported: readonly FleetCluster[],
): FleetCluster | undefined {
  const existing = imported.find(({ metadata }) => metadata.name === name) ?? imported[0];
  if (existing) return existing;
  if (!isUsableName(name))
    throw new InputError(
      `${name} cannot name a Fleet Cluster: it must be a DNS name of at most 63 characters`,
    );
  if (named && named.spec?.kubeConfigSecret !== kubeconfigSecretOf(cluster))
    throw new InputError(
      `Fleet Cluster ${keyOf(named)} stands for another cluster: delete it, or change naming`,
    );
  return named;
}

export function labelsFor(cluster: CachedCluster): Labels | undefined {
  const { labels, namespace } = cluster.metadata;
  const classRef = classOf(cluster);
  return classRef
    ? { ...labels, ...classLabels({ name: classRef.name, namespace: classRef.namespace || namespace }) }
    : labels;
}

/** Without Weir's mark, with which a cluster could have someone else's pause lifted. */
function annotationsFor({ metadata: { annotations } }: CachedCluster): Labels | undefined {
  if (!annotations) return undefined;
  const { [PAUSED]: _, ...others } = annotations;
  return others;
}

/**
 * The Fleet Cluster of a cluster that has left, or undefined if there is nothing to do. It keeps its labels: Fleet's
 * cluster controller deletes each BundleDeployment whose bundle no longer matches them, paused or not, and the agent
 * then uninstalls it. Setting `keepResources` now would not help, as the agent reads it from the installed release.
 */
export function paused(fleetCluster: FleetCluster): FleetCluster | undefined {
  const { metadata, spec } = fleetCluster;
  if (spec?.paused || metadata.annotations?.[PAUSED]) return undefined;
  return withMetadata(
    { ...fleetCluster, spec: { ...spec, paused: true } },
    { annotations: { [PAUSED]: 'true' } },
  );
}

/** Undoes `paused`. Undefined if the Fleet Cluster is not paused, or someone else paused it. */
export function resumed(fleetCluster: FleetCluster): FleetCluster | undefined {
  if (!fleetCluster.metadata.annotations?.[PAUSED]) return undefined;
  const spec = { ...fleetCluster.spec, paused: undefined };
  return withMetadata({ ...fleetCluster, spec }, { annotations: { [PAUSED]: undefined } });
}

export function fleetClusterFor(
  cluster: CachedCluster,
  options: ClusterOptions,
  providerValues: TemplateValues,
  existing?: FleetCluster,
): FleetCluster {
  const { ready: _, ...source } = cluster;
  const { agentNamespace, agentEnvVars, agentTolerations = DEFAULT_TOLERATIONS, hostNetwork } = options;
  const { clientID, kubeConfigSecret } = existing?.spec ?? {};
  return {
    metadata: {
      name: existing?.metadata.name ?? importedName(cluster, options),
      namespace: cluster.metadata.namespace,
      labels: labelsFor(cluster),
      annotations: annotationsFor(cluster),
      ownerReferences: options.setOwnerReferences
        ? [ownerReference(kindAsRead(CapiCluster, cluster), cluster)]
        : undefined,
    },
    spec: {
      // An agent that registered itself is known by its id, and would be cut off without it.
      ...(clientID && !kubeConfigSecret ? { clientID } : { kubeConfigSecret: kubeconfigSecretOf(cluster) }),
      agentNamespace,
      agentEnvVars,
      agentTolerations,
      hostNetwork,
      templateValues: { Cluster: withoutVersion(source), ...providerValues },
    },
  };
}

/** A label or annotation that the source has lost shows as a difference in `templateValues`, which repeats them. */
export function isUpToDate(existing: FleetCluster, wanted: FleetCluster, cluster: CachedCluster): boolean {
  const { templateValues, ...spec } = wanted.spec ?? {};
  return (
    contains(existing.metadata.labels, wanted.metadata.labels) &&
    contains(existing.metadata.annotations, wanted.metadata.annotations) &&
    isOwnedBy(existing, cluster) === isOwnedBy(wanted, cluster) &&
    contains(existing.spec, spec) &&
    (['Cluster', 'ControlPlane', 'InfrastructureCluster'] as const).every((key) =>
      sameData(comparable(existing.spec?.templateValues?.[key]), comparable(templateValues?.[key])),
    )
  );
}

export function contains(object: object | undefined, part: object | undefined): boolean {
  return sameData({ ...object }, { ...object, ...part });
}

/** Upstream copies kubectl's last-applied annotation and Weir does not, which is no reason for a write. */
function comparable(value: KubeObject | undefined): unknown {
  const annotations = { ...value?.metadata?.annotations, [LAST_APPLIED]: undefined };
  return { ...value, metadata: { ...value?.metadata, annotations } };
}

export function classLabels({ name, namespace = '' }: ObjectName): Labels {
  return { [CLASS_NAME]: name, [CLASS_NAMESPACE]: namespace };
}

/** The class that a group or a Fleet Cluster is labelled with. */
export function classFromLabels({ metadata: { labels } }: KubeObject): Required<ObjectName> | undefined {
  const { [CLASS_NAME]: name, [CLASS_NAMESPACE]: namespace } = labels ?? {};
  return name && namespace ? { name, namespace } : undefined;
}

export function classGroupFor(clusterClass: KubeObject, { setOwnerReferences }: ClassOptions): ClusterGroup {
  const { name, namespace, labels } = clusterClass.metadata;
  const matchLabels = classLabels({ name, namespace });
  const owner = ownerReference(kindAsRead(ClusterClass, clusterClass), clusterClass);
  return {
    metadata: {
      name,
      namespace,
      labels: { ...labels, ...matchLabels },
      ownerReferences: setOwnerReferences ? [owner] : undefined,
    },
    spec: { selector: { matchLabels } },
  };
}

/** What one cluster applies to the group of all clusters in its namespace that use its class. */
export function namespaceGroupFor(cluster: CachedCluster, classRef: ObjectName): ClusterGroup {
  const labels = classLabels(classRef);
  return {
    metadata: {
      name: `${classRef.name}.${classRef.namespace}`,
      namespace: cluster.metadata.namespace,
      labels,
      ownerReferences: [ownerReference(kindAsRead(CapiCluster, cluster), cluster)],
    },
    spec: { selector: { matchLabels: labels } },
  };
}

/** Only if it has exactly the wanted labels, because any other may be one that an apply would remove. */
export function isGroupUpToDate(existing: ClusterGroup, wanted: ClusterGroup): boolean {
  const { labels, ownerReferences } = existing.metadata;
  return sameData({ metadata: { ...wanted.metadata, labels, ownerReferences }, spec: existing.spec }, wanted);
}

/** Lets the bundles in a class's namespace reach the clusters in this cluster's. */
export function mappingFor(
  { metadata: { namespace = '' } }: KubeObject,
  classNamespace: string,
): BundleNamespaceMapping {
  return {
    metadata: { name: namespace, namespace: classNamespace },
    bundleSelector: {},
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
  };
}
