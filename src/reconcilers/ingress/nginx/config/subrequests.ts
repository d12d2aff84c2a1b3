import { unescape } from 'node:querystring';
import { KB } from '../model/defaults.ts';
import { withHeaders } from '../model/layers.ts';
import type { ExternalAuth, Header, RouteOptions, Template } from '../model/options.ts';
import { ESCAPED_URI, headerVariable, HOST_AND_PORT, REQUEST_URI, SCHEME } from '../model/variables.ts';
import { authVariable, certificateHeaders, headers, withoutUnderscored } from './headers.ts';
import type { ResolvedSubrequest, ResolvedTarget } from './resolved.ts';
import { finalRewrites } from './rewrites.ts';
import type { SiteParts } from './site-parts.ts';
import { directives, nameFor, onOff, quote } from './syntax.ts';
import { backendSettings, backendTls, differing, pass, type Settings } from './transport.ts';

const AUTH_CACHE = 'auth_cache';
/** NGINX's own status server, which answers `ESCAPE_PATH`. */
export const SELF = 'self';
const ESCAPE_PATH = '/escape+';

/**
 * Redirects to an address with a URI escaped in it. Stock NGINX only escapes a group that it copies into a query,
 * and only if the request's own path has a `+` or `%`. So the sign-in location makes a request that has one.
 */
export const ESCAPE_LOCATION = `location = ${ESCAPE_PATH} { rewrite ^ $http_x_uri; rewrite "^(.*)$" /?$1?; return 302 $http_x_before$args$http_x_after; }`;

const DEFAULT_CACHE_TIMES = [{ statuses: [200, 202, 401], ms: 300_000 }];

/** A service that decides by these must not get them from the client. */
const ORIGINAL_REQUEST = headers({
  'X-Original-URL': `${SCHEME}://${HOST_AND_PORT}${REQUEST_URI}`,
  'X-Original-URI': REQUEST_URI,
  'X-Original-Method': '${request_method}',
  'X-Forwarded-Uri': REQUEST_URI,
  'X-Forwarded-Method': '${request_method}',
  'X-Forwarded-Host': HOST_AND_PORT,
  'X-Forwarded-Proto': SCHEME,
  'X-Scheme': SCHEME,
  'X-Real-IP': '${remote_addr}',
  'X-Forwarded-For': '${remote_addr}',
  'X-Request-ID': '${weir_request_id}',
  Forwarded: '',
  Upgrade: '',
  Connection: '',
});

function subrequest(
  to: ResolvedSubrequest,
  own: readonly Header[],
  parts: SiteParts,
  inherited: Settings,
  ...more: string[]
): string {
  const { url, rewrites, fixedHeaders, options } = to;
  const standard = [...headers({ Host: url.host ?? HOST_AND_PORT }), ...ORIGINAL_REQUEST];
  const request = withoutUnderscored(withHeaders(withHeaders(standard, own), fixedHeaders), parts.globals);
  const query = url.query === undefined ? '' : `?${url.query}`;
  // A route's rewrites work on the decoded path. A path with variables is sent as it is.
  const isRewritten = rewrites.length > 0 && !url.path.includes('${');
  const path = unescape(url.path).replace(/[$?]/g, '');
  return parts.internal(
    directives(
      'client_max_body_size 0;',
      differing(backendSettings(options, { request, hidden: [] }), inherited),
      backendTls(to, parts),
      ...more,
      isRewritten && `rewrite ^ ${quote(`${path}${query}?`)}; ${finalRewrites(rewrites)} break;`,
      pass(to, parts, isRewritten ? '' : url.path + query),
    ),
  );
}

/** `scope` keeps the cached answers of one route from another. */
export function externalAuth(
  target: ResolvedTarget,
  scope: string,
  parts: SiteParts,
  inherited: Settings,
): string {
  const { auth: to, options } = target;
  if (!to || !options.auth) return '';
  const {
    method,
    requestRedirect = REQUEST_URI,
    requestHeaders,
    responseHeaders = [],
    cacheKey,
    cacheTimes = DEFAULT_CACHE_TIMES,
  } = options.auth;
  const standard = [
    ...headers({
      'Content-Length': '',
      'X-Auth-Request-Redirect': requestRedirect,
      'X-Sent-From': 'nginx-ingress-controller',
    }),
    ...certificateHeaders(options),
  ];
  if (cacheKey)
    parts.define(
      `proxy_cache_path ${AUTH_CACHE} levels=1:2 keys_zone=${AUTH_CACHE}:10m max_size=32m inactive=30m use_temp_path=off;`,
    );
  const location = subrequest(
    // Its answer sets cookies as large as the backend's.
    {
      ...to,
      options: {
        ...to.options,
        bufferSize: Math.max(to.options.bufferSize, options.bufferSize),
        buffersResponse: true,
      },
    },
    withHeaders(standard, requestHeaders),
    parts,
    inherited,
    directives(
      'proxy_pass_request_body off;',
      method && `proxy_method ${method};`,
      cacheKey &&
        `proxy_cache ${AUTH_CACHE}; proxy_cache_key ${quote(`${nameFor(scope + JSON.stringify(options.auth))} \${host} ${cacheKey}`)};`,
      ...(cacheKey ? cacheTimes : []).map(
        ({ statuses, ms }) =>
          `${directives('proxy_cache_valid', ...statuses.map(String), `${Math.ceil(ms / 1000)}s`)};`,
      ),
    ),
  );
  return directives(
    `auth_request ${location}; auth_request_set $weir_auth_cookie $upstream_http_set_cookie;`,
    ...responseHeaders.map(
      (name, position) =>
        `auth_request_set $${authVariable(position)} $${headerVariable('upstream_http', name)};`,
    ),
  );
}

function signInAddress({ signIn = '', returnParameter = 'rd' }: ExternalAuth): Template {
  if (new RegExp(`[?&]${RegExp.escape(returnParameter)}=[^&]`).test(signIn)) return signIn;
  return `${signIn}${signIn.includes('?') ? '&' : '?'}${returnParameter}=${SCHEME}://${HOST_AND_PORT}${ESCAPED_URI}`;
}

/** The location that a 401 goes to. `clientSide` are the route's own settings, for its cookie and CORS headers. */
export function signInLocation(
  { auth }: RouteOptions,
  clientSide: string,
  parts: SiteParts,
): string | undefined {
  if (!auth?.signIn) return undefined;
  const [before = '', ...after] = signInAddress(auth).split(ESCAPED_URI);
  if (after.length === 0) return parts.named(directives(clientSide, `return 302 ${quote(before)};`));
  const sent = headers({
    Host: SELF,
    'X-Uri': REQUEST_URI,
    'X-Before': before,
    'X-After': after.join(REQUEST_URI),
    'Content-Length': '',
  });
  return parts.named(
    directives(
      clientSide,
      'proxy_method GET; proxy_pass_request_headers off; proxy_pass_request_body off; proxy_redirect off;',
      // An escaped URI can be three times as long.
      `proxy_buffer_size ${32 * KB}; proxy_buffers 3 ${32 * KB}; proxy_busy_buffers_size ${32 * KB}; proxy_max_temp_file_size 0;`,
      ...sent.map(({ name, value }) => `proxy_set_header ${name} ${quote(value)};`),
      `rewrite ^ ${ESCAPE_PATH}? break; proxy_pass http://${SELF};`,
    ),
  );
}

export function mirror(
  { mirror: to, options }: ResolvedTarget,
  parts: SiteParts,
  inherited: Settings,
): string {
  if (!to?.upstream) return '';
  const { host, sendsBody = true } = options.mirror ?? {};
  const own = headers({ Host: host, 'Content-Length': !sendsBody && '' });
  const location = subrequest(to, own, parts, inherited, `proxy_pass_request_body ${onOff(sendsBody)};`);
  return `mirror ${location}; mirror_request_body ${onOff(sendsBody)};`;
}
