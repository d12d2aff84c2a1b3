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
import type { Access } from './aws/steps.ts';
import { balancerFor, diff, type Changes } from './diff/index.ts';
import { usedBy } from './diff/target-groups.ts';
import { annotationsOf } from './manifests/annotations.ts';
import type { Member } from './manifests/member.ts';
import { AwsRefusal } from './refusal.ts';
import { backendIn } from './manifests/target-group.ts';
import { forwardsOf, type Live, type LiveBalancer, type LiveTargetGroup, type Model } from './model.ts';
import { nextName, stackName, type Stack } from './names.ts';
import { planGroup, type GroupPlan } from './plan/group.ts';
import { claimsMet, outdatedAmong, type Tenant } from './plan/holdings.ts';
import { pruneBindings, untilAttempted, type Binding } from './targets/bindings.ts';

/** What AWS has rejected, by Ingress. It is not sent again until the Ingress asks for something else. */
export type Rejections = Map<string, Rejection>;

interface Rejection {
  readonly asked: unknown;
  readonly fault: InputError;
  /** AWS has rejected even its 503 rules. */
  readonly twice: boolean;
}

export interface Deployment {
  readonly stack: Stack;
  readonly account: Account;
  readonly access: Access;
  /** By target group ARN. */
  readonly bindings: LocalCollection<Binding>;
  /** The ARNs for which the targets queue has finished a run. */
  readonly attempted: Collection<true>;
  readonly rejections: Rejections;
  readonly resyncedAt: number;
  readonly context: Context;
}

export interface Converged extends GroupPlan, Pick<Changes, 'going' | 'retire'> {
  /** Absent until a run finds it in AWS, so also just after it was made. */
  readonly balancer?: LiveBalancer;
  /** The bindings that are left once `retire` has run. */
  readonly lasting: readonly Binding[];
}

/** Makes AWS serve the members. If it rejects what one of them asks for, the rest go on without that. */
export async function converge(members: readonly Member[], deployment: Deployment): Promise<Converged> {
  const { stack, account, access, rejections } = deployment;
  const { settings } = account;
  const asked = ({ claims, certificates, routes }: Member): unknown => [
    [...claims],
    certificates,
    routes.map(({ fault: _, ...route }) => route),
  ];
  for (const [key, rejection] of rejections) {
    const member = members.find(({ ingress }) => keyOf(ingress) === key);
    if (!member || !sameData(asked(member), rejection.asked)) rejections.delete(key);
  }

  for (let hasCreated = false; ;) {
    const [live, backendGroup] = await Promise.all([
      survey(members, deployment),
      account.backendGroup.find(access.query),
    ]);
    const met = claimsMet(live, backendGroup);
    const judged = members.map((each) => ({
      ...each,
      fault: each.fault ?? rejections.get(keyOf(each.ingress))?.fault,
    }));
    const unseen = new Set([...rejections].flatMap(([key, { twice }]) => (twice ? key : [])));
    const plan = planGroup(judged, { stack, settings, live, met }, unseen);
    const balancer = balancerFor(plan.model, live);
    if (plan.model && !balancer && hasCreated) throw new Error('AWS does not list the new load balancer yet');
    try {
      const applied = await apply(plan, live, backendGroup, deployment);
      // A new one is read back for its address.
      hasCreated = !!plan.model && !balancer && !access.isDryRun;
      if (!hasCreated) return { ...plan, ...applied, balancer };
    } catch (error) {
      if (!(error instanceof AwsRefusal)) throw error;
      const culprit = authorOf(error.about, plan.tenants);
      if (!culprit || unseen.has(keyOf(culprit.ingress))) throw error;
      const fault = culprit.fault ?? error;
      rejections.set(keyOf(culprit.ingress), { asked: asked(culprit), fault, twice: !!culprit.fault });
    }
  }
}

function survey(members: readonly Member[], { stack, account, access }: Deployment): Promise<Live> {
  const groups = members.flatMap(({ routes }) => routes.flatMap(({ served }) => served?.targetGroups ?? []));
  return observe(access.query, {
    stack,
    vpcId: account.settings.vpcId,
    knownTags: account.tags.values,
    wantsWebAcl: members.some(({ claims }) => claims.has('wafv2-acl-arn')),
    wantsAttributesOf: new Set(
      groups.filter((each) => Object.keys(each.attributes).length > 0).map((each) => each.resource),
    ),
  });
}

async function apply(
  { model: planned, limits, tenants }: GroupPlan,
  live: Live,
  found: string | undefined,
  deployment: Deployment,
): Promise<Pick<Converged, 'going' | 'retire' | 'lasting'>> {
  const { stack, account, access, bindings, attempted, resyncedAt, context } = deployment;
  const model = planned && !balancerFor(planned, live) ? await placed(planned, live, deployment) : planned;
  const backendGroup = model?.usesBackendGroup
    ? await account.backendGroup.acquire(stack.group, found, access)
    : undefined;
  const { vpcId } = account.settings;
  const isOutdated = outdatedAmong(tenants);
  const changes = diff(model, live, { stack, vpcId, limits, backendGroup, isOutdated });

  const made = await access.run(changes.prepare);
  const common = { group: stack.group, resyncedAt, source: backendGroup };
  const bound = changes.targetGroups.flatMap((group) =>
    bindingOf({ ...group, arn: made.get(group.arn) ?? group.arn }, tenants, common),
  );
  // Those that are going follow their endpoints for as long as a rule leads to them.
  bindings.edit(bound.map((binding) => [binding.arn, binding]));
  if (changes.serve.length > 0) await untilAttempted(attempted, bound, context);
  await access.run(changes.serve, made);
  pruneBindings(bindings, stack.group, bound, context);
  await access.run(changes.sweep);
  const retiring = usedBy(changes.going);
  const { going, retire } = changes;
  return { going, retire, lasting: bound.filter(({ arn }) => !retiring.has(arn)) };
}

/** None for one that a dry run did not make. */
function bindingOf(
  { arn, name, resource, shape, health }: LiveTargetGroup,
  tenants: readonly Tenant[],
  common: Pick<Binding, 'group' | 'resyncedAt' | 'source'>,
): Binding[] {
  const owner = authorOf([`target group ${resource}`], tenants) ?? tenants.find((each) => holds(each, arn));
  const backend = owner && backendIn(resource, owner.ingress);
  if (!backend || !arn.startsWith('arn:')) return [];
  const { name: ingressName, namespace, uid } = owner.ingress.metadata;
  const ingress = { metadata: { name: ingressName, namespace, uid } };
  const nodeLabels = annotationsOf(owner.ingress).values.get('target-node-labels');
  const healthPort = Number(health.HealthCheckPort) || undefined;
  return [{ ...backend, ...common, arn, name, shape, ingress, nodeLabels, healthPort }];
}

/** The name and the subnets of a load balancer that is to be made. */
async function placed(model: Model, live: Live, { stack, account, access }: Deployment): Promise<Model> {
  const isReplaced = (name: string): boolean => live.balancers.some((each) => each.name === name);
  const generated = stackName(stack, model.scheme);
  const name = [model.name, generated].find((each) => !isReplaced(each)) ?? nextName(generated);
  // AWS would answer a create under a taken name with the load balancer that has it.
  if (live.takenNames.includes(name))
    throw new AwsRefusal(`a load balancer called ${name} exists, and is not this group's`, [
      'load-balancer-name',
    ]);
  const subnets = model.subnets ?? (await account.directory(access.query).discoverSubnets(model));
  return { ...model, name, subnets };
}

function holds({ holdings }: Tenant, arn: string): boolean {
  return forwardsOf(holdings.map(({ found }) => found)).has(arn);
}

/** Who asked for something: of the accepted members that did, the latest to come. A route has one owner. */
function authorOf(about: readonly string[], tenants: readonly Tenant[]): Tenant | undefined {
  const asks = ({ claims, certificates, routes, fault }: Tenant, subject: string): boolean =>
    routes.some(({ id }) => id === subject) ||
    (!fault && (claims.has(subject) || certificates.includes(subject)));
  return tenants.findLast((tenant) => about.some((subject) => asks(tenant, subject)));
}
