import { keyOf, TerminalError, unlessNotFound, type Context } from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { asRead, CapiCluster, type SourceCluster } from '../cluster-api.ts';
import { byImportedFrom, bySecret, memberNames, newMember, relabelled, secretKeyOf } from '../member-plan.ts';
import type { ClusterOptions } from '../settings.ts';
import type { Sources } from '../sources.ts';

/** `clusterctl move` deletes a Cluster here that goes on running, managed from elsewhere. */
const MOVING = 'clusterctl.cluster.x-k8s.io/delete-for-move';

export async function importAsMember(
  { members }: Sources,
  cluster: SourceCluster,
  options: ClusterOptions,
  { read, write, events }: Context,
): Promise<void> {
  const [member] = await read.list(members, byImportedFrom, keyOf(cluster));
  if (member) return void (await write.update(MemberCluster, member, relabelled(member, cluster)));
  // Someone has registered this cluster already, and a second member would get everything delivered twice.
  if ((await read.list(members, bySecret, secretKeyOf(cluster), () => true)).length > 0) return;

  for (const name of memberNames(cluster, options)) {
    if (await read.get(members, name, () => true)) continue;
    await write.create(MemberCluster, newMember(cluster, name));
    const note = { reason: 'Imported', message: `Created MemberCluster ${name}` };
    return events.happened(asRead(CapiCluster, cluster), cluster, note);
  }
  throw new TerminalError(
    'no name for a MemberCluster is both free and at most 63 characters long: change naming',
  );
}

/** A MemberCluster has no namespace, so its cluster cannot own it. */
export async function removeMember(
  { members }: Sources,
  cluster: SourceCluster,
  { read, write }: Context,
): Promise<void> {
  if (cluster.metadata.annotations?.[MOVING] !== undefined) return;
  const imported = await read.list(members, byImportedFrom, keyOf(cluster)).catch(unlessNotFound);
  for (const member of imported ?? []) await write.delete(MemberCluster, member);
}
