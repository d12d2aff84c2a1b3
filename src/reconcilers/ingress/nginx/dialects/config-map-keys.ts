import * as z from 'zod';
import { textValue } from '../../../../streams/index.ts';
import type { Dialect } from '../model/defaults.ts';
import { EXTERNAL_AUTH, RANGES, ROUTING, TRANSPORT } from './ingress-nginx.ts';
import { NGINX_ORG_DEFAULTS } from './nginx-org.ts';
import { SHARED } from './shared-names.ts';
import { readHostSnippet, readSnippet, responseIn } from './snippet.ts';
import { entry, guard, guards, pick, reference, sets, type Entry, type Table } from './table.ts';
import { template } from './template.ts';
import * as value from './values.ts';

const ms = (schema: value.Value<number>): value.Value<string> => schema.transform((each) => `${each}ms`);
const onOff = value.boolean.transform((isOn) => (isOn ? 'on' : 'off'));
const positive = textValue.integer(1, 1e9);
const words = (schema: value.Value<string[]>): value.Value<string> =>
  schema.transform((all) => all.join(' '));
const mediaType = value.word.regex(/^(\*|[\w.+-]{1,24}\/[\w.+-]{1,40})$/, 'must be a media type').max(46);
const paths = value.list(value.plainPath);
const patterns = value.list(value.textOrExpression(z.string().regex(/^\P{Cc}{1,200}$/u)), 1000, /,/);

/** A key that is one of NGINX's directives, for all hosts. */
function tunes(
  directive: string,
  schema: value.Value<string | number>,
  block: 'http' | 'events' | 'main' = 'http',
): Entry {
  return entry(
    schema,
    (each) => ({ [`${block}Tuning`]: { [directive]: String(each) } }),
    `NGINX's \`${directive}\`.`,
  );
}

const BOTH: Table = {
  ...guards({
    'ssl-protocols': tunes('ssl_protocols', words(value.tlsProtocols)),
    'ssl-ciphers': tunes('ssl_ciphers', value.ciphers),
  }),
  'error-log-level': sets(
    'errorLogLevel',
    // Lower levels print each request whole, with its credentials.
    textValue
      .choice(['debug', 'info', 'notice', 'warn', 'error', 'crit', 'alert', 'emerg'])
      .transform((level) => level.replace(/^debug|info|notice$/, 'warn')),
    'The least level of an error that is logged, from `warn` up.',
  ),
  'worker-processes': sets(
    'workers',
    value.word
      .transform((text) => (text === 'auto' ? undefined : text))
      .pipe(textValue.integer(1, 256).optional()),
    'How many workers run, unless `--nginx-workers` says. `auto` follows the CPU limit.',
  ),
  'worker-shutdown-timeout': sets(
    'workerShutdownMs',
    value.time,
    'How long old workers may take, unless the flag says.',
  ),
  'worker-cpu-affinity': tunes(
    'worker_cpu_affinity',
    value.word.regex(/^(auto( [01]{1,64})?|[01]{1,64}( [01]{1,64})*)$/, 'must be auto or masks'),
    'main',
  ),
};

const NGINX_ORG_KEYS: Table = {
  ...NGINX_ORG_DEFAULTS,
  ...BOTH,
  http2: sets('http2', value.boolean, 'Serves HTTP/2.'),
  'proxy-protocol': sets('proxyProtocol', value.boolean, 'Expects the PROXY protocol on every connection.'),
  'set-real-ip-from': sets(
    'trustedProxies',
    value.ranges,
    "The proxies that may say what the client's address is.",
  ),
  'real-ip-header': sets(
    'realIpHeader',
    value.headerName.toLowerCase(),
    'The header that has it, or `proxy_protocol`.',
  ),
  'real-ip-recursive': sets('realIpRecursive', value.boolean, 'Passes over trusted proxies in that header.'),
  'disable-forwarded-headers': sets(
    'omitsForwardedHeaders',
    value.boolean,
    'Leaves the `X-Forwarded-*` headers as they came.',
  ),
  'ssl-prefer-server-ciphers': tunes('ssl_prefer_server_ciphers', onOff),
  'ssl-dhparam-file': sets(
    'dhParameters',
    z.string().transform(dhParametersIn).refine(Boolean, 'must be PEM DH parameters'),
    'DH parameters, as PEM.',
  ),
  'keepalive-timeout': sets(
    'clientKeepaliveTimeout',
    value.timeOrZero,
    "How long a client's connection may be idle.",
  ),
  'keepalive-requests': tunes('keepalive_requests', positive),
  'worker-connections': tunes('worker_connections', textValue.integer(256, 1e6), 'events'),
  'worker-rlimit-nofile': tunes('worker_rlimit_nofile', textValue.integer(256, 1e9), 'main'),
  'access-log-off': sets('isLogged', value.negated, 'Turns the access log off. Metrics stay.'),
  'default-server-access-log-off': sets(
    'logsUnknownHosts',
    value.negated,
    'The same for hosts that no Ingress names.',
  ),
  'log-format': sets(
    'logFormat',
    z
      .string()
      .transform((text) => text.replace(/\s*\n\s*/g, ' ').trim())
      .pipe(template('log')),
    'A format in place of the JSON one.',
  ),
  'log-format-escaping': sets('logEscaping', textValue.choice(['default', 'json']), '`default` or `json`.'),
  'default-server-return': sets(
    'unknownHostResponse',
    (text) => responseIn(text.split(/\s+(.*)/s, 2) as [string, ...string[]]),
    'What a host that no Ingress names gets, such as `302 https://example.com`.',
  ),
};

const GLOBAL_AUTH = Object.fromEntries(
  Object.entries(EXTERNAL_AUTH).map(([name, each]) => [
    `global-${name}`,
    guard({ ...each, summary: `\`${name}\` for each Ingress that has no \`auth-url\`.` }),
  ]),
);

const headersFrom = (side: 'request' | 'response'): Entry =>
  guard(
    entry(
      reference,
      (configMap) => ({ headerSources: [{ configMap, side, hasVariables: true }] }),
      `A ConfigMap of ${side} headers, as \`NAMESPACE/NAME\`.`,
    ),
  );

const INGRESS_NGINX_KEYS: Table = {
  ...SHARED,
  ...TRANSPORT,
  ...RANGES,
  ...pick(ROUTING, 'force-ssl-redirect', 'service-upstream', 'custom-http-errors', 'preserve-trailing-slash'),
  ...pick(
    NGINX_ORG_DEFAULTS,
    'hsts',
    'hsts-max-age',
    'hsts-include-subdomains',
    'http-redirect-code',
    'server-tokens',
  ),
  ...BOTH,
  ...GLOBAL_AUTH,
  'hsts-preload': sets('hstsPreload', value.boolean, 'Its `preload`.'),
  'use-http2': sets('http2', value.boolean, 'Serves HTTP/2. The default is true.'),
  ...guards({
    'use-proxy-protocol': sets(
      'proxyProtocol',
      value.boolean,
      "Expects the PROXY protocol, and takes the client's address from it.",
    ),
    'use-forwarded-headers': sets(
      'usesForwardedHeaders',
      value.boolean,
      "Takes the client's address and scheme from a trusted proxy's headers.",
    ),
    'enable-real-ip': sets('usesRealIp', value.boolean, 'Takes only the address from them.'),
    'forwarded-for-header': sets(
      'realIpHeader',
      value.headerName.toLowerCase(),
      'The header that has the address.',
    ),
    'proxy-real-ip-cidr': sets(
      'trustedProxies',
      value.ranges,
      'The trusted proxies. The default is the private ranges, and all for the PROXY protocol.',
    ),
    'block-cidrs': sets('blockedRanges', value.ranges, 'Addresses that get 403 on every host.'),
    'block-user-agents': sets(
      'blockedAgents',
      patterns,
      'The same for user agents: text, or an expression after `~`.',
    ),
    'block-referers': sets('blockedReferrers', patterns, 'The same for referrers.'),
    'no-auth-locations': sets(
      'openPaths',
      paths,
      'Paths whose rules need no password or `auth-url`. The default is the ACME path.',
    ),
    'allow-snippet-annotations': sets(
      'refusesSnippets',
      value.negated,
      '`false` refuses each Ingress with a snippet. By default they are parsed.',
    ),
    'annotation-value-word-blocklist': sets(
      'refusedWords',
      value.list(z.string(), 1000, /,/),
      'Refuses each Ingress with one of these in an annotation.',
    ),
    'global-allowed-response-headers': sets(
      'allowedResponseHeaders',
      value.list(value.headerName.toLowerCase()),
      'The only names that `custom-headers` may set. By default, any.',
    ),
    'location-snippet': entry(readSnippet, (patch) => patch, '[Directives](#snippets) for every path.'),
    'server-snippet': entry(readHostSnippet, (patch) => patch, '[Directives](#snippets) for every host.'),
  }),
  'no-tls-redirect-locations': sets(
    'plainPaths',
    paths,
    'Paths whose rules are not redirected to HTTPS, besides the ACME path.',
  ),
  'compute-full-forwarded-for': sets(
    'appendsForwardedFor',
    value.boolean,
    '`X-Forwarded-For` keeps what came with the request.',
  ),
  'proxy-add-original-uri-header': sets('sendsOriginalUri', value.boolean, 'Sends `X-Original-URI`.'),
  'generate-request-id': sets(
    'omitsRequestId',
    value.negated,
    'Makes an `X-Request-ID` for a request that has none. The default is true.',
  ),
  'enable-underscores-in-headers': sets(
    'allowsUnderscores',
    value.boolean,
    'Passes on request headers with `_` in their names.',
  ),
  'add-headers': headersFrom('response'),
  'proxy-set-headers': headersFrom('request'),
  'hide-headers': NGINX_ORG_DEFAULTS['proxy-hide-headers'],
  'allow-backend-server-header': entry(
    value.boolean,
    (isOn) => ({ passedHeaders: isOn ? ['Server'] : [] }),
    "Keeps the backend's `Server` header.",
  ),
  'retry-non-idempotent': sets('retriesAnyMethod', value.boolean, 'Also repeats a POST that was sent.'),
  'limit-req-status-code': sets(
    'limitStatus',
    value.errorStatus,
    'The status for a request over a rate. The default is 503.',
  ),
  'limit-conn-status-code': sets(
    'connectionLimitStatus',
    value.errorStatus,
    'The same for `limit-connections`.',
  ),
  'upstream-keepalive-connections': NGINX_ORG_DEFAULTS.keepalive,
  'upstream-keepalive-timeout': sets(
    'keepaliveTimeout',
    value.time,
    'How long each may be idle. The default is 4 seconds.',
  ),
  'upstream-keepalive-requests': sets('keepaliveRequests', positive, 'How many requests each may carry.'),
  'keep-alive': sets(
    'clientKeepaliveTimeout',
    value.timeOrZero,
    "How long a client's connection may be idle.",
  ),
  'keep-alive-requests': tunes('keepalive_requests', positive),
  'client-body-timeout': sets('bodyTimeout', value.time, 'How long a client may pause in a request body.'),
  'client-header-timeout': tunes('client_header_timeout', ms(value.time)),
  'client-header-buffer-size': tunes('client_header_buffer_size', value.bufferSize),
  'large-client-header-buffers': tunes(
    'large_client_header_buffers',
    value.buffers.transform(({ count, size }) => `${Math.max(count, 1)} ${size}`),
  ),
  'http2-max-concurrent-streams': tunes('http2_max_concurrent_streams', positive),
  'ssl-ecdh-curve': guard(
    tunes(
      'ssl_ecdh_curve',
      value
        .list(
          textValue.choice([
            'auto',
            'X25519',
            'X448',
            'X25519MLKEM768',
            'prime256v1',
            'secp384r1',
            'secp521r1',
          ]),
          10,
          /:/,
        )
        .transform((all) => all.join(':')),
    ),
  ),
  'ssl-session-tickets': tunes('ssl_session_tickets', onOff),
  'ssl-session-timeout': tunes(
    'ssl_session_timeout',
    value.time.transform((each) => Math.ceil(each / 1000)),
  ),
  'ssl-buffer-size': tunes('ssl_buffer_size', value.bufferSize),
  'ssl-reject-handshake': entry(value.boolean, () => ({}), 'Always so, unless `defaultTlsSecret` is set.'),
  'use-gzip': entry(value.boolean, (isOn) => ({ usesGzip: isOn }), 'Compresses text responses.'),
  'gzip-level': tunes('gzip_comp_level', textValue.integer(1, 9)),
  'gzip-min-length': tunes('gzip_min_length', value.count),
  'gzip-types': tunes('gzip_types', words(value.list(mediaType, 100))),
  'default-type': tunes('default_type', mediaType),
  'max-worker-connections': tunes('worker_connections', textValue.integer(256, 1e6), 'events'),
  'max-worker-open-files': tunes('worker_rlimit_nofile', textValue.integer(256, 1e9), 'main'),
  'enable-multi-accept': tunes('multi_accept', onOff, 'events'),
  'disable-access-log': sets('isLogged', value.negated, 'Turns the access log off. Metrics stay.'),
  'enable-access-log-for-default-backend': sets(
    'logsUnknownHosts',
    value.boolean,
    'Whether hosts that no Ingress names are logged. The default is true.',
  ),
  'log-format-upstream': { ...(NGINX_ORG_KEYS['log-format'] as Entry) },
  'log-format-escape-json': sets(
    'logEscaping',
    value.boolean.transform((isOn) => (isOn ? 'json' : 'default')),
    'Escapes its values as JSON.',
  ),
};

export const CONFIG_MAP_KEYS: Readonly<Record<Dialect, Table>> = {
  'nginx.org': NGINX_ORG_KEYS,
  'ingress-nginx': INGRESS_NGINX_KEYS,
};

function dhParametersIn(text: string): string | undefined {
  return /^-----BEGIN DH PARAMETERS-----\s[A-Za-z0-9+/=\s]{100,4000}\s-----END DH PARAMETERS-----$/.test(text)
    ? `${text}\n`
    : undefined;
}
