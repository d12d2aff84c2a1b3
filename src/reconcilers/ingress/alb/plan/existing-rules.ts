// Finds each member's rules on the load balancer. Their tags are the only record, so a restart loses nothing.
import { sameData } from '../../../../streams/index.ts';
import { isNoLessProtected, type Guards } from '../../groups/index.ts';
import type { BalancerOptions } from '../manifests/balancer-options.ts';
import { mayBeRuleOf } from '../manifests/conditions.ts';
import type { ParsedIngress } from '../manifests/ingress.ts';
import { isEdited, publishedHostname } from '../manifests/record.ts';
import { ownerId, ownerOf, type Route } from '../manifests/routes.ts';
import { UNAVAILABLE, type Handler, type Listener, type ActualState, type Rule } from '../model.ts';
import { digest, isFromManifest, listenerName, TAG, type Tags } from '../names.ts';

/** As many digests as fit in a tag. One that is left out counts as a guard that the rule lacks. */
const MAX_GUARDS = 23;

export interface ExistingRule {
  readonly listener: Listener;
  readonly route: Route;
  readonly found: Handler & Partial<Rule>;
}

/** A parsed Ingress, with what it already has on the load balancer. */
export interface GroupMember extends ParsedIngress {
  readonly existingRules: readonly ExistingRule[];
  /** Whether this load balancer has served it before. */
  readonly wasServed: boolean;
}

/** `members` must be in the order of their rules. */
export function toGroupMembers(members: readonly ParsedIngress[], { balancers }: ActualState): GroupMember[] {
  const isPublished = ({ ingress }: ParsedIngress): boolean =>
    balancers.some(({ hostname }) => hostname === publishedHostname(ingress));
  const listeners = (balancers[0]?.listeners ?? []).map((listener) => ({
    listener,
    upstream: upstreamRulesOn(listener, members.filter(isPublished)),
  }));
  return members.map((member) => {
    const existingRules = listeners.flatMap(({ listener, upstream }) =>
      member.routes.flatMap((route) => {
        const candidates: readonly ExistingRule['found'][] = route.conditions ? listener.rules : [listener];
        const found = candidates.find(({ tags }) => tags[TAG.route] === route.id) ?? upstream.get(route);
        return found ? [{ listener, route, found }] : [];
      }),
    );
    const isServed = existingRules.some(({ found }) => !sameData(found.actions, [UNAVAILABLE]));
    return { ...member, existingRules, wasServed: isPublished(member) || isServed };
  });
}

/**
 * Upstream's rules have no route tag. A route takes the one with its conditions or, if it cannot be read, the next
 * one with its host and path. The rule is taken to be all that the Ingress asks for now, so that it stays as it is.
 */
function upstreamRulesOn(
  listener: Listener,
  members: readonly ParsedIngress[],
): Map<Route, ExistingRule['found']> {
  const routes = members.flatMap(({ ports, routes }) => (ports?.has(listener.port) === false ? [] : routes));
  const unclaimed = new Set(listener.rules.filter(({ tags }) => !tags[TAG.route]));
  const matches = new Map<Route, ExistingRule['found']>();
  const claim = (route: Route, fits: (rule: Rule) => boolean): void => {
    const found = unclaimed.values().find(fits);
    if (!found) return;
    unclaimed.delete(found);
    matches.set(route, { ...found, tags: { ...found.tags, ...routeTags(route) } });
  };
  const tagged = new Set(listener.rules.map(({ tags }) => tags[TAG.route]));
  const untagged = routes.filter(({ id }) => !tagged.has(id));
  for (const route of untagged) {
    if (!route.conditions && !listener.tags[TAG.route])
      matches.set(route, { actions: listener.actions, tags: { ...listener.tags, ...routeTags(route) } });
    if (!route.error) claim(route, ({ conditions }) => sameData(conditions, route.conditions));
  }
  for (const route of untagged) {
    const { path, error } = route;
    if (path && error) claim(route, ({ conditions }) => mayBeRuleOf(path, conditions));
  }
  return matches;
}

/** Whether a refused Ingress may keep this rule: only if the rule has every protection that it now asks for. */
export function canKeepRule(
  { listener, route, found }: ExistingRule,
  { ingress, isForbidden, ports }: ParsedIngress,
): boolean {
  const wantsOnlyHttps = ports !== undefined && ![...ports.values()].includes('HTTP');
  if (isForbidden || (wantsOnlyHttps && listener.protocol === 'HTTP')) return false;
  // A scheme that only its class has changed waits for a release, and closes nothing meanwhile.
  const guards = route.guards.filter((guard) => !guard.startsWith('scheme=') || isEdited(ingress, 'scheme'));
  return hasGuards(found, guards);
}

/** Picks the rules to close on a load balancer that is being replaced: removed routes, and those that lack a guard. */
export function outdatedRuleMatcher(members: readonly ParsedIngress[]): (handler: Handler) => boolean {
  const routes = new Map(
    members.flatMap(({ routes, isForbidden }) =>
      isForbidden ? [] : routes.map((route) => [route.id, route]),
    ),
  );
  return (handler) => {
    const id = handler.tags[TAG.route];
    const guards = routes.get(id ?? '')?.guards.filter((guard) => /^(auth|jwt|condition)/i.test(guard));
    return id !== undefined && !(guards && hasGuards(handler, guards));
  };
}

function hasGuards({ tags }: Handler, guards: Guards): boolean {
  return isNoLessProtected(tags[TAG.guards]?.split(' ') ?? [], guardDigests(guards));
}

export function routeTags({ id, guards }: Pick<Route, 'id' | 'guards'>): Tags {
  return guards.length > 0
    ? { [TAG.route]: id, [TAG.guards]: guardDigests(guards).slice(0, MAX_GUARDS).join(' ') }
    : { [TAG.route]: id };
}

function guardDigests(guards: Guards): string[] {
  return guards.map((guard) => digest(guard).slice(0, 10)).sort();
}

/** By `group.order`. One whose order cannot be read stays behind the member that it follows now. */
export function inRuleOrder<T extends ParsedIngress>(members: readonly T[], { balancers }: ActualState): T[] {
  const owners = (balancers[0]?.listeners ?? []).map(({ rules }) =>
    rules.map(({ tags }) => ownerOf(tags[TAG.route])),
  );
  const ownersBefore = ({ ingress }: T): string[] | undefined => {
    const id = ownerId(ingress);
    const found = owners.find((each) => each.includes(id));
    return found?.slice(0, found.indexOf(id));
  };
  const unordered = members.filter((member) => member.order === undefined && ownersBefore(member));
  const ordered = members
    .filter((member) => !unordered.includes(member))
    .sort((a, b) => (a.order ?? 0) - (b.order ?? 0));
  for (const member of unordered) {
    const before = ownersBefore(member);
    ordered.splice(ordered.findLastIndex(({ ingress }) => before?.includes(ownerId(ingress))) + 1, 0, member);
  }
  return ordered;
}

/** The options that the load balancer has now. */
export function currentOptions(
  { balancers: [balancer], frontendSg }: ActualState,
  backendSg: string | undefined,
): BalancerOptions {
  if (!balancer) return new Map();
  const { securityGroups, tags, attributes, listeners } = balancer;
  const isManaged = frontendSg !== undefined && securityGroups.includes(frontendSg.id);
  const current: [string, string | undefined][] = [
    ['scheme', balancer.scheme],
    ['ip-address-type', balancer.addressType],
    ['load-balancer-name', balancer.name],
    ['subnets', balancer.subnets.join()],
    ['wafv2-acl-arn', balancer.webAcl === '' ? 'none' : balancer.webAcl],
    ['shield-advanced-protection', String(!!balancer.shieldProtection)],
    ['security-groups', isManaged ? undefined : securityGroups.filter((id) => id !== backendSg).join()],
    ['manage-backend-security-group-rules', String(securityGroups.some((id) => id === backendSg))],
  ];
  for (const [key, value] of Object.entries(attributes))
    current.push([`load-balancer-attributes ${key}`, value]);
  for (const [key, value] of Object.entries(tags))
    if (isFromManifest(key, tags)) current.push([`tags ${key}`, value]);
  for (const listener of listeners) {
    const { port, protocol, sslPolicy, mutualAuth, actions, tags, rules } = listener;
    for (const [key, value] of Object.entries(listener.attributes ?? {}))
      current.push([`listener-attributes ${listenerName(listener)} ${key}`, value]);
    const sources = frontendSg?.inboundRules
      .filter((each) => each.protocol === 'tcp' && each.from === port && each.to === port)
      .flatMap(({ source }) => (source.startsWith('sg-') ? [] : source));
    const redirect =
      protocol === 'HTTP' && rules.length === 0 && !tags[TAG.route] ? actions[0]?.RedirectConfig : undefined;
    current.push(
      [`listen-ports ${port}`, protocol],
      [`ssl-policy ${port}`, sslPolicy],
      [`mutual-authentication ${port}`, mutualAuth ? JSON.stringify(mutualAuth) : 'off'],
      [`inbound-cidrs ${port}`, isManaged ? sources?.sort().join() : undefined],
      [`defaultBackend ${port}`, tags[TAG.route] && ownerOf(tags[TAG.route])],
      ['ssl-redirect', redirect?.Protocol === 'HTTPS' ? redirect.Port : undefined],
    );
  }
  return new Map(current.filter((option): option is [string, string] => option[1] !== undefined));
}

/** The member that owns one of these routes, or else the newest accepted one that set one of these options. */
export function requesterOf(
  subjects: readonly string[],
  members: readonly GroupMember[],
): GroupMember | undefined {
  const asks = ({ options, certificates, routes, error }: GroupMember, subject: string): boolean =>
    routes.some(({ id }) => id === subject) ||
    (!error && (options.has(subject) || certificates.includes(subject)));
  return members.findLast((member) => subjects.some((subject) => asks(member, subject)));
}
