import { DEFAULT_OPTIONS, type RouteOptions } from '../plan/annotations.ts';
import type { Globals } from '../plan/globals.ts';
import type { Match } from '../plan/match.ts';
import type { ProxyTarget } from '../plan/routes.ts';
import { forwardedHeaders } from './headers.ts';
import type { ConfigFile, Line, ResolvedHost } from './site.ts';
import { directives, escapeRegex, nameFor, quote } from './syntax.ts';

export interface ResolvedRoute {
  readonly match: Match;
  readonly sourceId: string;
  readonly target?: ProxyTarget;
  /** `address:port`. With none, the route answers 503. */
  readonly endpoints: readonly string[];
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
const PRECEDENCE: readonly Match['type'][] = ['exact', 'elements', 'string'];

export function renderLocations(
  { routes, options, hasTls }: ResolvedHost,
  globals: Globals,
): { lines: Line[]; upstreams: string[] } {
  const rank = ({ match }: ResolvedRoute): number => (PRECEDENCE.indexOf(match.type) + 4) % 4;
  const lines = new Map<string, Line>();
  const upstreams = new Set<string>();

  for (const route of routes.toSorted((a, b) => rank(a) - rank(b))) {
    const { target, endpoints, sourceId } = route;
    const upstream = target && endpoints.length > 0 ? upstreamFor(target, endpoints) : undefined;
    for (const location of locationsFor(route.match)) {
      const id = `${location.modifier} ${location.pattern}`;
      if (lines.has(id)) continue;
      if (upstream) upstreams.add(upstream.text);
      // ^~ stops regular expressions from matching the requests of a blocked path.
      const modifier = location.modifier || (!target && location.pattern !== '/' && '^~');
      const body = directives(
        target && redirectsAndHsts(target.options, hasTls),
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

function upstreamFor({ options }: ProxyTarget, endpoints: readonly string[]): { name: string; text: string } {
  const method = options['lb-method'];
  const body = directives(
    method !== 'round_robin' && `${method};`,
    ...endpoints.map((each) => `server ${each};`),
  );
  const name = nameFor(body);
  return { name, text: `upstream ${name} { ${body} }` };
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
  const { options, auth, isTls, passesWebSockets } = target;
  const module = target.isGrpc && globals.http2 ? 'grpc' : 'proxy';
  const scheme = `${module === 'grpc' ? 'grpc' : 'http'}${isTls ? 's' : ''}`;
  // The defaults are NGINX's own, and each directive left out makes a reload faster.
  const isSet = (name: keyof RouteOptions): boolean => options[name] !== DEFAULT_OPTIONS[name];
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
    (module === 'grpc' || isBehindTls || !passesWebSockets) &&
      forwardedHeaders({ module, isBehindTls, passesWebSockets }),
    before,
    `${module}_pass ${quote(`${scheme}://${upstream}${uri}`)};`,
  );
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
