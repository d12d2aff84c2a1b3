import { sameData } from '../../../../streams/index.ts';
import { toPairs } from '../aws/api.ts';
import { step, type Step } from '../aws/steps.ts';
import { canonicalActions } from '../canonical.ts';
import {
  forwardsOf,
  handlersOf,
  refTo,
  type Action,
  type Handler,
  type Listener,
  type ActualState,
  type ActualBalancer,
  type ActualTargetGroup,
  type TargetGroup,
} from '../model.ts';
import { nextName, stackTags, type Stack } from '../names.ts';
import { missingEntries, tagSteps } from './tags.ts';

/** What a target group has until it is set, of the attributes that every Service sets. Not every API lists it. */
const INITIAL_ATTRIBUTES = { 'proxy_protocol_v2.enabled': 'false' };

export interface TargetGroupChanges {
  readonly steps: Step[];
  /** Each wanted one under the name that it has in AWS, with its ARN or a reference to it. */
  readonly groups: ActualTargetGroup[];
}

export function usedBy(balancers: readonly ActualBalancer[]): Set<string> {
  return forwardsOf(handlersOf(balancers.flatMap(({ listeners }) => listeners)));
}

/** A target group serves one load balancer, so those of an obsolete load balancer cannot be reused. */
export function targetGroupChanges(
  wanted: readonly TargetGroup[],
  actual: ActualState,
  obsolete: readonly ActualBalancer[],
  { stack, vpcId }: { stack: Stack; vpcId: string },
): TargetGroupChanges {
  const [reserved, inUse] = [usedBy(obsolete), usedBy(actual.balancers)];
  const steps: Step[] = [];
  const groups = wanted.map((group): ActualTargetGroup => {
    const { resource, shape, health } = group;
    const fit = actual.targetGroups.filter(
      (each) => each.resource === resource && sameData(each.shape, shape) && !reserved.has(each.arn),
    );
    const old = fit.find(({ arn }) => inUse.has(arn)) ?? fit[0];
    const [subjects, tags] = [[`target group ${resource}`], { ...group.tags, ...stackTags(stack, resource) }];
    const TargetGroupArn = old?.arn ?? refTo(resource);
    let { name } = old ?? group;
    while (!old && actual.targetGroups.some((each) => each.name === name)) name = nextName(name);

    const what = `for ${resource}`;
    if (!old) {
      const input = { Name: name, VpcId: vpcId, Port: group.port, ...shape, ...health, Tags: toPairs(tags) };
      steps.push(step('CreateTargetGroup', what, input, { creates: TargetGroupArn, subjects }));
    } else {
      if (!sameData(old.health, health))
        steps.push(step('ModifyTargetGroup', what, { TargetGroupArn, ...health }, { subjects }));
      steps.push(...tagSteps(old.arn, what, old.tags, tags, subjects));
    }
    const Attributes = toPairs(
      missingEntries(group.attributes, { ...INITIAL_ATTRIBUTES, ...old?.attributes }),
    );
    if (Attributes.length > 0)
      steps.push(step('ModifyTargetGroupAttributes', what, { TargetGroupArn, Attributes }, { subjects }));
    return { ...group, name, arn: TargetGroupArn };
  });
  return { steps, groups };
}

/** Forwards by ARN where the target group exists, so that they compare with what AWS has. */
export function withArns(listeners: readonly Listener[], groups: readonly ActualTargetGroup[]): Listener[] {
  const arns = new Map(groups.map(({ resource, arn }) => [refTo(resource), arn]));
  const forward = ({ ForwardConfig: config, ...action }: Action): Action => {
    const TargetGroups = config?.TargetGroups?.map(({ TargetGroupArn = '', Weight }) => ({
      TargetGroupArn: arns.get(TargetGroupArn) ?? TargetGroupArn,
      Weight,
    }));
    return config ? { ...action, ForwardConfig: { ...config, TargetGroups } } : action;
  };
  const resolved = <T extends Handler>(each: T): T => ({
    ...each,
    actions: canonicalActions(each.actions.map(forward)),
  });
  return listeners.map((listener) => ({ ...resolved(listener), rules: listener.rules.map(resolved) }));
}

export function deleteTargetGroup({ arn, resource }: ActualTargetGroup): Step {
  return step('DeleteTargetGroup', `for ${resource}`, { TargetGroupArn: arn });
}
