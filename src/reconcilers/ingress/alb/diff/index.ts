import { step, type Step } from '../aws/steps.ts';
import {
  forwardsOf,
  handlersOf,
  type Handler,
  type Limits,
  type Listener,
  type ActualState,
  type ActualBalancer,
  type ActualTargetGroup,
  type Model,
} from '../model.ts';
import type { Stack } from '../names.ts';
import { balancerChanges } from './balancer.ts';
import { frontendSgChanges } from './frontend-sg.ts';
import { closeRoutes, listenerSteps } from './listeners.ts';
import { deleteTargetGroup, targetGroupChanges, usedBy, withArns } from './target-groups.ts';

export interface DiffInputs {
  readonly stack: Stack;
  readonly vpcId: string;
  readonly limits: Limits;
  readonly backendSg?: string;
  /** Picks the routes that a load balancer may not go on serving while it waits to be replaced. */
  readonly isOutdated?: (handler: Handler) => boolean;
}

/** The steps that turn the actual state into the model, in phases that run in this order. */
export interface Changes {
  /** Creates and edits target groups. Targets are registered before `serve` changes any rule. */
  readonly prepare: readonly Step[];
  readonly serve: readonly Step[];
  /** Deletes the target groups that `serve` left unused. */
  readonly cleanUp: readonly Step[];
  /** Deletes the `obsolete` load balancers in one step each, and then what only they needed. */
  readonly retire: readonly Step[];
  readonly obsolete: readonly ActualBalancer[];
  /** The model's, forwarding by ARN where the target group exists. */
  readonly listeners: readonly Listener[];
  /** The target groups that take traffic after `serve`. */
  readonly targetGroups: readonly ActualTargetGroup[];
}

/** The load balancer to keep. Only a change of scheme needs a new one. */
export function balancerFor(
  model: Model | undefined,
  { balancers }: ActualState,
): ActualBalancer | undefined {
  return balancers.findLast(({ scheme }) => scheme === model?.scheme);
}

export function diff(model: Model | undefined, actual: ActualState, inputs: DiffInputs): Changes {
  const balancer = balancerFor(model, actual);
  const obsolete = actual.balancers.filter((each) => each !== balancer);
  const { steps, groups } = targetGroupChanges(model?.targetGroups ?? [], actual, obsolete, inputs);
  const listeners = withArns(model?.listeners ?? [], groups);
  const [used, leaving] = [forwardsOf(handlersOf(listeners)), usedBy(obsolete)];
  const others = actual.targetGroups.filter(({ arn }) => !groups.some((each) => each.arn === arn));
  const unused = others.filter(({ arn }) => !used.has(arn));

  const retire = [
    ...obsolete.map(({ arn, name }) => step('DeleteLoadBalancer', name, { LoadBalancerArn: arn })),
    ...unused.filter(({ arn }) => !model || leaving.has(arn)).map(deleteTargetGroup),
  ];
  if (actual.frontendSg && (!model || model.securityGroups))
    retire.push(step('DeleteSecurityGroup', actual.frontendSg.id, { GroupId: actual.frontendSg.id }));
  const targetGroups = [...groups, ...others.filter(({ arn }) => used.has(arn) || leaving.has(arn))];
  if (!model) return { prepare: [], serve: [], cleanUp: [], retire, obsolete, listeners, targetGroups };

  const { isOutdated = () => false } = inputs;
  const frontend = model.securityGroups ? undefined : frontendSgChanges(model, actual.frontendSg, inputs);
  const securityGroups = [frontend?.id, ...(model.securityGroups ?? []), inputs.backendSg].filter(
    (id) => id !== undefined,
  );
  const own = balancerChanges(model, balancer, [...new Set(securityGroups)].sort(), inputs.stack);
  // Both load balancers share the managed security group, so it opens only once a public one has gone.
  const isStillPublic = obsolete.some(
    (each) => each.scheme === 'internet-facing' && each.listeners.length > 0,
  );
  (isStillPublic ? retire : own.after).push(...(frontend?.after ?? []));
  return {
    prepare: steps,
    serve: [
      ...obsolete.flatMap((each) => closeRoutes(each.listeners, isOutdated).steps),
      ...(frontend?.before ?? []),
      ...own.before,
      ...listenerSteps(listeners, balancer?.listeners ?? [], { ...inputs, balancerArn: own.arn }),
      ...own.after,
    ],
    cleanUp: unused.filter(({ arn }) => !leaving.has(arn)).map(deleteTargetGroup),
    retire,
    obsolete,
    listeners,
    targetGroups,
  };
}
