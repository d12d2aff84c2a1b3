import { sameData } from '../../../../streams/index.ts';
import { ownerOf } from '../manifests/routes.ts';
import { includes, mayOverlap } from '../matching.ts';
import { NO_ACTION, NO_SERVICE, UNAVAILABLE, type Handler, type Rule } from '../model.ts';
import { TAG } from '../names.ts';

/** Whether it answers 503 in place of a route that cannot be served. */
function isPlaceholder({ actions }: Handler): boolean {
  return [UNAVAILABLE, NO_SERVICE, NO_ACTION].some((each) => sameData(actions.at(-1), each));
}

/**
 * Moves each 503 rule behind the routes of other Ingresses that it would hide. It stays ahead of any wider rule and
 * of its own Ingress's rules, so that the requests of a closed path do not fall through to those.
 */
export function withPlaceholdersBehind(rules: readonly Rule[], byDefault: Handler): Rule[] {
  const ownerIn = ({ tags }: Handler): string => ownerOf(tags[TAG.route]);
  const isNeighbour = (rule: Rule, other: Handler): boolean =>
    ![ownerIn(rule), ''].includes(ownerIn(other)) && !isPlaceholder(other);
  const ordered: Rule[] = [];
  for (const rule of rules.toReversed()) {
    if (!isPlaceholder(rule)) {
      ordered.unshift(rule);
      continue;
    }
    const end = ordered.findIndex((later) =>
      isNeighbour(rule, later)
        ? includes(later, rule) && !includes(rule, later)
        : !isPlaceholder(later) && mayOverlap(later, rule),
    );
    const hidesDefault = end < 0 && isNeighbour(rule, byDefault) && includes(rule, { conditions: [] });
    if (hidesDefault) continue;
    const passable = end < 0 ? ordered : ordered.slice(0, end);
    const last = passable.findLastIndex((later) => isNeighbour(rule, later) && mayOverlap(later, rule));
    ordered.splice(last + 1, 0, rule);
  }
  return ordered;
}
