import { keyOf, InputError } from '../../../../streams/index.ts';
import type { ParsedIngress } from '../manifests/ingress.ts';
import { HOW_TO_RELEASE, isEdited } from '../manifests/record.ts';
import { ownerId, ownerOf } from '../manifests/routes.ts';
import {
  countRules,
  FIXED_LIMITS,
  forwardsOf,
  handlersOf,
  type Limits,
  type Listener,
  type Model,
} from '../model.ts';
import { TAG } from '../names.ts';
import { compose, optionsKeptBy, type PlanInputs } from './compose.ts';
import { inRuleOrder, toGroupMembers, type GroupMember } from './existing-rules.ts';
import { listenerWarnings, reachableRoutes, unreachableWarnings } from './warnings.ts';

export interface GroupPlan {
  /** Absent when the group should have no load balancer. */
  readonly model?: Model;
  readonly limits: Limits;
  /** By priority: already served first, then oldest. Each refused one has an `error`. */
  readonly members: readonly GroupMember[];
}

type Refusal = readonly [GroupMember, InputError];

const refuse = (member: GroupMember, why: string): Refusal[] => [[member, new InputError(why)]];

/**
 * Decides which members are accepted, and what the load balancer should then be. Where members disagree or a quota
 * is reached, the one that asks for the change is refused. `without503` names those whose 503 rules AWS rejected.
 */
export function planGroup(
  ingresses: readonly ParsedIngress[],
  given: PlanInputs,
  without503: ReadonlySet<string> = new Set(),
): GroupPlan {
  const { actual, current, settings } = given;
  let inputs = given;
  const members = toGroupMembers(inRuleOrder(ingresses, actual), actual);
  const asksForChange = ({ options }: GroupMember): boolean =>
    [...options].some(([name, value]) => !name.startsWith('target group') && current.get(name) !== value);
  const ranked = sortedBy(
    members,
    (member) => !member.wasServed,
    asksForChange,
    ({ ingress }) => ingress.metadata.creationTimestamp ?? '',
  );
  const present = actual.balancers[0]?.listeners ?? [];
  // A load balancer that has more than the quota shows that the quota was raised.
  const limits = { ...FIXED_LIMITS, rules: Math.max(settings.maxRules, countRules(present)) };

  const errors = new Map(members.flatMap((member) => (member.error ? [[member, member.error]] : [])));
  const modelFor = (accepted: readonly GroupMember[], room = 0): Model => {
    const admitted = new Set(accepted);
    return compose(inputs, {
      members: members.filter((member) => room > 0 || member.wasServed || admitted.has(member)),
      isAccepted: (member) => admitted.has(member),
      reserveRule: ({ ingress }) => !without503.has(keyOf(ingress)) && room-- > 0,
    });
  };

  const groupWarnings: string[] = [];
  for (;;) {
    const accepted = ranked.filter((member) => !errors.has(member));
    const refused = ranked.filter((member) => errors.has(member) && member.wasServed);
    const model = modelFor(accepted);
    let refusals = conflictsAmong(accepted, refused, inputs);
    const kept = refusals.length === 0 ? schemeToKeep(model, accepted, given) : undefined;
    if (kept) {
      const why = `its load balancer is ${kept}, and stays so: to replace it with an ${model.scheme} one, ${HOW_TO_RELEASE}`;
      refusals = accepted.flatMap((member) => (member.options.has('scheme') ? refuse(member, why) : []));
      if (refusals.length === 0) {
        groupWarnings.push(`${why}. To keep it, set the scheme annotation`);
        inputs = { ...given, settings: { ...settings, defaultScheme: kept } };
        continue;
      }
    }
    if (refusals.length === 0) refusals = accepted.flatMap((member) => invalidCombinations(member, model));
    if (refusals.length === 0 && excessOf(model, limits))
      refusals = overQuota(accepted, present, modelFor, limits);
    for (const [member, error] of refusals) errors.set(member, error);
    if (refusals.length > 0) continue;

    const isWanted = accepted.length > 0 || (members.length > 0 && actual.balancers.length > 0);
    const final = isWanted ? modelFor(accepted, limits.rules - countRules(model.listeners)) : undefined;
    const reachable = reachableRoutes(final?.listeners ?? []);
    const judged = (member: GroupMember): GroupMember =>
      errors.has(member)
        ? { ...member, error: errors.get(member) }
        : {
            ...member,
            warnings: [
              ...groupWarnings,
              ...member.warnings,
              ...unreachableWarnings(member, reachable),
              ...listenerWarnings(member, model.listeners),
            ],
          };
    return { model: final, limits, members: ranked.map(judged) };
  }
}

/** The present scheme, if the model would replace the load balancer and no edit of an Ingress asks for that. */
function schemeToKeep(
  { scheme }: Model,
  accepted: readonly GroupMember[],
  { actual: { balancers } }: PlanInputs,
): Model['scheme'] | undefined {
  const isAsked =
    balancers.some((each) => each.scheme === scheme) ||
    accepted.some(({ ingress }) => isEdited(ingress, 'scheme'));
  return isAsked ? undefined : balancers[0]?.scheme;
}

function conflictsAmong(
  accepted: readonly GroupMember[],
  refused: readonly GroupMember[],
  { current }: PlanInputs,
): Refusal[] {
  const agreed = new Map<string, { value: string; by: GroupMember }>();
  const agree = (by: GroupMember, options: GroupMember['options']): void => {
    for (const [name, value] of withImpliedOptions(options)) agreed.getOrInsert(name, { value, by });
  };
  for (const member of refused) agree(member, optionsKeptBy(member, current));

  return accepted.flatMap((member): Refusal[] => {
    for (const [name, value] of withImpliedOptions(member.options)) {
      const other = agreed.get(name);
      if (other && other.value !== value)
        return refuse(member, `it disagrees with Ingress ${keyOf(other.by.ingress)} on ${name}`);
    }
    agree(member, member.options);
    return [];
  });
}

/** Adds an option that makes one member's `security-groups` conflict with another's `inbound-cidrs`. */
function withImpliedOptions(options: GroupMember['options']): (readonly [string, string])[] {
  const way = options.has('security-groups') ? 'own' : limitsSources(options) ? 'managed' : undefined;
  return way ? [...options, ['security-groups or inbound-cidrs', way]] : [...options];
}

function limitsSources(options: GroupMember['options']): boolean {
  return options.keys().some((name) => name.startsWith('inbound-cidrs'));
}

function invalidCombinations(
  member: GroupMember,
  { listeners, addressType, securityGroups }: Model,
): Refusal[] {
  const { options, ports, targetGroups } = member;
  const redirect = options.get('ssl-redirect');
  const secure = listeners.filter(({ protocol }) => protocol === 'HTTPS');
  if (redirect && !secure.some(({ port }) => String(port) === redirect))
    return refuse(member, `ssl-redirect names port ${redirect}, which is not an HTTPS port of the group`);
  if (secure.some(({ port, certificates }) => ports?.has(port) && certificates.length === 0))
    return refuse(member, 'HTTPS needs certificate-arn, or a host to discover a certificate by');
  if (securityGroups && limitsSources(options))
    return refuse(
      member,
      'inbound-cidrs and prefix lists have no effect with security-groups: use one or the other',
    );
  if (addressType === 'ipv4' && targetGroups.some(({ shape }) => shape.IpAddressType === 'ipv6'))
    return refuse(member, 'an IPv6 Service needs ip-address-type dualstack');
  return [];
}

/** Admits members one by one, while the rest keep their current rules. Those that need more rules go last. */
function overQuota(
  candidates: readonly GroupMember[],
  present: readonly Listener[],
  modelFor: (accepted: GroupMember[]) => Model,
  limits: Limits,
): Refusal[] {
  const admitted: GroupMember[] = [];
  const rulesOf = ({ ingress }: GroupMember, listeners: readonly Listener[]): number => {
    const id = ownerId(ingress);
    return listeners.flatMap(({ rules }) => rules).filter(({ tags }) => ownerOf(tags[TAG.route]) === id)
      .length;
  };
  const grows = (member: GroupMember): boolean =>
    !member.wasServed || rulesOf(member, modelFor([member]).listeners) > rulesOf(member, present);
  return sortedBy(candidates, grows).flatMap((member): Refusal[] => {
    const excess = excessOf(modelFor([...admitted, member]), limits);
    if (!excess) admitted.push(member);
    return excess ? refuse(member, `the load balancer has no room for it: its quota is ${excess}`) : [];
  });
}

function excessOf({ listeners }: { listeners: readonly Listener[] }, limits: Limits): string | undefined {
  if (countRules(listeners) > limits.rules) return `${limits.rules} rules`;
  if (forwardsOf(handlersOf(listeners)).size > limits.targetGroups)
    return `${limits.targetGroups} target groups`;
  if (listeners.length > limits.listeners) return `${limits.listeners} listeners`;
  const extras = listeners.reduce((sum, { certificates }) => sum + certificates.slice(1).length, 0);
  return extras > limits.certificates ? `${limits.certificates} certificates beside the defaults` : undefined;
}

function sortedBy<T>(items: readonly T[], ...keys: ((item: T) => boolean | string)[]): T[] {
  const keyed = items.map((item) => ({ item, rank: keys.map((key) => key(item)).join() }));
  return keyed.sort((a, b) => (a.rank < b.rank ? -1 : Number(a.rank > b.rank))).map(({ item }) => item);
}
