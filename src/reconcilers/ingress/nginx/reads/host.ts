import { InputError, keyFor, type OnDemand, type Reader, type Secret } from '../../../../streams/index.ts';
import type { Backends } from '../../groups/index.ts';
import type { ResolvedRoute } from '../config/locations.ts';
import type { ConfigFile, ResolvedHost } from '../config/site.ts';
import { backendIdOf, upstreamFor, type Upstream } from '../config/upstreams.ts';
import type { HostEntry } from '../plan/host-entries.ts';
import type { Globals } from '../plan/globals.ts';
import { ANY_HOST, tlsSecretFor } from '../plan/parse-ingress.ts';
import type { Route, RouteWarning } from '../plan/route-table.ts';
import type { HostRoutes } from '../plan/routes.ts';
import type { Settings } from '../settings.ts';
import { readEndpoints, type DnsResults, type RouteEndpoints } from './endpoints.ts';
import { certificateIn, contentsOf, usersIn } from './secrets.ts';

export interface HostSources {
  readonly backends: Backends;
  readonly secrets: OnDemand<Secret>;
}

/** What a host goes on using if its Secret turns invalid, or a DNS lookup fails. */
export interface Fallbacks {
  readonly certificate?: { readonly secret: string; readonly file: ConfigFile };
  readonly resolved: DnsResults;
}

export interface HostInputs {
  readonly host: string;
  /** The Ingress that gives the certificate. */
  readonly tls: HostEntry | undefined;
  readonly plan: HostRoutes;
  readonly settings: Settings;
  readonly globals: Globals;
  readonly last: (Fallbacks & { readonly upstreams: readonly Upstream[] }) | undefined;
  readonly rejections: ReadonlyMap<string, string> | undefined;
}

export interface HostData {
  readonly resolved: ResolvedHost;
  readonly fallbacks: Fallbacks;
  readonly warnings: readonly RouteWarning[];
  /** The certificate in the Secret now, whether or not it is served. */
  readonly latestCertificate?: ConfigFile;
}

/** Reads the Services, endpoints and Secrets that a host's plan names. */
export async function readHost(read: Reader, sources: HostSources, inputs: HostInputs): Promise<HostData> {
  const { host, tls, plan, settings, globals, last } = inputs;
  const warnings: RouteWarning[] = [];
  const resolved = new Map<string, readonly string[]>();
  const external = { isAllowed: settings.allowExternalName, last: last?.resolved };

  const lastUpstreams = new Map(last?.upstreams.map((each) => [each.backendId, each]));
  const backends = new Map<string, Promise<RouteEndpoints & { upstream?: Upstream }>>();

  async function readRoute(route: Route): Promise<ResolvedRoute> {
    const { entry, target } = route;
    if (!target) return { ...route, sourceId: entry.parsed.fingerprint };
    const id = backendIdOf(target, globals);
    const found = await backends.getOrInsertComputed(id, async () => {
      const addresses = await readEndpoints(read, sources.backends, target, external);
      return { ...addresses, upstream: upstreamFor(id, target, addresses, lastUpstreams.get(id)) };
    });
    const secret = target.auth?.secret;
    const users = secret ? usersIn(secret, await read.get(sources.secrets, secret, contentsOf)) : undefined;
    for (const error of [found.error, users?.error]) if (error) warnings.push([entry, error]);
    if (target.isGrpc && !globals.http2)
      warnings.push([entry, new InputError('nginx.org/grpc-services needs http2 in the ConfigMap')]);
    if (found.resolved) resolved.set(...found.resolved);
    const sourceId = entry.active?.config.fingerprint ?? entry.parsed.fingerprint;
    return { ...route, sourceId, upstream: found.upstream, users: users?.file };
  }

  const [routes, { hasTls, certificate, latestCertificate, error }] = await Promise.all([
    Promise.all(plan.routes.map(readRoute)),
    readCertificate(read, sources, inputs),
  ]);
  if (tls && error) warnings.push([tls, error]);
  return {
    resolved: { host, hasTls, certificate: certificate?.file, options: plan.options, routes },
    fallbacks: { certificate, resolved },
    warnings,
    latestCertificate,
  };
}

interface HostTls extends Pick<Fallbacks, 'certificate'>, Pick<HostData, 'latestCertificate'> {
  readonly hasTls: boolean;
  readonly error?: InputError;
}

async function readCertificate(
  read: Reader,
  { secrets }: HostSources,
  { host, tls, settings, last, rejections }: HostInputs,
): Promise<HostTls> {
  const name = tls && tlsSecretFor(tls.active?.config ?? tls.parsed, host);
  const hasTls = name !== undefined;
  const reference = name
    ? { namespace: tls?.ingress.metadata.namespace, name }
    : hasTls
      ? settings.wildcardTlsSecret
      : host === ANY_HOST && settings.defaultTlsSecret;
  if (!reference && !hasTls) return { hasTls };
  if (!reference)
    return {
      hasTls,
      error: new InputError(`TLS for ${host} has no secretName, and wildcardTlsSecret is not set`),
    };

  const secret = keyFor(reference);
  const contents = await read.get(secrets, secret, contentsOf);
  const { file, error } = certificateIn(secret, contents);
  const rejection = file && rejections?.get(file.name);
  if (file && !rejection) return { hasTls, certificate: { secret, file }, latestCertificate: file };
  return {
    hasTls,
    // A failed rotation keeps the previous certificate. Deleting the Secret removes it.
    certificate: contents && last?.certificate?.secret === secret ? last.certificate : undefined,
    latestCertificate: file,
    error: error ?? new InputError(`NGINX rejected Secret ${secret}: ${rejection}`),
  };
}
