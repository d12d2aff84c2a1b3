import { defer, EMPTY, map, merge, type Observable } from 'rxjs';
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
import { routingChanged, type IngressGroups } from './groups.ts';
import type { DebounceSettings } from './settings.ts';

/** What serves groups: a cloud's load balancers, or a local proxy. */
export interface Provider extends Omit<QueueChoices, 'reads'> {
  readonly groups: IngressGroups;
  /** Whether a change to this annotation can matter. */
  readonly isRelevant: (annotation: string) => boolean;
  /** Further reasons to deploy a group, such as a change of settings. Subscribed again on gaining the Lease. */
  readonly triggers$?: Observable<Trigger>;
  /** Makes the world match one group. With no Ingresses it takes the group down, and returns `gone()`. */
  readonly deploy: (
    group: string,
    ingresses: readonly Ingress[],
    context: Context,
  ) => Promise<Outcome | void>;
}

/** A group wakes when one of its Ingresses does, or anything that its last deployment read. */
export function groupPipeline(
  { settings$, reconcile, trace }: Pick<Runtime<DebounceSettings>, 'settings$' | 'reconcile' | 'trace'>,
  { groups, isRelevant, deploy, triggers$ = EMPTY, inputs = [], ...choices }: Provider,
): Observable<Report> {
  const timing$ = settings$.pipe(map(({ debounce, maxWait }) => ({ quietMs: debounce, maxWaitMs: maxWait })));
  return defer(() => {
    const reads = new TrackedReads();
    return merge(groups.changes$.pipe(routingChanged(isRelevant), wake()), triggers$, reads.stale$).pipe(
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
