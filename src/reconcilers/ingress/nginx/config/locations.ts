import { keyOf } from '../../../../streams/index.ts';
import type { Globals } from '../model/globals.ts';
import { locationsOf } from '../plan/order.ts';
import type { Route } from '../plan/route-table.ts';
import { needsBackend, passesGuards } from '../plan/targets.ts';
import { canaryRules, keptAffinity } from './canary.ts';
import { errorPages } from './errors.ts';
import { fastcgi } from './fastcgi.ts';
import { addressAndPassword, cors, entryChecks, rateLimits } from './guards.ts';
import { hstsOf, requestHeadersOf, responseHeadersOf } from './headers.ts';
import type { ResolvedRoute, ResolvedTarget } from './resolved.ts';
import { finalRewrites, rewrite, snippetRewrites } from './rewrites.ts';
import { labelPart, type Line, type SiteParts } from './site-parts.ts';
import { externalAuth, mirror, signInLocation } from './subrequests.ts';
import { directives, MATCH_LIMIT, quote, regex, when } from './syntax.ts';
import { backendSettings, backendTls, clientSettings, differing, pass, type Settings } from './transport.ts';

/** The variable that has `SiteParts.ingressName`. */
export const HOST_INGRESS = 'weir_host_ingress';

interface RouteNames {
  readonly ingress: string;
  /** Tells the route from every other of its host. */
  readonly scope: string;
  /** The directive that names it in the access log. */
  readonly label: string;
}

/** What the `http` block has, and so what no location needs to repeat. */
export function sharedSettings(globals: Globals): Settings {
  const { options } = globals;
  const response = responseHeadersOf(options);
  const request = requestHeadersOf({ ...options, auth: undefined }, globals);
  return {
    ...clientSettings(options, response),
    ...backendSettings(options, { ...response, request }, 'proxy'),
  };
}

export function renderLocations(parts: SiteParts, inherited: Settings): Line[] {
  const bodies = new Map<ResolvedRoute, string>();
  const locations = locationsOf(parts.host.routes);
  const lines = locations.map(({ modifier, pattern, route }): Line => {
    parts.sourceId = route.sourceId;
    const body = bodies.getOrInsertComputed(route, () => routeBody(route, parts, inherited));
    // No expression may take the path of the 502 page, which has no slash.
    const path = quote(modifier.startsWith('~') ? `${MATCH_LIMIT}^(?=/)${pattern}` : pattern);
    return { text: directives('location', modifier, path, `{ ${body} }`), sourceId: route.sourceId };
  });
  if (locations.some(({ modifier, pattern }) => pattern === '/' && ['', '^~'].includes(modifier)))
    return lines;
  const sourceId = (parts.sourceId = parts.host.routes[0]?.sourceId);
  const text = `location / { ${targetBody(parts.host.unmatched, { ingress: '', scope: '', label: '' }, parts, inherited)} }`;
  return [...lines, { text, sourceId, substitute: 'location / { return 503; }' }];
}

/** `namespace/ingress/service`, for the access log and metrics. */
export function routeLabelOf(
  { entry, target }: Route,
  ingress = labelPart(entry.ingress.metadata.name),
): string {
  return `${labelPart(entry.ingress.metadata.namespace)}/${ingress}/${labelPart(target?.service.split('/')[1])}`;
}

function routeBody(route: ResolvedRoute, parts: SiteParts, inherited: Settings): string {
  const { target, spellings = [], isLessGuarded } = route;
  const label = `set $weir_route ${quote(routeLabelOf(route, parts.ingressName && `\${${HOST_INGRESS}}`))};`;
  if (!target) return `${label} return 503;`;
  const ingress = keyOf(route.entry.ingress);
  const names = { ingress, scope: `${ingress} ${route.written}`, label };
  // An error page is the only way from an `if` to a named location.
  const guarded = spellings.map(({ pattern, target: behindGuard }) =>
    when(
      `$uri ~ ${regex(pattern)}`,
      behindGuard
        ? `error_page 599 = ${parts.named(targetBody(behindGuard, names, parts, inherited))}; return 599;`
        : 'return 403;',
    ),
  );
  return directives(
    label,
    // The groups of the location's expression last until the next expression. `set` escapes them.
    target.options.forwardedPrefix && `set $weir_prefix ${quote(target.options.forwardedPrefix)};`,
    isLessGuarded && when('$weir_has_dot_segment', 'return 400;'),
    guarded.length > 0 && 'recursive_error_pages on;',
    ...guarded,
    targetBody(target, names, parts, inherited),
  );
}

function targetBody(
  target: ResolvedTarget,
  names: RouteNames,
  parts: SiteParts,
  inherited: Settings,
): string {
  const { options } = target;
  const { response, hostRewrites } = options;
  const headers = responseHeadersOf(options, !!keptAffinity(target));
  const clientSide = differing(clientSettings(options, headers), inherited);
  const start = directives(
    clientSide,
    options.hsts && `set $weir_hsts "${hstsOf(options)}";`,
    entryChecks(options, parts),
  );
  const early = directives(
    hostRewrites.length > 0 &&
      when('$weir_is_rewritten = ""', directives('set $weir_is_rewritten 1;', ...hostRewrites.map(rewrite))),
    cors(options),
  );
  const answer =
    response &&
    `${directives('return', String(response.status), response.text !== undefined && quote(response.text))};`;
  if (!passesGuards(target)) return directives(start, early, snippetRewrites(options.rewrites), answer);
  if (needsBackend(target) && !target.upstream && !target.errors?.upstream)
    return directives(start, 'return 503;');

  const guards = directives(
    addressAndPassword(target, parts),
    rateLimits(options, names.ingress, parts),
    externalAuth(target, names.scope, parts, inherited),
    errorPages(
      target,
      { clientSide, label: names.label, inherited, signIn: signInLocation(options, clientSide, parts) },
      parts,
    ),
  );
  // `return` would come before the guards, and a file that is not there comes after them.
  if (answer)
    return directives(start, guards, `try_files /none ${parts.named(directives(clientSide, answer))};`);
  return directives(
    start,
    guards,
    differing(
      backendSettings(options, { ...headers, request: requestHeadersOf(options, parts.globals) }),
      inherited,
    ),
    backendTls(target, parts),
    fastcgi(target),
    mirror(target, parts, inherited),
    early,
    canaryRules(target, parts),
    snippetRewrites(options.rewrites),
    finalRewrites(target.rewrites),
    pass(target, parts),
  );
}
