import { finalize, type Observable } from 'rxjs';
import {
  changed,
  defineIndex,
  eachObject,
  isDeleting,
  perIndex,
  Secret,
  wake,
  watchOnDemand,
  type IndexGroup,
  type Runtime,
} from '../../../streams/index.ts';
import type { Hub } from '../model/hub.ts';
import type { Binding } from '../model/kinds.ts';
import type { Settings } from '../placement/settings.ts';
import { Connection } from './connection.ts';
import { deliver } from './effects.ts';
import { isDue } from './plan.ts';

const BACKOFF = { initialMs: 100, maxMs: 15_000 };

/** Files the bindings that give a member work under its name. */
const byMember = defineIndex<Binding>('member', (binding) =>
  binding.spec.resourceSnapshotName || isDeleting(binding) ? [binding.spec.targetCluster] : [],
);

/** Each member has a queue and a connection of its own while it has work, so one that is slow delays no other. */
export function deliveryPipeline(hub: Hub, runtime: Runtime<Settings>): Observable<unknown> {
  const { cluster, kinds, bindings, members } = hub;
  const { settings$, connect, reconcile } = runtime;
  const [secrets, snapshots] = [watchOnDemand(cluster, Secret), watchOnDemand(cluster, kinds.Snapshot)];

  const queueFor = ({ value: member, changes$ }: IndexGroup<Binding>): Observable<unknown> => {
    const connection = new Connection(member, { members, secrets, connect });
    return changes$.pipe(
      changed<Binding>((binding) => [binding.metadata.generation, isDeleting(binding), isDue(binding)]),
      wake(),
      reconcile(eachObject(bindings, deliver(hub, snapshots, settings$, connection)), {
        name: `${kinds.Binding.plural}/${member}`,
        inputs: [members, secrets.metadata, snapshots.metadata],
        backoff: BACKOFF,
      }),
      finalize(() => connection.close()),
    );
  };
  return bindings.changes$.pipe(perIndex(byMember, queueFor));
}
