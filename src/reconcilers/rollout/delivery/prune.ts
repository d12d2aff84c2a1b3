import { keyOf, splitApiVersion, type KubeObject } from '../../../streams/index.ts';
import { groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import type { BoundMember } from './bound-member.ts';
import {
  byDeliveringPlacement,
  deliveredKindsOf,
  recordOn,
  withRecord,
  type DeliveryRecord,
} from './records.ts';

export type ShouldDelete = (record: DeliveryRecord, kind: string) => Promise<boolean>;

/** Deletes or releases each of the placement's objects on the member that is not in `manifests`. */
export async function prune(
  member: BoundMember,
  manifests: readonly Manifest[],
  shouldDelete: ShouldDelete,
): Promise<void> {
  const { binding, connection, placement, read, live, write } = member;
  const wanted = new Set(manifests.map(identityOf));
  const versions = new Map(
    manifests.map((each) => [groupKindOf(each), splitApiVersion(each.apiVersion).version]),
  );
  for (const name of deliveredKindsOf(binding).toReversed()) {
    const kind = await connection.kind(live, name, versions.get(name));
    if (!kind) continue;
    const objects = member.watch(kind);
    await read.list(objects, byDeliveringPlacement, placement, keyOf);
    for (const object of (await read.untracked(objects)).lookup(byDeliveringPlacement, placement)) {
      const record = recordOn(object, name);
      if (!record || wanted.has(record.object)) continue;
      connection.verified.delete(record.object);
      if (await shouldDelete(record, kind.kind)) await write.delete(kind, object);
      else await write.update<KubeObject>(kind, object, withRecord(object));
    }
  }
}
