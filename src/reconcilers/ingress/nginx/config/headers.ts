import type { Globals } from '../model/globals.ts';
import { withHeaders } from '../model/layers.ts';
import type { Header, RouteOptions } from '../model/options.ts';
import { HOST_AND_PORT, REQUEST_URI, SCHEME } from '../model/variables.ts';

const UPGRADE_HEADERS = {
  none: ['', ''],
  websocket: ['${weir_upgrade}', '${weir_connection}'],
  any: ['${weir_any_upgrade}', '${weir_any_connection}'],
} as const;

const CORS_METHODS = ['GET', 'PUT', 'POST', 'DELETE', 'PATCH', 'OPTIONS'];
const CORS_HEADERS =
  'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization';
const HSTS = 'Strict-Transport-Security';

/** An entry that is undefined or false is left out. One that is empty removes the client's header. */
export function headers(
  entries: Readonly<Record<string, string | false | undefined>>,
  always?: boolean,
): Header[] {
  return Object.entries(entries).flatMap(([name, value]) =>
    typeof value === 'string' ? { name, value, always } : [],
  );
}

export const authVariable = (position: number): string => `weir_auth_${position}`;

export function certificateHeaders({ clientCertificate }: RouteOptions): Header[] {
  if (!clientCertificate) return [];
  return headers({
    'ssl-client-verify': '${ssl_client_verify}',
    'ssl-client-subject-dn': '${ssl_client_s_dn}',
    'ssl-client-issuer-dn': '${ssl_client_i_dn}',
    'ssl-client-cert': clientCertificate.isPassedOn ? '${ssl_client_escaped_cert}' : '',
  });
}

function forwardedHeaders({ redirectToHttps, hostHeader }: RouteOptions, globals: Globals): Header[] {
  const isCommunity = globals.dialect === 'ingress-nginx';
  const host = isCommunity ? HOST_AND_PORT : '${host}';
  const scheme = redirectToHttps ? 'https' : isCommunity ? SCHEME : '${scheme}';
  return headers({
    Host: hostHeader ?? host,
    'X-Real-IP': '${remote_addr}',
    ...(!globals.omitsForwardedHeaders && {
      'X-Forwarded-For': globals.appendsForwardedFor ? '${proxy_add_x_forwarded_for}' : '${remote_addr}',
      'X-Forwarded-Host': host,
      'X-Forwarded-Port': redirectToHttps ? '443' : '${weir_port}',
      'X-Forwarded-Proto': scheme,
    }),
    ...(isCommunity && {
      'X-Forwarded-Scheme': scheme,
      'X-Scheme': scheme,
      'X-Request-ID': '${weir_request_id}',
      'X-Original-Forwarded-For': '${http_x_forwarded_for}',
      'X-Original-URI': !!globals.sendsOriginalUri && REQUEST_URI,
      Forwarded: !globals.appendsForwardedFor && '',
      // CGI programs take it for HTTP_PROXY.
      Proxy: '',
    }),
  });
}

/** All that a backend gets in place of what the client sent. */
export function requestHeadersOf(options: RouteOptions, globals: Globals): readonly Header[] {
  const { protocol, connectionHeader, forwardedPrefix, basicAuth, auth } = options;
  const [upgrade, connection] = UPGRADE_HEADERS[connectionHeader === 'upgrade' ? 'any' : options.upgrades];
  const standard = [
    ...forwardedHeaders(options, globals),
    ...headers({
      ...(['http', 'https', 'auto'].includes(protocol) && {
        Upgrade: upgrade,
        Connection: connectionHeader && connectionHeader !== 'upgrade' ? connectionHeader : connection,
      }),
      'X-Forwarded-Prefix': !!forwardedPrefix && '${weir_prefix}',
      Authorization: !!basicAuth?.hidesCredentials && '',
    }),
  ];
  const proven = [
    ...certificateHeaders(options),
    ...(auth?.responseHeaders ?? []).map((name, position) => ({
      name,
      value: `\${${authVariable(position)}}`,
    })),
  ];
  return withoutUnderscored(withHeaders(withHeaders(standard, options.requestHeaders), proven), globals);
}

/** Many backends read `X_User` as `X-User`. NGINX drops such headers itself, unless the ConfigMap allows them. */
export function withoutUnderscored(
  all: readonly Header[],
  { allowsUnderscores }: Globals,
): readonly Header[] {
  if (!allowsUnderscores) return all;
  const spellings = (name: string): string[] =>
    name
      .split(/[-_]/)
      .reduce<string[]>(
        (starts, word, position) =>
          position === 0
            ? [word]
            : starts.flatMap((start) => [`${start}-${word}`, `${start}_${word}`]).slice(-32),
        [],
      );
  const names = new Set(all.flatMap(({ name }) => spellings(name.toLowerCase())));
  return withHeaders(
    Array.from(names, (name) => ({ name, value: '' })),
    all,
  );
}

function corsHeaders({ cors }: RouteOptions): Header[] {
  if (!cors) return [];
  const {
    origins = ['*'],
    methods = CORS_METHODS,
    exposedHeaders = [],
    allowsCredentials = true,
    maxAgeSeconds = 1_728_000,
  } = cors;
  return headers(
    {
      'Access-Control-Allow-Origin': '${weir_cors}',
      'Access-Control-Allow-Credentials': allowsCredentials ? 'true' : '',
      'Access-Control-Allow-Methods': methods.join(', '),
      'Access-Control-Allow-Headers': cors.headers?.join(', ') ?? CORS_HEADERS,
      'Access-Control-Expose-Headers': exposedHeaders.length > 0 && exposedHeaders.join(', '),
      'Access-Control-Max-Age': String(maxAgeSeconds),
      Vary: !origins.includes('*') && 'Origin',
    },
    true,
  );
}

/** What is added to each response, and which of the backend's headers are removed from it. */
export function responseHeadersOf(
  options: RouteOptions,
  hasCanaryCookie = false,
): { added: Header[]; hidden: string[] } {
  const { hsts, auth, responseHeaders, hiddenHeaders } = options;
  const replacing = [...headers({ [HSTS]: hsts && '${weir_hsts_if_secure}' }, true), ...corsHeaders(options)];
  const added = [
    ...withHeaders(replacing, responseHeaders),
    ...headers({ 'Set-Cookie': !!auth && '${weir_auth_cookie}' }, auth?.alwaysSetsCookie),
    ...headers({ 'Set-Cookie': hasCanaryCookie && '${weir_canary_cookie}' }, true),
  ];
  const hidden = [...hiddenHeaders, ...replacing.map(({ name }) => name).filter((name) => name !== 'Vary')];
  return { added: added.filter(({ value }) => value), hidden: [...new Set(hidden)] };
}

export function hstsOf({ hstsMaxAgeSeconds, hstsIncludesSubdomains, hstsPreload }: RouteOptions): string {
  return `max-age=${hstsMaxAgeSeconds}${hstsIncludesSubdomains ? '; includeSubDomains' : ''}${hstsPreload ? '; preload' : ''}`;
}
