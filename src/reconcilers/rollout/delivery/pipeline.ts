import { filter, finalize, firstValueFrom, timer, type Observable } from 'rxjs';
import {
  changed,
  defineIndex,
  gone,
  isDeleting,
  perIndex,
  Secret,
  wake,
  watchOnDemand,
  type IndexGroup,
  type Reconcile,
  type Runtime,
} from '../../../streams/index.ts';
import type { Hub } from '../model/hub.ts';
import type { Binding } from '../model/kinds.ts';
import type { Settings } from '../placement/settings.ts';
import { MemberConnection } from './connection.ts';
import { deliver } from './effects.ts';
import { shouldDeliver } from './plan.ts';

const BACKOFF = { initialMs: 100, maxMs: 15_000 };
const START_GAP_MS = 20;

/** Gives turns one gap apart. The gap is a timer, so turns come more slowly while the process is busy. */
function turns(): () => Promise<unknown> {
  let next: Promise<unknown> = Promise.resolve();
  return () => {
    const turn = next;
    next = turn.then(() => firstValueFrom(timer(START_GAP_MS)));
    return turn;
  };
}

/** Finds the bindings that have something to deliver or to prune, by their member's name. */
const byMember = defineIndex<Binding>('member', (binding) =>
  binding.spec.resourceSnapshotName || isDeleting(binding) ? [binding.spec.targetCluster] : [],
);

/** Each member has a queue and a connection of its own while it has work, so one that is slow delays no other. */
export function deliveryPipeline(hub: Hub, runtime: Runtime<Settings>): Observable<unknown> {
  const { cluster, kinds, bindings, members } = hub;
  const { settings$, connect, reconcile } = runtime;
  const [secrets, snapshots] = [watchOnDemand(cluster, Secret), watchOnDemand(cluster, kinds.Snapshot)];

  // A thousand members that all opened their connections at once would keep the Lease from being renewed.
  const nextTurn = turns();

  const queueFor = ({ value: member, changes$ }: IndexGroup<Binding>): Observable<unknown> => {
    const connection = new MemberConnection(member, { members, secrets, connect });
    const sources = { ...hub, snapshots, settings$, connection };
    let firstTurn: Promise<unknown> | undefined;
    const run: Reconcile = async (key, context) => {
      await (firstTurn ??= nextTurn());
      const binding = context.read.input(bindings).get(key);
      return binding ? deliver(sources, binding, context) : gone();
    };
    return changes$.pipe(
      changed<Binding>((each) => [each.metadata.generation, isDeleting(each), shouldDeliver(each)]),
      // A run between a new spec and its `RolloutStarted` would read nothing, and so close the member's watches.
      filter(({ after }) => !after || shouldDeliver(after)),
      wake(),
      reconcile(run, {
        name: `${kinds.Binding.plural}/${member}`,
        inputs: [bindings, members, secrets.metadata, snapshots.metadata],
        backoff: BACKOFF,
      }),
      finalize(() => connection.close()),
    );
  };
  return bindings.changes$.pipe(perIndex(byMember, queueFor));
}
