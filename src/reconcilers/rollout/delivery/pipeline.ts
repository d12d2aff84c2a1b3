import { finalize, type Observable } from 'rxjs';
import {
  changed,
  eachObject,
  isDeleting,
  perIndex,
  Secret,
  wake,
  watchOnDemand,
  type IndexGroup,
  type Index,
  type Runtime,
} from '../../../streams/index.ts';
import type { Binding, Kinds } from '../model/kinds.ts';
import { watchMembers } from '../model/members.ts';
import type { Settings } from '../placement/settings.ts';
import { Connection } from './connection.ts';
import { deliver } from './effects.ts';
import { isDue } from './plan.ts';

const BACKOFF = { initialMs: 100, maxMs: 15_000 };

/** Files the bindings that give a member work under its name. */
const byMember: Index<Binding> = (binding) =>
  binding.spec.resourceSnapshotName || isDeleting(binding) ? [binding.spec.targetCluster] : [];

/** Each member has a queue and a connection of its own while it has work, so one that is slow delays no other. */
export function deliveryPipeline(kinds: Kinds, runtime: Runtime<Settings>): Observable<unknown> {
  const { cluster, settings$, reconcile } = runtime;
  const bindings = cluster.watch(kinds.Binding);
  const [members, secrets] = [watchMembers(cluster), watchOnDemand(cluster, Secret)];
  const sources = { cluster, kinds, settings$, members, snapshots: watchOnDemand(cluster, kinds.Snapshot) };

  const queueFor = ({ value: member, changes$ }: IndexGroup<Binding>): Observable<unknown> => {
    const connection = new Connection(member, { members, secrets, connect: runtime.connect });
    return changes$.pipe(
      changed<Binding>((binding) => [binding.metadata.generation, isDeleting(binding), isDue(binding)]),
      wake(),
      reconcile(eachObject(bindings, deliver(sources, connection)), {
        name: `${kinds.Binding.plural}/${member}`,
        inputs: [members, secrets.metadata, sources.snapshots.metadata],
        backoff: BACKOFF,
      }),
      finalize(() => connection.close()),
    );
  };
  return bindings.changes$.pipe(perIndex(byMember, queueFor));
}
