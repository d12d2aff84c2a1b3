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
import { annotationsOf } from '../manifests/annotations.ts';
import { backendIn, type Backend } from '../manifests/target-group.ts';
import type { ActualTargetGroup, TargetGroupShape } from '../model.ts';
import { targetGroupPrefix } from '../names.ts';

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
  /** Traffic waits for it to have a healthy target, so the targets queue polls AWS. */
  readonly awaitsHealth?: boolean;
}

/** What the last run of the targets queue found. */
export interface TargetStatus {
  /** Every target that it should have is registered. */
  readonly isRegistered: boolean;
  /** Known only while its binding `awaitsHealth`. */
  readonly hasHealthy?: boolean;
}

/** The binding of a target group that was made for this Ingress. */
export function bindingOf(
  { arn, name, resource, shape, health }: ActualTargetGroup,
  owner: Ingress | undefined,
  common: Pick<Binding, 'group' | 'resyncedAt' | 'source'>,
): Binding | undefined {
  const backend = owner && backendIn(resource, owner);
  if (!backend) return undefined;
  const { name: ingressName, namespace, uid } = owner.metadata;
  const ingress = { metadata: { name: ingressName, namespace, uid } };
  const nodeLabels = annotationsOf(owner).values.get('target-node-labels');
  const healthPort = Number(health.HealthCheckPort) || undefined;
  return { ...backend, ...common, arn, name, shape, ingress, nodeLabels, healthPort };
}

/** The Ingress that a target group was made for. Its resource tag may fit two, and then its name decides. */
export function ingressOf(
  { resource, name }: ActualTargetGroup,
  ingresses: readonly Ingress[],
): Ingress | undefined {
  const candidates = ingresses.filter((each) => backendIn(resource, each));
  const fitsName = (each: Ingress): boolean =>
    name.startsWith(
      targetGroupPrefix(each.metadata.namespace ?? '', backendIn(resource, each)?.service ?? ''),
    );
  return candidates.find(fitsName) ?? candidates[0];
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

/** Resolves once the targets queue has run for each binding, whether or not it failed. */
export function untilAttempted(
  statuses: Collection<TargetStatus>,
  bindings: readonly Binding[],
  { signal }: Context,
): Promise<unknown> {
  const done$ = statuses.current$.pipe(filter((view) => bindings.every(({ arn }) => view.get(arn))));
  return firstUnlessAborted(done$, signal);
}
