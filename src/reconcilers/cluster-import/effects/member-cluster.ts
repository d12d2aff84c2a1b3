import {
  InputError,
  isDeleting,
  keyOf,
  unlessNotFound,
  withMetadata,
  type Context,
  type KubeObject,
} from '../../../streams/index.ts';
import { KUBECONFIG_SECRET, MemberCluster } from '../../kinds/member-cluster.ts';
import { kindAsRead, CapiCluster, type CachedCluster } from '../cluster-api.ts';
import { grantsMembership } from '../effective-settings.ts';
import {
  additionsTo,
  byImportedFrom,
  bySecret,
  MEMBER_ADDITIONS,
  memberNames,
  newMember,
  withClusterLabels,
  secretKeyOf,
} from '../member-cluster-plan.ts';
import type { ClusterOptions } from '../settings.ts';
import type { Inputs } from '../inputs.ts';

/** `clusterctl move` deletes a Cluster here that goes on running, managed from elsewhere. */
const MOVING = 'clusterctl.cluster.x-k8s.io/delete-for-move';

/** Whether the cluster has a MemberCluster, or may get one. */
export async function mayBeMember(
  inputs: Inputs,
  cluster: CachedCluster,
  { read }: Context,
): Promise<boolean> {
  return (
    (await isGranted(inputs, cluster, read)) ||
    (await read.list(inputs.members, byImportedFrom, keyOf(cluster), () => true)).length > 0
  );
}

export async function importAsMember(
  inputs: Inputs,
  cluster: CachedCluster,
  options: ClusterOptions,
  context: Context,
): Promise<void> {
  const { read, write, events } = context;
  const kind = kindAsRead(CapiCluster, cluster);
  const [member] = await read.list(inputs.members, byImportedFrom, keyOf(cluster));
  // Its removal wakes the cluster, which then gets a new one.
  if (member && isDeleting(member)) return;
  // Someone has registered this cluster already, and a second member would get everything delivered twice.
  if (!member && (await read.list(inputs.members, bySecret, secretKeyOf(cluster), () => true)).length > 0)
    return;

  const hasGrant = await isGranted(inputs, cluster, read);
  if (member) await write.update(MemberCluster, member, withClusterLabels(member, cluster, hasGrant));
  else if (hasGrant) await createMember(inputs, cluster, options, context);
  if (member || hasGrant) await storeAdditions(cluster, undefined, context);

  const [topic, { namespace }] = ['grant', cluster.metadata];
  if (hasGrant)
    return events.recovered(kind, cluster, {
      topic,
      reason: 'Granted',
      message: `Namespace ${namespace} may have members`,
    });
  const effect = member
    ? `MemberCluster ${member.metadata.name} takes no new labels`
    : 'No MemberCluster is made';
  const message = `${effect}, because a cluster's own labels are no grant: add ${namespace} to clusterImport.memberNamespaces`;
  return events.failing(kind, cluster, { topic, reason: 'NotGranted', message });
}

/**
 * Deletes the member of a cluster that has left the selection. Labels and taints would not do: a placement keeps the
 * clusters that it has picked, and prunes those that it drops. Without a member it can do neither.
 */
export async function leaveMembers(
  { members }: Inputs,
  cluster: CachedCluster,
  context: Context,
): Promise<void> {
  const { read, write, events } = context;
  const view = await read.untracked(members).catch(unlessNotFound);
  const imported = view?.lookup(byImportedFrom, keyOf(cluster));
  for (const member of imported?.filter((each) => !isDeleting(each)) ?? []) {
    await storeAdditions(cluster, additionsTo(member), context);
    // While finalizers hold the member, placements would prune through its credentials.
    const withoutCredentials = withMetadata(withClusterLabels(member, cluster, false), {
      annotations: { [KUBECONFIG_SECRET]: undefined },
    });
    const isHeld = !!member.metadata.finalizers?.length;
    await write.delete(
      MemberCluster,
      isHeld ? await write.update(MemberCluster, member, withoutCredentials) : member,
    );
    const message = `No longer selected: deleted MemberCluster ${member.metadata.name}. The cluster keeps what it has`;
    await events.happened(kindAsRead(CapiCluster, cluster), cluster, { reason: 'Left', message });
  }
}

async function createMember(
  { members }: Inputs,
  cluster: CachedCluster,
  options: ClusterOptions,
  { read, write, events }: Context,
): Promise<void> {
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

async function storeAdditions(
  cluster: CachedCluster,
  additions: string | undefined,
  { write }: Context,
): Promise<void> {
  if (cluster.metadata.annotations?.[MEMBER_ADDITIONS] === additions) return;
  const next = withMetadata(cluster, { annotations: { [MEMBER_ADDITIONS]: additions } });
  await write.update(kindAsRead(CapiCluster, cluster), cluster, next);
}

async function isGranted(
  { ownNamespace, namespaces, effective$ }: Inputs,
  { metadata: { namespace: name = '' } }: CachedCluster,
  read: Context['read'],
): Promise<boolean> {
  if (name === ownNamespace) return true;
  const namespace = await read.get(namespaces, name, nameAndLabels);
  return !!namespace && read.value(effective$, (effective) => grantsMembership(effective, namespace));
}

function nameAndLabels({ metadata: { name, labels } }: KubeObject): KubeObject {
  return { metadata: { name, labels } };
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
