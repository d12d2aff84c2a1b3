import { InputError, keyFor, type OnDemand, type Reader, type Secret } from '../../../../streams/index.ts';
import type { Backends } from '../../groups/index.ts';
import type { ResolvedRoute } from '../config/locations.ts';
import type { ConfigFile, ResolvedHost } from '../config/site.ts';
import type { HostEntry } from '../plan/host-entries.ts';
import type { Globals } from '../plan/globals.ts';
import { ANY_HOST } from '../plan/parse-ingress.ts';
import type { Route, HostRoutes, RouteWarning } from '../plan/routes.ts';
import type { Settings } from '../settings.ts';
import { readEndpoints, type DnsResults } from './endpoints.ts';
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
  readonly owner: HostEntry | undefined;
  readonly plan: HostRoutes;
  readonly settings: Settings;
  readonly globals: Globals;
  readonly last: Fallbacks | undefined;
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
  const { host, owner, plan, settings, globals, last } = inputs;
  const warnings: RouteWarning[] = [];
  const resolved = new Map<string, readonly string[]>();
  const external = { isAllowed: settings.allowExternalName, last: last?.resolved };

  async function readRoute({ match, entry, target }: Route): Promise<ResolvedRoute> {
    if (!target) return { match, sourceId: entry.parsed.fingerprint, endpoints: [] };
    const found = await readEndpoints(read, sources.backends, target, external);
    const secret = target.auth?.secret;
    const users = secret ? usersIn(secret, await read.get(sources.secrets, secret, contentsOf)) : undefined;
    for (const error of [found.error, users?.error]) if (error) warnings.push([entry, error]);
    if (target.isGrpc && !globals.http2)
      warnings.push([entry, new InputError('nginx.org/grpc-services needs http2 in the ConfigMap')]);
    if (found.resolved) resolved.set(...found.resolved);
    const sourceId = entry.active?.config.fingerprint ?? entry.parsed.fingerprint;
    return { match, sourceId, target, endpoints: found.endpoints, users: users?.file };
  }

  const [routes, { hasTls, certificate, latestCertificate, error }] = await Promise.all([
    Promise.all(plan.routes.map(readRoute)),
    readCertificate(read, sources, inputs),
  ]);
  if (owner && hasTls && error) warnings.push([owner, error]);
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
  { host, owner, settings, last, rejections }: HostInputs,
): Promise<HostTls> {
  const name = (owner?.active?.config ?? owner?.parsed)?.tls.get(host);
  const hasTls = name !== undefined;
  const reference = name
    ? { namespace: owner?.ingress.metadata.namespace, name }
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
