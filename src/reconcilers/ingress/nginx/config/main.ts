import type { Globals } from '../plan/globals.ts';
import { ANY_HOST } from '../plan/parse-ingress.ts';
import { forwardedHeaders, HEADER_VARIABLES } from './headers.ts';
import type { Listeners, Site } from './site.ts';
import { directives } from './syntax.ts';

/** Answers with the number of the configuration that is being served. */
export const SERIAL_SOCKET = 'serial.sock';

export interface Platform {
  readonly listeners: Listeners;
  /** 1.22.1 is 1_022_001. */
  readonly version: number;
  readonly isRoot: boolean;
}

/** The whole of nginx.conf. Every path in it is relative to NGINX's own folder. */
export function renderConfig(
  sites: ReadonlyMap<string, Site>,
  globals: Globals,
  { listeners, version, isRoot }: Platform,
  serial: number,
): string {
  const hasHttp2Directive = version >= 1_025_001;
  const listen = (address: string, ...options: (string | false)[]): string =>
    `${directives('listen', address, 'default_server', globals['proxy-protocol'] && 'proxy_protocol', ...options)};`;
  const header = globals['real-ip-header'];

  const lines = [
    // Workers must read the password files, which only Weir's own user can.
    isRoot && 'user root;',
    'daemon off; pid nginx.pid; error_log stderr error; worker_processes auto; pcre_jit on;',
    'events { worker_connections 4096; }',
    'http {',
    ...['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`),
    'access_log off; server_tokens off; absolute_redirect off; uninitialized_variable_warn off;',
    // NGINX looks for the smallest table that fits, which is slow, unless the limit is above 10,000.
    `server_names_hash_bucket_size 512; server_names_hash_max_size ${10_001 + 4 * sites.size};`,
    'variables_hash_bucket_size 128;',
    // Without it, a reload closes idle connections just as clients send on them.
    version >= 1_027_004 && 'keepalive_min_timeout 1s;',
    'ssl_protocols TLSv1.2 TLSv1.3; ssl_session_cache shared:sessions:10m;',
    globals.http2 && hasHttp2Directive && 'http2 on;',
    ...globals['set-real-ip-from'].map((network) => `set_real_ip_from ${network};`),
    `real_ip_header ${header}; real_ip_recursive ${globals['real-ip-recursive'] ? 'on' : 'off'};`,
    ...HEADER_VARIABLES,
    'proxy_http_version 1.1; proxy_redirect off;',
    forwardedHeaders({ module: 'proxy', isBehindTls: false, passesWebSockets: true }),
    // NGINX rejects a variable that is never set, as $weir_hsts would be if no host used HSTS.
    `server { listen unix:${SERIAL_SOCKET}; set $weir_hsts ""; return 200 ${serial}; }`,
    'server {',
    ...listeners.http.map((address) => listen(address)),
    ...listeners.https.map((address) =>
      listen(address, 'ssl', globals.http2 && !hasHttp2Directive && 'http2'),
    ),
    ...(sites.get(ANY_HOST)?.lines.map(({ text }) => text) ?? []),
  ];
  const upstreams = new Set<string>();
  for (const [host, site] of sites) {
    if (host !== ANY_HOST) for (const { text } of site.lines) lines.push(text);
    for (const upstream of site.upstreams) upstreams.add(upstream);
  }
  return [...lines.filter(Boolean), ...upstreams, '}\n'].join('\n');
}
