import { defineIndex, type Index } from '../collection/indexes.ts';
import { apiVersionOf, splitApiVersion, type Kind } from './kind.ts';
import { keyFor, type KubeObject, type OwnerReference } from './object.ts';

/** Makes an object go when its owner does. Pass `{ controller: true }` for the one owner that manages it. */
export function ownerReference(
  kind: Kind,
  { metadata: { name, uid } }: KubeObject,
  options: Pick<OwnerReference, 'controller' | 'blockOwnerDeletion'> = {},
): OwnerReference {
  if (!uid) throw new Error(`${kind.kind} ${name} has no uid yet, so it cannot own anything`);
  return { apiVersion: apiVersionOf(kind), kind: kind.kind, name, uid, ...options };
}

/** Whether one of an object's owner references names this very owner. */
export function isOwnedBy(object: KubeObject, owner: KubeObject): boolean {
  return object.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;
}

/** The keys of an object's owners of one kind: pass it to `wake`, or use it as an index. */
export function ownersOf(kind: Kind): Index<KubeObject> {
  return defineIndex(
    `owners of ${kind.kind}.${kind.group}`,
    ({ metadata: { ownerReferences = [], namespace } }) =>
      ownerReferences
        .filter((owner) => owner.kind === kind.kind && splitApiVersion(owner.apiVersion).group === kind.group)
        .map(({ name }) => keyFor({ name, namespace: kind.namespaced ? namespace : undefined })),
  );
}
