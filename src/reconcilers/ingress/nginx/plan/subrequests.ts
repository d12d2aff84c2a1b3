import { unescape } from 'node:querystring';
import { InputError, keyOf, nameFromKey, sameData } from '../../../../streams/index.ts';
import { coversName, includesNamespace } from '../../groups/index.ts';
import type { Globals } from '../model/globals.ts';
import type { BackendTls, Header, RouteOptions, Url } from '../model/options.ts';
import type { TargetGrant } from '../settings.ts';
import { MissingGrant } from './missing-grant.ts';
import { findRoute, type Location } from './order.ts';
import { namespaceOf } from './ownership.ts';
import { wildcardOf } from '../model/host.ts';
import type { Route } from './route-table.ts';
import type { Subrequest } from './targets.ts';

// An `auth-url` or a mirror is resolved to its backend here. A request back through NGINX would come from
// loopback, pass the guards that go by address, and could loop.

/** The routes of a host that this NGINX serves. */
export interface ServedRoutes {
  readonly owner: string | undefined;
  readonly locations: readonly Location[];
}

export interface Neighbours {
  readonly globals: Globals;
  readonly targetGrants: readonly TargetGrant[];
  /** With no host, those of the host that is being planned. */
  readonly routesAt: (host?: string) => Promise<ServedRoutes | undefined>;
}

/** The Service that an address names in the cluster's DNS. */
export function serviceIn({ host = '', namespace }: Url): string | undefined {
  const [name, second, third] = host.split('.');
  const isOwn = namespace && (second === undefined || (second === namespace && third === undefined));
  return name && (isOwn || third === 'svc') ? `${second ?? namespace}/${name}` : undefined;
}

function isGranted(grants: readonly TargetGrant[], namespace: string | undefined, target: string): boolean {
  const covers = (pattern: string): boolean =>
    target.includes('/')
      ? ['*', target, target.replace(/[^/]*$/, '*')].includes(pattern)
      : coversName(pattern, target);
  return (
    !namespace ||
    grants.some((each) => includesNamespace(each.namespaces, namespace) && each.targets.some(covers))
  );
}

/** Throws unless a namespace may send requests to a Service or an outside host. */
export function checkRight(
  grants: readonly TargetGrant[],
  namespace: string | undefined,
  target: string,
  what: string,
): void {
  if (!namespace || nameFromKey(target).namespace === namespace || isGranted(grants, namespace, target))
    return;
  throw new MissingGrant(
    `leads to ${what}, and the WeirConfig has no targetGrants entry of ${target} for ${namespace}`,
    {
      field: 'targetGrants',
      namespace,
      of: target,
    },
  );
}

/** Throws an `InputError`. `tls` is for an address that is no route. */
export async function resolveUrl(url: Url, neighbours: Neighbours, tls?: BackendTls): Promise<Subrequest> {
  const { globals, targetGrants, routesAt } = neighbours;
  const { host, namespace, isTls } = url;
  const service = serviceIn(url);
  const served = service
    ? undefined
    : ((await routesAt(host)) ?? (host ? await routesAt(wildcardOf(host)) : undefined));
  // Any tenant can claim a host, so one that the operator has named is never taken for another namespace's route.
  const named = targetGrants.map((each) => ({
    ...each,
    targets: each.targets.filter((pattern) => pattern !== '*'),
  }));
  const isOutside = host !== undefined && served?.owner !== namespace && isGranted(named, namespace, host);
  if (served && !isOutside) return throughRoute(url, served, targetGrants);

  const target = service ?? host ?? '';
  checkRight(
    targetGrants,
    namespace,
    target,
    service ? `a Service of another namespace` : 'a host that this NGINX does not serve',
  );
  const backendTls = service ? tls : { verifies: true, sendsName: true, depth: 10, name: host };
  return {
    service: target,
    isExternal: !service,
    port: url.port === 'first' ? undefined : (url.port ?? (isTls ? 443 : 80)),
    options: {
      ...globals.options,
      protocol: isTls ? 'https' : 'http',
      backendTls: isTls ? backendTls : undefined,
      usesClusterIp: false,
    },
    url,
    rewrites: [],
    fixedHeaders: [],
  };
}

async function throughRoute(
  url: Url,
  { owner, locations }: ServedRoutes,
  grants: readonly TargetGrant[],
): Promise<Subrequest> {
  const [fixed = ''] = url.path.split('${');
  const path = unescape(fixed || '/');
  const asksItself = (route: Route | undefined): boolean => sameData(route?.target?.options.auth?.url, url);
  // A guest of the host must not become its owner's authentication service by adding a longer path.
  const trusted = locations.filter(({ route }) => [url.namespace, owner].includes(namespaceOf(route.entry)));
  const first = await findRoute(trusted, path);
  const route = first && !asksItself(first) ? first : await findRoute(locations, path);
  const address = `${url.host ?? '$host'}${fixed}`;
  if (!route) throw new InputError(`no Ingress serves ${address}`);
  const { target, entry, spellings = [] } = route;
  const name = keyOf(entry.ingress);
  if (asksItself(route))
    throw new InputError(`${address} is itself behind this auth-url: give it an Ingress without one`);
  if (!target) throw new InputError(`${address} is a path of ${name}, which is not served`);
  const { protocol, response, rateLimit, rewrites, requestHeaders, hostHeader } = target.options;
  if (response || !['http', 'https', 'auto'].includes(protocol))
    throw new InputError(`${address} is a path of ${name} with no HTTP backend`);

  const isForeign = nameFromKey(target.service).namespace !== url.namespace;
  const isGuarded =
    target.guards.length > 0 ||
    !!rateLimit ||
    fixed !== url.path ||
    spellings.some(({ start }) => path.toLowerCase().startsWith(start));
  if (isGuarded || nameFromKey(target.service).namespace !== namespaceOf(entry))
    checkRight(
      grants,
      url.namespace,
      target.service,
      `a route of ${name} that is guarded, or to a path that the client chooses`,
    );
  const truthful: Header[] = [
    { name: 'Host', value: hostHeader ?? url.host ?? '${host}' },
    ...['X-Real-IP', 'X-Forwarded-For'].map((header) => ({ name: header, value: '${remote_addr}' })),
  ];
  const options: RouteOptions = {
    ...target.options,
    affinity: undefined,
    protocol: protocol === 'https' ? protocol : 'http',
  };
  return {
    service: target.service,
    port: target.port,
    options,
    url,
    rewrites: [...rewrites.filter(({ flag }) => flag === 'break'), ...target.rewrites],
    fixedHeaders: [...(isForeign ? truthful : hostHeader ? truthful.slice(0, 1) : []), ...requestHeaders],
  };
}
