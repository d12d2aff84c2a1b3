import { canonicalActions, hostsOf, matchKey, pathPatternsOf } from '../canonical.ts';
import type { BalancerOptions } from '../manifests/balancer-options.ts';
import type { Route } from '../manifests/routes.ts';
import {
  NOT_FOUND,
  redirectToHttps,
  UNAVAILABLE,
  type Action,
  type Handler,
  type Listener,
  type Protocol,
  type Rule,
} from '../model.ts';
import { TAG } from '../names.ts';
import { canKeepRule, routeTags, type GroupMember } from './existing-rules.ts';
import { withPlaceholdersBehind } from './placeholders.ts';

export interface RoutingInputs {
  /** In the order of their rules. */
  readonly members: readonly GroupMember[];
  readonly isAccepted: (member: GroupMember) => boolean;
  readonly options: BalancerOptions;
  /** False on a new load balancer, to which the old one's rules cannot move. */
  readonly canKeep: boolean;
  /** Takes one rule from the quota for a new 503 rule. False if there is no room. */
  readonly reserveRule: (member: GroupMember) => boolean;
}

type Port = Pick<Listener, 'port' | 'protocol'>;
type RuleOrDefault = Handler & Partial<Rule>;

/** The rules and the default of one listener. */
export function routingOn(listener: Port, inputs: RoutingInputs): Handler & Pick<Listener, 'rules'> {
  const redirectPort = inputs.options.get('ssl-redirect');
  if (redirectPort && listener.protocol === 'HTTP')
    return { actions: canonicalActions([redirectToHttps(redirectPort)]), tags: {}, rules: [] };

  const entriesOf = (member: GroupMember): RuleOrDefault[] =>
    inputs.isAccepted(member) ? servedOn(listener, member) : refusedOn(listener, member, inputs);
  const entries = inputs.members.flatMap(entriesOf);
  const defaults = entries.filter(({ conditions }) => !conditions);
  const owner = inputs.options.get(`defaultBackend ${listener.port}`) ?? '';
  const { actions, tags, clientSecret }: Handler = defaults.find(({ tags }) =>
    tags[TAG.route]?.startsWith(owner),
  ) ?? { actions: [NOT_FOUND], tags: {} };
  const rules = entries.filter((entry): entry is Rule => !!entry.conditions);
  return { actions, tags, clientSecret, rules: reachable(withPlaceholdersBehind(rules, { actions, tags })) };
}

function servedOn(listener: Port, { ports, routes }: GroupMember): RuleOrDefault[] {
  if (!ports?.has(listener.port)) return [];
  const [securePort = 443] = [...ports].find(([, protocol]) => protocol === 'HTTPS') ?? [];
  return routes.flatMap((route): RuleOrDefault[] => {
    const { conditions, resolved } = route;
    if (!resolved || redirectsToItself(route, listener)) return [];
    const { auth, action } = resolved;
    const tags = routeTags(route);
    // AWS authenticates only over HTTPS.
    if (auth && listener.protocol === 'HTTP') {
      const redirect = action.RedirectConfig?.Protocol === 'HTTPS' ? action : redirectToHttps(securePort);
      return [{ conditions, actions: canonicalActions([redirect]), tags }];
    }
    const actions = canonicalActions([...(auth?.actions ?? []), action]);
    const transforms = action.ForwardConfig && route.transforms;
    return [
      { conditions, transforms, actions, tags: { ...tags, ...auth?.tags }, clientSecret: auth?.clientSecret },
    ];
  });
}

function refusedOn(
  listener: Port,
  member: GroupMember,
  { canKeep, reserveRule }: RoutingInputs,
): RuleOrDefault[] {
  const here = member.existingRules.filter((existing) => existing.listener.port === listener.port);
  const mayAskHere =
    here.length > 0 || (member.ports?.has(listener.port) ?? member.existingRules.length === 0);
  return member.routes.flatMap((route): RuleOrDefault[] => {
    const { id, conditions } = route;
    const existing = here.find((each) => each.route === route);
    if (existing && canKeep && canKeepRule(existing, member)) {
      const { conditions, transforms, actions, tags } = existing.found;
      return [{ conditions, transforms, actions, tags }];
    }
    if (
      !existing &&
      (!mayAskHere || member.isForbidden || redirectsToItself(route, listener) || !reserveRule(member))
    )
      return [];
    return [{ conditions, actions: [UNAVAILABLE], tags: { [TAG.route]: id } }];
  });
}

/** Whether the route would redirect a request on this listener to its own URL. */
function redirectsToItself({ response, conditions }: Route, { port, protocol }: Port): boolean {
  if (!response?.RedirectConfig || !conditions) return false;
  const { Protocol, Port, Host, Path, Query } = response.RedirectConfig;
  const only = (values?: string[]): string | undefined => (values?.length === 1 ? values[0] : undefined);
  return (
    [protocol, '#{protocol}'].includes(Protocol as Protocol) &&
    [String(port), '#{port}'].includes(Port ?? '') &&
    [only(hostsOf({ conditions })?.Values), '#{host}'].includes(Host) &&
    [only(pathPatternsOf({ conditions })?.Values), '/#{path}'].includes(Path) &&
    Query === '#{query}'
  );
}

/** Leaves out the rules that repeat an earlier one's conditions, or that an earlier redirect covers. */
function reachable(rules: readonly Rule[]): Rule[] {
  const seen = new Set<string>();
  const redirects: Rule[] = [];
  return rules.filter((rule) => {
    const key = matchKey(rule);
    if (seen.has(key) || redirects.some((earlier) => covers(earlier, rule))) return false;
    seen.add(key);
    const isPlain = rule.conditions.every(
      (each) => (each.HostHeaderConfig ?? each.PathPatternConfig)?.Values,
    );
    if (isPlain && rule.actions.some(({ Type }: Action) => Type === 'redirect')) redirects.push(rule);
    return true;
  });
}

function covers(earlier: Rule, later: Rule): boolean {
  return [hostsOf, pathPatternsOf].every((patternsOf) => {
    const [wide, narrow] = [patternsOf(earlier)?.Values, patternsOf(later)?.Values];
    return !wide || wide.includes('/*') || (narrow?.every((value) => wide.includes(value)) ?? false);
  });
}
