import { InputError, keyOf } from '../../../../streams/index.ts';
import { isNoLessProtected, type Guards } from '../../groups/index.ts';
import type { HostEntry } from './host-entries.ts';
import { idOf, isAcmeChallenge, isRegex, literalStart, type Match } from './match.ts';
import { namespaceOf } from './ownership.ts';
import { noLessSecure, type ProxyTarget } from './targets.ts';

export interface Route {
  readonly match: Match;
  readonly entry: HostEntry;
  /** Absent: the route is blocked, and answers 503. */
  readonly target?: ProxyTarget;
  /** No regular expression may take the requests of this prefix. */
  readonly beatsExpressions?: boolean;
}

export type RouteWarning = readonly [entry: HostEntry, error: InputError];

/** Gives each path to the first Ingress that asks for it, with the protection that the later ones ask for. */
export class RouteTable {
  readonly #owner: string | undefined;
  readonly #routes = new Map<string, Route>();
  readonly #claims = new Map<string, Route>();
  readonly warnings: RouteWarning[] = [];

  constructor(owner: string | undefined) {
    this.#owner = owner;
  }

  routes(): Route[] {
    return [...this.#routes.values()];
  }

  add(route: Route, written: string): void {
    const { match, entry } = route;
    const isPrefix = match.type === 'elements' || match.type === 'string';
    const names = [isPrefix ? `prefix ${match.path.replace(/\/$/, '')}` : idOf(match)];
    // Among minions the NGINX Ingress Controller goes by the text, whatever the path type.
    if (entry.role === 'minion' && accessGuardsOf(route).length === 0) names.push(written);
    const winner = names.map((name) => this.#claims.get(name)).find((each) => each && each.entry !== entry);
    if (winner) return this.#settle(this.#routes.get(idOf(winner.match)) ?? winner, route, written);
    for (const name of names) this.#claims.getOrInsert(name, route);
    this.#routes.getOrInsert(idOf(match), route);
  }

  #settle(winner: Route, loser: Route, written: string): void {
    const warn = ({ entry }: Route, message: string): void =>
      void this.warnings.push([entry, new InputError(`Path ${written} ${message}`)]);
    warn(loser, `belongs to ${keyOf(winner.entry.ingress)}`);
    // A guest cannot close or change a path of another namespace.
    if (![this.#owner, namespaceOf(winner.entry)].includes(namespaceOf(loser.entry))) return;

    const { match, entry, target } = winner;
    if (!isNoLessProtected(accessGuardsOf(winner), accessGuardsOf(loser))) {
      warn(
        winner,
        `answers 503, as ${keyOf(loser.entry.ingress)} asks for a guard on it that this Ingress lacks`,
      );
      this.#routes.set(idOf(match), { match, entry });
      this.#routes.getOrInsert(idOf(loser.match), { match: loser.match, entry: loser.entry });
    } else if (target && loser.target) {
      const options = noLessSecure(target.options, loser.target.options);
      this.#routes.set(idOf(match), { ...winner, target: { ...target, options } });
    }
  }
}

/** A route with no target never passes a request on, so its guards are those that its Ingress asked for. */
function accessGuardsOf({ entry, target }: Route): Guards {
  if (target) return target.auth ? [`basic-auth-secret=${target.auth.secret}`] : [];
  return entry.parsed.accessGuards.map((guard) =>
    guard.replace(/^basic-auth-secret=/, `$&${namespaceOf(entry)}/`),
  );
}

/** NGINX prefers any expression to a prefix, so another Ingress's `/.*` would take a guarded `/admin`. */
export function beatsExpressions(route: Route, expressions: readonly Route[]): boolean {
  const { match, entry, target } = route;
  if (isRegex(match) || match.type === 'exact') return false;
  if (isAcmeChallenge(match) || (!target && match.path.length > 1)) return true;
  const guards = accessGuardsOf(route);
  const prefix = match.type === 'elements' ? `${match.path}/` : match.path;
  const isNarrower = ({ path }: Match): boolean => {
    const start = literalStart(path).path;
    return start.length > prefix.length && start.startsWith(prefix) && !hasTopLevelChoice(path);
  };
  return (
    guards.length > 0 &&
    expressions.some(
      (other) =>
        other.entry !== entry &&
        !isNoLessProtected(accessGuardsOf(other), guards) &&
        !isNarrower(other.match),
    )
  );
}

/** A Prefix takes its own path before any expression, so a guarded `/a.*` needs an exact route against an open `/a`. */
export function exactGuardsFor(route: Route, expressions: readonly Route[]): Route[] {
  const { type, path } = route.match;
  if (type !== 'elements') return [];
  const guards = accessGuardsOf(route);
  return expressions
    .filter((other) => !isNoLessProtected(guards, accessGuardsOf(other)))
    .filter(({ match }) => literalStart(match.path).path === path)
    .map((other) => ({ ...other, match: { type: 'exact', path } }));
}

function hasTopLevelChoice(expression: string): boolean {
  let depth = 0;
  for (const [token] of expression.matchAll(/\\.|\[(?:\\.|[^\]\\])*\]|[()|]/g)) {
    if (token === '|' && depth === 0) return true;
    depth += Number(token === '(') - Number(token === ')');
  }
  return false;
}
