import { hash } from 'node:crypto';
import { objectNameSchema, InputError, sameData, type Ingress } from '../../../../streams/index.ts';
import { pathsOf, type Guards, type IngressPath } from '../../groups/index.ts';
import { readAnnotations, type ReadAnnotations } from '../dialects/annotations.ts';
import type { Policies } from '../dialects/policies.ts';
import { ANY_HOST, wildcardOf } from '../model/host.ts';
import { accessGuardsOf, guardsOf } from '../model/guards.ts';
import type { Options } from '../model/options.ts';
import { blockingMatchFor, isRegex, matchFor, type Match, type PathRules } from './match.ts';

export type Role = 'plain' | 'master' | 'minion' | 'canary';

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
  readonly options: Options;
  readonly paths: ReadonlyMap<string, readonly Path[]>;
  readonly defaultBackend?: ServicePort;
  readonly tls: ParsedIngress['tls'];
}

/** What is known from one Ingress alone, even an invalid one. */
export interface ParsedIngress extends Pick<ReadAnnotations, 'options' | 'written' | 'notes'> {
  /** Changes with anything that affects routing. */
  readonly fingerprint: string;
  /** Undefined if the annotation is mistyped. */
  readonly role: Role | undefined;
  /** Each TLS host's Secret name, which is empty for the wildcard Secret. */
  readonly tls: ReadonlyMap<string, string>;
  /** Those of its rules first, and then those of `aliases` and `redirects`. */
  readonly hosts: readonly string[];
  /** From a host that no rule of it has, to the host of the rule that it stands for. */
  readonly aliases: ReadonlyMap<string, string>;
  readonly redirects: ReadonlyMap<string, string>;
  readonly guards: Guards;
  readonly accessGuards: Guards;
  /** It asks for a guard on its neighbours' paths too. */
  readonly guardsHost: boolean;
  readonly routing: Routing | InputError;
  /** By host: the paths to block if the Ingress is refused. */
  readonly requestedPaths: ReadonlyMap<string, readonly RequestedPath[]>;
}

export type Parser = (ingress: Ingress, policies?: Policies) => ParsedIngress;

export function ruleHostsOf({ spec }: Ingress): string[] {
  if (!spec?.rules?.length) return [ANY_HOST];
  // The API server validates hosts too. NGINX could read an invalid one as a pattern that matches other hosts.
  const isValid = (host: string): boolean => objectNameSchema.safeParse(host.replace(/^\*\./, '')).success;
  return [...new Set(spec.rules.flatMap(({ host }) => (!host ? ANY_HOST : isValid(host) ? host : [])))];
}

/** The Secret name of the TLS entry that names the host, else of one whose wildcard covers it, else of one with no hosts. */
export function tlsSecretFor({ tls }: Pick<ParsedIngress, 'tls'>, host: string): string | undefined {
  return tls.get(host) ?? tls.get(wildcardOf(host)) ?? tls.get(ANY_HOST);
}

/** Parses each version of an Ingress once, however many hosts it has, and again for each version of its Policies. */
export function cachedParser(): Parser {
  const alone = new WeakMap<Ingress, ParsedIngress>();
  const withPolicies = new WeakMap<Ingress, readonly [Policies, ParsedIngress]>();
  return (ingress, policies) => {
    if (!policies) return alone.getOrInsertComputed(ingress, () => parseIngress(ingress));
    const [before, last] = withPolicies.get(ingress) ?? [];
    const parsed = last && sameData(before, policies) ? last : parseIngress(ingress, policies);
    withPolicies.set(ingress, [policies, parsed]);
    return parsed;
  };
}

export function parseIngress(ingress: Ingress, policies?: Policies): ParsedIngress {
  const { metadata, spec } = ingress;
  const read = readAnnotations(ingress, policies);
  const { options, written, notes, errors, unreadGuards } = read;
  const isUnread = (pattern: RegExp): boolean => read.unread.some((name) => pattern.test(name));
  const role = isUnread(/mergeable/)
    ? undefined
    : (options.mergeable ?? (options.canary || isUnread(/\/canary$/) ? 'canary' : 'plain'));
  const tls = new Map(
    spec?.tls?.flatMap(({ hosts, secretName = '' }) =>
      (hosts?.length ? hosts : [ANY_HOST]).map((host) => [host, secretName] as const),
    ),
  );
  const fingerprint = hash(
    'sha256',
    JSON.stringify([metadata.uid, spec, ...written, ...(policies ?? [])]),
    'base64',
  );

  let routing: ParsedIngress['routing'];
  let requestedPaths: ParsedIngress['requestedPaths'];
  try {
    if (errors.length > 0) throw new InputError(errors.slice(0, 5).join('; '));
    routing = { fingerprint, tls, ...routingOf(ingress, options, role ?? 'plain') };
    requestedPaths = routing.paths;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // In doubt, the rules that block the most.
    const rules: PathRules = isUnread(/regex|kubernetes.io\/rewrite-target/)
      ? { pathRegex: 'case_insensitive' }
      : options;
    routing = error;
    requestedPaths = byHost(ingress, (path) => ({
      match: blockingMatchFor(path, rules),
      written: path.path,
    }));
  }
  const unreadOnHost =
    /^[^=]*(server-snippets?=[^]*\b(deny|auth_\w+|internal|return 4|ssl_verify)|auth-tls-)/;
  return {
    ...hostsOf(ingress, role === 'canary' ? {} : options),
    fingerprint,
    role,
    tls,
    options,
    written,
    notes,
    guards: [...guardsOf(options), ...unreadGuards, ...(role ? [`role=${role}`] : [])],
    accessGuards: [...accessGuardsOf({ ...options.host, ...options }), ...unreadGuards],
    guardsHost:
      !!options.clientCertificate ||
      accessGuardsOf(options.host ?? {}).length > 0 ||
      unreadGuards.some((each) => unreadOnHost.test(each)),
    routing,
    requestedPaths,
  };
}

function hostsOf(ingress: Ingress, options: Options): Pick<ParsedIngress, 'hosts' | 'aliases' | 'redirects'> {
  const own = new Set(ruleHostsOf(ingress));
  const [first = ANY_HOST] = own;
  const aliases = new Map(options.aliases?.filter((name) => !own.has(name)).map((name) => [name, first]));
  const redirects = new Map(
    (options.redirectsWww ? [...own] : [])
      .map((host) => [host.startsWith('www.') ? host.slice(4) : `www.${host}`, host] as const)
      .filter(([name]) => !own.has(name) && !aliases.has(name) && objectNameSchema.safeParse(name).success),
  );
  return { hosts: [...own, ...aliases.keys(), ...redirects.keys()], aliases, redirects };
}

function routingOf(ingress: Ingress, options: Options, role: Role): Omit<Routing, 'fingerprint' | 'tls'> {
  const { rules = [], tls, defaultBackend } = ingress.spec ?? {};
  const paths = byHost(ingress, (path): Path => {
    // A canary is paired with its Ingress by the text of the path, which is read by that one's rules.
    const match = role === 'canary' ? blockingMatchFor(path, options) : matchFor(path, options);
    const backend = servicePortOf(path.backend);
    if (options.prefixRewrites?.has(backend.service)) {
      if (isRegex(match)) throw new InputError('nginx.org/rewrites cannot apply to a regular expression');
      if (options.rewriteTarget) throw new InputError('nginx.org/rewrites and rewrite-target disagree');
      if (options.grpcServices?.includes(backend.service))
        throw new InputError('nginx.org/rewrites cannot apply to a gRPC Service');
    }
    if (
      options.protocol === 'http' &&
      [options.tlsServices, options.grpcServices].some((all) => all?.includes(backend.service))
    )
      throw new InputError(
        `backend-protocol and nginx.org/ssl-services or grpc-services disagree on ${backend.service}`,
      );
    return { match, backend, written: path.path };
  });

  if (options.mergeable && options.canary) throw new InputError(`A ${role} cannot be a canary`);
  if (options.mergeable && rules.length !== 1) throw new InputError(`A ${role} must have exactly one rule`);
  if (role === 'master' && paths.size > 0) throw new InputError('A master must have no paths');
  if (role === 'minion' && paths.size === 0) throw new InputError('A minion must have a path');
  if (role === 'minion' && tls?.length) throw new InputError('A minion must leave spec.tls to its master');
  return {
    role,
    options,
    paths,
    defaultBackend: role === 'minion' ? undefined : defaultBackend && servicePortOf(defaultBackend),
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
