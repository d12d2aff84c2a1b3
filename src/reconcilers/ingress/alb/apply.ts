import { AwsInputError } from './aws-input-error.ts';
import { NotListedError } from './aws/retry.ts';
import { balancerFor, diff, type Changes, type DiffInputs } from './diff/index.ts';
import { usedBy } from './diff/target-groups.ts';
import {
  forwardsOf,
  handlersOf,
  routeOf,
  type ActualBalancer,
  type ActualState,
  type ActualTargetGroup,
  type Model,
} from './model.ts';
import { balancerName, nextName, stackId } from './names.ts';
import { cutoversIn, withHeldRoutes, type Cutover, type RouteCutover } from './plan/cutover.ts';
import type { StackRun } from './stack-run.ts';
import { bindingOf, pruneBindings, untilAttempted, type Binding } from './targets/bindings.ts';
import { waitingAmong } from './targets/readiness.ts';

/** What a stack should become. */
export interface Plan extends Pick<DiffInputs, 'limits' | 'isOutdated'> {
  /** Absent when it should have no load balancer. */
  readonly model?: Model;
  /** The ids of the Ingresses whose old backends may go on serving while new ones get ready. */
  readonly routeOwners?: ReadonlySet<string>;
  /** The object that asks for a target group, where its tags cannot tell. */
  readonly ownerOf?: (group: ActualTargetGroup) => StackRun['owners'][number] | undefined;
  /** For a load balancer without security groups, by the target group's resource tag. */
  readonly targetRules?: ReadonlyMap<string, Binding['targetRules']>;
}

export interface Applied extends Pick<Changes, 'obsolete' | 'retire'> {
  readonly model?: Model;
  /** The load balancer as it was read from AWS. Absent if there is none, as after a dry run. */
  readonly balancer?: ActualBalancer;
  /** The bindings that are left once `retire` has run. */
  readonly keptBindings: readonly Binding[];
  /** Some traffic waits for its new target group. */
  readonly isHolding: boolean;
  /** The milliseconds until it stops waiting for a healthy target. */
  readonly holdMs: number;
}

/** Takes every step of a plan but those that retire a load balancer. Undefined means: read AWS, and plan again. */
export type Apply = (
  plan: Plan,
  actual: ActualState,
  backendSg: string | undefined,
) => Promise<Applied | undefined>;

export function applyFor(run: StackRun): Apply {
  let hasCreated = false;
  return async (plan, actual, backendSg) => {
    const isNew = !!plan.model && !balancerFor(plan.model, actual);
    if (isNew && hasCreated) throw new NotListedError('AWS does not list the new load balancer yet');
    const applied = await apply(plan, actual, backendSg, run);
    // The address of a new load balancer takes one more read.
    hasCreated = !!applied && isNew && !run.access.isDryRun;
    return hasCreated ? undefined : applied;
  };
}

async function apply(
  plan: Plan,
  actual: ActualState,
  foundBackendSg: string | undefined,
  run: StackRun,
): Promise<Applied | undefined> {
  const { stack, account, access, bindings, statuses, boundStacks, state, context } = run;
  const { limits, isOutdated, routeOwners = new Set() } = plan;
  const balancer = balancerFor(plan.model, actual);
  const model = plan.model && !balancer ? await withNameAndSubnets(plan.model, actual, run) : plan.model;
  const backendSg = model?.usesBackendSg
    ? await account.backendSg.acquire(stackId(stack), foundBackendSg, access)
    : undefined;
  const inputs = {
    stack,
    vpcId: account.settings.vpcId,
    limits,
    backendSg,
    isOutdated,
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

    const routes = cutoversIn(direct.listeners, balancer?.listeners ?? [], { ...state, owners: routeOwners });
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
    pruneBindings(bindings, stackId(stack), wanted, context);
    boundStacks.edit([[stackId(stack), true]]);
    await access.run(changes.cleanUp);
    const { obsolete, retire } = changes;
    const retiring = usedBy(obsolete);
    const keptBindings = wanted.filter(({ arn }) => !retiring.has(arn));
    return {
      model,
      balancer,
      obsolete,
      retire,
      keptBindings,
      isHolding: waiting.held.length > 0,
      holdMs: waiting.timeLeftMs,
    };
  } catch (error) {
    const staged = heldRoutes.flatMap((each) => (each.canCheckHealth ? routeOf(each.wanted) : []));
    const rejected = error instanceof AwsInputError && staged.find((id) => error.subjects.includes(id));
    if (!rejected) throw error;
    // AWS will not have the old and the new target groups in one forward. That was Weir's idea, so nobody is at fault.
    state.withoutWeightZero.add(rejected);
    return undefined;
  } finally {
    for (const id of createdIds.values()) state.unlisted.set(id, context.clock.elapsed());
  }
}

/** A binding for each target group that takes traffic. One that a dry run did not create has none. */
function bindingsOf(
  { targetGroups }: Changes,
  createdIds: ReadonlyMap<string, string>,
  { ownerOf, targetRules }: Plan,
  source: string | undefined,
  { stack, owners, account, bindings, state, context }: StackRun,
): Binding[] {
  const common = { stack, vpcId: account.settings.vpcId, resyncedAt: state.resyncedAt, source };
  return targetGroups.flatMap((group) => {
    const arn = createdIds.get(group.arn) ?? group.arn;
    if (!arn.startsWith('arn:')) return [];
    const owner = ownerOf?.(group);
    const fields = { ...common, targetRules: targetRules?.get(group.resource) };
    return (
      bindingOf({ ...group, arn }, owner ? [owner] : owners, fields) ??
      context.read.input(bindings).get(arn) ??
      []
    );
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
  { stack, account, access }: StackRun,
): Promise<Model> {
  const isReplaced = (name: string): boolean => actual.balancers.some((each) => each.name === name);
  const generated = balancerName(stack, model.scheme);
  const name = [model.name, generated].find((each) => !isReplaced(each)) ?? nextName(generated);
  // If the name is taken, CreateLoadBalancer returns the existing load balancer instead of failing.
  if (
    actual.allBalancers.some((each) => each.name === name) ||
    account.newNames.values.getOrInsert(name, stackId(stack)) !== stackId(stack)
  )
    throw new AwsInputError(`a load balancer called ${name} exists, and belongs to something else`, [
      'load-balancer-name',
    ]);
  const subnets = model.subnets ?? (await account.finder(access.query).discoverSubnets(model));
  return { ...model, name, subnets };
}
