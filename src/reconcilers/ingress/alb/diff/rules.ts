import { toPairs } from '../aws/api.ts';
import { step, type Step } from '../aws/steps.ts';
import { hostsOf, matchKey, pathPatternsOf } from '../canonical.ts';
import { mayOverlap } from '../matching.ts';
import { refTo, routeOf, type ActualListener, type ActualRule, type Rule } from '../model.ts';
import { stackTags, type Stack } from '../names.ts';
import { actionsOf, sameHandler, handlerTags, withTags } from './handler.ts';

const MAX_PRIORITY = 50_000;
const MAX_GAP = 100;

/** One listener's existing and wanted rules. `pairs` maps a wanted rule to the existing one that it reuses. */
export interface Pairing {
  readonly port: number;
  readonly arn: string;
  found: readonly ActualRule[];
  readonly wanted: readonly Rule[];
  readonly pairs: Map<Rule, ActualRule>;
}

/** Pairs the rules that are right already, then those that can safely be given new actions. */
export function pairRules({ port, arn, rules: found }: ActualListener, wanted: readonly Rule[]): Pairing {
  const pairing = { port, arn, found, wanted, pairs: new Map<Rule, ActualRule>() };
  const byKey = Map.groupBy(found, matchKey);
  for (const rule of wanted) {
    // Only the first with these conditions takes any requests.
    const [first, ...shadowed] = byKey.get(matchKey(rule)) ?? [];
    const isFit = first && (sameHandler(first, rule) || canBecome(first, rule, pairing));
    const match = isFit ? first : shadowed.find((each) => sameHandler(each, rule));
    if (match) pairing.pairs.set(rule, match);
  }
  return pairing;
}

/** At the quota, reuses obsolete rules for new ones, because there is no room to create before deleting. */
export function recycleRules(pairing: Pairing): void {
  for (const rule of pairing.wanted.filter((each) => !pairing.pairs.has(each))) {
    const obsolete = unpaired(pairing).filter(
      (each) => (!each.transforms || rule.transforms) && canBecome(each, rule, pairing),
    );
    const match = obsolete.find((each) => mayOverlap(each, rule)) ?? obsolete[0];
    if (match) pairing.pairs.set(rule, match);
  }
}

/** The last resort at the quota: deletes up to `count` obsolete rules before their successors exist. */
export function evictRules(pairing: Pairing, count: number): Step[] {
  const evicted = count > 0 ? unpaired(pairing).slice(-count) : [];
  pairing.found = pairing.found.filter((rule) => !evicted.includes(rule));
  return deleteRules(evicted, pairing.port);
}

export function unpaired({ found, pairs }: Pairing): ActualRule[] {
  const paired = new Set(pairs.values());
  return found.filter((rule) => !paired.has(rule));
}

/** Whether `rule`, put where `old` is, would get no request that belongs to a rule which is to come before it. */
function canBecome(old: ActualRule, rule: Rule, { found, wanted, pairs }: Pairing): boolean {
  const recycled = new Set([...pairs].flatMap(([to, from]) => (matchKey(to) === matchKey(from) ? [] : from)));
  const ahead = new Set(
    found.filter((each) => each.priority < old.priority && !recycled.has(each)).map(matchKey),
  );
  return wanted
    .slice(0, wanted.indexOf(rule))
    .every((earlier) => ahead.has(matchKey(earlier)) || !mayOverlap(earlier, rule));
}

/**
 * Creates and edits the wanted rules, and leaves the unpaired ones for `deleteRules`. A request is always handled as
 * before or as it will be. New rules go straight to their place, first to last, if there are gaps for them and no
 * rule has to move. Otherwise they wait behind all others, and one call then puts everything in order.
 */
export function upsertRules(pairing: Pairing, stack: Stack): Step[] {
  const { port, arn: ListenerArn, found, wanted, pairs } = pairing;
  const arnOf = (rule: Rule): string => pairs.get(rule)?.arn ?? refTo(`rule ${port}:${wanted.indexOf(rule)}`);
  const create = (rule: Rule, Priority: number, final = Priority): Step => {
    const Tags = toPairs({ ...stackTags(stack, `${port}:${final}`), ...handlerTags(rule) });
    const [Conditions, Transforms] = [[...rule.conditions], rule.transforms?.slice()];
    const input = { ListenerArn, Priority, Conditions, Transforms, Actions: actionsOf(rule), Tags };
    return step('CreateRule', describe(rule, port), input, { creates: arnOf(rule), subjects: routeOf(rule) });
  };
  const renumber = (arns: string[], priorities: number[]): Step =>
    step('SetRulePriorities', `on port ${port}`, {
      RulePriorities: arns.map((RuleArn, at) => ({ RuleArn, Priority: priorities[at] })),
    });

  const edits = [...pairs].flatMap(([rule, old]) => editRule(old, rule, port));
  const fresh = wanted.filter((rule) => !pairs.has(rule));
  const places = placesInGaps(pairing);
  if (places) return [...edits, ...fresh.map((rule, at) => create(rule, places[at] ?? 0))];

  const present = found.map(({ priority }) => priority);
  const isCrowded = (present.at(-1) ?? 0) + fresh.length > MAX_PRIORITY;
  const held = isCrowded ? spread(found.length, present) : present;
  const waiting = fresh.map((_, at) => (held.at(-1) ?? 0) + 1 + at);
  const arns = [...wanted.map(arnOf), ...unpaired(pairing).map(({ arn }) => arn)];
  const final = spread(arns.length, [...held, ...waiting]);
  const foundArns = found.map(({ arn }) => arn);
  return [
    ...edits,
    ...(isCrowded ? [renumber(foundArns, held)] : []),
    ...fresh.map((rule, at) => create(rule, waiting[at] ?? 0, final[wanted.indexOf(rule)])),
    renumber(arns, final),
  ];
}

export function editRule(old: ActualRule, rule: Rule, port: number): Step[] {
  const what = describe(rule, port);
  const Conditions = matchKey(old) === matchKey(rule) ? undefined : [...rule.conditions];
  const modify = step(
    'ModifyRule',
    what,
    {
      RuleArn: old.arn,
      Conditions,
      Transforms: Conditions && rule.transforms?.slice(),
      Actions: actionsOf(rule),
    },
    { subjects: routeOf(rule) },
  );
  return withTags(Conditions || !sameHandler(old, rule) ? modify : undefined, what, old, rule);
}

/** Last to first, so that no request falls through to a later rule that is also being deleted. */
export function deleteRules(rules: readonly ActualRule[], port: number): Step[] {
  return rules.toReversed().map((rule) => step('DeleteRule', describe(rule, port), { RuleArn: rule.arn }));
}

/** A free priority for each new rule between its neighbours, if all have one and the others are in order. */
function placesInGaps({ found, wanted, pairs }: Pairing): number[] | undefined {
  const taken = new Set(found.map(({ priority }) => priority));
  const places: number[] = [];
  let [low, count] = [0, 0];
  for (const rule of [...wanted, undefined]) {
    const high = rule ? pairs.get(rule)?.priority : MAX_PRIORITY + 1;
    if (high === undefined) {
      count++;
      continue;
    }
    const gap = Math.min(MAX_GAP, Math.floor((high - low) / (count + 1)));
    if (gap < 1) return undefined;
    for (; count > 0; count--) {
      for (low += gap; taken.has(low) && low < high;) low++;
      if (low >= high) return undefined;
      places.push(low);
    }
    low = high;
  }
  return places;
}

/** Rising priorities with gaps between them, none of which is in use. */
function spread(count: number, inUse: readonly number[]): number[] {
  const taken = new Set(inUse);
  const gap = Math.max(1, Math.min(MAX_GAP, Math.floor(MAX_PRIORITY / 4 / count)));
  let last = 0;
  return Array.from({ length: count }, (_, at) => {
    for (last = Math.max(last + 1, (at + 1) * gap); taken.has(last);) last++;
    return last;
  });
}

function describe(rule: Rule, port: number): string {
  const first = (patterns: ReturnType<typeof hostsOf>): string =>
    (patterns?.Values ?? patterns?.RegexValues)?.[0] ?? '';
  return `for ${first(hostsOf(rule)) || '*'}:${port}${first(pathPatternsOf(rule))}`;
}
