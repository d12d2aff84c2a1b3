import type { Header, RouteOptions } from './options.ts';

/** Headers by name, of which the later wins. Those of one list may repeat a name. */
export function withHeaders(base: readonly Header[], own: readonly Header[] = []): readonly Header[] {
  if (own.length === 0) return base;
  const names = new Set(own.map(({ name }) => name.toLowerCase()));
  return [...base.filter(({ name }) => !names.has(name.toLowerCase())), ...own];
}

/** The options of a route come in layers: the class's defaults, the ConfigMap, the host, the master, and the Ingress. */
export function layered(base: RouteOptions, own: Partial<RouteOptions> | undefined): RouteOptions {
  if (!own || Object.keys(own).length === 0) return base;
  return {
    ...base,
    ...own,
    // An `allow` from below would come first, and let in more than this layer's list.
    accessRules: own.accessRules ?? (own.allow ? undefined : base.accessRules),
    requestHeaders: withHeaders(base.requestHeaders, own.requestHeaders),
    responseHeaders: withHeaders(own.replacesHeaders ? [] : base.responseHeaders, own.responseHeaders),
    hiddenHeaders: [...base.hiddenHeaders, ...(own.hiddenHeaders ?? [])],
    passedHeaders: [...base.passedHeaders, ...(own.passedHeaders ?? [])],
    headerSources: [...base.headerSources, ...(own.headerSources ?? [])],
    rewrites: [...base.rewrites, ...(own.rewrites ?? [])],
    hostRewrites: [...base.hostRewrites, ...(own.hostRewrites ?? [])],
  };
}

const TRANSPORT_SWITCHES = [
  'sslRedirect',
  'forceSslRedirect',
  'redirectToHttps',
  'hsts',
  'hstsIncludesSubdomains',
] as const;

/** `options`, with the redirects to HTTPS and the HSTS that `than` asks for. */
export function noLessSecure(options: RouteOptions, than: RouteOptions): RouteOptions {
  const hstsMaxAgeSeconds = Math.max(options.hstsMaxAgeSeconds, than.hstsMaxAgeSeconds);
  const result = { ...options, hstsMaxAgeSeconds };
  for (const name of TRANSPORT_SWITCHES) result[name] ||= than[name];
  return result;
}
