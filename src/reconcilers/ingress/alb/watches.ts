import { some } from 'ix/iterable/some';
import { combineLatest, filter, of, switchMap, type Observable } from 'rxjs';
import {
  defineIndex,
  distinctMap,
  Ingress,
  IngressClass,
  Node,
  Pod,
  Secret,
  unlessNotFound,
  watchNamespaces,
  watchOnDemand,
  type Cluster,
  type Collection,
  type Index,
  type KubeObject,
  type OnDemand,
  type Reader,
  type Service,
} from '../../../streams/index.ts';
import { classNameOf } from '../class.ts';
import { watchBackends, type Backends } from '../groups/index.ts';
import { byClassName, groupsOf, paramsNameOf, assignmentOf } from './manifests/classes.ts';
import { IngressClassParams } from './manifests/params.ts';
import { secretView, serviceView, type KubeLookups } from './manifests/lookups.ts';
import { gatesAndReadiness, instanceAndReadiness } from './targets/plan.ts';

export interface Watches extends Backends {
  readonly ingresses: Collection<Ingress>;
  readonly classes: Collection<IngressClass>;
  /** Watched only while a class refers to one, because its CRD may be absent. */
  readonly params: Collection<IngressClassParams>;
  readonly namespaces: Collection<KubeObject>;
  readonly secrets: OnDemand<Secret>;
  readonly pods: Collection<Pod>;
  readonly nodes: Collection<Node>;
}

export const byFinalizer = defineIndex<Service>('finalizer', ({ metadata }) => metadata.finalizers ?? []);

export function createWatches(cluster: Cluster): Watches {
  return {
    ...watchBackends(cluster),
    ingresses: cluster.watch(Ingress),
    classes: cluster.watch(IngressClass),
    params: cluster.watch(IngressClassParams),
    namespaces: watchNamespaces(cluster),
    secrets: watchOnDemand(cluster, Secret),
    pods: cluster.watch(Pod, { project: gatesAndReadiness }),
    nodes: cluster.watch(Node, { project: instanceAndReadiness }),
  };
}

/** Whatever a run reads through these wakes its group when it changes. */
export function trackedLookups(
  { classes, params, namespaces, services, secrets }: Watches,
  read: Reader,
): KubeLookups {
  return {
    classes: (name) => read.list(classes, byClassName, name, ({ spec }) => ({ spec })),
    params: (name) => read.get(params, name, ({ spec }) => spec ?? {}).catch(unlessNotFound),
    namespaceHas: async (name, matches) =>
      (await read.get(namespaces, name, ({ metadata }) => matches(metadata.labels))) ?? false,
    service: (key) => read.get(services, key, serviceView),
    secret: (key) => read.get(secrets, key, secretView),
  };
}

/** Indexes Ingresses by group. Emits a new index whenever a class or its parameters change. */
export function groupIndex({ classes, params }: Watches, ourClass: string): Observable<Index<Ingress>> {
  const params$ = classes.current$.pipe(
    distinctMap((view) => some(view.values(), { predicate: (each) => paramsNameOf(each) !== undefined })),
    switchMap((isNamed) =>
      isNamed
        ? params.state$.pipe(filter(({ view, problem }) => !!(view ?? problem)))
        : of({ view: undefined }),
    ),
    switchMap(({ view }) => (view ? params.current$ : of(undefined))),
  );
  // `derive` keeps no table by name, so the name need not tell one pair of views from the next.
  return combineLatest([classes.current$, params$], (classView, paramsView) =>
    defineIndex<Ingress>(`ALB group for class ${ourClass}`, (ingress) => {
      const classes = classView.lookup(byClassName, classNameOf(ingress) ?? '');
      const found = paramsView?.get(paramsNameOf(classes[0]) ?? '');
      const params = found && (found.spec ?? {});
      return groupsOf(ingress, assignmentOf(ingress, { classes, params }, ourClass));
    }),
  );
}
