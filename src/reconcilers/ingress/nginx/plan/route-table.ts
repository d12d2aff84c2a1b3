import { InputError, keyOf } from '../../../../streams/index.ts';
import { isNoLessProtected, type Guards } from '../../groups/index.ts';
import { noLessSecure } from '../model/layers.ts';
import type { Expression } from '../model/options.ts';
import type { HostEntry } from './host-entries.ts';
import { idOf, isAcmeChallenge, isRegex, startOf, type Match } from './match.ts';
import { namespaceOf } from './ownership.ts';
import type { Target } from './targets.ts';

export interface Route {
  readonly match: Match;
  readonly entry: HostEntry;
  /** Absent: the route is blocked, and answers 503. */
  readonly target?: Target;
  /** The path as the Ingress has it. */
  readonly written: string;
  /** Another route of its namespace has a guard that it lacks. */
  readonly isLessGuarded?: boolean;
  readonly spellings?: readonly Spelling[];
  /** No regular expression may take the requests of this prefix. */
  readonly beatsExpressions?: boolean;
}

/** The requests of a route that a backend may take for those of another, guarded one. */
export interface Spelling {
  readonly pattern: Expression;
  /** What those paths start with, in lower case. */
  readonly start: string;
  /** The route's own, behind the other's guards. Absent: they are refused. */
  readonly target?: Target;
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

  has(match: Match): boolean {
    return this.#routes.has(idOf(match));
  }

  add(route: Route): void {
    const { match, entry, written } = route;
    const isPrefix = match.type === 'elements' || match.type === 'string';
    const names = [isPrefix ? `prefix ${match.path.replace(/\/$/, '')}` : idOf(match)];
    // Among minions the NGINX Ingress Controller goes by the text, whatever the path type.
    if (entry.role === 'minion' && guardsOn(route).length === 0) names.push(written);
    const winner = names.map((name) => this.#claims.get(name)).find((each) => each && each.entry !== entry);
    if (winner) return this.#settle(this.#routes.get(idOf(winner.match)) ?? winner, route);
    for (const name of names) this.#claims.getOrInsert(name, route);
    this.#routes.getOrInsert(idOf(match), route);
  }

  #settle(winner: Route, loser: Route): void {
    const warn = ({ entry }: Route, message: string): void =>
      void this.warnings.push([entry, new InputError(`Path ${loser.written} ${message}`)]);
    warn(loser, `belongs to ${keyOf(winner.entry.ingress)}`);
    // A guest cannot close or change a path of another namespace.
    if (![this.#owner, namespaceOf(winner.entry)].includes(namespaceOf(loser.entry))) return;

    const { match, target } = winner;
    if (!isNoLessProtected(guardsOn(winner), guardsOn(loser))) {
      warn(
        winner,
        `answers 503, as ${keyOf(loser.entry.ingress)} asks for a guard on it that this Ingress lacks`,
      );
      this.#routes.set(idOf(match), { ...winner, target: undefined });
      this.#routes.getOrInsert(idOf(loser.match), { ...loser, target: undefined });
    } else if (target && loser.target) {
      const options = noLessSecure(target.options, loser.target.options);
      this.#routes.set(idOf(match), { ...winner, target: { ...target, options } });
    }
  }
}

/** A route with no target never passes a request on, so its guards are those that its Ingress asked for. */
export function guardsOn({ entry, target }: Route): Guards {
  return target ? target.guards : entry.parsed.accessGuards;
}

/** NGINX prefers any expression to a prefix, so another Ingress's `/.*` would take a guarded `/admin`. */
export function beatsExpressions(route: Route, expressions: readonly Route[]): boolean {
  const { match, entry, target } = route;
  if (isRegex(match) || match.type === 'exact') return false;
  if (isAcmeChallenge(match) || (!target && match.path.length > 1)) return true;
  const guards = guardsOn(route);
  const prefix = match.type === 'elements' ? `${match.path}/` : match.path;
  const isNarrower = (other: Match): boolean =>
    startOf(other).length > prefix.length && startOf(other).startsWith(prefix);
  return (
    guards.length > 0 &&
    expressions.some(
      (other) =>
        other.entry !== entry && !isNoLessProtected(guardsOn(other), guards) && !isNarrower(other.match),
    )
  );
}

/** A Prefix takes its own path before any expression, so a guarded `/a.*` needs an exact route against an open `/a`. */
export function exactGuardsFor(route: Route, expressions: readonly Route[]): Route[] {
  const { type, path } = route.match;
  if (type !== 'elements') return [];
  const guards = guardsOn(route);
  return expressions
    .filter((other) => !isNoLessProtected(guards, guardsOn(other)))
    .filter(({ match }) => startOf(match) === path)
    .map((other) => ({ ...other, match: { type: 'exact', path } }));
}
