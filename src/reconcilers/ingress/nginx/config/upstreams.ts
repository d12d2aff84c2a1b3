import type { Affinity, RouteOptions } from '../model/options.ts';
import type { Backend } from '../plan/targets.ts';
import { directives, nameFor, quote } from './syntax.ts';

/** This many records fit in one DNS message. */
const RECORDS_PER_NAME = { address: 1000, service: 500 };
/** What NGINX puts before the name of a server with `service=http`. */
const SERVICE_PREFIX = '_http._tcp.';
export const UPSTREAM_ZONE = 'upstreams';
/**
 * For a Service with no endpoints. After an empty answer NGINX waits ten seconds before it asks again, so it gets
 * these instead. The kernel refuses at once to connect to either, and sends nothing.
 */
export const NO_ENDPOINT = { 4: '255.255.255.255', 6: 'ff02::' } as const;

interface Address {
  readonly address: string;
  readonly port: number;
}

export interface Addresses {
  /** Where requests go now. */
  readonly endpoints: readonly Address[];
  /** Those, and the ones that may soon be ready. */
  readonly expected: readonly Address[];
  /** What the endpoints of a Service that has none will probably be like. */
  readonly likely?: Pick<Server, 'family' | 'port'>;
}

/** A name that NGINX looks up in Weir's resolver. Its addresses can change without a reload. */
export interface Server {
  readonly name: string;
  /** Whether NGINX asks for SRV records, which give each address a name of its own. A consistent hash needs that. */
  readonly isService: boolean;
  readonly family: 4 | 6;
  readonly port: number;
  readonly addresses: readonly string[];
}

export interface Upstream {
  readonly backendId: string;
  readonly name: string;
  readonly text: string;
  readonly servers: readonly Server[];
}

type Slot = Pick<Server, 'family' | 'port'>;

/** Routes with the same id can share connections. */
export function backendIdOf({ service, port, options }: Backend): string {
  const { protocol, backendTls, usesClusterIp } = options;
  return JSON.stringify([
    service,
    port,
    protocol,
    backendTls,
    usesClusterIp,
    serverParameters(options),
    poolDirectives(options),
  ]);
}

const slotOf = ({ address, port }: Address): Slot => ({ family: address.includes(':') ? 6 : 4, port });
const idOf = ({ family, port }: Slot): string => `${family} ${port}`;
const bySlot = (addresses: readonly Address[]): Map<string, Address[]> =>
  Map.groupBy(addresses, (each) => idOf(slotOf(each)));

/** The text stays that of `last` for as long as its servers can hold the endpoints. With no port known, there is none. */
export function upstreamFor(
  backendId: string,
  { options }: Backend,
  addresses: Addresses,
  last: Upstream | undefined,
): Upstream | undefined {
  const isService = options.balancing === 'hash';
  const perName = RECORDS_PER_NAME[isService ? 'service' : 'address'];
  const slots = slotsFor(addresses, last?.servers, perName);
  if (slots.length === 0) return undefined;
  const name = nameFor(`${backendId} ${slots.map(idOf).join()}`);
  const remaining = bySlot(addresses.endpoints);
  const servers = slots.map(({ family, port }, position): Server => ({
    name: `${isService ? SERVICE_PREFIX : ''}${nameFor(`${name} ${position}`).slice(0, 24)}.invalid`,
    isService,
    family,
    port,
    addresses:
      remaining
        .get(idOf({ family, port }))
        ?.splice(0, perName)
        .map(({ address }) => address) ?? (addresses.endpoints.length === 0 ? [NO_ENDPOINT[family]] : []),
  }));
  const hostOf = (server: Server): string =>
    isService ? `${server.name.slice(SERVICE_PREFIX.length)} service=http` : `${server.name}:${server.port}`;
  const body = directives(
    `zone ${UPSTREAM_ZONE};`,
    ...servers.map((server) => `server ${hostOf(server)} resolve ${serverParameters(options)};`),
    poolDirectives(options),
  );
  return { backendId, name, servers, text: `upstream ${name} { ${body} }` };
}

function serverParameters({ maxFails, failTimeout, maxConnections }: RouteOptions): string {
  return directives(
    `max_fails=${maxFails}`,
    failTimeout !== undefined && `fail_timeout=${Math.ceil(failTimeout / 1000)}`,
    maxConnections && `max_conns=${maxConnections}`,
  );
}

function poolDirectives(options: RouteOptions): string {
  const { hashKey = '', hashesToSubset, subsetSize = 3 } = options;
  const key = hashesToSubset ? `${hashKey}\${weir_one_of_${subsetSize}}` : hashKey;
  const { balancing, affinity, protocol, keepaliveTimeout, keepaliveRequests } = options;
  return directives(
    balancing === 'hash' ? `hash ${quote(key)} consistent;` : balancing !== 'round_robin' && `${balancing};`,
    affinity && sticky(affinity),
    // A kept connection is chosen by its address alone, and could be plain where TLS is wanted.
    `keepalive ${protocol === 'auto' ? 0 : options.keepalive}; keepalive_timeout ${keepaliveTimeout}ms;`,
    keepaliveRequests && `keepalive_requests ${keepaliveRequests};`,
  );
}

function sticky({
  name = '',
  path,
  domain,
  maxAge,
  sameSite,
  sparesOldBrowsers,
  isSecure,
  isReadableByScripts,
}: Affinity): string {
  const parameters = directives(
    maxAge && `expires=${Math.ceil(maxAge / 1000)}`,
    domain && quote(`domain=${domain}`),
    path && quote(`path=${path}`),
    !isReadableByScripts && 'httponly',
    isSecure && 'secure',
    sameSite && `samesite=${sameSite === 'none' && sparesOldBrowsers ? '$weir_same_site_none' : sameSite}`,
  );
  return `sticky cookie ${quote(name)} ${parameters};`;
}

function slotsFor(
  { expected, likely }: Addresses,
  last: readonly Slot[] | undefined,
  perName: number,
): readonly Slot[] {
  const groups = [...bySlot(expected)].sort(([a], [b]) => (a < b ? -1 : 1));
  const room = (id: string): number => (last ?? []).filter((slot) => idOf(slot) === id).length * perName;
  if (last && groups.every(([id, { length }]) => length <= room(id))) return last;
  if (groups.length === 0) return likely ? [likely] : [];
  // Room for twice as many, which is the most that a rolling update has at once.
  return groups.flatMap(([, group]) => group.slice(0, Math.ceil((2 * group.length) / perName)).map(slotOf));
}
