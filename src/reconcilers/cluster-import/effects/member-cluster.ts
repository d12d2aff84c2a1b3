import { InputError, keyOf, unlessNotFound, type Context } from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { kindAsRead, CapiCluster, type CachedCluster } from '../cluster-api.ts';
import {
  byImportedFrom,
  bySecret,
  memberNames,
  newMember,
  withClusterLabels,
  secretKeyOf,
} from '../member-cluster-plan.ts';
import type { ClusterOptions } from '../settings.ts';
import type { Inputs } from '../inputs.ts';

/** `clusterctl move` deletes a Cluster here that goes on running, managed from elsewhere. */
const MOVING = 'clusterctl.cluster.x-k8s.io/delete-for-move';

export async function importAsMember(
  { members }: Inputs,
  cluster: CachedCluster,
  options: ClusterOptions,
  { read, write, events }: Context,
): Promise<void> {
  const [member] = await read.list(members, byImportedFrom, keyOf(cluster));
  if (member) return void (await write.update(MemberCluster, member, withClusterLabels(member, cluster)));
  // Someone has registered this cluster already, and a second member would get everything delivered twice.
  if ((await read.list(members, bySecret, secretKeyOf(cluster), () => true)).length > 0) return;

  for (const name of memberNames(cluster, options)) {
    if (await read.get(members, name, () => true)) continue;
    await write.create(MemberCluster, newMember(cluster, name));
    const event = { reason: 'Imported', message: `Created MemberCluster ${name}` };
    return events.happened(kindAsRead(CapiCluster, cluster), cluster, event);
  }
  throw new InputError(
    'no name for a MemberCluster is both free and at most 63 characters long: change naming',
  );
}

/** A MemberCluster has no namespace, so its cluster cannot own it. */
export async function removeMember(
  { members }: Inputs,
  cluster: CachedCluster,
  { read, write }: Context,
): Promise<void> {
  if (cluster.metadata.annotations?.[MOVING] !== undefined) return;
  const imported = await read.list(members, byImportedFrom, keyOf(cluster)).catch(unlessNotFound);
  for (const member of imported ?? []) await write.delete(MemberCluster, member);
}
