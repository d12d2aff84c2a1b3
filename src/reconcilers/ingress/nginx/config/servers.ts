import { escapeRegex } from '../model/expression.ts';
import type { Globals } from '../model/globals.ts';
import { ANY_HOST } from '../model/host.ts';
import { HOST_INGRESS } from './locations.ts';
import type { Line, Listeners } from './site-parts.ts';
import { NO_CERTIFICATE, type Site } from './site.ts';
import { directives, quote } from './syntax.ts';

type Sites = ReadonlyMap<string, Site>;

interface Server {
  readonly hosts: string[];
  readonly site: Pick<Site, 'lines' | 'hasTls'>;
}

/** NGINX's own wildcard stands for any number of labels, and Kubernetes's for one. */
const serverName = (host: string): string =>
  quote(host.startsWith('*.') ? `~^[^.]+${escapeRegex(host.slice(1))}$` : host);

const listen = (addresses: readonly string[], ...options: (string | false)[]): string =>
  directives(...addresses.map((address) => `${directives('listen', address, ...options)};`));

function blockOf(hosts: readonly string[], addresses: readonly string[], body: readonly Line[]): Line[] {
  if (hosts.length === 0) return [];
  const names = hosts.map((host) => ({ text: `server_name ${serverName(host)};` }));
  return [{ text: `server { ${listen(addresses)}` }, ...names, ...body, { text: '}' }];
}

/** The `map` that gives each host's `ingressName`. The backslash keeps a host from being read as `default` or `include`. */
export function ingressNames(sites: Sites): Line[] {
  const lines = [{ text: `map $host $${HOST_INGRESS} {` }];
  for (const [host, { ingressName }] of sites)
    if (ingressName)
      lines.push({ text: `${quote(host.includes('.') ? host : `\\${host}`)} ${quote(ingressName)};` });
  return [...lines, { text: '}' }];
}

/**
 * The `server` blocks. Hosts whose lines are the same share one, because most of a reload's time goes to the memory
 * of servers and locations. Every host is named on every listener, or its requests would go to a wildcard or to the
 * default server.
 */
export function renderServers(sites: Sites, globals: Globals, { http, https }: Listeners): Line[] {
  const fallback = sites.get(ANY_HOST);
  const servers = new Map<string, Server>();
  const [plainOnly, closed]: [string[], string[]] = [[], []];
  for (const [host, site] of sites) {
    if (host === ANY_HOST) continue;
    if (site.lines.length === 0) {
      // A wildcard is an expression, which is what a namespace over its limits must not add.
      if (!host.startsWith('*')) closed.push(host);
      continue;
    }
    servers.getOrInsert(site.serverId ?? `host ${host}`, { hosts: [], site }).hosts.push(host);
    if (!site.hasTls && !fallback?.hasTls) plainOnly.push(host);
  }

  const options = ['default_server', !!globals.proxyProtocol && 'proxy_protocol'] as const;
  const both = [...http, ...https];
  const refusal = (status: number): Line[] => [{ text: `${NO_CERTIFICATE} return ${status};` }];
  return [
    { text: `server { ${listen(http, ...options)} ${listen(https, ...options, 'ssl')}` },
    ...(fallback?.lines ?? []),
    { text: '}' },
    ...[...servers.values()].flatMap(({ hosts, site }) =>
      blockOf(hosts, site.hasTls || fallback?.hasTls ? both : http, site.lines),
    ),
    ...blockOf(plainOnly, https, refusal(421)),
    ...blockOf(closed, both, refusal(503)),
  ];
}
