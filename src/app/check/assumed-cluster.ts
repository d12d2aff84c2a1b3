import { EMPTY, of, throwError, type Observable } from 'rxjs';
import { classNameOf } from '../../reconcilers/ingress/class.ts';
import { pathsOf } from '../../reconcilers/ingress/groups/index.ts';
import {
  ApiError,
  createCluster,
  keyFor,
  keyOf,
  type ApiRequest,
  type Cluster,
  type Ingress,
  type UnknownObject,
} from '../../streams/index.ts';

/** The class that the API server would give to an Ingress that names none. */
const DEFAULT_CLASS = 'default';

/** Goes by the annotations of a class's Ingresses. Most that have none were written for ingress-nginx. */
function controllerFor(name: string, ingresses: readonly Ingress[]): string {
  const count = (pattern: RegExp): number =>
    ingresses.filter(({ metadata }) =>
      Object.keys(metadata.annotations ?? {}).some((each) => pattern.test(each)),
    ).length;
  const [alb, org, community] = [
    count(/^alb\./i),
    count(/^nginx\.(org|com)\//i),
    count(/^nginx\.ingress\./i),
  ];
  if (/\balb\b/.test(name) || (alb > org + community && !name.includes('nginx')))
    return 'ingress.k8s.aws/alb';
  return org > community ? 'nginx.org/ingress-controller' : 'k8s.io/ingress-nginx';
}

/** With each port that an Ingress names. A NodePort suits both kinds of ALB target. */
function servicesOf(ingresses: readonly Ingress[]): UnknownObject[] {
  const backends = ingresses.flatMap((ingress) =>
    [...pathsOf(ingress).map(({ backend }) => backend), ingress.spec?.defaultBackend].flatMap((backend) =>
      backend?.service ? { ...backend.service, namespace: ingress.metadata.namespace } : [],
    ),
  );
  return Array.from(Map.groupBy(backends, keyFor), ([key, all]) => ({
    kind: 'Service',
    metadata: { name: all[0]?.name ?? '', namespace: all[0]?.namespace, uid: key },
    spec: {
      type: 'NodePort',
      ports: all.map(({ port }, position) => assumedPort(port?.number ?? 1 + position, port?.name)),
    },
  }));
}

const assumedPort = (port: number, name?: string): object => ({
  name,
  port,
  targetPort: port,
  nodePort: 30_000,
  protocol: 'TCP',
});

function assumed({ kind: { kind }, name = '', namespace }: ApiRequest): UnknownObject | undefined {
  const metadata = { name, namespace, uid: name };
  if (kind === 'Secret')
    return { metadata, data: { clientID: btoa('assumed'), clientSecret: btoa('assumed') } };
  if (kind === 'Service')
    return {
      metadata,
      spec: { type: 'NodePort', ports: [assumedPort(80, 'http'), assumedPort(443, 'https')] },
    };
  return kind === 'Namespace' ? { metadata } : undefined;
}

export interface AssumedCluster {
  readonly cluster: Cluster;
  /** What was made up, for the user to know. */
  readonly notes: string[];
}

/** A cluster that can only be read. It has these objects, and the classes, Services and Secrets that they name. */
export function assumedCluster(
  objects: readonly UnknownObject[],
  ownClass: string | undefined,
  takesClassless: boolean,
): AssumedCluster {
  const byKind = Map.groupBy(objects, ({ kind }) => kind);
  const known = new Set(byKind.get('IngressClass')?.map(keyOf));
  const written = (byKind.get('Ingress') ?? []) as Ingress[];
  const names = new Set([...known, ...written.flatMap((each) => classNameOf(each) ?? [])]);
  const fallback = ownClass ?? (names.size === 1 ? [...names].join() : DEFAULT_CLASS);
  const classless = takesClassless ? [] : written.filter((each) => !classNameOf(each));
  const moved = new Set(classless);
  const ingresses = written.map((each) =>
    moved.has(each) ? { ...each, spec: { ...each.spec, ingressClassName: fallback } } : each,
  );
  const classes = Array.from(Map.groupBy(ingresses, classNameOf)).flatMap(([name, members]) =>
    name && !known.has(name)
      ? { kind: 'IngressClass', metadata: { name }, spec: { controller: controllerFor(name, members) } }
      : [],
  );

  const stored = new Map<string | undefined, Map<string, UnknownObject>>();
  for (const object of [...servicesOf(ingresses), ...classes, ...objects, ...(ingresses as UnknownObject[])])
    stored.getOrInsertComputed(object.kind, () => new Map()).set(keyOf(object), object);

  function request<T>(asked: ApiRequest): Observable<T> {
    const all = stored.get(asked.kind.kind);
    if (asked.verb === 'list') return of({ items: [...(all?.values() ?? [])], metadata: {} } as T);
    const found = all?.get(keyFor({ name: asked.name ?? '', namespace: asked.namespace })) ?? assumed(asked);
    return found
      ? of(found as T)
      : throwError(() => new ApiError(404, 'not in the files', { reason: 'NotFound' }));
  }
  return {
    cluster: createCluster({ request, watch: () => EMPTY, read: () => EMPTY, close: () => undefined }),
    notes: [
      ...classes.map(
        ({ metadata, spec }) =>
          `IngressClass ${metadata.name} is not in the files, and is taken to be of ${spec.controller}`,
      ),
      ...(classless.length > 0
        ? [
            `${classless.length} with no class are taken to be of class ${fallback}, as if that were the cluster's default`,
          ]
        : []),
    ],
  };
}
