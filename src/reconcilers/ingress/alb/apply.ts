import { AwsInputError } from './aws-input-error.ts';
import { balancerFor, diff, type Changes } from './diff/index.ts';
import { usedBy } from './diff/target-groups.ts';
import type { GroupRun } from './group-run.ts';
import { ownerId } from './manifests/routes.ts';
import { forwardsOf, handlersOf, type ActualState, type Model } from './model.ts';
import { nextName, stackName, TAG } from './names.ts';
import { cutoversIn, withHeldRoutes, type Cutover, type RouteCutover } from './plan/cutover.ts';
import { outdatedRuleMatcher, requesterOf } from './plan/existing-rules.ts';
import type { GroupPlan } from './plan/group.ts';
import { bindingOf, ingressOf, pruneBindings, untilAttempted, type Binding } from './targets/bindings.ts';
import { waitingAmong } from './targets/readiness.ts';

export interface Applied extends Pick<Changes, 'obsolete' | 'retire'> {
  /** The bindings that are left once `retire` has run. */
  readonly keptBindings: readonly Binding[];
  /** Some traffic waits for its new target group. */
  readonly isHolding: boolean;
  /** The milliseconds until it stops waiting for a healthy target. */
  readonly holdMs: number;
}

/** AWS rejected a forward to old and new target groups together. That is Weir's doing, so it plans again. */
export class WeightZeroError extends Error {}

/** Takes every step of a plan but those that retire a load balancer. */
export async function apply(
  plan: GroupPlan,
  actual: ActualState,
  foundBackendSg: string | undefined,
  run: GroupRun,
): Promise<Applied> {
  const { stack, account, access, bindings, statuses, state, context } = run;
  const { limits, members } = plan;
  const balancer = balancerFor(plan.model, actual);
  const model = plan.model && !balancer ? await withNameAndSubnets(plan.model, actual, run) : plan.model;
  const backendSg = model?.usesBackendSg
    ? await account.backendSg.acquire(stack.group, foundBackendSg, access)
    : undefined;
  const inputs = {
    stack,
    vpcId: account.settings.vpcId,
    limits,
    backendSg,
    isOutdated: outdatedRuleMatcher(members),
  };
  const direct = diff(model, actual, inputs);
  const createdIds = new Map<string, string>();
  const source = model ? backendSg : actual.balancers[0]?.securityGroups.find((id) => id === foundBackendSg);
  const bind = (changes: Changes, awaitsHealth: (arn: string) => boolean): Binding[] => {
    const wanted = bindingsOf(changes, createdIds, plan, source, run).map((each) => ({
      ...each,
      awaitsHealth: awaitsHealth(each.arn),
    }));
    bindings.edit(wanted.map((binding) => [binding.arn, binding]));
    return wanted;
  };

  let heldRoutes: readonly RouteCutover[] = [];
  try {
    await access.run(direct.prepare, createdIds);
    // Old bindings stay until `serve` has run, because rules still forward to their target groups.
    const bound = bind(direct, (arn) => state.waitingSince.has(arn));
    if (direct.serve.length > 0 || direct.obsolete.length > 0) await untilAttempted(statuses, bound, context);

    const owners = new Set(members.flatMap((each) => (each.isForbidden ? [] : ownerId(each.ingress))));
    const routes = cutoversIn(direct.listeners, balancer?.listeners ?? [], { ...state, owners });
    const waiting = await waitingAmong(
      [...routes, ...(model ? balancerCutovers(direct) : [])],
      createdIds,
      run,
    );
    heldRoutes = routes.filter((each) => waiting.held.includes(each));
    const listeners = withHeldRoutes(direct.listeners, heldRoutes);
    const hasRoom = forwardsOf(handlersOf(listeners)).size <= limits.targetGroups;
    if (!hasRoom) heldRoutes = [];
    const changes = model && heldRoutes.length > 0 ? diff({ ...model, listeners }, actual, inputs) : direct;
    const wanted = bind(changes, (arn) => waiting.awaitingHealth.has(arn));

    await access.run(changes.serve, createdIds);
    pruneBindings(bindings, stack.group, wanted, context);
    state.isBound = true;
    await access.run(changes.cleanUp);
    const { obsolete, retire } = changes;
    const retiring = usedBy(obsolete);
    const keptBindings = wanted.filter(({ arn }) => !retiring.has(arn));
    return { obsolete, retire, keptBindings, isHolding: waiting.held.length > 0, holdMs: waiting.timeLeftMs };
  } catch (error) {
    const staged = heldRoutes.flatMap((each) =>
      each.canCheckHealth ? (each.wanted.tags[TAG.route] ?? []) : [],
    );
    const rejected = error instanceof AwsInputError && staged.find((id) => error.subjects.includes(id));
    if (!rejected) throw error;
    state.withoutWeightZero.add(rejected);
    throw new WeightZeroError(error.message);
  } finally {
    for (const id of createdIds.values()) state.unlisted.set(id, context.clock.elapsed());
  }
}

/** A binding for each target group that takes traffic. One that a dry run did not create has none. */
function bindingsOf(
  { targetGroups }: Changes,
  createdIds: ReadonlyMap<string, string>,
  { members }: GroupPlan,
  source: string | undefined,
  { stack, ingresses, bindings, state, context }: GroupRun,
): Binding[] {
  const common = { group: stack.group, resyncedAt: state.resyncedAt, source };
  return targetGroups.flatMap((group) => {
    const arn = createdIds.get(group.arn) ?? group.arn;
    if (!arn.startsWith('arn:')) return [];
    const owner =
      requesterOf([`target group ${group.resource}`], members)?.ingress ?? ingressOf(group, ingresses);
    return bindingOf({ ...group, arn }, owner, common) ?? context.read.input(bindings).get(arn) ?? [];
  });
}

/** The move of each backend's traffic from a replaced load balancer to its successor. */
function balancerCutovers({ obsolete, listeners, targetGroups }: Changes): Cutover[] {
  const [old, used] = [usedBy(obsolete), forwardsOf(handlersOf(listeners))];
  const arnsIn = (groups: Changes['targetGroups'], set: Set<string>): string[] =>
    groups.map(({ arn }) => arn).filter((arn) => set.has(arn));
  return Map.groupBy(targetGroups, ({ resource }) => resource)
    .values()
    .map((groups) => ({ from: arnsIn(groups, old), to: arnsIn(groups, used), canCheckHealth: true }))
    .filter(({ from }) => from.length > 0)
    .toArray();
}

/** Chooses the name and the subnets of a new load balancer. */
async function withNameAndSubnets(
  model: Model,
  actual: ActualState,
  { stack, account, access }: GroupRun,
): Promise<Model> {
  const isReplaced = (name: string): boolean => actual.balancers.some((each) => each.name === name);
  const generated = stackName(stack, model.scheme);
  const name = [model.name, generated].find((each) => !isReplaced(each)) ?? nextName(generated);
  // If the name is taken, CreateLoadBalancer returns the existing load balancer instead of failing.
  if (actual.allBalancers.some((each) => each.name === name))
    throw new AwsInputError(`a load balancer called ${name} exists, and is not this group's`, [
      'load-balancer-name',
    ]);
  const subnets = model.subnets ?? (await account.finder(access.query).discoverSubnets(model));
  return { ...model, name, subnets };
}
