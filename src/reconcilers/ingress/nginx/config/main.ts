import type { Globals, Tuning } from '../model/globals.ts';
import { logDirectives } from './access-log.ts';
import { PAGES } from './errors.ts';
import { sharedSettings } from './locations.ts';
import { ingressNames, renderServers } from './servers.ts';
import { NOWHERE, type Line, type Listeners } from './site-parts.ts';
import type { Site } from './site.ts';
import { ESCAPE_LOCATION, SELF } from './subrequests.ts';
import { directives, fileOf, onOff, type ConfigFile } from './syntax.ts';
import { SET_BY_LOCATIONS, variablesFor } from './variables.ts';
import { UPSTREAM_ZONE, type Upstream } from './upstreams.ts';

/** Answers `/` with the number of the configuration that is being served, and `/status` with NGINX's counters. */
export const STATUS_SOCKET = 'serial.sock';
/** Answers the same, but only the workers of one configuration have it. */
export const socketOf = (serial: number): string => `${serial}.sock`;
const DEFAULT_SHUTDOWN_MS = 600_000;
const GZIP_TYPES =
  'text/plain text/css text/javascript application/javascript application/json application/xml application/atom+xml application/rss+xml image/svg+xml';

export interface Platform {
  readonly listeners: Listeners;
  readonly isRoot: boolean;
  /** From flags, which win over the ConfigMap. */
  readonly workers?: number;
  readonly workerShutdownMs?: number;
  readonly defaultWorkers: number;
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
  const byName = new Map<string, Upstream>();
  for (const { upstreams } of [...sites.values(), { upstreams: upcoming }])
    for (const upstream of upstreams) byName.set(upstream.name, upstream);
  return byName;
}

const dhParametersOf = ({ dhParameters }: Globals): ConfigFile[] =>
  dhParameters ? [fileOf(dhParameters, 'dh')] : [];

export function* filesOf({ sites, globals }: ServerConfig): Iterable<ConfigFile> {
  yield* dhParametersOf(globals);
  for (const { files } of sites.values()) yield* files;
}

const tuned = (tuning: Tuning | undefined): string =>
  directives(...Object.entries(tuning ?? {}).map(([directive, value]) => `${directive} ${value};`));

/** The whole of nginx.conf. Every path in it is relative to NGINX's own folder. */
export const renderConfig = (config: ServerConfig, platform: Platform, serial: number): string =>
  `${configLines(config, platform, serial)
    .map(({ text }) => text)
    .join('\n')}\n`;

/** One for each line of the file, so that the line number in an error leads to its source. */
export function configLines(config: ServerConfig, platform: Platform, serial: number): Line[] {
  const { sites, globals } = config;
  const upstreams = [...upstreamsOf(config).values()];
  const definitions = new Map<string, Line>();
  for (const site of sites.values())
    for (const line of site.definitions ?? []) definitions.getOrInsert(line.text, line);
  const lines = [
    // Workers must read the password files, which only Weir's own user can.
    platform.isRoot && 'user root;',
    // The notices say when each worker starts and ends.
    'daemon off; pid nginx.pid; error_log stderr notice; pcre_jit on;',
    `worker_processes ${platform.workers ?? globals.workers ?? platform.defaultWorkers};`,
    `worker_shutdown_timeout ${platform.workerShutdownMs ?? globals.workerShutdownMs ?? DEFAULT_SHUTDOWN_MS}ms;`,
    tuned(globals.mainTuning),
    `events { ${tuned({ worker_connections: '8192', ...globals.eventsTuning })} }`,
    'http {',
    ...['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`),
    `root ${PAGES}; absolute_redirect off; uninitialized_variable_warn off;`,
    ...logDirectives(globals),
    // NGINX looks for the smallest table that fits, which is slow, unless the limit is above 10,000.
    ...['server_names', 'map'].map(
      (table) => `${table}_hash_bucket_size 512; ${table}_hash_max_size ${10_001 + 4 * sites.size};`,
    ),
    'variables_hash_bucket_size 256; variables_hash_max_size 4096; proxy_headers_hash_bucket_size 256;',
    // Without it, a reload closes idle connections just as clients send on them.
    'keepalive_min_timeout 1s;',
    'ssl_session_cache shared:sessions:10m;',
    tuned({
      ssl_protocols: 'TLSv1.2 TLSv1.3',
      ...(globals.usesGzip && {
        gzip: 'on',
        gzip_vary: 'on',
        gzip_proxied: 'any',
        gzip_min_length: '256',
        gzip_types: GZIP_TYPES,
      }),
      ...globals.httpTuning,
    }),
    ...dhParametersOf(globals).map(({ name }) => `ssl_dhparam ${name};`),
    globals.http2 && 'http2 on;',
    globals.allowsUnderscores && 'underscores_in_headers on;',
    ...(globals.trustedProxies ?? []).map((network) => `set_real_ip_from ${network};`),
    `real_ip_header ${globals.realIpHeader ?? 'x-real-ip'}; real_ip_recursive ${onOff(globals.realIpRecursive)};`,
    ...variablesFor(globals),
    ...Object.values(sharedSettings(globals)),
    ...ingressNames(sites),
    ...definitions.values(),
    resolverFor(upstreams, platform),
    `server { listen unix:${STATUS_SOCKET}; listen unix:${socketOf(serial)}; access_log off; add_header_inherit off; ${SET_BY_LOCATIONS.map((name) => `set ${name} "";`).join(' ')}`,
    `location / { return 200 ${serial}; } location /status { stub_status; } ${ESCAPE_LOCATION} }`,
    ...(sites.size > 0 ? renderServers(sites, globals, platform.listeners) : []),
    // This one also gives the zone its size. Memory is used as endpoints fill it.
    `upstream ${NOWHERE} { zone ${UPSTREAM_ZONE} 128m; server unix:${STATUS_SOCKET} down; }`,
    `upstream ${SELF} { server unix:${STATUS_SOCKET} max_fails=0; keepalive 0; }`,
    ...upstreams.map(({ text }) => text),
    '}',
  ];
  return lines
    .filter((line) => !!line)
    .map((line) => (typeof line === 'object' ? line : { text: String(line) }));
}

/** Each family that is on costs a query for every name. */
function resolverFor(upstreams: readonly Upstream[], { resolvers }: Platform): string {
  const families = new Set(upstreams.flatMap(({ servers }) => servers.map(({ family }) => family)));
  const unused = !families.has(6) ? 'ipv6=off' : !families.has(4) && 'ipv4=off';
  return `${directives('resolver', ...resolvers, unused)}; resolver_timeout 5m;`;
}
