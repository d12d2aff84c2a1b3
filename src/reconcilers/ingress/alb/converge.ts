import {
  keyOf,
  sameData,
  type Collection,
  type Context,
  type InputError,
  type LocalCollection,
} from '../../../streams/index.ts';
import type { Account } from './aws/account.ts';
import { observe } from './aws/observe.ts';
import type { AwsAccess } from './aws/steps.ts';
import { balancerFor, diff, type Changes } from './diff/index.ts';
import { usedBy } from './diff/target-groups.ts';
import { annotationsOf } from './manifests/annotations.ts';
import type { ParsedIngress } from './manifests/ingress.ts';
import { AwsInputError } from './aws-input-error.ts';
import { backendIn } from './manifests/target-group.ts';
import {
  forwardsOf,
  type ActualState,
  type ActualBalancer,
  type ActualTargetGroup,
  type Model,
} from './model.ts';
import { nextName, stackName, type Stack } from './names.ts';
import { planGroup, type GroupPlan } from './plan/group.ts';
import { currentOptions, outdatedRuleMatcher, type GroupMember } from './plan/existing-rules.ts';
import { pruneBindings, untilAttempted, type Binding } from './targets/bindings.ts';

/** What AWS has rejected, by Ingress. It is not sent again until the Ingress changes or the group is resynced. */
export type Rejections = Map<string, Rejection>;

interface Rejection {
  readonly input: unknown;
  readonly error: InputError;
  /** AWS has rejected even its 503 rules. */
  readonly isRepeated: boolean;
}

export interface GroupRun {
  readonly stack: Stack;
  readonly account: Account;
  readonly access: AwsAccess;
  /** By target group ARN. */
  readonly bindings: LocalCollection<Binding>;
  /** The ARNs for which the targets queue has finished a run. */
  readonly attempted: Collection<true>;
  readonly rejections: Rejections;
  readonly resyncedAt: number;
  readonly context: Context;
}

export interface ConvergeResult extends GroupPlan, Pick<Changes, 'obsolete' | 'retire'> {
  /** The load balancer as it was read from AWS. Absent if there is none, as after a dry run. */
  readonly balancer?: ActualBalancer;
  /** The bindings that are left once `retire` has run. */
  readonly keptBindings: readonly Binding[];
}

/** Plans and applies until AWS matches. If AWS rejects one member's input, it plans again with that member refused. */
export async function converge(ingresses: readonly ParsedIngress[], run: GroupRun): Promise<ConvergeResult> {
  const { stack, account, access, rejections } = run;
  const { settings } = account;
  const inputOf = ({ options, certificates, routes }: ParsedIngress): unknown => [
    [...options],
    certificates,
    routes.map(({ error: _, ...route }) => route),
  ];
  for (const [key, rejection] of rejections) {
    const parsed = ingresses.find(({ ingress }) => keyOf(ingress) === key);
    if (!parsed || !sameData(inputOf(parsed), rejection.input)) rejections.delete(key);
  }

  for (let hasCreated = false; ;) {
    const [actual, backendSg] = await Promise.all([
      readActualState(ingresses, run),
      account.backendSg.find(access.query),
    ]);
    const current = currentOptions(actual, backendSg);
    const checked = ingresses.map((each) => ({
      ...each,
      error: each.error ?? rejections.get(keyOf(each.ingress))?.error,
    }));
    const without503 = new Set([...rejections].flatMap(([key, { isRepeated }]) => (isRepeated ? key : [])));
    const plan = planGroup(checked, { stack, settings, actual, current }, without503);
    const balancer = balancerFor(plan.model, actual);
    if (plan.model && !balancer && hasCreated) throw new Error('AWS does not list the new load balancer yet');
    try {
      const applied = await apply(plan, actual, backendSg, run);
      // After creating a load balancer, loop once more to read its address.
      hasCreated = !!plan.model && !balancer && !access.isDryRun;
      if (!hasCreated) return { ...plan, ...applied, balancer };
    } catch (error) {
      if (!(error instanceof AwsInputError)) throw error;
      const requester = requesterOf(error.subjects, plan.members);
      if (!requester || without503.has(keyOf(requester.ingress))) throw error;
      rejections.set(keyOf(requester.ingress), {
        input: inputOf(requester),
        error: requester.error ?? error,
        isRepeated: !!requester.error,
      });
    }
  }
}

function readActualState(
  ingresses: readonly ParsedIngress[],
  { stack, account, access }: GroupRun,
): Promise<ActualState> {
  const groups = ingresses.flatMap(({ targetGroups }) => targetGroups);
  return observe(access.query, {
    stack,
    vpcId: account.settings.vpcId,
    knownTags: account.tags.values,
    wantsWebAcl: ingresses.some(({ options }) => options.has('wafv2-acl-arn')),
    wantsAttributesOf: new Set(
      groups.filter((each) => Object.keys(each.attributes).length > 0).map((each) => each.resource),
    ),
  });
}

async function apply(
  { model: planned, limits, members }: GroupPlan,
  actual: ActualState,
  found: string | undefined,
  run: GroupRun,
): Promise<Pick<ConvergeResult, 'obsolete' | 'retire' | 'keptBindings'>> {
  const { stack, account, access, bindings, attempted, resyncedAt, context } = run;
  const model =
    planned && !balancerFor(planned, actual) ? await withNameAndSubnets(planned, actual, run) : planned;
  const backendSg = model?.usesBackendSg
    ? await account.backendSg.acquire(stack.group, found, access)
    : undefined;
  const { vpcId } = account.settings;
  const isOutdated = outdatedRuleMatcher(members);
  const changes = diff(model, actual, { stack, vpcId, limits, backendSg, isOutdated });

  const createdIds = await access.run(changes.prepare);
  const common = { group: stack.group, resyncedAt, source: backendSg };
  const wanted = changes.targetGroups.flatMap((group) =>
    bindingOf({ ...group, arn: createdIds.get(group.arn) ?? group.arn }, members, common),
  );
  // Old bindings stay until `serve` has run, because rules still forward to their target groups.
  bindings.edit(wanted.map((binding) => [binding.arn, binding]));
  if (changes.serve.length > 0) await untilAttempted(attempted, wanted, context);
  await access.run(changes.serve, createdIds);
  pruneBindings(bindings, stack.group, wanted, context);
  await access.run(changes.cleanUp);
  const { obsolete, retire } = changes;
  const retiring = usedBy(obsolete);
  return { obsolete, retire, keptBindings: wanted.filter(({ arn }) => !retiring.has(arn)) };
}

/** Empty for a target group that has no ARN, because a dry run did not create it. */
function bindingOf(
  { arn, name, resource, shape, health }: ActualTargetGroup,
  members: readonly GroupMember[],
  common: Pick<Binding, 'group' | 'resyncedAt' | 'source'>,
): Binding[] {
  const owner =
    requesterOf([`target group ${resource}`], members) ?? members.find((each) => forwardsTo(each, arn));
  const backend = owner && backendIn(resource, owner.ingress);
  if (!backend || !arn.startsWith('arn:')) return [];
  const { name: ingressName, namespace, uid } = owner.ingress.metadata;
  const ingress = { metadata: { name: ingressName, namespace, uid } };
  const nodeLabels = annotationsOf(owner.ingress).values.get('target-node-labels');
  const healthPort = Number(health.HealthCheckPort) || undefined;
  return [{ ...backend, ...common, arn, name, shape, ingress, nodeLabels, healthPort }];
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
  if (actual.takenNames.includes(name))
    throw new AwsInputError(`a load balancer called ${name} exists, and is not this group's`, [
      'load-balancer-name',
    ]);
  const subnets = model.subnets ?? (await account.finder(access.query).discoverSubnets(model));
  return { ...model, name, subnets };
}

function forwardsTo({ existingRules }: GroupMember, arn: string): boolean {
  return forwardsOf(existingRules.map(({ found }) => found)).has(arn);
}

/** The member that owns one of these routes, or else the newest accepted one that set one of these options. */
function requesterOf(subjects: readonly string[], members: readonly GroupMember[]): GroupMember | undefined {
  const asks = ({ options, certificates, routes, error }: GroupMember, subject: string): boolean =>
    routes.some(({ id }) => id === subject) ||
    (!error && (options.has(subject) || certificates.includes(subject)));
  return members.findLast((member) => subjects.some((subject) => asks(member, subject)));
}
