import * as z from 'zod';
import { InputError, textValue } from '../../../../streams/index.ts';
import { KB, MAX_SUBSET_SIZE } from '../model/defaults.ts';
import { literal } from '../model/variables.ts';
import { SHARED_ANNOTATIONS } from './shared-names.ts';
import { readAuthSnippet, readHostSnippet, readSnippet } from './snippet.ts';
import { entry, guard, guards, reference, sets, setsIn, type Entry, type Table } from './table.ts';
import { template } from './template.ts';
import * as value from './values.ts';

// The annotations of the community's ingress-nginx, under nginx.ingress.kubernetes.io/.

const PROTOCOLS = {
  HTTP: 'http',
  HTTPS: 'https',
  AUTO_HTTP: 'auto',
  GRPC: 'grpc',
  GRPCS: 'grpcs',
  FCGI: 'fastcgi',
} as const;

const yielding = (yieldsTo: string, each: Entry): Entry => ({ ...each, yieldsTo });
const kilobytes = value.count.transform((count) => count * KB);
const depth = textValue.integer(0, 100);

/** `200 202 10m, 401 5m`. */
const cacheTimes = value.list(
  z
    .string()
    .transform((text) => text.split(/\s+/))
    .transform((words) => ({ statuses: words.slice(0, -1), ms: words.at(-1) ?? '' }))
    .pipe(z.object({ statuses: z.array(textValue.integer(100, 599)), ms: value.time })),
  10,
  /,/,
);

export const ROUTING = {
  'use-regex': entry(
    value.boolean,
    (isOn) => ({ pathRegex: isOn ? 'case_insensitive' : 'none', ordersByLength: isOn || undefined }),
    "This Ingress's paths are regular expressions, in any letter case.",
  ),
  'rewrite-target': entry(
    value.rewriteTarget,
    (rewriteTarget) => ({ rewriteTarget, ordersByLength: true }),
    'The path that the backend gets. `$1` to `$9` are the groups of the rule.',
  ),
  'x-forwarded-prefix': sets('forwardedPrefix', value.rewriteTarget, 'The `X-Forwarded-Prefix` header.'),
  'relative-redirects': sets(
    'hasRelativeRedirects',
    value.boolean,
    'The redirect of `app-root` has no host.',
  ),
  'permanent-redirect': yielding(
    'temporal-redirect',
    entry(
      value.location(),
      (text) => ({ response: { text } }),
      'Redirects every request to this address, with 301.',
    ),
  ),
  'permanent-redirect-code': yielding(
    'temporal-redirect',
    setsIn('response', 'status', value.redirectStatus, 'Another status for it.'),
  ),
  'temporal-redirect': entry(
    value.location(),
    (text) => ({ response: { text, isTemporary: true } }),
    'The same, with 302.',
  ),
  'temporal-redirect-code': yielding(
    'permanent-redirect',
    setsIn('response', 'status', value.redirectStatus, 'Another status for it.'),
  ),
  'force-ssl-redirect': sets(
    'forceSslRedirect',
    value.boolean,
    'Redirects plain HTTP even if the host has no TLS here.',
  ),
  'preserve-trailing-slash': sets(
    'keepsTrailingSlash',
    value.boolean,
    'The redirect to HTTPS keeps a slash at the end.',
  ),
  'from-to-www-redirect': sets(
    'redirectsWww',
    value.boolean,
    'Redirects the host with `www.` to the one without, or the other way.',
  ),
  'server-alias': sets('aliases', value.list(value.hostName, 100), "More names for the first rule's host."),
  'default-backend': sets(
    'errorService',
    reference,
    'The Service for custom errors, and for when a backend has no endpoints.',
  ),
  'custom-http-errors': sets(
    'errorStatuses',
    value.errorStatuses,
    'The statuses that `default-backend` answers in its place.',
  ),
  'disable-proxy-intercept-errors': sets(
    'passesBackendErrors',
    value.boolean,
    "Only NGINX's own errors go there, and not the backend's.",
  ),
  'backend-protocol': sets(
    'protocol',
    textValue
      .choice(Object.keys(PROTOCOLS) as (keyof typeof PROTOCOLS)[])
      .transform((name) => PROTOCOLS[name]),
    '`HTTP`, `HTTPS`, `AUTO_HTTP`, `GRPC`, `GRPCS` or `FCGI`.',
  ),
  'fastcgi-index': setsIn(
    'fastcgi',
    'index',
    textValue.string.regex(/^[\w.-]{1,100}$/, 'must be a file name'),
    'The script for a path that ends in a slash.',
  ),
  'fastcgi-params-configmap': setsIn(
    'fastcgi',
    'parametersFrom',
    reference,
    'A ConfigMap of FastCGI parameters.',
  ),
  'upstream-vhost': sets('hostHeader', template(), 'The `Host` header that the backend gets.'),
  'service-upstream': sets('usesClusterIp', value.boolean, "Sends requests to the Service's cluster IP."),
  'mirror-target': entry(
    value.url,
    (url, { namespace }) => ({ mirror: { url: { ...url, namespace } } }),
    'Sends a copy of each request here.',
  ),
  'mirror-host': setsIn('mirror', 'host', template(), "The copy's `Host` header."),
  'mirror-request-body': setsIn('mirror', 'sendsBody', value.boolean, 'Whether the copy has the body.'),
} satisfies Table;

const CANARIES: Table = {
  canary: setsIn(
    'canary',
    'isOn',
    value.boolean,
    'This Ingress takes some requests of another with the same host and path.',
  ),
  'canary-by-header': setsIn(
    'canary',
    'header',
    value.headerName,
    'A header that chooses, with `always` or `never`.',
  ),
  'canary-by-header-value': setsIn(
    'canary',
    'headerValue',
    z
      .string()
      .transform(literal)
      .pipe(z.string().regex(/^\P{Cc}{1,1000}$/u, 'must be one line')),
    'The value of it that chooses the canary.',
  ),
  'canary-by-header-pattern': yielding(
    'canary-by-header-value',
    setsIn('canary', 'headerPattern', value.expression, 'The same, as an expression.'),
  ),
  'canary-by-cookie': setsIn(
    'canary',
    'cookie',
    value.cookieName,
    'A cookie that chooses, with `always` or `never`.',
  ),
  'canary-weight': setsIn('canary', 'weight', value.count, 'Its share of the other requests.'),
  'canary-weight-total': setsIn(
    'canary',
    'totalWeight',
    textValue.integer(1, 1_000_000),
    'What the share is out of. The default is 100.',
  ),
  'affinity-canary-behavior': setsIn(
    'canary',
    'ignoresAffinity',
    textValue.choice(['sticky', 'legacy']).transform((mode) => mode === 'legacy'),
    'With `sticky`, the default, a client with an affinity cookie stays where it first went.',
  ),
};

export const EXTERNAL_AUTH = {
  'auth-url': guard(
    entry(
      value.url,
      (url, { namespace }) => ({ auth: { url: { ...url, namespace } } }),
      'Asks this address about each request, and lets it pass on a 2xx.',
    ),
  ),
  'auth-method': setsIn(
    'auth',
    'method',
    textValue.choice(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS']),
    'The method to ask with.',
  ),
  'auth-signin': setsIn('auth', 'signIn', value.location('signIn'), 'Where a 401 redirects to.'),
  'auth-signin-redirect-param': setsIn(
    'auth',
    'returnParameter',
    value.cookieName,
    'The parameter that holds the address to return to. The default is `rd`.',
  ),
  'auth-response-headers': setsIn(
    'auth',
    'responseHeaders',
    value.list(value.settableHeader, 32),
    'Headers of its answer that the backend gets. A client cannot send them.',
  ),
  'auth-request-redirect': setsIn(
    'auth',
    'requestRedirect',
    template(),
    'Its `X-Auth-Request-Redirect` header.',
  ),
  'auth-snippet': guard(
    entry(readAuthSnippet, (patch) => patch, 'More headers to ask with, as `proxy_set_header` lines.'),
  ),
  'auth-always-set-cookie': setsIn(
    'auth',
    'alwaysSetsCookie',
    value.boolean,
    'Its cookie reaches the client even if the backend answers with an error.',
  ),
  'auth-cache-key': setsIn('auth', 'cacheKey', template('key'), 'Keeps its answers under this key.'),
  'auth-cache-duration': setsIn(
    'auth',
    'cacheTimes',
    cacheTimes,
    'For how long. The default is `200 202 401 5m`.',
  ),
} satisfies Table;

export const RANGES = {
  'whitelist-source-range': guard(sets('allow', value.ranges, 'The only addresses that are let in.')),
  'denylist-source-range': guard(sets('deny', value.ranges, 'Addresses that are kept out.')),
} satisfies Table;

const GUARDS: Table = {
  ...RANGES,
  'allowlist-source-range': {
    ...RANGES['whitelist-source-range'],
    summary: 'Another name for `whitelist-source-range`.',
  },
  ...guards({
    'auth-type': entry(
      value.word,
      (type) => {
        if (type !== 'basic')
          throw new InputError(
            'must be basic. Stock NGINX has no digest authentication: use basic over TLS, or auth-url',
          );
        return { basicAuth: { hidesCredentials: true } };
      },
      '`basic`.',
    ),
    'auth-secret': entry(
      reference,
      (secret) => ({ basicAuth: { secret, hidesCredentials: true } }),
      'The Secret with the users. A bad one lets nobody in.',
    ),
    'auth-secret-type': setsIn(
      'basicAuth',
      'format',
      textValue.choice(['auth-file', 'auth-map']),
      '`auth-file` has an htpasswd under `auth`, and `auth-map` a key for each user.',
    ),
  }),
  'auth-realm': setsIn('basicAuth', 'realm', value.realm, 'What the browser shows.'),
  ...EXTERNAL_AUTH,
  'auth-proxy-set-headers': guard(
    setsIn('auth', 'headersFrom', reference, 'A ConfigMap of more headers to ask with.'),
  ),
  'auth-keepalive': setsIn(
    'auth',
    'keepalive',
    textValue.integer(0, 1000),
    'How many idle connections to keep to it.',
  ),
  'auth-keepalive-requests': setsIn(
    'auth',
    'keepaliveRequests',
    textValue.integer(1, 1e9),
    'How many requests each may carry.',
  ),
  'auth-keepalive-timeout': setsIn('auth', 'keepaliveTimeout', value.time, 'How long each may be idle.'),
  'enable-global-auth': sets(
    'skipsGlobalAuth',
    value.negated,
    "`false` turns off the ConfigMap's `global-auth-url` here.",
  ),
  ...guards({
    satisfy: sets(
      'satisfy',
      textValue.choice(['all', 'any']),
      'With `any`, one of address, password and `auth-url` is enough.',
    ),
    'auth-tls-secret': setsIn(
      'clientCertificate',
      'secret',
      reference,
      "A Secret whose `ca.crt`, and `ca.crl` if it has one, check clients' certificates on the whole host.",
    ),
    'auth-tls-verify-client': setsIn(
      'clientCertificate',
      'mode',
      textValue.choice(['on', 'off', 'optional', 'optional_no_ca']),
      '`on`, `off`, `optional` or `optional_no_ca`.',
    ),
    'auth-tls-verify-depth': setsIn(
      'clientCertificate',
      'depth',
      depth,
      'How many intermediates a chain may have.',
    ),
    'auth-tls-match-cn': setsIn(
      'clientCertificate',
      'subject',
      value.expression,
      'An expression that the subject must match, such as `CN=(a|b)`.',
    ),
  }),
  'auth-tls-error-page': setsIn(
    'clientCertificate',
    'errorPage',
    value.location(),
    'Where a client without a good certificate is sent.',
  ),
  'auth-tls-pass-certificate-to-upstream': setsIn(
    'clientCertificate',
    'isPassedOn',
    value.boolean,
    'Sends it in `ssl-client-cert`.',
  ),
  'proxy-ssl-secret': setsIn(
    'backendTls',
    'secret',
    reference,
    'A Secret with `ca.crt` for the backend, and `tls.crt` and `tls.key` to show it.',
  ),
  'proxy-ssl-verify': setsIn('backendTls', 'verifies', value.boolean, "Checks the backend's certificate."),
  'proxy-ssl-verify-depth': setsIn(
    'backendTls',
    'depth',
    depth,
    'How many intermediates its chain may have.',
  ),
  'proxy-ssl-name': setsIn(
    'backendTls',
    'name',
    value.name,
    'The name that it must have. The default is `SERVICE.NAMESPACE.svc`.',
  ),
  'proxy-ssl-server-name': setsIn('backendTls', 'sendsName', value.boolean, 'Sends that name as SNI.'),
  'proxy-ssl-ciphers': setsIn('backendTls', 'ciphers', value.ciphers, 'The ciphers to offer the backend.'),
  'proxy-ssl-protocols': setsIn(
    'backendTls',
    'protocols',
    value.tlsProtocols,
    'The versions of TLS to offer it.',
  ),
  'limit-rps': setsIn(
    'rateLimit',
    'perSecond',
    value.count,
    'Requests a second from one address, on each replica.',
  ),
  'limit-rpm': setsIn('rateLimit', 'perMinute', value.count, 'The same, a minute.'),
  'limit-burst-multiplier': setsIn(
    'rateLimit',
    'burstMultiplier',
    textValue.integer(0, 1000),
    'How many times the limit may come at once. The default is 5.',
  ),
  'limit-connections': setsIn(
    'rateLimit',
    'connections',
    textValue.integer(0, 65_535),
    'Requests in progress from one address.',
  ),
  'limit-whitelist': setsIn('rateLimit', 'exempt', value.ranges, 'Addresses that have no limit.'),
  'limit-allowlist': setsIn('rateLimit', 'exempt', value.ranges, 'Another name for it.'),
  'enable-cors': setsIn(
    'cors',
    'isOn',
    value.boolean,
    'Answers preflight requests, and adds the CORS headers.',
  ),
  'cors-allow-origin': setsIn(
    'cors',
    'origins',
    value.origins,
    'Origins, where `*.` stands for one label. The default is `*`.',
  ),
  'cors-allow-methods': setsIn('cors', 'methods', value.corsWords, '`Access-Control-Allow-Methods`.'),
  'cors-allow-headers': setsIn('cors', 'headers', value.corsWords, '`Access-Control-Allow-Headers`.'),
  'cors-expose-headers': setsIn(
    'cors',
    'exposedHeaders',
    value.corsWords,
    '`Access-Control-Expose-Headers`.',
  ),
  'cors-allow-credentials': setsIn(
    'cors',
    'allowsCredentials',
    value.boolean,
    '`Access-Control-Allow-Credentials`. The default is true.',
  ),
  'cors-max-age': setsIn('cors', 'maxAgeSeconds', value.seconds, '`Access-Control-Max-Age`.'),
};

const SESSIONS: Table = {
  affinity: setsIn(
    'affinity',
    'isOn',
    textValue.choice(['cookie']).transform(Boolean),
    '`cookie` keeps a client on one endpoint.',
  ),
  'affinity-mode': entry(
    textValue.choice(['balanced', 'persistent']),
    (mode, { note }) => {
      if (mode === 'balanced') note('sessions stay where they are when pods are added');
      return {};
    },
    'Always `persistent`: a session moves only when its endpoint goes.',
  ),
  'session-cookie-name': setsIn('affinity', 'name', value.cookieName, 'The default is `INGRESSCOOKIE`.'),
  'session-cookie-path': setsIn(
    'affinity',
    'path',
    value.plainPath,
    "The default is the rule's path, or `/` for an expression.",
  ),
  'session-cookie-domain': setsIn('affinity', 'domain', value.cookieDomain, "The cookie's `Domain`."),
  'session-cookie-max-age': setsIn('affinity', 'maxAge', value.cookieAge, 'Its lifetime in seconds.'),
  'session-cookie-expires': yielding(
    'session-cookie-max-age',
    setsIn('affinity', 'maxAge', value.cookieAge, 'The same.'),
  ),
  'session-cookie-samesite': setsIn(
    'affinity',
    'sameSite',
    textValue.choice(['none', 'lax', 'strict']),
    'Its `SameSite`.',
  ),
  'session-cookie-conditional-samesite-none': setsIn(
    'affinity',
    'sparesOldBrowsers',
    value.boolean,
    'Leaves `SameSite=None` out for browsers that mishandle it.',
  ),
  'session-cookie-secure': setsIn(
    'affinity',
    'isSecure',
    value.boolean,
    'Its `Secure`. The default is true on a host that redirects to HTTPS.',
  ),
  'upstream-hash-by-subset': sets(
    'hashesToSubset',
    value.boolean,
    'Spreads each key of `upstream-hash-by` over a few endpoints.',
  ),
  'upstream-hash-by-subset-size': sets(
    'subsetSize',
    textValue.integer(1, MAX_SUBSET_SIZE),
    'Over at most how many. The default is 3.',
  ),
  'upstream-hash-by': entry(
    template('key'),
    (hashKey) => ({ balancing: 'hash', hashKey }),
    'Chooses the endpoint by a consistent hash of this, such as `$request_uri`.',
  ),
};

/** These are ConfigMap keys too. */
export const TRANSPORT = {
  'load-balance': yielding(
    'upstream-hash-by',
    sets(
      'balancing',
      textValue
        .choice(['round_robin', 'ewma'])
        .transform((name) => (name === 'ewma' ? 'random two least_conn' : name)),
      '`round_robin`, or `ewma`, which takes the less busy of two endpoints.',
    ),
  ),
  'proxy-body-size': sets('maxBodySize', value.size, 'The largest request body. `0` is no limit.'),
  'proxy-request-buffering': sets(
    'buffersRequest',
    value.boolean,
    'Whether a request body is read whole before it is sent on.',
  ),
  'proxy-buffers-number': sets(
    'bufferCount',
    textValue.integer(1, 4096),
    "How many buffers hold a response's body.",
  ),
  'proxy-http-version': sets(
    'httpVersion',
    textValue.choice(['1.0', '1.1']),
    '`1.0` or `1.1`, towards the backend.',
  ),
  'proxy-cookie-domain': sets(
    'cookieDomain',
    value.replacement,
    "Changes the `Domain` of the backend's cookies: `FROM TO`.",
  ),
  'proxy-cookie-path': sets('cookiePath', value.replacement, 'Changes their `Path`: `FROM TO`.'),
  'limit-rate': sets(
    'bytesPerSecond',
    kilobytes,
    'Kilobytes a second for each response. It needs `proxy-buffering`.',
  ),
  'limit-rate-after': sets(
    'bytesAtFullSpeed',
    kilobytes,
    'Kilobytes that are sent before that limit starts.',
  ),
} satisfies Table;

const HEADERS_AND_SNIPPETS: Table = {
  'connection-proxy-header': sets(
    'connectionHeader',
    textValue.choice(['keep-alive', 'close', 'upgrade']),
    'The `Connection` header that the backend gets.',
  ),
  'custom-headers': entry(
    reference,
    (configMap) => ({ headerSources: [{ configMap, side: 'response', hasVariables: false }] }),
    'A ConfigMap of response headers.',
  ),
  'enable-access-log': sets(
    'isLogged',
    value.boolean,
    '`false` keeps its requests out of the access log. Metrics still count them.',
  ),
  'configuration-snippet': guard(
    entry(readSnippet, (patch) => patch, "[Directives](#snippets) for this Ingress's paths."),
  ),
  'server-snippet': guard(
    entry(
      readHostSnippet,
      (patch) => patch,
      '[Directives](#snippets) for every path that its namespace has on the host.',
    ),
  ),
};

export const INGRESS_NGINX_SECTIONS: Readonly<Record<string, Table>> = {
  Routing: ROUTING,
  Canaries: CANARIES,
  Guards: GUARDS,
  Sessions: SESSIONS,
  'Transport and headers': { ...SHARED_ANNOTATIONS, ...TRANSPORT, ...HEADERS_AND_SNIPPETS },
};
