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
import { MemberConnection } from './connection.ts';
import { deliver } from './effects.ts';
import { shouldDeliver } from './plan.ts';

const BACKOFF = { initialMs: 100, maxMs: 15_000 };

/** Finds the bindings that have something to deliver or to prune, by their member's name. */
const byMember = defineIndex<Binding>('member', (binding) =>
  binding.spec.resourceSnapshotName || isDeleting(binding) ? [binding.spec.targetCluster] : [],
);

/** Each member has a queue and a connection of its own while it has work, so one that is slow delays no other. */
export function deliveryPipeline(hub: Hub, runtime: Runtime<Settings>): Observable<unknown> {
  const { cluster, kinds, bindings, members } = hub;
  const { settings$, connect, reconcile } = runtime;
  const [secrets, snapshots] = [watchOnDemand(cluster, Secret), watchOnDemand(cluster, kinds.Snapshot)];

  const queueFor = ({ value: member, changes$ }: IndexGroup<Binding>): Observable<unknown> => {
    const connection = new MemberConnection(member, { members, secrets, connect });
    const sources = { ...hub, snapshots, settings$, connection };
    const run = eachObject(bindings, (binding, context) => deliver(sources, binding, context));
    return changes$.pipe(
      changed<Binding>((each) => [each.metadata.generation, isDeleting(each), shouldDeliver(each)]),
      wake(),
      reconcile(run, {
        name: `${kinds.Binding.plural}/${member}`,
        inputs: [members, secrets.metadata, snapshots.metadata],
        backoff: BACKOFF,
      }),
      finalize(() => connection.close()),
    );
  };
  return bindings.changes$.pipe(perIndex(byMember, queueFor));
}
