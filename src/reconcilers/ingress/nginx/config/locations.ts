import { sameData } from '../../../../streams/index.ts';
import { DEFAULT_OPTIONS, type RouteOptions } from '../plan/annotations.ts';
import type { Globals } from '../plan/globals.ts';
import { isAcmeChallenge, isRegex, type Match } from '../plan/match.ts';
import type { Route } from '../plan/route-table.ts';
import type { ProxyTarget } from '../plan/targets.ts';
import { forwardedHeaders } from './headers.ts';
import type { ConfigFile, Line, ResolvedHost } from './site.ts';
import { directives, escapeRegex, quote } from './syntax.ts';
import type { Upstream } from './upstreams.ts';

export interface ResolvedRoute extends Route {
  readonly sourceId: string;
  /** With none, the route answers 503. */
  readonly upstream?: Upstream;
  /** Present if the target asks for authentication. */
  readonly users?: ConfigFile;
}

interface Location {
  readonly modifier: '=' | '' | '~' | '~*';
  readonly pattern: string;
  readonly isExact: boolean;
}

/** Bounds the time that one request can spend backtracking in one expression. */
const MATCH_LIMIT = '(*LIMIT_MATCH=100000)';

/** Of two routes that give the same location, or of two expressions that match, the first wins. */
function rank({ match, target }: ResolvedRoute): number {
  if (match.type === 'exact') return 0;
  const isGuarded = !target || target.auth !== undefined;
  if (isRegex(match)) return isGuarded ? 4 : 5;
  return isGuarded ? 1 : match.type === 'elements' ? 2 : 3;
}

export function renderLocations(
  { routes, options, hasTls }: ResolvedHost,
  globals: Globals,
): { lines: Line[]; upstreams: Upstream[] } {
  const lines = new Map<string, Line>();
  const upstreams = new Set<Upstream>();

  for (const route of routes.toSorted((a, b) => rank(a) - rank(b))) {
    const { target, upstream, sourceId } = route;
    for (const location of locationsFor(route.match)) {
      const id = `${location.modifier} ${location.pattern}`;
      if (lines.has(id)) continue;
      if (upstream) upstreams.add(upstream);
      const modifier = location.modifier || (route.beatsExpressions && '^~');
      const body = directives(
        `set $weir_route ${quote(routeLabelOf(route))};`,
        target && redirectsAndHsts(target.options, hasTls && !isAcmeChallenge(route.match)),
        target && upstream ? proxy(route, target, location, upstream.name, globals) : 'return 503;',
      );
      lines.set(id, {
        text: directives('location', modifier, quote(location.pattern), `{ ${body} }`),
        sourceId,
      });
    }
  }
  if (!lines.has(' /'))
    lines.set(' /', { text: directives('location / {', redirectsAndHsts(options, hasTls), 'return 404; }') });
  return { lines: [...lines.values()], upstreams: [...upstreams] };
}

function locationsFor({ type, path }: Match): Location[] {
  const exact: Location = { modifier: '=', pattern: path, isExact: true };
  const under: Location = { modifier: '', pattern: `${path}/`, isExact: false };
  switch (type) {
    case 'exact':
      // For `= /a/`, NGINX would redirect /a, which another route may serve.
      return path.endsWith('/') && path !== '/'
        ? [{ modifier: '~', pattern: `^${escapeRegex(path)}\\z`, isExact: true }]
        : [exact];
    case 'elements':
      return path ? [exact, under] : [under];
    case 'string':
      return [{ ...under, pattern: path }];
    case 'regex':
    case 'regex-any-case':
      return [
        { modifier: type === 'regex' ? '~' : '~*', pattern: `${MATCH_LIMIT}^(?:${path})`, isExact: false },
      ];
  }
}

/** `namespace/ingress/service`, for the access log and metrics. */
export function routeLabelOf({ entry: { ingress }, target }: Route): string {
  const { namespace, name } = ingress.metadata;
  return `${namespace}/${name}/${target?.service.split('/')[1] ?? ''}`.replace(/[^\w./-]/g, '_');
}

function redirectsAndHsts(options: RouteOptions, hasTls: boolean): string {
  const redirect = `{ return ${options['http-redirect-code']} https://$host$request_uri; }`;
  const hsts = `max-age=${options['hsts-max-age']}${options['hsts-include-subdomains'] ? '; includeSubDomains' : ''}`;
  return directives(
    hasTls && options['ssl-redirect'] && `if ($scheme = http) ${redirect}`,
    options['redirect-to-https'] && `if ($http_x_forwarded_proto = http) ${redirect}`,
    options.hsts &&
      directives(
        `set $weir_hsts "${hsts}";`,
        'proxy_hide_header Strict-Transport-Security; add_header Strict-Transport-Security $weir_hsts_if_secure always;',
      ),
  );
}

function proxy(
  { users }: ResolvedRoute,
  target: ProxyTarget,
  location: Location,
  upstream: string,
  globals: Globals,
): string {
  const { options, auth, isTls, upgrades } = target;
  const module = target.isGrpc && globals.http2 ? 'grpc' : 'proxy';
  const scheme = `${module === 'grpc' ? 'grpc' : 'http'}${isTls ? 's' : ''}`;
  // The defaults are set for all hosts, and each directive left out makes a reload faster.
  const isSet = (name: keyof RouteOptions): boolean => !sameData(options[name], DEFAULT_OPTIONS[name]);
  const timeouts = (['connect', 'read', 'send'] as const).map(
    (stage) =>
      isSet(`proxy-${stage}-timeout`) && `${module}_${stage}_timeout ${options[`proxy-${stage}-timeout`]}ms;`,
  );
  const isBehindTls = options['redirect-to-https'];
  const { before, uri = '' } = rewriteFor(target.rewrite, location);
  return directives(
    auth && `auth_basic ${quote(auth.realm)}; auth_basic_user_file ${users?.name};`,
    ...timeouts,
    isSet('client-max-body-size') && `client_max_body_size ${options['client-max-body-size']};`,
    isSet('proxy-buffering') && 'proxy_buffering off;',
    (isSet('proxy-buffer-size') || isSet('proxy-buffers')) && buffers(module, options),
    (module === 'grpc' || isBehindTls || upgrades !== 'websocket') &&
      forwardedHeaders({ module, isBehindTls, upgrades }),
    before,
    `${module}_pass ${quote(`${scheme}://${upstream}${uri}`)};`,
  );
}

function buffers(module: 'proxy' | 'grpc', options: RouteOptions): string {
  const {
    'proxy-buffer-size': first,
    'proxy-buffers': { count, size },
  } = options;
  if (module === 'grpc') return `grpc_buffer_size ${first}k;`;
  // NGINX wants room for two of the larger buffer, and for one buffer more.
  const least = Math.ceil((2 * Math.max(first, size)) / size) + 1;
  return `proxy_buffer_size ${first}k; proxy_buffers ${Math.max(count, least)} ${size}k;`;
}

/** `to` replaces the part of the path that matched. */
function rewriteFor(
  to: string | undefined,
  { pattern, isExact }: Location,
): { before?: string; uri?: string } {
  if (to === undefined) return {};
  if (isExact) return { before: `rewrite ^ ${quote(to)} break;` };
  if (pattern.endsWith('/')) return { uri: to.replace(/\/?$/, '/') };
  // Replacing /a with /b/ would turn /a../c into /b/../c.
  return { before: `if ($uri ~ ${quote(`^${escapeRegex(pattern)}\\.\\.?(/|$)`)}) { return 400; }`, uri: to };
}
