import { step, type Step } from '../aws/steps.ts';
import {
  forwardsOf,
  handlingsOf,
  type Handling,
  type Limits,
  type Live,
  type LiveBalancer,
  type LiveTargetGroup,
  type Model,
} from '../model.ts';
import type { Stack } from '../names.ts';
import { balancerChanges } from './balancer.ts';
import { frontGroupChanges } from './front-group.ts';
import { closeRoutes, listenerSteps } from './listeners.ts';
import { deleteTargetGroup, targetGroupChanges, usedBy, withArns } from './target-groups.ts';

export interface Surroundings {
  readonly stack: Stack;
  readonly vpcId: string;
  readonly limits: Limits;
  readonly backendGroup?: string;
  /** Picks the routes that a load balancer may not go on serving while it waits to be replaced. */
  readonly isOutdated?: (handling: Handling) => boolean;
}

/** The steps from what AWS has to a model, in the order of these parts. */
export interface Changes {
  /** Makes what takes no traffic yet. Targets are registered after it. */
  readonly prepare: readonly Step[];
  readonly serve: readonly Step[];
  /** Deletes the target groups that `serve` left unused. */
  readonly sweep: readonly Step[];
  /** Deletes the load balancers that are `going`, and what only they needed. */
  readonly retire: readonly Step[];
  readonly going: readonly LiveBalancer[];
  /** All that take traffic after `serve`. */
  readonly targetGroups: readonly LiveTargetGroup[];
}

/** The load balancer that can be made to match. Of the rest of a model, nothing needs a new one. */
export function balancerFor(model: Model | undefined, { balancers }: Live): LiveBalancer | undefined {
  return balancers.findLast(({ scheme }) => scheme === model?.scheme);
}

export function diff(model: Model | undefined, live: Live, surroundings: Surroundings): Changes {
  const balancer = balancerFor(model, live);
  const going = live.balancers.filter((each) => each !== balancer);
  const { steps, groups } = targetGroupChanges(model?.targetGroups ?? [], live, going, surroundings);
  const listeners = withArns(model?.listeners ?? [], groups);
  const [used, leaving] = [forwardsOf(handlingsOf(listeners)), usedBy(going)];
  const others = live.targetGroups.filter(({ arn }) => !groups.some((each) => each.arn === arn));
  const unused = others.filter(({ arn }) => !used.has(arn));

  const retire = [
    ...going.map(({ arn, name }) => step('DeleteLoadBalancer', name, { LoadBalancerArn: arn })),
    ...unused.filter(({ arn }) => !model || leaving.has(arn)).map(deleteTargetGroup),
  ];
  if (live.frontGroup && (!model || model.securityGroups))
    retire.push(step('DeleteSecurityGroup', live.frontGroup.id, { GroupId: live.frontGroup.id }));
  const targetGroups = [...groups, ...others.filter(({ arn }) => used.has(arn) || leaving.has(arn))];
  if (!model) return { prepare: [], serve: [], sweep: [], retire, going, targetGroups };

  const { isOutdated = () => false } = surroundings;
  const front = model.securityGroups ? undefined : frontGroupChanges(model, live.frontGroup, surroundings);
  const securityGroups = [front?.id, ...(model.securityGroups ?? []), surroundings.backendGroup].filter(
    (id) => id !== undefined,
  );
  const own = balancerChanges(model, balancer, [...new Set(securityGroups)].sort(), surroundings.stack);
  return {
    prepare: steps,
    serve: [
      ...going.flatMap((each) => closeRoutes(each.listeners, isOutdated).steps),
      ...(front?.before ?? []),
      ...own.before,
      ...listenerSteps(listeners, balancer?.listeners ?? [], { ...surroundings, balancerArn: own.arn }),
      ...own.after,
      ...(front?.after ?? []),
    ],
    sweep: unused.filter(({ arn }) => !leaving.has(arn)).map(deleteTargetGroup),
    retire,
    going,
    targetGroups,
  };
}
