import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import { catchError, defer, firstValueFrom, map, of, timeout } from 'rxjs';
import { InputError, type Reader, type Service } from '../../../../streams/index.ts';
import { endpointsOf, findServicePort, type Backends } from '../../groups/index.ts';
import { endpoint } from '../config/syntax.ts';
import type { ProxyTarget } from '../plan/routes.ts';

const LOOKUP_TIMEOUT_MS = 3000;
export const NEEDS_EXTERNAL_NAME = 'is an ExternalName, which needs allowExternalName';

/** The addresses that ExternalNames last resolved to. */
export type DnsResults = ReadonlyMap<string, readonly string[]>;

export interface RouteEndpoints {
  readonly endpoints: readonly string[];
  readonly error?: InputError;
  readonly resolved?: readonly [name: string, addresses: readonly string[]];
}

function routingFields({ spec = {} }: Service): Pick<Service, 'spec'> {
  const { type, externalName, ports, ipFamilies } = spec;
  return { spec: { type, externalName, ports, ipFamilies } };
}

/** Where a route's requests go. A Service with no ready endpoint is normal, and is not an error. */
export async function readEndpoints(
  read: Reader,
  backends: Backends,
  { service: key, port: wanted }: ProxyTarget,
  external: { readonly isAllowed: boolean; readonly last?: DnsResults },
): Promise<RouteEndpoints> {
  const none = (why: string): RouteEndpoints => ({
    endpoints: [],
    error: new InputError(`Service ${key} ${why}`),
  });
  const service = await read.get(backends.services, key, routingFields);
  if (!service) return none('does not exist');
  const { type, externalName = '', ipFamilies } = service.spec ?? {};
  const port = findServicePort(service, wanted);

  if (type === 'ExternalName') {
    if (!external.isAllowed) return none(NEEDS_EXTERNAL_NAME);
    const number = port?.port ?? wanted;
    if (typeof number === 'string') return none(`has no port ${wanted}`);
    const addresses = await resolve(externalName, external.last);
    return {
      ...(addresses.length === 0 && none(`names ${externalName}, which does not resolve`)),
      endpoints: addresses.map((address) => endpoint(address, number)),
      resolved: [externalName, addresses],
    };
  }

  if (!port) return none(`has no port ${wanted}`);
  const all = await endpointsOf(read, backends, key, port);
  const ready = all.filter(({ isReady, address }) => isReady && isIP(address) && !address.includes('%'));
  // A dual-stack pod is listed once for each family.
  const primary = ready.filter(({ addressType }) => addressType === ipFamilies?.[0]);
  return {
    endpoints: (primary.length > 0 ? primary : ready).map(({ address, port }) => endpoint(address, port)),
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
