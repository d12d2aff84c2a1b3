import { InputError, keyFor, type Reader } from '../../../../streams/index.ts';
import { portsOf } from '../config/guards.ts';
import type { ResolvedHost, ResolvedRoute } from '../config/resolved.ts';
import type { Listeners } from '../config/site-parts.ts';
import type { ConfigFile } from '../config/syntax.ts';
import type { Upstream } from '../config/upstreams.ts';
import type { Globals } from '../model/globals.ts';
import type { HostPlan } from '../plan/host.ts';
import { ANY_HOST } from '../model/host.ts';
import { tlsSecretFor } from '../plan/parse-ingress.ts';
import type { Route, RouteWarning } from '../plan/route-table.ts';
import { answering } from '../plan/targets.ts';
import type { Settings } from '../settings.ts';
import type { DnsResults } from './endpoints.ts';
import { certificateIn, contentsOf } from './secrets.ts';
import { TargetReader, type HostSources } from './targets.ts';

/** What a host goes on using if its Secret turns invalid, or a DNS lookup fails. */
export interface Fallbacks {
  readonly certificate?: { readonly secret: string; readonly file: ConfigFile };
  readonly resolved: DnsResults;
}

export interface HostInputs {
  readonly host: string;
  readonly plan: HostPlan;
  readonly listeners: Listeners;
  readonly hasCrypt: boolean;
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

/** Reads the Services, endpoints, Secrets and ConfigMaps that a host's plan names. */
export async function readHost(read: Reader, sources: HostSources, inputs: HostInputs): Promise<HostData> {
  const { host, plan, settings, globals, listeners, last } = inputs;
  const warnings: RouteWarning[] = [];
  const { hasTls, certificate, latestCertificate, error } = await readCertificate(read, sources, inputs);
  if (plan.certificateFrom && error) warnings.push([plan.certificateFrom[0], error]);
  const targets = new TargetReader(read, sources, {
    globals,
    hasTls,
    hasCrypt: inputs.hasCrypt,
    allowsExternalName: settings.allowExternalName,
    last,
  });

  async function readRoute(route: Route): Promise<ResolvedRoute> {
    const { entry, target, spellings = [] } = route;
    if (!target) return { ...route, sourceId: entry.parsed.fingerprint };
    const warn = (each: InputError): void => void warnings.push([entry, each]);
    const { httpPorts = [80], httpsPorts = [443] } = target.options;
    if (portsOf(target.options, listeners).length < httpPorts.length + httpsPorts.length)
      warn(
        new InputError(
          'It names a port that is not in --nginx-extra-http-ports or --nginx-extra-https-ports',
        ),
      );
    return {
      ...route,
      sourceId: entry.active?.config.fingerprint ?? entry.parsed.fingerprint,
      target: await targets.target(target, warn),
      spellings: await Promise.all(
        // What is wrong with the other's guard is reported on that one's Ingress.
        spellings.map(async (each) => ({
          ...each,
          target: each.target && (await targets.target(each.target, () => undefined)),
        })),
      ),
    };
  }

  const routes = await Promise.all(plan.routes.map(readRoute));
  const unmatched =
    (await targets.target(plan.unmatched, () => undefined)) ?? answering(globals.options, { status: 503 });
  // Without it, the routes that ask for client certificates are blocked.
  const authorities = plan.tls.clientCertificate?.secret;
  const trust = authorities ? await targets.trust(authorities).catch(unlessInputError) : undefined;
  return {
    resolved: {
      host,
      hasTls,
      certificate: certificate?.file,
      tls: { ...plan.tls, trust },
      routes,
      unmatched,
    },
    fallbacks: { certificate, resolved: targets.resolved },
    warnings,
    latestCertificate,
  };
}

function unlessInputError(error: unknown): undefined {
  if (!(error instanceof InputError)) throw error;
}

interface HostTls extends Pick<Fallbacks, 'certificate'>, Pick<HostData, 'latestCertificate'> {
  readonly hasTls: boolean;
  readonly error?: InputError;
}

async function readCertificate(
  read: Reader,
  { secrets }: HostSources,
  { host, plan, settings, globals, last, rejections }: HostInputs,
): Promise<HostTls> {
  const [tls, tlsHost = host] = plan.certificateFrom ?? [];
  const name = tls && tlsSecretFor(tls.active?.config ?? tls.parsed, tlsHost);
  const hasTls = name !== undefined;
  const reference = name
    ? { namespace: tls?.ingress.metadata.namespace, name }
    : hasTls
      ? (settings.wildcardTlsSecret ?? (globals.dialect === 'ingress-nginx' && settings.defaultTlsSecret))
      : host === ANY_HOST && settings.defaultTlsSecret;
  if (!reference && !hasTls) return { hasTls };
  if (!reference)
    return {
      hasTls,
      error: new InputError(`TLS for ${host} has no secretName, and wildcardTlsSecret is not set`),
    };

  const secret = keyFor(reference);
  const contents = await read.get(secrets, secret, contentsOf);
  const { file, error } = certificateIn(secret, contents, globals.dialect);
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
