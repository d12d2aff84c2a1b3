import { nameFromKey } from '../../../../streams/index.ts';
import { MB } from '../model/defaults.ts';
import type { Header, Replacement, RouteOptions } from '../model/options.ts';
import { headerVariable } from '../model/variables.ts';
import { accessLog } from './access-log.ts';
import type { ResolvedBackend } from './resolved.ts';
import type { SiteParts } from './site-parts.ts';
import { directives, onOff, quote, textOrRegex } from './syntax.ts';

// How a request travels. The `http` block has the ConfigMap's settings, and a location only those that differ,
// because each directive that is left out makes a reload faster.

type Module = 'proxy' | 'grpc' | 'fastcgi';

const MAX_BUFFERS_BYTES = 16 * MB;

export interface Headers {
  readonly request: readonly Header[];
  readonly added: readonly Header[];
  readonly hidden: readonly string[];
}

export const moduleOf = ({ protocol }: RouteOptions): Module =>
  protocol === 'fastcgi' ? protocol : protocol.startsWith('grpc') ? 'grpc' : 'proxy';

/** By name. Directives that NGINX inherits together are one setting, which is empty if there are none. */
export type Settings = Readonly<Record<string, string>>;

/** How a location drops the ones that it would inherit. NGINX hides X-Pad in any case. */
const UNSET: Settings = { added: 'add_header_inherit off;', 'proxy hidden': 'proxy_hide_header X-Pad;' };

export function differing(settings: Settings, inherited: Settings): string {
  const own = Object.entries(settings).filter(([name, text]) => text !== (inherited[name] ?? ''));
  return directives(...own.map(([name, text]) => text || UNSET[name]));
}

/** Those between the client and NGINX. */
export function clientSettings(options: RouteOptions, { added }: Pick<Headers, 'added'>): Settings {
  return {
    body: `client_max_body_size ${options.maxBodySize};`,
    bodyBuffer: `client_body_buffer_size ${options.bodyBufferSize};`,
    timeouts: `client_body_timeout ${options.bodyTimeout}ms; send_timeout ${options.clientSendTimeout}ms; keepalive_timeout ${options.clientKeepaliveTimeout}ms;`,
    rate: `limit_rate ${options.bytesPerSecond}; limit_rate_after ${options.bytesAtFullSpeed};`,
    version: `server_tokens ${onOff(options.showsVersion)};`,
    log: accessLog(options.isLogged),
    added: directives(
      ...added.map(
        ({ name, value, always }) => `add_header ${quote(name)} ${quote(value)}${always ? ' always' : ''};`,
      ),
    ),
  };
}

/** Those between NGINX and the backend. */
export function backendSettings(
  options: RouteOptions,
  { request, hidden }: Omit<Headers, 'added'>,
  module = moduleOf(options),
): Settings {
  const { retryOn, retriesAnyMethod, redirectRewrite, cookieDomain, cookiePath } = options;
  const each = (directive: string, names: readonly string[]): string =>
    directives(...names.map((name) => `${module}_${directive} ${quote(name)};`));
  const replace = (directive: string, { from, to }: Replacement = {}): string =>
    `proxy_${directive} ${from && to !== undefined ? `${textOrRegex(from)} ${quote(to)}` : 'off'};`;
  // NGINX does not try again once it has sent a request that is not idempotent.
  const conditions = new Set([...retryOn, ...(retriesAnyMethod ? ['non_idempotent'] : [])]);
  if (module === 'fastcgi') for (const unknown of ['http_502', 'http_504']) conditions.delete(unknown);
  const settings: Settings = {
    connect: `${module}_connect_timeout ${options.connectTimeout}ms;`,
    read: `${module}_read_timeout ${options.readTimeout}ms;`,
    send: `${module}_send_timeout ${options.sendTimeout}ms;`,
    retry: `${module}_next_upstream ${[...conditions].join(' ') || 'off'}; ${module}_next_upstream_timeout ${options.retryTimeout}ms; ${module}_next_upstream_tries ${options.tries};`,
    hidden: each('hide_header', hidden),
    passed: each('pass_header', options.passedHeaders),
    request: directives(...request.map((header) => requestHeader(module, header))),
    buffers: module === 'grpc' ? `grpc_buffer_size ${options.bufferSize};` : buffers(module, options),
    ...(module !== 'grpc' && {
      buffering: `${module}_buffering ${onOff(options.buffersResponse)}; ${module}_request_buffering ${onOff(options.buffersRequest)};`,
    }),
    ...(module === 'proxy' && {
      version: `proxy_http_version ${options.httpVersion};`,
      redirect: replace('redirect', redirectRewrite),
      cookieDomain: replace('cookie_domain', cookieDomain),
      cookiePath: replace('cookie_path', cookiePath),
    }),
  };
  return Object.fromEntries(Object.entries(settings).map(([name, text]) => [`${module} ${name}`, text]));
}

function requestHeader(module: Module, { name, value }: Header): string {
  if (module !== 'fastcgi') return `${module}_set_header ${quote(name)} ${quote(value)};`;
  return `fastcgi_param ${quote(headerVariable('http', name).toUpperCase())} ${quote(value)} if_not_empty;`;
}

/** NGINX rejects sizes that do not fit each other, so each is moved to the nearest that does. */
function buffers(module: Module, options: RouteOptions): string {
  const { bufferSize: first, bodyBuffersSize: size = first, maxTempFileSize } = options;
  const largest = Math.max(first, size);
  const busy = Math.min(Math.max(options.busyBuffersSize ?? 2 * largest, largest), MAX_BUFFERS_BYTES);
  const count = Math.max(
    Math.min(options.bufferCount, Math.floor(MAX_BUFFERS_BYTES / size)),
    Math.ceil(busy / size) + 1,
  );
  return directives(
    `${module}_buffer_size ${first}; ${module}_buffers ${count} ${size}; ${module}_busy_buffers_size ${busy};`,
    `${module}_max_temp_file_size ${maxTempFileSize && Math.max(maxTempFileSize, largest)};`,
  );
}

export function backendTls(
  { service, options, trust, clientCertificate }: ResolvedBackend,
  parts: SiteParts,
): string {
  if (!options.backendTls || !['https', 'grpcs', 'auto'].includes(options.protocol)) return '';
  const { verifies, depth = 1, sendsName, ciphers, protocols, reusesSessions } = options.backendTls;
  const { namespace, name } = nameFromKey(service);
  const ssl = `${moduleOf(options)}_ssl`;
  const certificate = clientCertificate && parts.file(clientCertificate);
  return directives(
    `${ssl}_name ${quote(options.backendTls.name ?? `${name}.${namespace}.svc`)}; ${ssl}_server_name ${onOff(sendsName)};`,
    verifies &&
      trust &&
      `${ssl}_verify on; ${ssl}_verify_depth ${depth}; ${ssl}_trusted_certificate ${parts.file(trust.authorities)};`,
    verifies && trust?.revocations && `${ssl}_crl ${parts.file(trust.revocations)};`,
    certificate && `${ssl}_certificate ${certificate}; ${ssl}_certificate_key ${certificate};`,
    ciphers && `${ssl}_ciphers ${quote(ciphers)};`,
    protocols && `${ssl}_protocols ${protocols.join(' ')};`,
    reusesSessions === false && `${ssl}_session_reuse off;`,
  );
}

/** `uri` replaces the request's own. */
export function pass(backend: ResolvedBackend, parts: SiteParts, uri = ''): string {
  const { protocol } = backend.options;
  const scheme = { fastcgi: '', auto: '${scheme}://' }[protocol as string] ?? `${protocol}://`;
  return `${moduleOf(backend.options)}_pass ${quote(`${scheme}${parts.upstream(backend)}${uri}`)};`;
}
