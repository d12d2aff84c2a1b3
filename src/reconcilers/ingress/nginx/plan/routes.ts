import { InputError, keyFor, keyOf } from '../../../../streams/index.ts';
import type { IngressAnnotations, RouteOptions } from './annotations.ts';
import type { HostEntry } from './host-entries.ts';
import { EVERYTHING, idOf, type Match } from './match.ts';
import type { Routing, ServicePort } from './parse-ingress.ts';
import type { HostOwnership } from './ownership.ts';

export interface Route {
  readonly match: Match;
  readonly entry: HostEntry;
  /** Absent: the route is blocked, and answers 503. */
  readonly target?: ProxyTarget;
}

export interface ProxyTarget {
  /** `namespace/name`. */
  readonly service: string;
  readonly port: ServicePort['port'];
  readonly options: RouteOptions;
  readonly auth?: { readonly secret: string; readonly realm: string };
  readonly isTls: boolean;
  readonly isGrpc: boolean;
  readonly passesWebSockets: boolean;
  readonly rewrite?: string;
}

export interface HostRoutes {
  readonly routes: readonly Route[];
  /** For requests that no route takes. */
  readonly options: RouteOptions;
  readonly warnings: readonly RouteWarning[];
}

export type RouteWarning = readonly [entry: HostEntry, error: InputError];

/** What a host answers, path by path. */
export function routesOf(
  host: string,
  { owner, minions, fallback }: HostOwnership,
  defaults: RouteOptions,
): HostRoutes {
  const master = owner?.role === 'master' ? owner : undefined;
  const options = { ...defaults, ...owner?.active?.config.annotations };
  if (owner && !owner.active) return { routes: [{ match: EVERYTHING, entry: owner }], options, warnings: [] };

  const warnings: RouteWarning[] = [];
  const pathOwners = new Map<string, HostEntry>();
  const routes = new Map<string, Route>();
  const addRoute = (route: Route, written: string): void => {
    const names = [idOf(route.match), written];
    const other = names.map((name) => pathOwners.get(name)).find((each) => each && each !== route.entry);
    if (other)
      return void warnings.push([
        route.entry,
        new InputError(`Path ${written} belongs to ${keyOf(other.ingress)}`),
      ]);
    for (const name of names) pathOwners.set(name, route.entry);
    if (!routes.has(idOf(route.match))) routes.set(idOf(route.match), route);
  };

  for (const entry of owner ? [owner, ...minions] : minions) {
    const routing = entry.active?.config;
    for (const { match, written, backend } of routing?.paths.get(host) ?? []) {
      const target = owner && routing && targetOf(backend, entry, routing, defaults, master);
      addRoute({ match, entry, target }, written);
    }
    for (const { match, written } of entry.blockedPaths) addRoute({ match, entry }, written);
  }

  for (const entry of [owner, fallback]) {
    if (!entry || routes.has(idOf(EVERYTHING))) continue;
    const routing = entry.active?.config;
    const target = routing?.defaultBackend && targetOf(routing.defaultBackend, entry, routing, defaults);
    if (target || (entry.error && entry.role === 'plain' && entry.ingress.spec?.defaultBackend))
      routes.set(idOf(EVERYTHING), { match: EVERYTHING, entry, target });
  }
  // The first expression that matches wins, and the NGINX Ingress Controller orders minions by name.
  const byName = (a: Route, b: Route): number => compare(keyOf(a.entry.ingress), keyOf(b.entry.ingress));
  return { routes: [...routes.values()].sort(byName), options, warnings };
}

function targetOf(
  { service, port }: ServicePort,
  entry: HostEntry,
  { annotations }: Routing,
  defaults: RouteOptions,
  master?: HostEntry,
): ProxyTarget {
  return {
    service: keyFor({ namespace: entry.ingress.metadata.namespace, name: service }),
    port,
    options: master
      ? minionOptions({ ...defaults, ...master.active?.config.annotations }, annotations)
      : { ...defaults, ...annotations },
    auth: authOf(entry) ?? (master && authOf(master)),
    isTls: annotations['ssl-services']?.includes(service) ?? false,
    isGrpc: annotations['grpc-services']?.includes(service) ?? false,
    passesWebSockets: annotations['websocket-services']?.includes(service) ?? true,
    rewrite: annotations.rewrites?.get(service),
  };
}

/** A minion may override what it inherits, but cannot turn off redirects to HTTPS or weaken HSTS. */
function minionOptions(host: RouteOptions, own: IngressAnnotations): RouteOptions {
  const options = { ...host, ...own };
  for (const name of ['ssl-redirect', 'redirect-to-https', 'hsts', 'hsts-include-subdomains'] as const)
    options[name] ||= host[name];
  return { ...options, 'hsts-max-age': Math.max(host['hsts-max-age'], own['hsts-max-age'] ?? 0) };
}

function authOf({ ingress, active }: HostEntry): ProxyTarget['auth'] {
  const { 'basic-auth-secret': name, 'basic-auth-realm': realm } = active?.config.annotations ?? {};
  if (name === undefined) return undefined;
  return { secret: keyFor({ namespace: ingress.metadata.namespace, name }), realm: realm || 'Restricted' };
}

function compare(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
