import { hasCode, type ServedKind, type UnknownObject } from '../../../streams/index.ts';
import { groupKindOf, type Manifest } from '../snapshots/manifest.ts';
import { availabilityOf } from './availability.ts';
import type { BoundMember } from './bound-member.ts';
import { recordOn } from './records.ts';

// A change to an immutable field is made by deleting the object and creating it again.

/** Kinds that hold nothing but what the hub has, and under which nothing stops while they are made again. */
// prettier-ignore
const REPLACEABLE = new Set([
  'Job.batch', 'ConfigMap', 'Secret', 'ResourceQuota', 'EndpointSlice.discovery.k8s.io', 'RuntimeClass.node.k8s.io',
  'RoleBinding.rbac.authorization.k8s.io', 'ClusterRoleBinding.rbac.authorization.k8s.io',
  'PriorityClass.scheduling.k8s.io', 'IngressClass.networking.k8s.io', 'StorageClass.storage.k8s.io',
  'CSIDriver.storage.k8s.io', 'CSIStorageCapacity.storage.k8s.io', 'ResourceClaimTemplate.resource.k8s.io',
]);

/** The fields that a validation error calls immutable. The server's own text may quote whole values. */
export function immutableFieldsIn(error: unknown): string[] {
  if (!hasCode(error, 422)) return [];
  if (!/immutable|may not (be )?change|cannot change|updates to .* are forbidden/i.test(error.message))
    return [];
  const fields = error.message.matchAll(/(?:is invalid: \[?|, )([\w.[\]]+): (?:Invalid value|Forbidden)/g);
  return [...new Set(fields.map(([, field = '']) => field))];
}

/** Deletes an object so that it can be made again, or says why that would lose something. */
export async function deleteForReplacement(
  member: BoundMember,
  kind: ServedKind,
  manifest: Manifest,
  existing: UnknownObject,
  fields: readonly string[],
): Promise<void> {
  const name = groupKindOf(manifest);
  const cause = `${fields.join(', ')} cannot be changed`;
  if (availabilityOf(name, existing).job === 'Running')
    throw new Error(`${cause}, and it is replaced once it has finished`);
  if (!REPLACEABLE.has(name) || !recordOn(existing, name)?.created || hasOtherKeys(manifest, existing))
    throw new Error(
      `${cause}, and replacing it could lose data or stop a service: delete it on the member, or undo the edit`,
    );
  // The server validates before it looks for the name, so a conflict shows that the new object would be accepted.
  await member.dryRunCreate(kind, manifest).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
  await member.write.delete(kind, existing);
}

/** Nobody can have added a key to an immutable ConfigMap or Secret. */
function hasOtherKeys(manifest: Manifest, existing: UnknownObject): boolean {
  const keysOf = ({ data, binaryData }: UnknownObject): Set<string> =>
    new Set(Object.keys({ ...(data as object), ...(binaryData as object) }));
  return !existing.immutable && !keysOf(existing).isSubsetOf(keysOf(manifest));
}
