import {
  defineKind,
  InputError,
  splitApiVersion,
  type Kind,
  type KindQuery,
  type KubeObject,
  type ObjectName,
} from '../../streams/index.ts';

/** In order of preference. Only this file knows how they differ. */
export const CAPI_VERSIONS = ['v1beta2', 'v1beta1'];

export interface Reference {
  apiGroup?: string;
  apiVersion?: string;
  kind?: string;
  name?: string;
  namespace?: string;
}

export interface CapiCluster extends KubeObject {
  spec?: {
    topology?: { classRef?: ObjectName; class?: string; classNamespace?: string };
    controlPlaneRef?: Reference;
    infrastructureRef?: Reference;
  };
  status?: {
    initialization?: { controlPlaneInitialized?: boolean };
    controlPlaneReady?: boolean;
    conditions?: { type: string; status: string }[];
  };
}

/** A cluster as the cache keeps it: its status is reduced to whether the control plane is initialized. */
export type CachedCluster = Omit<CapiCluster, 'status'> & { readonly ready: boolean };

const CAPI = 'cluster.x-k8s.io/v1beta2';
export const CapiCluster: Kind<CapiCluster> = defineKind(CAPI, 'Cluster', 'clusters', 'Namespaced');
export const ClusterClass: Kind = defineKind(CAPI, 'ClusterClass', 'clusterclasses', 'Namespaced');

/** The kind at the version that an object was read in. */
export function kindAsRead(kind: Kind, { apiVersion = CAPI }: KubeObject): Kind {
  return { ...kind, ...splitApiVersion(apiVersion) };
}

export function withReadiness({ status, ...cluster }: CapiCluster): CachedCluster {
  const ready = cluster.apiVersion?.endsWith('/v1beta1')
    ? status?.controlPlaneReady ||
      status?.conditions?.some(({ type, status }) => type === 'ControlPlaneInitialized' && status === 'True')
    : status?.initialization?.controlPlaneInitialized;
  return { ...cluster, ready: ready === true };
}

/** The namespace is there only if the cluster writes it out. */
export function classOf({ spec }: CachedCluster): ObjectName | undefined {
  const { classRef, class: name, classNamespace } = spec?.topology ?? {};
  return classRef ?? (name ? { name, namespace: classNamespace } : undefined);
}

export function kubeconfigSecretOf({ metadata }: KubeObject): string {
  return `${metadata.name}-kubeconfig`;
}

/**
 * Whoever may edit a Cluster chooses what is copied for all readers of its Fleet Cluster, and Weir may be able to
 * read far more than they can. So a reference reaches neither built-in kinds nor other namespaces.
 */
export function queryFor(reference: Reference, namespace?: string): KindQuery {
  const { group, version } = splitApiVersion(reference.apiVersion ?? `${reference.apiGroup ?? ''}/`);
  if (
    !/^[-a-z0-9]+(\.[-a-z0-9]+)+$/.test(group) ||
    group.endsWith('.k8s.io') ||
    !/^[-a-z0-9]*$/.test(version)
  )
    throw new InputError('it is not in the API group of a provider');
  if (reference.namespace && reference.namespace !== namespace)
    throw new InputError("it is not in the cluster's namespace");
  return { group, kind: reference.kind ?? '', versions: version ? [version] : undefined };
}
