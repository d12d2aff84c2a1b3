import type { RouteOptions } from './options.ts';

/** Whose defaults and ConfigMap keys a class has. Annotations of both work on either. */
export type Dialect = 'nginx.org' | 'ingress-nginx';

export const KB = 1024;
export const MB = 1024 * KB;

export const MAX_SUBSET_SIZE = 16;

export const DEFAULT_OPTIONS: RouteOptions = {
  protocol: 'http',
  httpVersion: '1.1',
  upgrades: 'websocket',
  // Short, so that a request to a dead endpoint soon moves on. It allows for one lost SYN.
  connectTimeout: 2000,
  readTimeout: 60_000,
  sendTimeout: 60_000,
  bodyTimeout: 60_000,
  clientSendTimeout: 60_000,
  clientKeepaliveTimeout: 75_000,
  retryOn: ['error', 'timeout'],
  retryTimeout: 0,
  tries: 5,
  balancing: 'random two least_conn',
  keepalive: 64,
  // Shorter than most servers' own idle timeout, so that a request is not sent as they close the connection.
  keepaliveTimeout: 4000,
  // Readiness decides which endpoints are used. Otherwise a few slow requests could mark them all as down.
  maxFails: 0,
  maxBodySize: MB,
  bodyBufferSize: 16 * KB,
  buffersRequest: true,
  buffersResponse: true,
  bufferSize: 4 * KB,
  bufferCount: 8,
  bodyBuffersSize: 4 * KB,
  maxTempFileSize: 1024 * MB,
  bytesPerSecond: 0,
  bytesAtFullSpeed: 0,
  sslRedirect: true,
  forceSslRedirect: false,
  redirectToHttps: false,
  redirectStatus: 301,
  keepsTrailingSlash: true,
  hsts: false,
  hstsMaxAgeSeconds: 2_592_000,
  hstsIncludesSubdomains: false,
  hstsPreload: false,
  limitStatus: 503,
  connectionLimitStatus: 503,
  requestHeaders: [],
  responseHeaders: [],
  hiddenHeaders: [],
  passedHeaders: [],
  headerSources: [],
  showsVersion: false,
  isLogged: true,
  rewrites: [],
  hostRewrites: [],
};

export const INGRESS_NGINX_OPTIONS: RouteOptions = {
  ...DEFAULT_OPTIONS,
  upgrades: 'any',
  connectTimeout: 5000,
  tries: 3,
  balancing: 'round_robin',
  bodyBufferSize: 8 * KB,
  buffersResponse: false,
  bufferCount: 4,
  bodyBuffersSize: undefined,
  redirectStatus: 308,
  keepsTrailingSlash: false,
  hsts: true,
  hstsMaxAgeSeconds: 31_536_000,
  hstsIncludesSubdomains: true,
};
