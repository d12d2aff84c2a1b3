// The annotations that are not implemented. Any that is not listed here may restrict access, so it is refused too.

export interface Omission {
  /** Matches the name with its prefix. */
  readonly pattern: RegExp;
  /** For the manual. */
  readonly names: string;
  readonly why: string;
}

/** These restrict nothing, so their Ingress is served, with a Warning. */
export const NO_EFFECT: readonly Omission[] = [
  {
    pattern: /\/session-cookie-change-on-failure$/,
    names: '`session-cookie-change-on-failure`',
    why: 'a session always moves when its endpoint fails',
  },
  {
    pattern: /\/auth-keepalive-share-vars$/,
    names: '`auth-keepalive-share-vars`',
    why: 'they are always shared',
  },
  { pattern: /\/upstream-zone-size$/, names: '`upstream-zone-size`', why: 'all upstreams share one zone' },
  {
    pattern: /\/(health-checks.*|slow-start)$/,
    names: '`health-checks*`, `slow-start`',
    why: 'they need NGINX Plus: use a readiness probe',
  },
  {
    pattern: /\/(enable-open(tracing|telemetry)|open(tracing|telemetry)-.*)$/,
    names: '`enable-opentelemetry`, `opentelemetry-*`',
    why: 'stock NGINX has no tracing',
  },
  { pattern: /\/http2-push-preload$/, names: '`http2-push-preload`', why: 'NGINX no longer has server push' },
  {
    pattern: /\/enable-rewrite-log$/,
    names: '`enable-rewrite-log`',
    why: 'the access log has the route of each request',
  },
  { pattern: /\/use-port-in-redirects$/, names: '`use-port-in-redirects`', why: 'redirects go to port 443' },
  {
    pattern: /^ingress\.kubernetes\.io\/(backends|url-map|ssl-cert|(https-)?(forwarding-rule|target-proxy))$/,
    names: "GKE's `ingress.kubernetes.io/backends` and the like",
    why: "they are another controller's notes",
  },
];

/** These refuse their Ingress, unless they are set to false. */
export const REFUSED: readonly Omission[] = [
  {
    pattern: /modsecurity|owasp|^appprotect/,
    names: 'ModSecurity, OWASP rules and App Protect',
    why: 'stock NGINX has no web application firewall: put one in front, or behind auth-url',
  },
  {
    pattern: /\/ssl-passthrough$/,
    names: '`ssl-passthrough`',
    why: 'TLS always ends here: use backend-protocol: HTTPS, or give the pods a LoadBalancer Service',
  },
  {
    pattern: /\/stream-snippets?$/,
    names: '`stream-snippet`',
    why: 'only HTTP is served: use a LoadBalancer Service',
  },
  { pattern: /\/jwt-/, names: '`nginx.com/jwt-*`', why: 'it needs NGINX Plus: check tokens behind auth-url' },
  {
    pattern: /^nginx\.com\/policies$/,
    names: '`nginx.com/policies`',
    why: 'it is for NGINX Plus: use nginx.org/policies',
  },
  {
    pattern: /\/global-rate-limit/,
    names: '`global-rate-limit*`',
    why: 'replicas share no counters: use limit-rps',
  },
  {
    pattern: /\/limit-req-scale$/,
    names: '`limit-req-scale`',
    why: 'replicas do not count each other: divide the rate yourself',
  },
];
