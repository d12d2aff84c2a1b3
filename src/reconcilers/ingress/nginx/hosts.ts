import { combineLatest, map, type Observable } from 'rxjs';
import {
  defineIndex,
  distinctMap,
  Ingress,
  IngressClass,
  watchScoped,
  withoutStatus,
  type Cluster,
  type Collection,
  type Index,
} from '../../../streams/index.ts';
import { classNameOf } from '../class.ts';
import { hostsOf } from './plan/parse-ingress.ts';
import type { Settings } from './settings.ts';

const CONTROLLERS = ['nginx.org/ingress-controller', 'kube-weir.dev/nginx'];

/** Whether Weir's NGINX serves this class. `only` is the `ingressClass` setting. */
export function isNginxClass({ metadata, spec }: IngressClass, only: string | undefined): boolean {
  return CONTROLLERS.includes(spec?.controller ?? '') && (only ?? metadata.name) === metadata.name;
}

function byHostIn(classes: readonly string[]): Index<Ingress> {
  return defineIndex(`host in class ${classes.join()}`, (ingress) =>
    classes.includes(classNameOf(ingress) ?? '') ? hostsOf(ingress) : [],
  );
}

export function watchClasses(cluster: Cluster): Observable<IngressClass[]> {
  return cluster.watch(IngressClass).current$.pipe(map((view) => [...view.values()]));
}

/** The Ingresses in scope, and an index by host of those that have an NGINX class. */
export function watchIngresses(
  cluster: Cluster,
  settings$: Observable<Settings>,
): { ingresses: Collection<Ingress>; byHost$: Observable<Index<Ingress>> } {
  const byHost$ = combineLatest([watchClasses(cluster), settings$]).pipe(
    distinctMap(([classes, { ingressClass }]) =>
      classes.filter((each) => isNginxClass(each, ingressClass)).map(({ metadata }) => metadata.name),
    ),
    map(byHostIn),
  );
  const ingresses = watchScoped(cluster, Ingress, settings$, {
    project: withoutStatus<Ingress>,
    serverSide: ['namespaces'],
  });
  return { ingresses, byHost$ };
}
