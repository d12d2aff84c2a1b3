import { filter, merge, type Observable } from 'rxjs';
import {
  byNamespace,
  changed,
  gone,
  hasFinalizer,
  isDeleting,
  keyFor,
  setFinalizer,
  wake,
  type Cluster,
  type Collection,
  type KubeObject,
  type Reconcile,
  type Runtime,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { hasDeliveryBegun } from '../delivery/records.ts';
import { clusterKinds, namespacedKinds, Work } from '../model/kinds.ts';

/** What a KubeFleet hub hands to a member's agent, in the namespace `fleet-member-NAME`. */
const MEMBER_FINALIZER = 'kubernetes-fleet.io/membercluster-finalizer';
const PREFIX = 'fleet-member-';

function memberOf({ metadata: { namespace = '' } }: KubeObject): string[] {
  return namespace.startsWith(PREFIX) ? [namespace.slice(PREFIX.length)] : [];
}

/** Removes what a stopped KubeFleet hub and its agents would have: Work objects, and a member's finalizer. */
export function leftoversPipeline({ cluster, reconcile }: Runtime<unknown>): Observable<unknown> {
  const members = cluster.watch(MemberCluster);
  const works = cluster.watch(Work, { metadataOnly: true, optional: true });
  return merge(
    members.changes$.pipe(
      changed<MemberCluster>(isDeleting),
      filter(({ after }) => after !== undefined && hasFinalizer(after, MEMBER_FINALIZER)),
      wake(),
    ),
    works.changes$.pipe(wake(memberOf)),
  ).pipe(reconcile(removeLeftovers(cluster, works), { name: Work.plural, inputs: [members] }));
}

function removeLeftovers(cluster: Cluster, works: Collection<KubeObject>): Reconcile {
  return async (name, { read, write }) => {
    const member = read.input(cluster.watch(MemberCluster)).get(name);
    const hasLeft = !member || isDeleting(member);
    const isObsolete = async ({ metadata: { labels = {} } }: KubeObject): Promise<boolean> => {
      const name = labels['kubernetes-fleet.io/parent-resource-binding'];
      const namespace = labels['kubernetes-fleet.io/parent-placement-namespace'];
      if (!name) return false;
      const bindings = cluster.watch((namespace ? namespacedKinds : clusterKinds).Binding);
      return (await read.get(bindings, keyFor({ name, namespace }), hasDeliveryBegun)) ?? true;
    };
    const found = (await read.untracked(works)).lookup(byNamespace, PREFIX + name);
    for (const work of found) {
      if (!hasLeft && !(await isObsolete(work))) continue;
      // Without a finalizer it goes at once, so an agent that is still running removes nothing from its member.
      await write.update(Work, work, { ...work, metadata: { ...work.metadata, finalizers: [] } });
      await write.delete(Work, work);
    }
    if (member && hasLeft) await setFinalizer(write, MemberCluster, member, MEMBER_FINALIZER, false);
    if (found.length === 0) return gone();
  };
}
