import type { Guards } from '../../groups/index.ts';
import type { AccessRule, Options, RouteOptions } from './options.ts';

/** Of the options that decide who gets in. */
const ACCESS_FIELDS = [
  'allow',
  'deny',
  'accessRules',
  'basicAuth',
  'auth',
  'satisfy',
  'clientCertificate',
  'httpPorts',
  'httpsPorts',
] as const;

/** These count even when absent, because removing one can ask for more protection. */
const GUARDS_BY_DEFAULT = [
  'sslRedirect',
  'redirectToHttps',
  'hsts',
  'minionNamespaces',
  'skipsGlobalAuth',
] as const;
const GUARDS_WHEN_SET = [
  'forceSslRedirect',
  'hstsMaxAgeSeconds',
  'hstsIncludesSubdomains',
  'protocol',
  'tlsServices',
  'backendTls',
  'ciphers',
  'rateLimit',
  'maxConnections',
  'cors',
  'hiddenHeaders',
  'requestHeaders',
  'policies',
] as const;

const guard = (name: string, value: unknown): string => `${name}=${JSON.stringify(value)}`;

/** cert-manager puts such a list on the Ingress that answers its challenge. */
const isEveryone = (ranges: readonly string[]): boolean =>
  ranges.includes('all') || (ranges.includes('0.0.0.0/0') && ranges.includes('::/0'));

/** In the order in which NGINX tries them. */
export function accessRulesOf({ deny = [], accessRules = [], allow, satisfy }: Options): AccessRule[] {
  const rules = (action: AccessRule['action'], ranges: readonly string[]): AccessRule[] =>
    ranges.map((range) => ({ action, range }));
  const restricts = allow && (satisfy === 'any' || !isEveryone(allow));
  return [
    ...rules('deny', deny),
    ...accessRules,
    ...(restricts ? [...rules('allow', allow), ...rules('deny', ['all'])] : []),
  ];
}

const isDenial = ({ response }: Options): boolean => (response?.status ?? 0) >= 400;

/** The guards that decide who gets in, as opposed to how the request travels. */
export function accessGuardsOf(options: Options): Guards {
  const { allow, deny, accessRules, basicAuth, auth, satisfy, clientCertificate, httpPorts, httpsPorts } =
    options;
  const checks = [
    deny && guard('deny', deny),
    accessRules?.some(({ action }) => action === 'deny') && guard('rules', accessRules),
    allow && !isEveryone(allow) && guard('allow', allow),
    basicAuth && guard('users', basicAuth.secret),
    auth &&
      guard('auth', [auth.url, auth.method, auth.requestHeaders, auth.headersFrom, auth.responseHeaders]),
  ].filter((each) => typeof each === 'string');
  return [
    ...(satisfy === 'any' && checks.length > 0
      ? [guard('any of', [checks, accessRulesOf(options)])]
      : checks),
    ...(clientCertificate ? [guard('certificate', clientCertificate)] : []),
    ...((httpPorts ?? httpsPorts) ? [guard('ports', [httpPorts, httpsPorts])] : []),
    ...(isDenial(options) ? ['denied'] : []),
  ];
}

/** Every protection that an Ingress asks for. */
export function guardsOf(options: Options): Guards {
  return [
    ...accessGuardsOf(options),
    ...(options.host ? guardsOf(options.host).map((each) => `host ${each}`) : []),
    ...GUARDS_BY_DEFAULT.map((name) => guard(name, options[name])),
    ...GUARDS_WHEN_SET.flatMap((name) => (options[name] ? guard(name, options[name]) : [])),
  ];
}

/** `options`, with the access guards of `other` in place of their own. */
export function withGuardsOf(options: RouteOptions, other: RouteOptions): RouteOptions {
  const guards = Object.fromEntries(ACCESS_FIELDS.map((name) => [name, other[name]]));
  return { ...options, ...guards, response: isDenial(other) ? other.response : options.response };
}
