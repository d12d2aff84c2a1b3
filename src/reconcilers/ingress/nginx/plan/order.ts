import { escapeRegex } from '../model/expression.ts';
import { isRegex, startOf, type Match } from './match.ts';
import type { Route } from './route-table.ts';

/** One of NGINX's locations. */
export interface Location<R extends Route = Route> {
  readonly modifier: '=' | '' | '^~' | '~' | '~*';
  readonly pattern: string;
  readonly route: R;
}

/** What people add to a prefix to capture the rest. It makes a path longer, and no narrower. */
const ANY_REST = /(\((\?:)?\/\|\$\)|\/\?)?(\(\.[*+]\)|\.[*+]|\(\/\.\*\)\??)?\$?$/;

const lengthOf = (match: Match): number =>
  (isRegex(match) ? match.path.replace(ANY_REST, '') : match.path).length;
const isGuarded = ({ target }: Route): boolean => !target || target.guards.length > 0;

/** Of two routes that give the same location, or of two expressions that match, the first wins. */
function rank(route: Route): number {
  const { type } = route.match;
  if (type === 'exact') return 0;
  if (isRegex(route.match)) return isGuarded(route) ? 4 : 5;
  return isGuarded(route) ? 1 : type === 'elements' ? 2 : 3;
}

/** In the order of the configuration. */
export function locationsOf<R extends Route>(routes: readonly R[]): Location<R>[] {
  const byLength = routes.filter(({ match }) => match.ordersByLength);
  const shortest = Math.min(...byLength.map(({ match }) => lengthOf(match)));
  // NGINX prefers any expression to a prefix, so a prefix that should win is given as an expression too.
  const rivals = routes.filter(
    ({ match }) => ['elements', 'string'].includes(match.type) && lengthOf(match) > shortest,
  );
  const longestFirst = (a: R, b: R): number =>
    lengthOf(b.match) - lengthOf(a.match) || rank(a) - rank(b) || b.match.path.length - a.match.path.length;
  const all = [
    ...routes
      .filter(({ match }) => !match.ordersByLength)
      .sort((a, b) => rank(a) - rank(b))
      .flatMap(locationsFor),
    ...[...byLength, ...rivals].sort(longestFirst).map(asExpression),
  ];
  const unique = new Map<string, Location<R>>();
  for (const each of all) unique.getOrInsert(`${each.modifier.replace('^~', '')} ${each.pattern}`, each);
  return [...unique.values()];
}

function asExpression<R extends Route>(route: R): Location<R> {
  const { type, path } = route.match;
  if (isRegex(route.match))
    return { modifier: type === 'regex' ? '~' : '~*', pattern: `^(?:${path})`, route };
  return {
    modifier: '~',
    pattern: `^${escapeRegex(path)}${{ elements: '/', exact: '\\z' }[type as string] ?? ''}`,
    route,
  };
}

function locationsFor<R extends Route>(route: R): Location<R>[] {
  const { type, path } = route.match;
  const exact: Location<R> = { modifier: '=', pattern: path, route };
  const under: Location<R> = { modifier: route.beatsExpressions ? '^~' : '', pattern: `${path}/`, route };
  // For `= /a/`, NGINX would redirect /a, which another route may serve.
  if (type === 'exact') return [path.endsWith('/') && path !== '/' ? asExpression(route) : exact];
  if (type === 'elements') return path ? [exact, under] : [under];
  return [type === 'string' ? { ...under, pattern: path } : asExpression(route)];
}

/** So that no tenant's expressions can keep Weir busy. */
const MAX_EXPRESSIONS_TRIED = 50;

/** The route that NGINX would choose for a path. */
export async function findRoute(locations: readonly Location[], path: string): Promise<Route | undefined> {
  const exact = locations.find(({ modifier, pattern }) => modifier === '=' && pattern === path);
  if (exact) return exact.route;
  const [prefix] = locations
    .filter(({ modifier, pattern }) => ['', '^~'].includes(modifier) && path.startsWith(pattern))
    .sort((a, b) => b.pattern.length - a.pattern.length);
  const expressions = locations.filter(
    ({ modifier, route }) =>
      modifier.startsWith('~') && path.toLowerCase().startsWith(startOf(route.match).toLowerCase()),
  );
  if (prefix?.modifier === '^~' || expressions.length === 0) return prefix?.route;
  if (expressions.length > MAX_EXPRESSIONS_TRIED) return undefined;
  // JavaScript's own engine backtracks without a limit. This one cannot, and so has no lookahead.
  const { RE2JS } = await import('re2js');
  const takesPath = ({ modifier, pattern }: Location): boolean => {
    try {
      return RE2JS.compile(pattern, modifier === '~*' ? RE2JS.CASE_INSENSITIVE : 0)
        .matcher(path)
        .find();
    } catch {
      return false;
    }
  };
  return (expressions.find(takesPath) ?? prefix)?.route;
}
