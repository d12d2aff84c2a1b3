import { createHash } from 'node:crypto';
import { objectNameSchema, InputError, type Ingress } from '../../../../streams/index.ts';
import { pathsOf, type Guards, type IngressPath } from '../../groups/index.ts';
import {
  accessGuardsIn,
  guardsIn,
  parseAnnotations,
  classifyAnnotations,
  tryAnnotation,
  type IngressAnnotations,
  type ClassifiedAnnotations,
} from './annotations.ts';
import { blockingMatchFor, isRegex, matchFor, type Match } from './match.ts';

/** The group of rules with no host, and of Ingresses with only a `defaultBackend`. */
export const ANY_HOST = '*';

export type Role = 'plain' | 'master' | 'minion';

export interface ServicePort {
  readonly service: string;
  readonly port: number | string;
}

export interface RequestedPath {
  readonly match: Match;
  readonly written: string;
}

export interface Path extends RequestedPath {
  readonly backend: ServicePort;
}

/** A valid Ingress, in NGINX's terms. */
export interface Routing {
  readonly fingerprint: string;
  readonly role: Role;
  readonly annotations: IngressAnnotations;
  readonly paths: ReadonlyMap<string, readonly Path[]>;
  readonly defaultBackend?: ServicePort;
  readonly tls: ParsedIngress['tls'];
}

/** What is known from one Ingress alone, even an invalid one. */
export interface ParsedIngress {
  /** Changes with anything that affects routing. */
  readonly fingerprint: string;
  /** Undefined if the annotation is mistyped. */
  readonly role: Role | undefined;
  /** Each TLS host's Secret name, which is empty for the wildcard Secret. */
  readonly tls: ReadonlyMap<string, string>;
  readonly firstHost: string | undefined;
  readonly hostCount: number;
  readonly guards: Guards;
  readonly accessGuards: Guards;
  readonly ignored: readonly string[];
  readonly routing: Routing | InputError;
  /** By host: the paths to block if the Ingress is refused. */
  readonly requestedPaths: ReadonlyMap<string, readonly RequestedPath[]>;
}

export function hostsOf({ spec }: Ingress): string[] {
  if (!spec?.rules?.length) return [ANY_HOST];
  // The API server validates hosts too. NGINX could read an invalid one as a pattern that matches other hosts.
  const isValid = (host: string): boolean => objectNameSchema.safeParse(host.replace(/^\*\./, '')).success;
  return [...new Set(spec.rules.flatMap(({ host }) => (!host ? ANY_HOST : isValid(host) ? host : [])))];
}

/** The wildcard that covers a host. */
export const wildcardOf = (host: string): string => host.replace(/^[^.]+/, '*');

/** The Secret name of the TLS entry that names the host, else of one whose wildcard covers it, else of one with no hosts. */
export function tlsSecretFor({ tls }: Pick<ParsedIngress, 'tls'>, host: string): string | undefined {
  return tls.get(host) ?? tls.get(wildcardOf(host)) ?? tls.get(ANY_HOST);
}

/** Parses each version of an Ingress once, however many hosts it has. */
export function cachedParser(): (ingress: Ingress) => ParsedIngress {
  const cache = new WeakMap<Ingress, ParsedIngress>();
  return (ingress) => cache.getOrInsertComputed(ingress, parseIngress);
}

export function parseIngress(ingress: Ingress): ParsedIngress {
  const { metadata, spec } = ingress;
  const classified = classifyAnnotations(ingress);
  const type = tryAnnotation(classified, 'mergeable-ingress-type');
  const role = type.success ? (type.data ?? 'plain') : undefined;
  const tls = new Map(
    spec?.tls?.flatMap(({ hosts, secretName = '' }) =>
      (hosts?.length ? hosts : [ANY_HOST]).map((host) => [host, secretName] as const),
    ),
  );
  const fingerprint = createHash('sha256')
    .update(JSON.stringify([metadata.uid, spec, ...classified.implemented.values]))
    .digest('base64');
  const guards = [...guardsIn(classified), ...(role ? [`role=${role}`] : [])];

  let routing: ParsedIngress['routing'];
  let requestedPaths: ParsedIngress['requestedPaths'];
  try {
    routing = { fingerprint, tls, ...routingOf(ingress, parseAnnotations(classified)) };
    requestedPaths = routing.paths;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const mode = regexModeIn(classified);
    routing = error;
    requestedPaths = byHost(ingress, (path) => ({ match: blockingMatchFor(path, mode), written: path.path }));
  }
  const { 0: firstHost, length: hostCount } = hostsOf(ingress);
  const [accessGuards, { ignored }] = [accessGuardsIn(classified), classified];
  return {
    fingerprint,
    role,
    tls,
    firstHost,
    hostCount,
    guards,
    accessGuards,
    ignored,
    routing,
    requestedPaths,
  };
}

function routingOf(ingress: Ingress, annotations: IngressAnnotations): Omit<Routing, 'fingerprint' | 'tls'> {
  const { rules = [], tls, defaultBackend } = ingress.spec ?? {};
  const role = annotations['mergeable-ingress-type'] ?? 'plain';
  const paths = byHost(ingress, (path): Path => {
    const match = matchFor(path, annotations['path-regex']);
    const backend = servicePortOf(path.backend);
    if (annotations.rewrites?.has(backend.service)) {
      if (isRegex(match)) throw new InputError('nginx.org/rewrites cannot apply to a regular expression');
      if (annotations['grpc-services']?.includes(backend.service))
        throw new InputError('nginx.org/rewrites cannot apply to a gRPC Service');
    }
    return { match, backend, written: path.path };
  });

  if (role !== 'plain' && rules.length !== 1) throw new InputError(`A ${role} must have exactly one rule`);
  if (role === 'master' && paths.size > 0) throw new InputError('A master must have no paths');
  if (role === 'minion' && paths.size === 0) throw new InputError('A minion must have a path');
  if (role === 'minion' && tls?.length) throw new InputError('A minion must leave spec.tls to its master');
  return {
    role,
    annotations,
    paths,
    defaultBackend: role === 'plain' && defaultBackend ? servicePortOf(defaultBackend) : undefined,
  };
}

function servicePortOf({ service }: IngressPath['backend']): ServicePort {
  if (!service) throw new InputError('A backend must be a Service, not a resource');
  return { service: service.name, port: service.port?.name || (service.port?.number ?? 0) };
}

function byHost<T>(ingress: Ingress, read: (path: IngressPath) => T): Map<string, T[]> {
  const found = new Map<string, T[]>();
  for (const path of pathsOf(ingress)) found.getOrInsert(path.host || ANY_HOST, []).push(read(path));
  return found;
}

/** The `path-regex` mode of a refused Ingress. In doubt, it is the one that blocks the most. */
function regexModeIn(classified: ClassifiedAnnotations): IngressAnnotations['path-regex'] {
  const mode = tryAnnotation(classified, 'path-regex');
  const isCommunityRegex = ['use-regex', 'rewrite-target'].some((name) =>
    classified.unsupported.has(`nginx.ingress.kubernetes.io/${name}`),
  );
  return mode.success && !isCommunityRegex ? mode.data : 'case_insensitive';
}
