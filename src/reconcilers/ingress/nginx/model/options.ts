/**
 * The route model. Each dialect is read into it, and the configuration is rendered from it alone.
 * Times are in milliseconds, and sizes in bytes. A Secret, ConfigMap or Service is named as `namespace/name`.
 */

/** Text in which each `$` starts `${name}`, for a variable that is known to exist and to hold no line break. */
export type Template = string;

/** A regular expression that has passed `checkExpression`. */
export interface Expression {
  readonly source: string;
  readonly ignoresCase?: boolean;
}

export interface Header {
  readonly name: string;
  readonly value: Template;
  /** For a response: also on an error status. */
  readonly always?: boolean;
}

/** A ConfigMap whose entries are headers. */
export interface HeaderSource {
  readonly configMap: string;
  readonly side: 'request' | 'response';
  readonly hasVariables: boolean;
}

export interface AccessRule {
  readonly action: 'allow' | 'deny';
  /** An address, a CIDR range, or `all`. */
  readonly range: string;
}

export interface Rewrite {
  readonly from: Expression;
  readonly to: Template;
  readonly flag?: 'last' | 'break' | 'redirect' | 'permanent';
}

/** A change to a response's redirect or cookie. */
export interface Replacement {
  readonly from?: Template | Expression;
  readonly to?: Template;
}

/** Where a request of NGINX's own goes. */
export interface Url {
  /** Whose rights it is sent with. Absent for the operator's own, which need no grant. */
  readonly namespace?: string;
  readonly isTls: boolean;
  /** Absent for the host of the Ingress's own rule. */
  readonly host?: string;
  readonly port?: number | 'first';
  readonly path: Template;
  readonly query?: Template;
}

export interface BackendTls {
  /** Holds a client certificate, a CA, or both. */
  readonly secret?: string;
  readonly caSecret?: string;
  readonly verifies?: boolean;
  readonly depth?: number;
  readonly name?: string;
  readonly sendsName?: boolean;
  readonly ciphers?: string;
  readonly protocols?: readonly string[];
  readonly reusesSessions?: boolean;
}

export interface ExternalAuth {
  readonly url?: Url;
  readonly tls?: BackendTls;
  readonly method?: string;
  readonly signIn?: Template;
  /** The query parameter that tells the sign-in page where to return to. Empty for none. */
  readonly returnParameter?: string;
  readonly requestRedirect?: Template;
  readonly requestHeaders?: readonly Header[];
  readonly headersFrom?: string;
  /** Copied from its answer to the request for the backend. */
  readonly responseHeaders?: readonly string[];
  readonly alwaysSetsCookie?: boolean;
  readonly cacheKey?: Template;
  readonly cacheTimes?: readonly { readonly statuses: readonly number[]; readonly ms: number }[];
  readonly keepalive?: number;
  readonly keepaliveRequests?: number;
  readonly keepaliveTimeout?: number;
}

export interface Affinity {
  readonly isOn?: boolean;
  readonly name?: string;
  readonly path?: string;
  readonly domain?: string;
  readonly maxAge?: number;
  readonly sameSite?: 'none' | 'lax' | 'strict';
  /** Leaves `SameSite=None` out for the browsers that mishandle it. */
  readonly sparesOldBrowsers?: boolean;
  readonly isSecure?: boolean;
  readonly isReadableByScripts?: boolean;
}

export interface RateLimit {
  readonly perSecond?: number;
  readonly perMinute?: number;
  readonly connections?: number;
  readonly key?: Template;
  readonly burst?: number;
  readonly burstMultiplier?: number;
  /** The NGINX Ingress Controller's defaults: no burst, a burst that waits its turn, and 429. */
  readonly isSmoothed?: boolean;
  /** How many requests of a burst go on at once. */
  readonly delayAfter?: number;
  readonly neverDelays?: boolean;
  readonly isDryRun?: boolean;
  readonly logLevel?: 'info' | 'notice' | 'warn' | 'error';
  readonly status?: number;
  readonly zoneBytes?: number;
  readonly exempt?: readonly string[];
}

/** Settings that only make sense together. A layer that has a group replaces all of the group below it. */
export interface Groups {
  readonly basicAuth?: {
    readonly secret?: string;
    /** How the Secret holds its users. */
    readonly format?: 'htpasswd' | 'auth-file' | 'auth-map';
    readonly realm?: string;
    readonly hidesCredentials?: boolean;
  };
  readonly auth?: ExternalAuth;
  readonly clientCertificate?: {
    readonly secret?: string;
    readonly mode?: 'on' | 'off' | 'optional' | 'optional_no_ca';
    readonly depth?: number;
    readonly errorPage?: Template;
    readonly isPassedOn?: boolean;
    readonly subject?: Expression;
  };
  readonly backendTls?: BackendTls;
  readonly cors?: {
    readonly isOn?: boolean;
    readonly origins?: readonly string[];
    readonly methods?: readonly string[];
    readonly headers?: readonly string[];
    readonly exposedHeaders?: readonly string[];
    readonly allowsCredentials?: boolean;
    readonly maxAgeSeconds?: number;
  };
  readonly affinity?: Affinity;
  readonly rateLimit?: RateLimit;
  readonly mirror?: { readonly url?: Url; readonly host?: Template; readonly sendsBody?: boolean };
  /** Answers in place of the backend. `text` is the address of a redirect, and otherwise the body. */
  readonly response?: { readonly status?: number; readonly text?: Template; readonly isTemporary?: boolean };
  readonly redirectRewrite?: Replacement;
  readonly fastcgi?: { readonly index?: string; readonly parametersFrom?: string };
}

export interface RouteOptions extends Groups {
  readonly protocol: 'http' | 'https' | 'auto' | 'grpc' | 'grpcs' | 'fastcgi';
  readonly httpVersion: '1.0' | '1.1';
  /** Which protocols a request may upgrade to. `any` still leaves out those that carry further HTTP requests. */
  readonly upgrades: 'none' | 'websocket' | 'any';
  readonly connectTimeout: number;
  readonly readTimeout: number;
  readonly sendTimeout: number;
  readonly bodyTimeout: number;
  readonly clientSendTimeout: number;
  readonly clientKeepaliveTimeout: number;
  readonly retryOn: readonly string[];
  readonly retriesAnyMethod?: boolean;
  readonly retryTimeout: number;
  readonly tries: number;

  readonly balancing: string;
  readonly hashKey?: Template;
  /** A key goes to any of a few endpoints, and not to one. */
  readonly hashesToSubset?: boolean;
  readonly subsetSize?: number;
  readonly usesClusterIp?: boolean;
  readonly keepalive: number;
  readonly keepaliveTimeout: number;
  readonly keepaliveRequests?: number;
  readonly maxFails: number;
  readonly failTimeout?: number;
  readonly maxConnections?: number;

  readonly maxBodySize: number;
  readonly bodyBufferSize: number;
  readonly buffersRequest: boolean;
  readonly buffersResponse: boolean;
  /** For a response's headers. */
  readonly bufferSize: number;
  readonly bufferCount: number;
  /** Absent: the same as `bufferSize`. */
  readonly bodyBuffersSize?: number;
  readonly busyBuffersSize?: number;
  readonly maxTempFileSize: number;
  readonly bytesPerSecond: number;
  readonly bytesAtFullSpeed: number;

  readonly sslRedirect: boolean;
  /** Redirects plain HTTP even if the host has no TLS here. */
  readonly forceSslRedirect: boolean;
  /** Something in front of NGINX ends TLS, and says so in X-Forwarded-Proto. */
  readonly redirectToHttps: boolean;
  readonly redirectStatus: number;
  readonly keepsTrailingSlash: boolean;
  readonly hsts: boolean;
  readonly hstsMaxAgeSeconds: number;
  readonly hstsIncludesSubdomains: boolean;
  readonly hstsPreload: boolean;
  readonly ciphers?: string;
  readonly prefersServerCiphers?: boolean;
  readonly httpPorts?: readonly number[];
  readonly httpsPorts?: readonly number[];

  readonly allow?: readonly string[];
  readonly deny?: readonly string[];
  /** In order, after `deny` and before `allow`. */
  readonly accessRules?: readonly AccessRule[];
  readonly satisfy?: 'all' | 'any';
  readonly limitStatus: number;
  readonly connectionLimitStatus: number;

  readonly requestHeaders: readonly Header[];
  readonly responseHeaders: readonly Header[];
  readonly hiddenHeaders: readonly string[];
  readonly passedHeaders: readonly string[];
  readonly headerSources: readonly HeaderSource[];
  /** Whether its response headers replace those of the layers below. */
  readonly replacesHeaders?: boolean;
  readonly hostHeader?: Template;
  readonly connectionHeader?: string;
  readonly forwardedPrefix?: Template;
  readonly cookieDomain?: Replacement;
  readonly cookiePath?: Replacement;
  readonly showsVersion: boolean;
  readonly isLogged: boolean;

  readonly rewrites: readonly Rewrite[];
  /** From a server snippet. They come first, and run once for a request. */
  readonly hostRewrites: readonly Rewrite[];
  /** The statuses that the error backend answers in place of the route's own. */
  readonly errorStatuses?: readonly number[];
  /** Whether a response keeps its status when the error backend gives its body. */
  readonly keepsErrorStatus?: boolean;
  readonly passesBackendErrors?: boolean;
  /** Also takes the requests of a Service with no endpoints. */
  readonly errorService?: string;
}

export interface Canary {
  readonly isOn?: boolean;
  readonly header?: string;
  readonly headerValue?: string;
  readonly headerPattern?: Expression;
  readonly cookie?: string;
  readonly weight?: number;
  readonly totalWeight?: number;
  readonly ignoresAffinity?: boolean;
}

/** What an Ingress says of itself, and nothing inherits. */
export interface IngressOptions {
  readonly mergeable?: 'master' | 'minion';
  readonly minionNamespaces?: readonly string[];
  readonly canary?: Canary;
  readonly pathRegex?: 'case_sensitive' | 'case_insensitive' | 'exact' | 'none';
  /** ingress-nginx's rules: a rewrite makes a path that looks like an expression one, and the longest goes first. */
  readonly ordersByLength?: boolean;
  readonly rewriteTarget?: Template;
  readonly appRoot?: Template;
  readonly hasRelativeRedirects?: boolean;
  readonly aliases?: readonly string[];
  readonly redirectsWww?: boolean;
  readonly skipsGlobalAuth?: boolean;
  readonly policies?: readonly string[];
  /** A path that leads to the authentication Service without a guard, for its sign-in pages. */
  readonly signInPath?: string;
  /** These name Services without their namespace. */
  readonly websocketServices?: readonly string[];
  readonly tlsServices?: readonly string[];
  readonly grpcServices?: readonly string[];
  readonly prefixRewrites?: ReadonlyMap<string, string>;
  readonly stickyServices?: ReadonlyMap<string, Affinity>;
  /** For every route that its namespace has on its hosts. */
  readonly host?: Partial<RouteOptions>;
}

export type Options = Partial<RouteOptions & IngressOptions>;
