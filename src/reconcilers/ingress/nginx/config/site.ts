import type { Globals } from '../model/globals.ts';
import { ANY_HOST } from '../model/host.ts';
import { BAD_GATEWAY } from './errors.ts';
import { renderLocations, routeLabelOf } from './locations.ts';
import type { ResolvedHost } from './resolved.ts';
import { SiteParts, type Line, type Listeners } from './site-parts.ts';
import { directives, nameFor, onOff, quote, when, type ConfigFile } from './syntax.ts';
import type { Settings } from './transport.ts';
import type { Upstream } from './upstreams.ts';

export const NO_CERTIFICATE = 'ssl_reject_handshake on;';

/** One host's part of the configuration. */
export interface Site {
  /** The body of its `server` block. With none, the host answers 503, and costs no more than its name. */
  readonly lines: readonly Line[];
  /** Hosts that have the same one share a server. */
  readonly serverId?: string;
  /** For the `http` block. Hosts that share one have the same text for it. */
  readonly definitions?: readonly Line[];
  readonly hasTls?: boolean;
  /** As `SiteParts` has it. */
  readonly ingressName?: string;
  readonly routeLabels?: readonly string[];
  /** Hosts that share a backend have the same text for it. */
  readonly upstreams: readonly Upstream[];
  readonly files: readonly ConfigFile[];
}

/** `inherited` is `sharedSettings(globals)`. */
export function renderSite(
  resolved: ResolvedHost,
  listeners: Listeners,
  globals: Globals,
  inherited: Settings,
): Site {
  const { host, hasTls, certificate, routes } = resolved;
  if (host !== ANY_HOST && routes.length > 0 && routes.every(({ entry }) => entry.isOverLimit))
    return { lines: [], upstreams: [], files: [] };
  const parts = new SiteParts(resolved, globals, listeners);
  const blocksSome = globals.blockedRanges ?? globals.blockedAgents ?? globals.blockedReferrers;
  const lines = [
    ...(hasTls || host === ANY_HOST ? tlsLines(parts) : []),
    ...renderLocations(parts, inherited),
    ...parts.hidden.values(),
    { text: directives(blocksSome && when('$weir_is_blocked', 'return 403;'), BAD_GATEWAY) },
  ];
  return {
    lines,
    serverId: nameFor([hasTls, ...lines.map(({ text }) => text)].join('\n')),
    definitions: [...parts.definitions.values()],
    hasTls: host === ANY_HOST ? certificate !== undefined : hasTls,
    ingressName: parts.ingressName,
    routeLabels: routes.map((route) => routeLabelOf(route)),
    upstreams: [...parts.upstreams],
    files: [...parts.files.values()],
  };
}

function tlsLines(parts: SiteParts): Line[] {
  const { certificate, tls } = parts.host;
  if (!certificate) return [{ text: NO_CERTIFICATE }];
  const { clientCertificate: client, trust, ciphers, prefersServerCiphers, sourceId } = tls;
  const name = parts.file(certificate);
  const text = directives(
    ciphers && `ssl_ciphers ${quote(ciphers)};`,
    prefersServerCiphers !== undefined && `ssl_prefer_server_ciphers ${onOff(prefersServerCiphers)};`,
    client &&
      trust &&
      `ssl_client_certificate ${parts.file(trust.authorities)}; ssl_verify_client ${client.mode ?? 'on'}; ssl_verify_depth ${client.depth ?? 1};`,
    client && trust?.revocations && `ssl_crl ${parts.file(trust.revocations)};`,
    client?.errorPage && `error_page 495 496 = ${parts.named(`return 302 ${quote(client.errorPage)};`)};`,
  );
  return [
    {
      text: `ssl_certificate ${name}; ssl_certificate_key ${name};`,
      sourceId: name,
      substitute: NO_CERTIFICATE,
    },
    ...(text ? [{ text, sourceId }] : []),
  ];
}

export const linesOf = ({ lines, definitions = [] }: Site): Line[] => [...definitions, ...lines];
