import { InputError } from '../../../../streams/index.ts';
import { isNoLessProtected, type Guards } from '../../groups/index.ts';
import { escapeRegex } from '../model/expression.ts';
import { withGuardsOf } from '../model/guards.ts';
import { withHeaders } from '../model/layers.ts';
import type { Expression } from '../model/options.ts';
import { isRegex, startOf, type Match } from './match.ts';
import { namespaceOf } from './ownership.ts';
import { guardsOn, type Route, type RouteWarning, type Spelling } from './route-table.ts';
import { withOptions } from './targets.ts';

// NGINX routes by the exact path, but many backends ignore letter case, `;parameters` and the kind of slash.
// A request for /ADMIN therefore goes where NGINX sends it, but must first pass the guard of /admin.

const SEPARATOR = '(?:[/\\\\]|;[^/]*+)++';
/** Each spelling is a location of its own, so their number must grow no faster than the routes. */
const MAX_SPELLINGS_PER_ROUTE = 8;
/** A route that is open may need the client's own. */
const CLIENTS_OWN = /^(authorization|cookie)$/i;

interface Placed {
  readonly route: Route;
  readonly start: string;
  readonly guards: Guards;
  readonly signature: string;
  readonly guarded: Placed[];
}

/** Keeps requests from getting past a route's guard through a neighbour. Only one namespace's routes can share a backend. */
export function withNeighboursGuards(routes: readonly Route[], warnings: RouteWarning[]): readonly Route[] {
  const changed = new Map<Route, Route>();
  for (const group of Map.groupBy(routes, ({ entry }) => namespaceOf(entry)).values()) {
    if (group.length === 1) continue;
    const placed = group.map((route): Placed => {
      const guards = guardsOn(route);
      return { route, start: startOf(route.match), guards, signature: guards.join('\n'), guarded: [] };
    });
    if (new Set(placed.map(({ signature }) => signature)).size === 1) continue;
    const allGuards = new Set(placed.flatMap(({ guards }) => guards));
    const fits = pairUp(placed);
    const trusted = authHeadersByService(group);
    for (const { route, guards, guarded } of placed) {
      const { target } = route;
      if (!target || new Set(guards).size === allGuards.size) continue;
      if (!fits) {
        warnings.push([
          route.entry,
          new InputError('Its paths answer 503, as too many paths with other guards overlap them'),
        ]);
        changed.set(route, { ...route, target: undefined });
        continue;
      }
      const cleared = [...(trusted.get(target.service) ?? [])].map((name) => ({ name, value: '' }));
      const options = {
        ...target.options,
        requestHeaders: withHeaders(cleared, target.options.requestHeaders),
      };
      const spellings = guarded
        .sort((a, b) => b.start.length - a.start.length)
        .map(({ route: other, start, guards: asked }): Spelling => ({
          pattern: spellingsOf(other.match),
          start: start.toLowerCase(),
          // Two passwords or two sign-ins cannot both be asked for.
          target:
            other.target && isNoLessProtected(asked, guards)
              ? withOptions(target, withGuardsOf(options, other.target.options))
              : undefined,
        }));
      changed.set(route, { ...route, target: { ...target, options }, isLessGuarded: true, spellings });
    }
  }
  return routes.map((route) => changed.get(route) ?? route);
}

/** Finds for each route the guarded ones whose paths it could get. False if there are too many. */
function pairUp(all: readonly Placed[]): boolean {
  const byStart = Map.groupBy(all, ({ start }) => start.toLowerCase());
  const lengths = [...new Set(byStart.keys().map(({ length }) => length))];
  let room = MAX_SPELLINGS_PER_ROUTE * all.length;
  const pair = (open: Placed, other: Placed): void => {
    if (!needsGuardOf(open, other)) return;
    open.guarded.push(other);
    room--;
  };
  for (const longer of all) {
    const start = longer.start.toLowerCase();
    for (const length of lengths) {
      for (const shorter of length > start.length ? [] : (byStart.get(start.slice(0, length)) ?? [])) {
        if (shorter.signature === longer.signature || !mayCover(shorter.route.match, start.slice(length)))
          continue;
        pair(shorter, longer);
        if (length < start.length) pair(longer, shorter);
        if (room < 0) return false;
      }
    }
  }
  return true;
}

const mayCover = ({ type }: Match, rest: string): boolean =>
  rest === '' || (type === 'elements' ? rest.startsWith('/') : type !== 'exact');

function needsGuardOf({ route, start, guards }: Placed, other: Placed): boolean {
  // A longer path under a guarded one is open on purpose, as is one that is named exactly.
  const isCutOut = start.length > other.start.length && start.startsWith(other.start);
  if (!route.target || route.match.type === 'exact' || isCutOut) return false;
  return !isNoLessProtected(guards, other.guards);
}

function spellingsOf(match: Match): Expression {
  if (isRegex(match)) return { source: `^(?:${match.path})`, ignoresCase: true };
  const end = { exact: '(?:;[^/]*)?$', elements: '(?:[/\\\\;]|$)' }[match.type as string] ?? '';
  return { source: `^${match.path.split('/').map(escapeRegex).join(SEPARATOR)}${end}`, ignoresCase: true };
}

/** A backend that trusts a header on one route cannot tell that a request came by another. */
function authHeadersByService(routes: readonly Route[]): Map<string, Set<string>> {
  const found = new Map<string, Set<string>>();
  for (const { target } of routes)
    for (const name of target?.options.auth?.responseHeaders ?? [])
      if (target && !CLIENTS_OWN.test(name))
        found.getOrInsert(target.service, new Set()).add(name.toLowerCase());
  return found;
}
