import { keyOf, InputError } from '../../../../streams/index.ts';
import type { Member } from '../manifests/member.ts';
import { ownerId, ownerOf } from '../manifests/routes.ts';
import {
  countRules,
  FIXED_LIMITS,
  forwardsOf,
  handlingsOf,
  type Limits,
  type Listener,
  type Model,
} from '../model.ts';
import { TAG } from '../names.ts';
import { compose, heldBy, type Situation } from './compose.ts';
import { inRuleOrder, tenantOf, type Tenant } from './holdings.ts';

export interface GroupPlan {
  /** Absent when the group should have no load balancer. */
  readonly model?: Model;
  readonly limits: Limits;
  /** Those that were here first come first. Each refused one has its `fault`. */
  readonly tenants: readonly Tenant[];
}

type Refusal = readonly [Tenant, InputError];

const refuse = (tenant: Tenant, why: string): Refusal[] => [[tenant, new InputError(why)]];

/**
 * Decides which members are accepted, and what the load balancer should then be. Where members disagree or a quota
 * is reached, the one that asks for the change gives way. `unseen` names those whose 503 rules AWS has rejected.
 */
export function planGroup(
  members: readonly Member[],
  situation: Situation,
  unseen: ReadonlySet<string> = new Set(),
): GroupPlan {
  const { live, met, settings } = situation;
  const tenants = inRuleOrder(
    members.map((member) => tenantOf(member, live)),
    live,
  );
  const asksForChange = ({ claims }: Tenant): boolean =>
    [...claims].some(([name, value]) => !name.startsWith('target group') && met.get(name) !== value);
  const ranked = sortedBy(
    tenants,
    (tenant) => !tenant.isIncumbent,
    asksForChange,
    ({ ingress }) => ingress.metadata.creationTimestamp ?? '',
  );
  const present = live.balancers[0]?.listeners ?? [];
  // A load balancer that has more than the quota shows that the quota was raised.
  const limits = { ...FIXED_LIMITS, rules: Math.max(settings.maxRules, countRules(present)) };

  const faults = new Map(tenants.flatMap((tenant) => (tenant.fault ? [[tenant, tenant.fault]] : [])));
  const modelFor = (accepted: readonly Tenant[], room = 0): Model => {
    const seated = new Set(accepted);
    return compose(situation, {
      tenants: tenants.filter((tenant) => room > 0 || tenant.isIncumbent || seated.has(tenant)),
      isAccepted: (tenant) => seated.has(tenant),
      takeRoomFor: ({ ingress }) => !unseen.has(keyOf(ingress)) && room-- > 0,
    });
  };

  for (;;) {
    const accepted = ranked.filter((tenant) => !faults.has(tenant));
    const waiting = ranked.filter((tenant) => faults.has(tenant) && tenant.isIncumbent);
    const model = modelFor(accepted);
    let refusals = conflictsAmong(accepted, waiting, situation);
    if (refusals.length === 0) refusals = accepted.flatMap((tenant) => unmetNeedsOf(tenant, model));
    if (refusals.length === 0 && excessOf(model, limits))
      refusals = overQuota(accepted, present, modelFor, limits);
    for (const [tenant, fault] of refusals) faults.set(tenant, fault);
    if (refusals.length > 0) continue;

    const isWanted = accepted.length > 0 || (tenants.length > 0 && live.balancers.length > 0);
    return {
      model: isWanted ? modelFor(accepted, limits.rules - countRules(model.listeners)) : undefined,
      limits,
      tenants: ranked.map((tenant) => ({ ...tenant, fault: faults.get(tenant) })),
    };
  }
}

function conflictsAmong(
  accepted: readonly Tenant[],
  waiting: readonly Tenant[],
  { met }: Situation,
): Refusal[] {
  const agreed = new Map<string, { value: string; by: Tenant }>();
  const agree = (by: Tenant, claims: Tenant['claims']): void => {
    for (const [name, value] of exclusive(claims)) agreed.getOrInsert(name, { value, by });
  };
  for (const tenant of waiting) agree(tenant, heldBy(tenant, met));

  return accepted.flatMap((tenant): Refusal[] => {
    for (const [name, value] of exclusive(tenant.claims)) {
      const other = agreed.get(name);
      if (other && other.value !== value)
        return refuse(tenant, `it disagrees with Ingress ${keyOf(other.by.ingress)} on ${name}`);
    }
    agree(tenant, tenant.claims);
    return [];
  });
}

/** With the claim that naming security groups, or sources for the managed one, implies. */
function exclusive(claims: Tenant['claims']): (readonly [string, string])[] {
  const way = claims.has('security-groups') ? 'own' : limitsSources(claims) ? 'managed' : undefined;
  return way ? [...claims, ['security-groups or inbound-cidrs', way]] : [...claims];
}

function limitsSources(claims: Tenant['claims']): boolean {
  return claims.keys().some((name) => name.startsWith('inbound-cidrs'));
}

function unmetNeedsOf(tenant: Tenant, { listeners, addressType, securityGroups }: Model): Refusal[] {
  const { claims, ports, routes } = tenant;
  const redirect = claims.get('ssl-redirect');
  const secure = listeners.filter(({ protocol }) => protocol === 'HTTPS');
  if (redirect && !secure.some(({ port }) => String(port) === redirect))
    return refuse(tenant, `ssl-redirect names port ${redirect}, which is not an HTTPS port of the group`);
  if (secure.some(({ port, certificates }) => ports?.has(port) && certificates.length === 0))
    return refuse(tenant, 'HTTPS needs certificate-arn, or a host to discover a certificate by');
  if (securityGroups && limitsSources(claims))
    return refuse(
      tenant,
      'inbound-cidrs and prefix lists have no effect with security-groups: use one or the other',
    );
  const groups = routes.flatMap(({ served }) => served?.targetGroups ?? []);
  if (addressType === 'ipv4' && groups.some(({ shape }) => shape.IpAddressType === 'ipv6'))
    return refuse(tenant, 'an IPv6 Service needs ip-address-type dualstack');
  return [];
}

/** Seats the members one by one, while those still to come hold what they have. Those that grow go last. */
function overQuota(
  candidates: readonly Tenant[],
  present: readonly Listener[],
  modelFor: (accepted: Tenant[]) => Model,
  limits: Limits,
): Refusal[] {
  const seated: Tenant[] = [];
  const rulesOf = ({ ingress }: Tenant, listeners: readonly Listener[]): number => {
    const id = ownerId(ingress);
    return listeners.flatMap(({ rules }) => rules).filter(({ tags }) => ownerOf(tags[TAG.route]) === id)
      .length;
  };
  const grows = (tenant: Tenant): boolean =>
    !tenant.isIncumbent || rulesOf(tenant, modelFor([tenant]).listeners) > rulesOf(tenant, present);
  return sortedBy(candidates, grows).flatMap((tenant): Refusal[] => {
    const excess = excessOf(modelFor([...seated, tenant]), limits);
    if (!excess) seated.push(tenant);
    return excess ? refuse(tenant, `the load balancer has no room for it: its quota is ${excess}`) : [];
  });
}

function excessOf({ listeners }: { listeners: readonly Listener[] }, limits: Limits): string | undefined {
  if (countRules(listeners) > limits.rules) return `${limits.rules} rules`;
  if (forwardsOf(handlingsOf(listeners)).size > limits.targetGroups)
    return `${limits.targetGroups} target groups`;
  if (listeners.length > limits.listeners) return `${limits.listeners} listeners`;
  const extras = listeners.reduce((sum, { certificates }) => sum + certificates.slice(1).length, 0);
  return extras > limits.certificates ? `${limits.certificates} certificates beside the defaults` : undefined;
}

function sortedBy<T>(items: readonly T[], ...keys: ((item: T) => boolean | string)[]): T[] {
  const keyed = items.map((item) => ({ item, rank: keys.map((key) => key(item)).join() }));
  return keyed.sort((a, b) => (a.rank < b.rank ? -1 : Number(a.rank > b.rank))).map(({ item }) => item);
}
