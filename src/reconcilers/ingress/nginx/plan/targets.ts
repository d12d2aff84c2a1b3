import { keyFor } from '../../../../streams/index.ts';
import type { IngressAnnotations, RouteOptions } from './annotations.ts';
import type { HostEntry } from './host-entries.ts';
import type { Routing, ServicePort } from './parse-ingress.ts';

/** Which protocols a request may upgrade to. `any` still leaves out those that would carry further HTTP requests. */
export type Upgrades = 'none' | 'websocket' | 'any';

export interface ProxyTarget {
  /** `namespace/name`. */
  readonly service: string;
  readonly port: ServicePort['port'];
  readonly options: RouteOptions;
  readonly auth?: { readonly secret: string; readonly realm: string };
  readonly isTls: boolean;
  readonly isGrpc: boolean;
  readonly upgrades: Upgrades;
  readonly rewrite?: string;
}

export function targetOf(
  { service, port }: ServicePort,
  entry: HostEntry,
  { annotations }: Routing,
  defaults: RouteOptions,
  master?: HostEntry,
): ProxyTarget {
  const webSockets = annotations['websocket-services'];
  return {
    service: keyFor({ namespace: entry.ingress.metadata.namespace, name: service }),
    port,
    options: master
      ? minionOptions({ ...defaults, ...master.active?.config.annotations }, annotations)
      : { ...defaults, ...annotations },
    auth: authOf(entry) ?? (master && authOf(master)),
    isTls: annotations['ssl-services']?.includes(service) ?? false,
    isGrpc: annotations['grpc-services']?.includes(service) ?? false,
    upgrades: !webSockets ? 'websocket' : webSockets.includes(service) ? 'any' : 'none',
    rewrite: annotations.rewrites?.get(service),
  };
}

/** A minion may override what it inherits, but cannot turn off redirects to HTTPS or weaken HSTS. */
function minionOptions(host: RouteOptions, own: IngressAnnotations): RouteOptions {
  return noLessSecure({ ...host, ...own }, host);
}

export function noLessSecure(options: RouteOptions, than: RouteOptions): RouteOptions {
  const result = { ...options, 'hsts-max-age': Math.max(options['hsts-max-age'], than['hsts-max-age']) };
  for (const name of ['ssl-redirect', 'redirect-to-https', 'hsts', 'hsts-include-subdomains'] as const)
    result[name] ||= than[name];
  return result;
}

function authOf({ ingress, active }: HostEntry): ProxyTarget['auth'] {
  const { 'basic-auth-secret': name, 'basic-auth-realm': realm } = active?.config.annotations ?? {};
  if (name === undefined) return undefined;
  return { secret: keyFor({ namespace: ingress.metadata.namespace, name }), realm: realm || 'Restricted' };
}
