import { labelMatcher } from '../../../streams/index.ts';
import type { MemberInfo } from '../model/members.ts';
import type { PlacementPolicy } from '../model/schemas.ts';

const VIOLATION_PENALTY = 1000;

/** The sum of the weights of the preferred terms that a member matches. */
function affinityScorer({ affinity }: PlacementPolicy): (member: MemberInfo) => number {
  const terms = (affinity?.clusterAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(
    ({ weight, preference }) => ({ weight, matches: labelMatcher(preference.labelSelector) }),
  );
  return ({ labels }) => terms.reduce((sum, { weight, matches }) => sum + (matches(labels) ? weight : 0), 0);
}

/**
 * Adds candidates to `kept` until there are `count`: each time the one that spreads best, then the most preferred,
 * then the first. `members` are all that could be picked, and so tell which domains there are.
 */
export function pickBest(
  policy: PlacementPolicy,
  count: number,
  kept: readonly MemberInfo[],
  candidates: readonly MemberInfo[],
  members: readonly MemberInfo[],
): MemberInfo[] {
  const scoreOf = affinityScorer(policy);
  const remaining = candidates.toSorted((a, b) => scoreOf(b) - scoreOf(a));
  const constraints = (policy.topologySpreadConstraints ?? []).map((constraint) => {
    const domainOf = ({ labels }: MemberInfo): string | undefined =>
      Object.hasOwn(labels, constraint.topologyKey) ? labels[constraint.topologyKey] : undefined;
    const counts = new Map(members.flatMap((member) => domainOf(member) ?? []).map((domain) => [domain, 0]));
    return { ...constraint, domainOf, counts };
  });
  if (constraints.length === 0) return [...kept, ...remaining].slice(0, count);

  const picked: MemberInfo[] = [];
  const pick = (member: MemberInfo): void => {
    picked.push(member);
    for (const { domainOf, counts } of constraints) {
      const domain = domainOf(member);
      if (domain !== undefined) counts.set(domain, (counts.get(domain) ?? 0) + 1);
    }
  };
  kept.forEach(pick);
  while (picked.length < count) {
    const scorers = constraints.map(({ domainOf, counts, maxSkew = 1, whenUnsatisfiable }) => {
      const [least, most] = [Math.min(...counts.values()), Math.max(...counts.values())];
      const leastAfter = counts
        .values()
        .filter((each) => each === least)
        .drop(1)
        .next().done
        ? least + 1
        : least;
      return (member: MemberInfo): number => {
        const here = counts.get(domainOf(member) ?? '\0');
        // As in KubeFleet, a member without the label is in no domain, and changes no skew.
        if (here === undefined) return 0;
        const skew = Math.max(most, here + 1) - (here === least ? leastAfter : least);
        if (skew <= maxSkew || here === least) return most - least - skew;
        return whenUnsatisfiable === 'ScheduleAnyway' ? -VIOLATION_PENALTY : -Infinity;
      };
    });
    const scores = remaining.map((member) => scorers.reduce((sum, score) => sum + score(member), 0));
    const best = Math.max(...scores);
    if (best === -Infinity) break;
    remaining.splice(scores.indexOf(best), 1).forEach(pick);
  }
  return picked;
}
