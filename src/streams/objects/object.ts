/** Labels or annotations. */
export type Labels = Readonly<Record<string, string>>;

/** An entry of `metadata.ownerReferences`. */
export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

/** An object's `metadata`. */
export interface ObjectMeta {
  name: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Labels;
  annotations?: Labels;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

/** What every Kubernetes object has. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
}

/** An object of a kind that is known only at run time. */
export type UnknownObject = KubeObject & Record<string, unknown>;

/** Names an object of a known kind. */
export interface ObjectName {
  readonly name: string;
  readonly namespace?: string;
}

/** Names an object of any kind, or a value in any collection. */
export interface ObjectKey {
  readonly kind: string;
  readonly key: string;
}

/** `namespace/name`, or `name` for a cluster-scoped object. */
export function keyFor({ namespace, name }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** An object's key in collections and queues: `namespace/name`, or `name`. */
export function keyOf(object: KubeObject): string {
  return keyFor(object.metadata);
}

/** The namespace and name in a key. */
export function nameFromKey(key: string): ObjectName {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** Whether an object has been deleted, and waits for its finalizers. */
export function isDeleting(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}

/** Versions of one kind are decimal integers of any length, so they compare by length and then as text. */
export function isLaterVersion(version = '', than = ''): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}

export function isNewer(object: KubeObject, than: KubeObject): boolean {
  return isLaterVersion(object.metadata.resourceVersion, than.metadata.resourceVersion);
}

/** A copy with these labels and annotations set. One that is given as undefined goes. */
export function withMetadata<T extends KubeObject>(
  object: T,
  { labels, annotations }: Partial<Record<'labels' | 'annotations', Record<string, string | undefined>>>,
): T {
  const { metadata } = object;
  return {
    ...object,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...labels },
      annotations: { ...metadata.annotations, ...annotations },
    },
  };
}

/** A projection for watches of which only the spec is read. */
export function withoutStatus<T extends KubeObject>(object: T): T {
  const { status: _, ...rest } = object as T & { status?: unknown };
  return rest as T;
}

/** Which fields one manager has set. In `fieldsV1`, `f:NAME` stands for a field. */
export interface ManagedFields {
  readonly manager?: string;
  readonly subresource?: string;
  readonly time?: string;
  readonly fieldsV1?: unknown;
}

/** Of an object as the server sent it. Caches and `cluster.get` drop these. */
export function managedFieldsOf({ metadata }: KubeObject): readonly ManagedFields[] {
  return (metadata as { managedFields?: ManagedFields[] }).managedFields ?? [];
}

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Drops `managedFields`, and the last-applied annotation, which repeats the object and so a Secret's data. */
export function withoutBookkeeping<T extends KubeObject>(object: T): T {
  const { managedFields, ...metadata } = object.metadata as ObjectMeta & { managedFields?: unknown };
  if (metadata.annotations?.[LAST_APPLIED] !== undefined) {
    const { [LAST_APPLIED]: _, ...annotations } = metadata.annotations;
    metadata.annotations = Object.keys(annotations).length > 0 ? annotations : undefined;
  } else if (managedFields === undefined) {
    return object;
  }
  return { ...object, metadata };
}
