import { InputError, keyOf } from '../../../../streams/index.ts';
import type { Globals } from '../model/globals.ts';
import type { RouteOptions } from '../model/options.ts';
import { HOST_AND_PORT, REQUEST_URI, SCHEME } from '../model/variables.ts';
import { withCanaries } from './canaries.ts';
import type { HostEntry } from './host-entries.ts';
import { HostOptions, type HostTlsOptions } from './host-options.ts';
import { DEFAULT_BACKEND, EVERYTHING, isAcmeChallenge, isRegex, matchFor, type Match } from './match.ts';
import { membersOf, namespaceOf, type HostOwnership, type Member } from './ownership.ts';
import { ANY_HOST } from '../model/host.ts';
import type { Path, Routing } from './parse-ingress.ts';
import {
  beatsExpressions,
  exactGuardsFor,
  RouteTable,
  type Route,
  type RouteWarning,
} from './route-table.ts';
import { withNeighboursGuards } from './spellings.ts';
import { serviceIn } from './subrequests.ts';
import { answering, serviceKeyOf, targetOf, withOptions, type Target, type TargetInputs } from './targets.ts';

const ROOT: Match = { type: 'exact', path: '/' };

export interface HostRoutes {
  readonly owner: string | undefined;
  readonly routes: readonly Route[];
  /** For requests that no route takes. */
  readonly unmatched: Target;
  readonly tls: HostTlsOptions;
  readonly warnings: readonly RouteWarning[];
}

/** What a host answers, path by path. `aliased` are the members of the hosts that it is an alias of. */
export function routesOf(
  ownership: HostOwnership,
  globals: Globals,
  aliased: readonly Member[] = [],
): HostRoutes {
  const { host, namespace: owner } = ownership;
  const all = [...membersOf(ownership), ...aliased];
  const members = all.filter(({ entry }) => entry.role !== 'canary');
  const layers = new HostOptions(
    globals,
    owner,
    members.filter(({ isServed }) => isServed).map(({ entry }) => entry),
  );
  const closed = closedNamespaces(members.map(({ entry }) => entry));
  const [paths, fallbacks] = [new RouteTable(owner), new RouteTable(owner)];
  const [warnings, signIns]: [RouteWarning[], Route[]] = [[], []];

  for (const { entry, ruleHost, master, isServed } of members) {
    const routing = entry.active?.config;
    const error = layers.conflictOf(entry) ?? closed.get(namespaceOf(entry));
    if (error && !entry.error) warnings.push([entry, error]);
    const inputs = (routing: Routing, isAlone = false): TargetInputs => ({
      entry,
      routing,
      globals,
      options: layers.of(entry, master, isAlone),
      errors: defaultBackendOf(entry) ?? defaultBackendOf(master),
    });
    const shared = isServed && !error && routing ? inputs(routing) : undefined;
    const route = (path: Path): Route => ({
      ...path,
      entry,
      target: shared && targetOf(path, isAcmeChallenge(path.match) ? inputs(shared.routing, true) : shared),
    });
    const { aliases, redirects } = entry.parsed;
    const everything = { match: EVERYTHING, written: DEFAULT_BACKEND, entry };

    if (redirects.has(ruleHost)) {
      const target =
        shared &&
        redirectTo(
          shared.options,
          `${SCHEME}://${redirects.get(ruleHost)}\${is_request_port}\${request_port}${REQUEST_URI}`,
        );
      fallbacks.add({ ...everything, target });
    }
    if (aliases.has(ruleHost) || redirects.has(ruleHost)) continue;

    if (shared?.routing.options.appRoot)
      paths.add({ match: ROOT, written: '/', entry, target: appRootOf(shared) });
    if (routing?.options.grpcServices?.length && !globals.http2)
      warnings.push([entry, new InputError('nginx.org/grpc-services needs http2 in the ConfigMap')]);
    for (const path of routing?.paths.get(ruleHost) ?? []) paths.add(route(path));
    for (const path of entry.blockedPaths) paths.add({ ...path, entry });
    if (shared?.routing.options.signInPath) signIns.push(signInRoute(shared));
    if (routing?.defaultBackend && entry.role === 'plain')
      fallbacks.add(route({ ...everything, backend: routing.defaultBackend }));
    else if (
      entry.isOverLimit ||
      (entry.role === 'master'
        ? !routing && isServed
        : entry.error && entry.role === 'plain' && entry.ingress.spec?.defaultBackend)
    )
      fallbacks.add(everything);
  }
  for (const route of signIns) if (!paths.has(route.match)) paths.add(route);

  const tables = paths.has(EVERYTHING) ? [paths] : [paths, fallbacks];
  // The first expression that matches wins, and the NGINX Ingress Controller orders minions by name.
  const byName = (a: Route, b: Route): number => compare(keyOf(a.entry.ingress), keyOf(b.entry.ingress));
  const canaries = all.filter(({ entry, isServed }) => entry.role === 'canary' && isServed);
  const routes = withNeighboursGuards(
    withCanaries(tables.flatMap((table) => table.routes()).sort(byName), canaries, warnings),
    warnings,
  );
  const expressions = routes.filter(({ match }) => isRegex(match));
  const options = layers.unmatched(ownership.master ?? members[0]?.entry);
  const isUnknown = host === ANY_HOST;
  return {
    owner,
    routes: [
      ...routes.map((route) => ({ ...route, beatsExpressions: beatsExpressions(route, expressions) })),
      ...routes.flatMap((route) => exactGuardsFor(route, expressions)),
    ],
    unmatched: answering(
      isUnknown && globals.logsUnknownHosts === false ? { ...options, isLogged: false } : options,
      options.response ?? ((isUnknown && globals.unknownHostResponse) || { status: 404 }),
    ),
    tls: layers.tls,
    warnings: [...tables.flatMap((table) => table.warnings), ...warnings],
  };
}

/** An Ingress that is not served may have asked for a guard whose paths cannot be listed. Its namespace's then all close. */
function closedNamespaces(entries: readonly HostEntry[]): Map<string, InputError> {
  const closed = new Map<string, InputError>();
  for (const entry of entries) {
    const { isOverLimit, active, parsed, ingress } = entry;
    const why = isOverLimit
      ? parsed.accessGuards.length > 0 && 'a guarded Ingress of its host is over a limit'
      : !active &&
        parsed.guardsHost &&
        `${keyOf(ingress)} asks for a guard on the whole host, and is refused`;
    if (why) closed.set(namespaceOf(entry), new InputError(`Its paths answer 503, as ${why}`));
  }
  return closed;
}

function defaultBackendOf(entry: HostEntry | undefined): TargetInputs['errors'] {
  const backend = entry?.active?.config.defaultBackend;
  return backend && { service: serviceKeyOf(entry, backend.service), port: backend.port };
}

function redirectTo(options: RouteOptions, text: string, status = options.redirectStatus): Target {
  return answering(
    { ...options, rewrites: [], hostRewrites: [], clientCertificate: undefined },
    { status, text },
  );
}

function appRootOf({ routing, options }: TargetInputs): Target {
  const { appRoot, hasRelativeRedirects } = routing.options;
  return redirectTo(options, `${hasRelativeRedirects ? '' : `${SCHEME}://${HOST_AND_PORT}`}${appRoot}`, 302);
}

/** Leads to the pages of the authentication Service, which people must reach before they have signed in. */
function signInRoute({ entry, routing, options }: TargetInputs): Route {
  const written = routing.options.signInPath ?? '/';
  const { url, tls } = options.auth ?? {};
  const target = withOptions(
    {
      service: (url && serviceIn(url)) ?? '',
      port: url?.port === 'first' ? undefined : url?.port,
      options,
      guards: [],
      rewrites: [],
    },
    {
      ...options,
      auth: undefined,
      affinity: undefined,
      protocol: url?.isTls ? 'https' : 'http',
      backendTls: tls,
    },
  );
  return { match: matchFor({ path: written, pathType: 'Prefix' }), written, entry, target };
}

function compare(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
