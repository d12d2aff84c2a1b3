import type { Ingress } from '../../../../streams/index.ts';
import { ANY_HOST, hostsOf, type Routing } from './parse-ingress.ts';

const HOST_WIDE = ['ssl-redirect', 'redirect-to-https', 'hsts'] as const;

/** How Weir routes a valid Ingress differently from the NGINX Ingress Controller, which messages call upstream. */
export function differencesIn(ingress: Ingress, routing: Routing, ignored: readonly string[]): string[] {
  const { role, annotations } = routing;
  const hosts = hostsOf(ingress);
  const paths = [...routing.paths.values()].flat();
  const rules = ingress.spec?.rules ?? [];
  const rewritten = paths.filter(
    ({ match, backend }) => match.type === 'elements' && annotations.rewrites?.has(backend.service),
  );

  return [
    hosts.includes(ANY_HOST) && 'It serves every host that no Ingress names; upstream rejects it by default',
    hosts.length < rules.length && 'Its rules for one host are merged; upstream rejects it',
    ...hosts.map((host) => host.startsWith('*.') && `${host} no longer matches a.b${host.slice(1)}`),
    ...paths.map(({ match: { type, path }, written }) => {
      if (type === 'exact' && path.length > 1 && path.endsWith('/'))
        return `Exact ${written} no longer redirects ${path.slice(0, -1)}`;
      if (type !== 'elements' || !path)
        return written.includes('%') && !type.startsWith('regex') && `${written} is decoded`;
      return written.endsWith('/')
        ? `Prefix ${written} serves ${path}, and no longer redirects it`
        : `Prefix ${written} no longer matches ${written}x`;
    }),
    ...rewritten.map(
      ({ written, backend }) =>
        written.endsWith('/') !== annotations.rewrites?.get(backend.service)?.endsWith('/') &&
        `Rewriting ${written} leaves exactly one slash before the rest of the path`,
    ),
    ...HOST_WIDE.map(
      (name) =>
        role === 'minion' &&
        annotations[name] &&
        `nginx.org/${name} applies to its paths; upstream ignores it on a minion`,
    ),
    ...ignored.map((name) => `${name} has no effect`),
  ].filter((message) => typeof message === 'string');
}
