import { filter, map, type Observable } from 'rxjs';
import {
  defineIndex,
  firstUnlessAborted,
  Ingress,
  keyFor,
  Service,
  wake,
  type Collection,
  type Context,
  type Kind,
  type KubeObject,
  type LocalCollection,
  type Trigger,
} from '../../../../streams/index.ts';
import { annotationsOf } from '../manifests/annotations.ts';
import { backendIn, type Backend } from '../manifests/target-group.ts';
import type { ActualTargetGroup, TargetGroupShape } from '../model.ts';
import { isServiceStack, stackId, targetGroupPrefix, type Stack } from '../names.ts';
import { serviceAnnotationsOf } from '../services/annotations.ts';

/** Lets a CIDR reach targets. Without a port, it is for each target's own. */
export interface TargetRule {
  readonly protocol: string;
  readonly source: string;
  readonly port?: number;
}

/** A target group, and the backend whose endpoints it follows. Deployments hand these to the targets queue. */
export interface Binding extends Backend {
  readonly arn: string;
  readonly name: string;
  readonly shape: TargetGroupShape;
  readonly stack: Stack;
  readonly vpcId: string;
  /** When its stack was last resynced. A new value makes the targets queue check AWS again. */
  readonly resyncedAt: number;
  /** The Ingress or Service that it was made for, by name and uid alone. */
  readonly owner: KubeObject;
  /** The owner's `target-node-labels`. */
  readonly nodeLabels?: string;
  readonly healthPort?: number;
  /** The security group that must reach the targets. Absent if the user manages that. */
  readonly source?: string;
  /** In place of `source`, for a load balancer that has no security groups. */
  readonly targetRules?: readonly TargetRule[];
  /** Traffic waits for it to have a healthy target, so the targets queue polls AWS. */
  readonly awaitsHealth?: boolean;
}

/** What the last run of the targets queue found. */
export interface TargetStatus {
  /** Every target that it should have is registered. */
  readonly isRegistered: boolean;
  /** Known only while its binding `awaitsHealth`. */
  readonly hasHealthy?: boolean;
  /** Those of the binding that it ran for, which may since have changed. */
  readonly targetRules?: Binding['targetRules'];
}

/** The binding of a target group, if it was made for one of these owners. */
export function bindingOf(
  group: ActualTargetGroup,
  owners: readonly (Ingress | Service)[],
  common: Pick<Binding, 'stack' | 'vpcId' | 'resyncedAt' | 'source' | 'targetRules'>,
): Binding | undefined {
  const { arn, name, resource, shape, health } = group;
  const isService = isServiceStack(common.stack);
  const found = isService ? owners[0] : ingressOf(group, owners as readonly Ingress[]);
  const backend = found && (isService ? serviceBackendIn(resource) : backendIn(resource, found as Ingress));
  if (!backend) return undefined;
  const { metadata } = found;
  const owner = { metadata: { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid } };
  const nodeLabels = (isService ? serviceAnnotationsOf : annotationsOf)(found).values.get(
    'target-node-labels',
  );
  const healthPort = Number(health.HealthCheckPort) || undefined;
  return { ...backend, ...common, arn, name, shape, owner, nodeLabels, healthPort };
}

export function ownerKindOf({ stack }: Binding): Kind {
  return isServiceStack(stack) ? Service : Ingress;
}

export function serviceKeyOf({ owner, service }: Binding): string {
  return keyFor({ namespace: owner.metadata.namespace, name: service });
}

/** Parses `namespace/service:port`. */
function serviceBackendIn(resource: string): Backend | undefined {
  const [, service, port] = /^[^/]+\/([^:]+):(\d+)$/.exec(resource) ?? [];
  return service ? { service, port: Number(port) } : undefined;
}

/** The Ingress that a target group was made for. Its resource tag may fit two, and then its name decides. */
function ingressOf(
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

const byStack = defineIndex<Binding>('stack', ({ stack }) => [stackId(stack)]);

/** The bindings whose targets are the pods of a Service, by its key. */
export const byPodsOf = defineIndex<Binding>('pods of', (binding) =>
  binding.shape.TargetType === 'ip' ? [serviceKeyOf(binding)] : [],
);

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

/** Removes a stack's bindings, except those in `kept`. */
export function pruneBindings(
  bindings: LocalCollection<Binding>,
  stack: string,
  kept: readonly Binding[],
  { read }: Context,
): void {
  const arnsOf = (list: readonly Binding[]): Set<string> => new Set(list.map(({ arn }) => arn));
  const removed = arnsOf(read.input(bindings).lookup(byStack, stack)).difference(arnsOf(kept));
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
