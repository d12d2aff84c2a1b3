import { InputError, keyOf } from '../../../../streams/index.ts';
import { isNoLessProtected } from '../../groups/index.ts';
import { DEFAULT_BACKEND, EVERYTHING, type Match } from './match.ts';
import type { Member } from './ownership.ts';
import type { Path } from './parse-ingress.ts';
import type { Route, RouteWarning } from './route-table.ts';
import { serviceKeyOf, withCookieDefaults } from './targets.ts';

const pairId = ({ match, written }: { match: Match; written: string }): string =>
  `${match.type === 'exact'} ${written.replace(/\/$/, '')}`;

/** Gives each route the oldest canary that has its path. A canary adds no route, and changes no guard. */
export function withCanaries(
  routes: readonly Route[],
  canaries: readonly Member[],
  warnings: RouteWarning[],
): readonly Route[] {
  if (canaries.length === 0) return routes;
  const paired = [...routes];
  const positions = new Map(routes.map((route, position) => [pairId(route), position]));

  for (const { entry, ruleHost } of canaries) {
    if (!entry.active) continue;
    const { paths, defaultBackend, options: own } = entry.active.config;
    const fallback: Path[] = defaultBackend
      ? [{ match: EVERYTHING, written: DEFAULT_BACKEND, backend: defaultBackend }]
      : [];
    for (const path of [...(paths.get(ruleHost) ?? []), ...fallback]) {
      const position = positions.get(pairId(path)) ?? -1;
      const route = paired[position];
      const refuse = (why: string): void =>
        void warnings.push([
          entry,
          new InputError(`It is no canary of ${path.written}, as ${why}`, { reason: 'Rejected' }),
        ]);
      if (!route?.target) refuse(`no Ingress serves that path on ${ruleHost}`);
      else if (route.target.canary) refuse(`an older one leads to ${route.target.canary.service}`);
      else if (!isNoLessProtected(route.target.guards, entry.parsed.accessGuards))
        refuse(
          `it asks for a guard that ${keyOf(route.entry.ingress)} lacks, and a canary takes that one's guards`,
        );
      else {
        const { options: main } = route.target;
        const options = {
          ...main,
          ...(own.balancing && { balancing: own.balancing, hashKey: own.hashKey }),
          affinity: own.affinity ? withCookieDefaults(own.affinity, route.match) : main.affinity,
        };
        const canary = {
          service: serviceKeyOf(entry, path.backend.service),
          port: path.backend.port,
          options,
          rule: own.canary ?? {},
        };
        paired[position] = { ...route, target: { ...route.target, canary } };
      }
    }
  }
  return paired;
}
