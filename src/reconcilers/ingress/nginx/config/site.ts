import type { Globals } from '../plan/globals.ts';
import { ANY_HOST } from '../plan/parse-ingress.ts';
import { renderLocations, routeLabelOf, type ResolvedRoute } from './locations.ts';
import { directives, escapeRegex, quote } from './syntax.ts';
import type { Upstream } from './upstreams.ts';
import type { RouteOptions } from '../plan/annotations.ts';

export const NO_CERTIFICATE = 'ssl_reject_handshake on;';
/** NGINX answers 502 for an upstream with no addresses, as it does for an endpoint that fails. */
const BAD_GATEWAY =
  'error_page 502 = @bad_gateway; location @bad_gateway { if ($weir_no_endpoint) { return 503; } return 502; }';

/** A file that the configuration names. */
export interface ConfigFile {
  readonly name: string;
  readonly content: string;
  /** For a certificate, in milliseconds since 1970. */
  readonly expiresAt?: number;
}

export interface Line {
  readonly text: string;
  /** What the line was made from, in case NGINX rejects it: an Ingress's fingerprint, or a file's name. */
  readonly sourceId?: string;
  /** What can stand in its place, if it cannot simply be left out. */
  readonly substitute?: string;
}

/** One host's part of the configuration. */
export interface Site {
  /** With none, the host answers 503, and costs no more than its name. */
  readonly lines: readonly Line[];
  readonly hasTls?: boolean;
  readonly routeLabels?: readonly string[];
  /** Hosts that share a backend have the same text for it. */
  readonly upstreams: readonly Upstream[];
  readonly files: readonly ConfigFile[];
}

/** The arguments of `listen`. */
export interface Listeners {
  readonly http: readonly string[];
  readonly https: readonly string[];
}

export interface ResolvedHost {
  readonly host: string;
  /** Whether its Ingress asks for TLS. With no certificate, the handshake is then refused. */
  readonly hasTls: boolean;
  readonly certificate?: ConfigFile;
  readonly options: RouteOptions;
  readonly routes: readonly ResolvedRoute[];
}

export function renderSite(resolved: ResolvedHost, listeners: Listeners, globals: Globals): Site {
  const { host, hasTls, certificate, routes } = resolved;
  if (host !== ANY_HOST && routes.length > 0 && routes.every(({ entry }) => entry.isOverLimit))
    return { lines: [], upstreams: [], files: [] };
  const { lines, upstreams } = renderLocations(resolved, globals);
  lines.push({ text: BAD_GATEWAY });
  const tls: Line = certificate
    ? {
        text: `ssl_certificate ${certificate.name}; ssl_certificate_key ${certificate.name};`,
        sourceId: certificate.name,
        substitute: NO_CERTIFICATE,
      }
    : { text: NO_CERTIFICATE };
  const listen = [...listeners.http, ...(hasTls ? listeners.https : [])].map(
    (address) => `listen ${address};`,
  );
  return {
    // The default server is opened by the main configuration, which knows the listeners' options.
    lines:
      host === ANY_HOST
        ? [tls, ...lines, { text: '}' }]
        : [
            { text: directives('server {', `server_name ${serverName(host)};`, ...listen) },
            ...(hasTls ? [tls] : []),
            ...lines,
            { text: '}' },
          ],
    hasTls: host === ANY_HOST ? certificate !== undefined : hasTls,
    routeLabels: routes.map(routeLabelOf),
    upstreams,
    files: [certificate, ...routes.map(({ users }) => users)].filter((file) => file !== undefined),
  };
}

/** NGINX's own wildcard stands for any number of labels, and Kubernetes's for one. */
export function serverName(host: string): string {
  return quote(host.startsWith('*.') ? `~^[^.]+${escapeRegex(host.slice(1))}$` : host);
}
