import { combineLatest, map, type Observable } from 'rxjs';
import {
  distinctMap,
  Ingress,
  IngressClass,
  watchScoped,
  withoutStatus,
  type Cluster,
  type Index,
} from '../../../streams/index.ts';
import { classNameOf } from '../class.ts';
import { groupIngresses, type IngressGroups } from '../groups/index.ts';
import { hostsOf } from './plan/reading.ts';
import type { Settings } from './settings.ts';

const CONTROLLERS = ['nginx.org/ingress-controller', 'kube-weir.dev/nginx'];

export function isServed({ metadata, spec }: IngressClass, only: string | undefined): boolean {
  return CONTROLLERS.includes(spec?.controller ?? '') && (only ?? metadata.name) === metadata.name;
}

function byHostIn(classes: readonly string[]): Index<Ingress> {
  return (ingress) => (classes.includes(classNameOf(ingress) ?? '') ? hostsOf(ingress) : []);
}

export function watchClasses(cluster: Cluster): Observable<IngressClass[]> {
  return cluster
    .watch(IngressClass)
    .current$.pipe(map((view) => Array.from(view.entries(), ([, each]) => each)));
}

/** The Ingresses in scope whose class is ours, grouped by host. */
export function watchHosts(cluster: Cluster, settings$: Observable<Settings>): IngressGroups {
  const grouping$ = combineLatest([watchClasses(cluster), settings$]).pipe(
    distinctMap(([classes, { ingressClass }]) =>
      classes.filter((each) => isServed(each, ingressClass)).map(({ metadata }) => metadata.name),
    ),
    map(byHostIn),
  );
  const ingresses = watchScoped(cluster, Ingress, settings$, {
    project: withoutStatus<Ingress>,
    serverSide: ['namespaces'],
  });
  return groupIngresses(ingresses, grouping$);
}
