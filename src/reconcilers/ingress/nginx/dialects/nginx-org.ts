import * as z from 'zod';
import { InputError, parse, textValue } from '../../../../streams/index.ts';
import { namespacesOrAll } from '../../groups/index.ts';
import { KB, MB } from '../model/defaults.ts';
import type { Affinity, Header } from '../model/options.ts';
import { headerVariable, literal } from '../model/variables.ts';
import { SHARED, SHARED_ANNOTATIONS } from './shared-names.ts';
import { readHostSnippet, readSnippet } from './snippet.ts';
import { entry, guard, reference, sets, setsIn, type Patch, type Table } from './table.ts';
import { template } from './template.ts';
import * as value from './values.ts';

// The annotations of F5's NGINX Ingress Controller, under nginx.org/.

const KEY = template('key');
const TEXT = template();
const services = value.list(value.name);
const headerNames = value.list(value.headerName, 100);

function lbMethod(written: string): Patch {
  const text = written.split(/\s+/).join(' ');
  if (/^(round_robin|least_conn|random( two( least_conn)?)?)$/i.test(text))
    return { balancing: text.toLowerCase() };
  // NGINX's other hashes go by the order in which it learnt of the addresses, on which replicas would disagree.
  const key = /^ip_hash$/i.test(text) ? '$remote_addr' : /^hash (\S+)( consistent)?$/i.exec(text)?.[1];
  const hashKey = key && KEY.safeParse(key).data;
  if (hashKey) return { balancing: 'hash', hashKey };
  throw new InputError(
    'must be round_robin, least_conn, ip_hash, random [two [least_conn]] or hash $VARIABLE [consistent]',
  );
}

/** `serviceName=a ...;serviceName=b ...`, by Service. */
function byService<T>(
  example: string,
  read: (rest: string) => T | undefined,
): (text: string) => Map<string, T> {
  return (text) =>
    new Map(
      parse(value.list(z.string(), 1000, /;/), text).map((item) => {
        const [, service = '', rest] = /^serviceName=(\S+)\s+(.+)$/is.exec(item) ?? [];
        const result = rest && read(rest);
        if (!result) throw new InputError(`must look like "serviceName=tea ${example};serviceName=..."`);
        return [parse(value.name, service), result];
      }),
    );
}

const cookieSchema = z.strictObject({
  expires: value.word
    .transform((text) => (text === 'max' ? '400d' : text))
    .pipe(value.cookieAge)
    .optional(),
  domain: value.cookieDomain.optional(),
  path: value.plainPath.optional(),
  samesite: textValue.choice(['none', 'lax', 'strict']).optional(),
  httponly: z.literal('').optional(),
  secure: z.literal('').optional(),
});

function stickyCookie(text: string): Affinity {
  const [name, ...words] = text.split(/\s+/);
  const fields = words
    .map((word) => /^([^=]*)=?(.*)$/.exec(word) ?? [])
    .map(([, key = '', rest]) => [key.toLowerCase(), rest]);
  const { expires, domain, path, samesite, httponly, secure } = parse(
    cookieSchema,
    Object.fromEntries(fields),
  );
  return {
    isOn: true,
    name: parse(value.cookieName, name),
    maxAge: expires,
    domain,
    path: path ?? '/',
    sameSite: samesite,
    isSecure: secure !== undefined,
    isReadableByScripts: httponly === undefined,
  };
}

/** `Name: value, Name`, where a name alone passes the client's header on. */
function requestHeaders(text: string): Header[] {
  return parse(value.list(z.string(), 100, /,/), text).map((item) => {
    const [written, ...rest] = item.split(':');
    const name = parse(value.settableHeader, written);
    return {
      name,
      value: parse(TEXT, rest.length > 0 ? rest.join(':').trim() : `$${headerVariable('http', name)}`),
    };
  });
}

/** `Name: value, Name: value: always`. */
function responseHeaders(text: string): Header[] {
  return parse(value.list(z.string(), 100, /,/), text).map((item) => {
    const [, name, rest = '', always] = /^([^:]*):?(.*?)(:\s*always)?$/is.exec(item) ?? [];
    const plain = parse(
      z
        .string()
        .max(4000)
        .regex(/^\P{Cc}*$/u, 'must be one line'),
      rest.trim(),
    );
    return { name: parse(value.settableHeader, name), value: literal(plain), always: !!always };
  });
}

function rate(text: string): Patch {
  const [, count, unit] = /^([1-9]\d{0,6}) ?r\/([sm])$/i.exec(text) ?? [];
  if (!unit) throw new InputError('must be a rate such as 10r/s or 100r/m');
  const field = unit.toLowerCase() === 's' ? 'perSecond' : 'perMinute';
  return { rateLimit: { [field]: Number(count), isSmoothed: true } };
}

/** These are ConfigMap keys too, and a minion inherits them. */
export const NGINX_ORG_DEFAULTS = {
  ...SHARED,
  'client-max-body-size': sets('maxBodySize', value.size, 'The largest request body. `0` is no limit.'),
  'proxy-buffers': entry(
    value.buffers,
    ({ count, size }) => ({ bufferCount: count, bodyBuffersSize: size }),
    "The buffers for a response's body, such as `8 16k`, up to `16m` in all.",
  ),
  'lb-method': entry(
    lbMethod,
    (patch) => patch,
    '`round_robin`, `least_conn`, `random [two [least_conn]]`, `ip_hash` or `hash KEY`. Every hash is consistent.',
  ),
  keepalive: sets(
    'keepalive',
    textValue.integer(0, 10_000),
    'How many idle connections each worker keeps to a Service.',
  ),
  'max-fails': sets(
    'maxFails',
    value.count,
    'After this many failures an endpoint is left out for a while. `0`, the default, never.',
  ),
  'fail-timeout': sets('failTimeout', value.timeOrZero, 'How long that while is.'),
  'redirect-to-https': sets(
    'redirectToHttps',
    value.boolean,
    'Redirects when `X-Forwarded-Proto` is `http`.',
  ),
  'http-redirect-code': sets('redirectStatus', value.redirectStatus, 'The status of a redirect to HTTPS.'),
  hsts: sets('hsts', value.boolean, 'Sends `Strict-Transport-Security` over HTTPS.'),
  'hsts-max-age': sets('hstsMaxAgeSeconds', value.seconds, 'Its `max-age`.'),
  'hsts-include-subdomains': sets('hstsIncludesSubdomains', value.boolean, 'Its `includeSubDomains`.'),
  'hsts-behind-proxy': entry(
    value.boolean,
    () => ({}),
    'Always so: it is also sent when `X-Forwarded-Proto` is `https`.',
  ),
  'server-tokens': sets('showsVersion', value.boolean, "Shows NGINX's version. The default is false."),
  'proxy-hide-headers': sets('hiddenHeaders', headerNames, "Headers to remove from the backend's responses."),
  'proxy-pass-headers': sets(
    'passedHeaders',
    headerNames,
    'Headers to keep that NGINX would remove, such as `Server`.',
  ),
  'add-header': sets(
    'responseHeaders',
    responseHeaders,
    'Response headers: `Name: value, Name: value: always`.',
  ),
  'add-header-inherit': sets(
    'replacesHeaders',
    textValue.choice(['on', 'off', 'merge']).transform((mode) => mode === 'off'),
    "`off` leaves out the ConfigMap's and the master's headers.",
  ),
  'location-snippets': guard(
    entry(readSnippet, (patch) => patch, "[Directives](#snippets) for this Ingress's paths."),
  ),
  'server-snippets': guard(
    entry(
      readHostSnippet,
      (patch) => patch,
      '[Directives](#snippets) for every path that its namespace has on the host.',
    ),
  ),
} satisfies Table;

const RATE_LIMITS: Table = {
  'limit-req-rate': entry(rate, (patch) => patch, 'Requests for each key, on each replica, such as `10r/s`.'),
  'limit-req-key': setsIn('rateLimit', 'key', KEY, "What is counted. The default is the client's address."),
  'limit-req-zone-size': setsIn(
    'rateLimit',
    'zoneBytes',
    value.size.refine((bytes) => bytes >= 32 * KB && bytes <= 128 * MB, 'must be from 32k to 128m'),
    'The memory for keys. The default, `1m`, holds about 8,000.',
  ),
  'limit-req-burst': setsIn('rateLimit', 'burst', value.count, 'How many requests over the rate are queued.'),
  'limit-req-delay': setsIn('rateLimit', 'delayAfter', value.count, 'How many of those go on at once.'),
  'limit-req-no-delay': setsIn('rateLimit', 'neverDelays', value.boolean, 'All of them do.'),
  'limit-req-dry-run': setsIn('rateLimit', 'isDryRun', value.boolean, 'Only logs what would be refused.'),
  'limit-req-log-level': setsIn(
    'rateLimit',
    'logLevel',
    textValue.choice(['info', 'notice', 'warn', 'error']),
    'The level of that log line.',
  ),
  'limit-req-reject-code': setsIn(
    'rateLimit',
    'status',
    value.errorStatus,
    'The status of a refusal. The default is 429.',
  ),
  'max-conns': sets('maxConnections', value.count, 'Requests in progress to one endpoint.'),
};

export const MINION_NAMESPACES = sets(
  'minionNamespaces',
  value.word.pipe(textValue.list(namespacesOrAll)),
  'The namespaces whose minions may attach to this master.',
);

const ports = value.list(value.port, 20).refine(({ length }) => length > 0, 'must name a port');

export const NGINX_ORG_SECTIONS: Readonly<Record<string, Table>> = {
  Routing: {
    'mergeable-ingress-type': sets(
      'mergeable',
      textValue.choice(['master', 'minion']),
      '`master` or `minion`.',
    ),
    'path-regex': sets(
      'pathRegex',
      textValue.choice(['case_sensitive', 'case_insensitive', 'exact']),
      '`case_sensitive`, `case_insensitive` or `exact`. Exact paths stay exact.',
    ),
    'rewrite-target': sets(
      'rewriteTarget',
      value.rewriteTarget,
      'The path that the backend gets. `$1` to `$9` are the groups of the rule.',
    ),
    rewrites: sets(
      'prefixRewrites',
      byService('rewrite=/', (rest) =>
        /^rewrite=/i.test(rest) ? parse(value.plainPath, rest.slice('rewrite='.length)) : undefined,
      ),
      'Replaces the prefix that matched: `serviceName=tea rewrite=/`.',
    ),
    'websocket-services': sets(
      'websocketServices',
      services,
      'The only Services that get upgrades, and to other protocols too. By default all get WebSockets.',
    ),
    'ssl-services': sets('tlsServices', services, 'Services that are reached over TLS.'),
    'grpc-services': sets(
      'grpcServices',
      services,
      'Services that speak gRPC. They need `http2` in the ConfigMap.',
    ),
    'use-cluster-ip': sets('usesClusterIp', value.boolean, "Sends requests to the Service's cluster IP."),
    'sticky-cookie-services': sets(
      'stickyServices',
      byService('NAME expires=1h path=/', stickyCookie),
      'Cookie affinity: `serviceName=tea NAME expires=1h path=/`.',
    ),
    'custom-http-errors': entry(
      value.errorStatuses,
      (errorStatuses) => ({ errorStatuses, keepsErrorStatus: true }),
      'Statuses, or `4xx` and `5xx`, whose body comes from `spec.defaultBackend`.',
    ),
    'proxy-set-headers': sets('requestHeaders', requestHeaders, 'Request headers: `Name: value, Name`.'),
  },
  Guards: {
    'basic-auth-secret': guard(
      entry(
        reference,
        (secret) => ({ basicAuth: { secret, format: 'htpasswd' } }),
        'A Secret of type `nginx.org/htpasswd`. A bad one lets nobody in.',
      ),
    ),
    'basic-auth-realm': setsIn('basicAuth', 'realm', value.realm, 'What the browser shows.'),
    policies: guard(
      entry(
        value.list(z.string(), 20),
        (names, source) => ({ policies: names.map((name) => reference(name, source)) }),
        '[Policies](#policies) of its namespace.',
      ),
    ),
    'listen-ports': guard(
      sets(
        'httpPorts',
        ports,
        'The only HTTP ports that serve it: 80, or those of `--nginx-extra-http-ports`.',
      ),
    ),
    'listen-ports-ssl': guard(
      sets('httpsPorts', ports, 'The same for HTTPS: 443, or those of `--nginx-extra-https-ports`.'),
    ),
    ...RATE_LIMITS,
  },
  'Transport and headers': { ...SHARED_ANNOTATIONS, ...NGINX_ORG_DEFAULTS },
};
