import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import { catchError, defer, firstValueFrom, map, of, timeout } from 'rxjs';
import { InputError, type Reader, type Service } from '../../../../streams/index.ts';
import { endpointsOf, findServicePort, type Backends, type Endpoint } from '../../groups/index.ts';
import type { Addresses } from '../config/upstreams.ts';
import type { Backend } from '../plan/targets.ts';

const LOOKUP_TIMEOUT_MS = 3000;
export const NEEDS_EXTERNAL_NAME = 'is an ExternalName, which needs allowExternalName';

/** The addresses that ExternalNames last resolved to. */
export type DnsResults = ReadonlyMap<string, readonly string[]>;

export interface RouteEndpoints extends Addresses {
  readonly error?: InputError;
  readonly resolved?: readonly [name: string, addresses: readonly string[]];
}

function routingFields({ spec = {} }: Service): Pick<Service, 'spec'> {
  const { type, externalName, ports, ipFamilies, clusterIP } = spec;
  return { spec: { type, externalName, ports, ipFamilies, clusterIP } };
}

/** Where a route's requests go. A Service with no ready endpoint is normal, and is not an error. */
export async function readEndpoints(
  read: Reader,
  backends: Backends,
  { service: key, port: wanted, isExternal, options }: Backend,
  external: { readonly isAllowed: boolean; readonly last?: DnsResults },
): Promise<RouteEndpoints> {
  const none = (why: string): RouteEndpoints => ({
    endpoints: [],
    expected: [],
    error: new InputError(`${isExternal ? 'Host' : 'Service'} ${key} ${why}`),
  });
  async function outside(name: string, port: number): Promise<RouteEndpoints> {
    const addresses = await resolve(name, external.last);
    const endpoints = addresses.map((address) => ({ address, port }));
    return {
      ...(addresses.length === 0 &&
        none(isExternal ? 'does not resolve' : `names ${name}, which does not resolve`)),
      endpoints,
      expected: endpoints,
      resolved: [name, addresses],
    };
  }
  if (isExternal) return outside(key, Number(wanted));

  const service = await read.get(backends.services, key, routingFields);
  if (!service) return none('does not exist');
  const { type, externalName = '', ipFamilies, ports, clusterIP = '' } = service.spec ?? {};
  const port = wanted === undefined ? ports?.[0] : findServicePort(service, wanted);
  const noPort = `has no port ${wanted ?? ''}`.trim();

  if (type === 'ExternalName') {
    if (!external.isAllowed) return none(NEEDS_EXTERNAL_NAME);
    const number = port?.port ?? wanted;
    return typeof number === 'number' ? outside(externalName, number) : none(noPort);
  }

  if (!port) return none(noPort);
  if (options.usesClusterIp && isIP(clusterIP)) {
    const endpoints = [{ address: clusterIP, port: port.port }];
    return { endpoints, expected: endpoints };
  }
  const all = (await endpointsOf(read, backends, key, port)).filter(
    ({ address }) => isIP(address) && !address.includes('%'),
  );
  // A dual-stack pod is listed once for each family.
  const inOneFamily = (endpoints: Endpoint[]): Endpoint[] => {
    const primary = endpoints.filter(({ addressType }) => addressType === ipFamilies?.[0]);
    return primary.length > 0 ? primary : endpoints;
  };
  const ready = all.filter(({ isReady }) => isReady);
  const endpoints = inOneFamily(
    ready.length > 0 ? ready : all.filter((each) => each.isTerminating && each.isServing),
  );
  const { targetPort } = port;
  return {
    endpoints,
    expected: [...new Set([...endpoints, ...inOneFamily(all)])],
    likely:
      typeof targetPort === 'number'
        ? { family: ipFamilies?.[0] === 'IPv6' ? 6 : 4, port: targetPort }
        : undefined,
  };
}

/** Weir resolves names itself: in NGINX, a slow lookup delays the reload and a failed one rejects every host. */
function resolve(name: string, last: DnsResults | undefined): Promise<readonly string[]> {
  return firstValueFrom(
    defer(() => lookup(name, { all: true })).pipe(
      timeout(LOOKUP_TIMEOUT_MS),
      map((found) =>
        [...new Set(found.map(({ address }) => address).filter((each) => !each.includes('%')))].sort(),
      ),
      catchError((error: NodeJS.ErrnoException) =>
        of(error.code === 'ENOTFOUND' ? [] : (last?.get(name) ?? [])),
      ),
    ),
  );
}
