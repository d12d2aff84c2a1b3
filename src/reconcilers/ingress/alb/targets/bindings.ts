import { filter, map, type Observable } from 'rxjs';
import {
  defineIndex,
  firstUnlessAborted,
  wake,
  type Collection,
  type Context,
  type Ingress,
  type LocalCollection,
  type Trigger,
} from '../../../../streams/index.ts';
import type { Backend } from '../manifests/target-group.ts';
import type { TargetGroupShape } from '../model.ts';

/** A target group, and the backend whose endpoints it follows. The group queue hands these to the targets queue. */
export interface Binding extends Backend {
  readonly arn: string;
  readonly name: string;
  readonly shape: TargetGroupShape;
  readonly group: string;
  /** When its group was last resynced. A new value makes the targets queue check AWS again. */
  readonly resyncedAt: number;
  /** The Ingress, by name and uid alone. */
  readonly ingress: Ingress;
  /** The Ingress's `target-node-labels`. */
  readonly nodeLabels?: string;
  readonly healthPort?: number;
  /** The security group that must reach the targets. Absent if the user manages that. */
  readonly source?: string;
}

const byGroup = defineIndex<Binding>('group', ({ group }) => [group]);

/** Wakes a binding's ARN when it changes. A resync waits behind changes of endpoints. */
export function bindingTriggers({ changes$ }: Collection<Binding>): Observable<Trigger> {
  return changes$.pipe(
    map((change) => {
      const { before, after } = change;
      return { ...change, backlog: before && after && before.resyncedAt !== after.resyncedAt };
    }),
    wake(),
  );
}

/** Removes a group's bindings, except those in `kept`. */
export function pruneBindings(
  bindings: LocalCollection<Binding>,
  group: string,
  kept: readonly Binding[],
  { read }: Context,
): void {
  const arnsOf = (list: readonly Binding[]): Set<string> => new Set(list.map(({ arn }) => arn));
  const removed = arnsOf(read.input(bindings).lookup(byGroup, group)).difference(arnsOf(kept));
  bindings.edit(Array.from(removed, (arn) => [arn, undefined]));
}

/** Resolves once the targets queue has run for each binding, so that no rule leads to an empty target group. */
export function untilAttempted(
  attempted: Collection<true>,
  bindings: readonly Binding[],
  { signal }: Context,
): Promise<unknown> {
  const done$ = attempted.current$.pipe(filter((view) => bindings.every(({ arn }) => view.get(arn))));
  return firstUnlessAborted(done$, signal);
}
