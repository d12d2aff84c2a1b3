import { DEFAULT_OPTIONS, INGRESS_NGINX_OPTIONS, type Dialect } from './defaults.ts';
import type { Expression, RouteOptions, Template } from './options.ts';

export const ACME_PATH = '/.well-known/acme-challenge';

/** NGINX directives by name, each with arguments that were built from numbers and fixed words. */
export type Tuning = Readonly<Record<string, string>>;

/** What the ConfigMap decides for the whole of NGINX. */
export interface GlobalSettings {
  readonly http2?: boolean;
  readonly proxyProtocol?: boolean;
  /** The proxies whose word is taken for the client's address. */
  readonly trustedProxies?: readonly string[];
  readonly realIpHeader?: string;
  readonly realIpRecursive?: boolean;
  readonly usesRealIp?: boolean;
  /** Their word is also taken for the scheme. */
  readonly usesForwardedHeaders?: boolean;
  /** Whether X-Forwarded-For keeps what came with the request. */
  readonly appendsForwardedFor?: boolean;
  readonly omitsForwardedHeaders?: boolean;
  readonly sendsOriginalUri?: boolean;
  readonly omitsRequestId?: boolean;
  readonly allowsUnderscores?: boolean;
  readonly blockedRanges?: readonly string[];
  readonly blockedAgents?: readonly (string | Expression)[];
  readonly blockedReferrers?: readonly (string | Expression)[];
  /** Paths that are served without a redirect to HTTPS, and without authentication. */
  readonly plainPaths?: readonly string[];
  readonly openPaths?: readonly string[];
  readonly refusesSnippets?: boolean;
  readonly refusedWords?: readonly string[];
  readonly allowedResponseHeaders?: readonly string[];
  readonly unknownHostResponse?: RouteOptions['response'];
  readonly logsUnknownHosts?: boolean;
  readonly logFormat?: Template;
  readonly logEscaping?: 'default' | 'json';
  readonly errorLogLevel?: string;
  readonly usesGzip?: boolean;
  readonly dhParameters?: string;
  readonly workers?: number;
  readonly workerShutdownMs?: number;
  readonly mainTuning?: Tuning;
  readonly eventsTuning?: Tuning;
  readonly httpTuning?: Tuning;
}

export interface Globals extends GlobalSettings {
  readonly dialect: Dialect;
  /** What a route has unless its Ingress says otherwise. */
  readonly options: RouteOptions;
}

export const DEFAULT_GLOBALS: Readonly<Record<Dialect, Globals>> = {
  'nginx.org': { dialect: 'nginx.org', options: DEFAULT_OPTIONS, appendsForwardedFor: true },
  'ingress-nginx': {
    dialect: 'ingress-nginx',
    options: INGRESS_NGINX_OPTIONS,
    http2: true,
    openPaths: [ACME_PATH],
  },
};
