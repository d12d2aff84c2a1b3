import { InputError, keyOf } from '../../../../streams/index.ts';
import type { RouteOptions } from './annotations.ts';
import { EVERYTHING, idOf, isRegex } from './match.ts';
import { namespaceOf, type HostOwnership } from './ownership.ts';
import type { ServicePort } from './parse-ingress.ts';
import {
  beatsExpressions,
  exactGuardsFor,
  RouteTable,
  type Route,
  type RouteWarning,
} from './route-table.ts';
import { targetOf, type ProxyTarget } from './targets.ts';

export interface HostRoutes {
  readonly routes: readonly Route[];
  /** For requests that no route takes. */
  readonly options: RouteOptions;
  readonly warnings: readonly RouteWarning[];
}

/** What a host answers, path by path. */
export function routesOf(host: string, ownership: HostOwnership, defaults: RouteOptions): HostRoutes {
  const { namespace, master, members, unserved } = ownership;
  const [paths, fallbacks] = [new RouteTable(namespace), new RouteTable(namespace)];
  // The paths of an Ingress that is over a limit cannot be listed, so its guard closes all that its namespace has here.
  const closed = new Set(
    members.filter((each) => each.isOverLimit && each.parsed.accessGuards.length > 0).map(namespaceOf),
  );

  for (const entry of members) {
    const routing = entry.active?.config;
    const isOpen = !unserved.has(entry) && !closed.has(namespaceOf(entry));
    const parent = entry.role === 'minion' ? master : undefined;
    const target = (backend?: ServicePort): ProxyTarget | undefined =>
      isOpen && routing && backend ? targetOf(backend, entry, routing, defaults, parent) : undefined;

    for (const { match, written, backend } of routing?.paths.get(host) ?? [])
      paths.add({ match, entry, target: target(backend) }, written);
    for (const { match, written } of entry.blockedPaths) paths.add({ match, entry }, written);
    const hasDefault =
      routing?.defaultBackend ??
      (entry.error && entry.role === 'plain' && entry.ingress.spec?.defaultBackend);
    if (hasDefault || entry.isOverLimit || (entry === master && !routing))
      fallbacks.add({ match: EVERYTHING, entry, target: target(routing?.defaultBackend) }, 'defaultBackend');
  }

  const hasRoot = paths.routes().some(({ match }) => idOf(match) === idOf(EVERYTHING));
  const tables = hasRoot ? [paths] : [paths, fallbacks];
  // The first expression that matches wins, and the NGINX Ingress Controller orders minions by name.
  const byName = (a: Route, b: Route): number => compare(keyOf(a.entry.ingress), keyOf(b.entry.ingress));
  const routes = tables.flatMap((table) => table.routes()).sort(byName);
  const expressions = routes.filter(({ match }) => isRegex(match));
  const shadowed = members.filter((entry) => !entry.error && closed.has(namespaceOf(entry)));
  return {
    routes: [
      ...routes.map((route) => ({ ...route, beatsExpressions: beatsExpressions(route, expressions) })),
      ...routes.flatMap((route) => exactGuardsFor(route, expressions)),
    ],
    options: { ...defaults, ...(master ?? members[0])?.active?.config.annotations },
    warnings: [
      ...tables.flatMap(({ warnings }) => warnings),
      ...shadowed.map((entry): RouteWarning => [
        entry,
        new InputError('Its paths answer 503, as a guarded Ingress of its host is over a limit'),
      ]),
    ],
  };
}

function compare(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
