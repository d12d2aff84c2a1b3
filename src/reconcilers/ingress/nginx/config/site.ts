import type { Globals } from '../plan/globals.ts';
import { ANY_HOST } from '../plan/parse-ingress.ts';
import { renderLocations, type ResolvedRoute } from './locations.ts';
import { directives, escapeRegex, quote } from './syntax.ts';
import type { RouteOptions } from '../plan/annotations.ts';

/** A file that the configuration names. */
export interface ConfigFile {
  readonly name: string;
  readonly content: string;
}

export interface Line {
  readonly text: string;
  /** What the line was made from, in case NGINX rejects it: an Ingress's fingerprint, or a file's name. */
  readonly sourceId?: string;
}

/** One host's part of the configuration. */
export interface Site {
  readonly lines: readonly Line[];
  /** Hosts that share a backend have the same line for it. */
  readonly upstreams: readonly string[];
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
  const { lines, upstreams } = renderLocations(resolved, globals);
  const tls: Line = certificate
    ? {
        text: `ssl_certificate ${certificate.name}; ssl_certificate_key ${certificate.name};`,
        sourceId: certificate.name,
      }
    : { text: 'ssl_reject_handshake on;' };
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
    upstreams,
    files: [certificate, ...routes.map(({ users }) => users)].filter((file) => file !== undefined),
  };
}

/** NGINX's own wildcard stands for any number of labels, and Kubernetes's for one. */
function serverName(host: string): string {
  return quote(host.startsWith('*.') ? `~^[^.]+${escapeRegex(host.slice(1))}$` : host);
}
