import type { Ingress } from '../../../../streams/index.ts';
import { pathsOf } from '../../groups/index.ts';
import { PREFIX, type AlbAnnotations } from './annotations.ts';
import type { Ports } from './listener-options.ts';
import type { Route } from './routes.ts';

/** What cannot work as it is written, although upstream would deploy it. */
export function warningsOf(
  { ingress, routes, ports }: { ingress: Ingress; routes: readonly Route[]; ports?: Ports },
  annotations: AlbAnnotations,
): string[] {
  const warnings = routes.flatMap(({ label, resolved }) =>
    resolved?.warning ? `${label}: ${resolved.warning}` : [],
  );
  if (routes.length === 0) warnings.push('it has no paths and no defaultBackend');
  if (ports && !ports.values().some((protocol) => protocol === 'HTTPS') && ingress.spec?.tls?.length)
    warnings.push(`spec.tls has no effect without an HTTPS port in ${PREFIX}listen-ports`);

  const backends = [...pathsOf(ingress).map(({ backend }) => backend), ingress.spec?.defaultBackend];
  for (const name of annotations.values.keys()) {
    const [, kind, backend] = /^(actions|conditions|transforms)\.(.+)/.exec(name) ?? [];
    const isUsed = backends.some(
      (each) =>
        each?.service?.name === backend &&
        (kind !== 'actions' || each?.service?.port?.name === 'use-annotation'),
    );
    const needed = kind === 'actions' ? `${backend} with the port name use-annotation` : backend;
    if (kind && !isUsed) warnings.push(`${PREFIX}${name} has no effect: no path has the backend ${needed}`);
  }
  return warnings;
}
