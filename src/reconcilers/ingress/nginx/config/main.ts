import { DEFAULT_OPTIONS } from '../plan/annotations.ts';
import type { Globals } from '../plan/globals.ts';
import { ANY_HOST } from '../plan/parse-ingress.ts';
import { LOG_DIRECTIVES } from './access-log.ts';
import { forwardedHeaders, HEADER_VARIABLES } from './headers.ts';
import { NO_CERTIFICATE, serverName, type Listeners, type Site } from './site.ts';
import { directives } from './syntax.ts';
import { UPSTREAM_ZONE, type Upstream } from './upstreams.ts';

/** Answers `/` with the number of the configuration that is being served, and `/status` with NGINX's counters. */
export const STATUS_SOCKET = 'serial.sock';
const MAX_TRIES = 5;

export interface Platform {
  readonly listeners: Listeners;
  readonly isRoot: boolean;
  readonly workers: number;
  readonly workerShutdownMs: number;
  /** Where Weir's resolver listens. */
  readonly resolvers: readonly string[];
}

export interface ServerConfig<S extends Site = Site> {
  readonly sites: ReadonlyMap<string, S>;
  readonly globals: Globals;
  /** No route has these yet. They are loaded so that NGINX has their addresses by the time that one does. */
  readonly upcoming?: readonly Upstream[];
}

export function upstreamsOf({ sites, upcoming = [] }: ServerConfig): Map<string, Upstream> {
  const all = [...sites.values().flatMap(({ upstreams }) => upstreams), ...upcoming];
  return new Map(all.map((upstream) => [upstream.name, upstream]));
}

/** The whole of nginx.conf. Every path in it is relative to NGINX's own folder. */
export function renderConfig(config: ServerConfig, platform: Platform, serial: number): string {
  const { sites, globals } = config;
  const upstreams = [...upstreamsOf(config).values()];
  const lines = [
    // Workers must read the password files, which only Weir's own user can.
    platform.isRoot && 'user root;',
    // The notices say when each worker starts and ends.
    'daemon off; pid nginx.pid; error_log stderr notice; pcre_jit on;',
    `worker_processes ${platform.workers}; worker_shutdown_timeout ${platform.workerShutdownMs}ms;`,
    'events { worker_connections 8192; }',
    'http {',
    ...['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`),
    'server_tokens off; absolute_redirect off; uninitialized_variable_warn off;',
    ...LOG_DIRECTIVES,
    // NGINX looks for the smallest table that fits, which is slow, unless the limit is above 10,000.
    `server_names_hash_bucket_size 512; server_names_hash_max_size ${10_001 + 4 * sites.size};`,
    'variables_hash_bucket_size 128;',
    // Without it, a reload closes idle connections just as clients send on them.
    'keepalive_min_timeout 1s;',
    'ssl_protocols TLSv1.2 TLSv1.3; ssl_session_cache shared:sessions:10m;',
    globals.http2 && 'http2 on;',
    ...globals['set-real-ip-from'].map((network) => `set_real_ip_from ${network};`),
    `real_ip_header ${globals['real-ip-header']}; real_ip_recursive ${globals['real-ip-recursive'] ? 'on' : 'off'};`,
    ...HEADER_VARIABLES,
    'proxy_http_version 1.1; proxy_redirect off;',
    // NGINX does not try again once it has sent a request that is not idempotent.
    ...['proxy', 'grpc'].map(
      (module) =>
        `${module}_connect_timeout ${DEFAULT_OPTIONS['proxy-connect-timeout']}ms; ${module}_next_upstream_tries ${MAX_TRIES};`,
    ),
    forwardedHeaders({ module: 'proxy', isBehindTls: false, upgrades: 'websocket' }),
    // With no address to try, NGINX gives the upstream's name, which has no port.
    'map $upstream_addr $weir_no_endpoint { default 1; ~: 0; }',
    resolverFor(upstreams, platform),
    // NGINX rejects a variable that is never set, as these would be if no host used them.
    `server { listen unix:${STATUS_SOCKET}; access_log off; set $weir_hsts ""; set $weir_route "";`,
    `location / { return 200 ${serial}; } location /status { stub_status; } }`,
    ...(sites.size > 0 ? servers(config, platform.listeners) : []),
    // This one only gives the zone its size. Memory is used as endpoints fill it.
    `upstream zone_size { zone ${UPSTREAM_ZONE} 128m; server unix:${STATUS_SOCKET} down; }`,
    ...upstreams.map(({ text }) => text),
  ];
  return [...lines.filter(Boolean), '}\n'].join('\n');
}

/** Each family that is on costs a query for every name. */
function resolverFor(upstreams: readonly Upstream[], { resolvers }: Platform): string {
  const families = new Set(upstreams.flatMap(({ servers }) => servers.map(({ family }) => family)));
  const unused = !families.has(6) ? 'ipv6=off' : !families.has(4) && 'ipv4=off';
  return `${directives('resolver', ...resolvers, unused)}; resolver_timeout 5m;`;
}

/** Every host is named on every listener, or its requests would go to a wildcard or to the default server. */
function* servers({ sites, globals }: ServerConfig, { http, https }: Listeners): Iterable<string> {
  const listen = (addresses: readonly string[], ...options: (string | false)[]): string =>
    directives(...addresses.map((address) => `${directives('listen', address, ...options)};`));
  const options = ['default_server', globals['proxy-protocol'] && 'proxy_protocol'] as const;
  const fallback = sites.get(ANY_HOST);
  yield `server { ${listen(http, ...options)} ${listen(https, ...options, 'ssl')}`;
  for (const { text } of fallback?.lines ?? []) yield text;

  const [plainOnly, closed]: [string[], string[]] = [[], []];
  for (const [host, { lines, hasTls }] of sites) {
    if (host === ANY_HOST) continue;
    if (lines.length === 0) {
      // A wildcard is an expression, which is what a namespace over its limits must not add.
      if (!host.startsWith('*')) closed.push(host);
      continue;
    }
    for (const [position, { text }] of lines.entries()) {
      yield text;
      if (position === 0 && !hasTls && fallback?.hasTls) yield listen(https);
    }
    if (!hasTls && !fallback?.hasTls) plainOnly.push(host);
  }

  // These share a server, because each that refuses handshakes costs a TLS context in every reload.
  const refusing = (hosts: string[], addresses: readonly string[], status: number): string[] =>
    hosts.length === 0
      ? []
      : [
          `server { ${listen(addresses)} ${NO_CERTIFICATE} return ${status};`,
          ...hosts.map((host) => `server_name ${serverName(host)};`),
          '}',
        ];
  yield* refusing(plainOnly, https, 421);
  yield* refusing(closed, [...http, ...https], 503);
}
