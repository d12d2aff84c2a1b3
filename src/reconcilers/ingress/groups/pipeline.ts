import { defer, EMPTY, filter, map, merge, type Observable } from 'rxjs';
import {
  debouncePerKey,
  TrackedReads,
  wake,
  type QueueChoices,
  type Context,
  type Ingress,
  type Outcome,
  type Report,
  type Runtime,
  type Trigger,
} from '../../../streams/index.ts';
import { sameRouting, type IngressGroups } from './groups.ts';
import type { DebounceSettings } from './settings.ts';

/** What serves groups: a cloud's load balancers, or a local proxy. */
export interface Provider extends Omit<QueueChoices, 'reads'> {
  readonly groups: IngressGroups;
  /** Whether a change to this annotation can matter. */
  readonly isRelevant: (annotation: string) => boolean;
  /** Triggers for groups that no Ingress and no tracked read would wake. Subscribed again on gaining the Lease. */
  readonly triggers$?: Observable<Trigger>;
  /** Reconciles one group. With no Ingresses, it removes the group and returns `gone()`. */
  readonly deploy: (
    group: string,
    ingresses: readonly Ingress[],
    context: Context,
  ) => Promise<Outcome | void>;
}

/** A group wakes when one of its Ingresses changes, or anything that its last run read. */
export function groupPipeline(
  { settings$, reconcile, trace }: Pick<Runtime<DebounceSettings>, 'settings$' | 'reconcile' | 'trace'>,
  { groups, isRelevant, deploy, triggers$ = EMPTY, inputs = [], ...choices }: Provider,
): Observable<Report> {
  const timing$ = settings$.pipe(map(({ debounce, maxWait }) => ({ quietMs: debounce, maxWaitMs: maxWait })));
  const changed$ = groups.changes$.pipe(
    filter(({ before, after }) => !after || !sameRouting(before, after, isRelevant)),
    wake(),
  );
  return defer(() => {
    const reads = new TrackedReads();
    return merge(changed$, triggers$, reads.stale$).pipe(
      trace(choices.name),
      debouncePerKey(timing$),
      reconcile((group, context) => deploy(group, context.read.input(groups).get(group) ?? [], context), {
        ...choices,
        reads,
        inputs: [groups, ...inputs],
      }),
    );
  });
}
