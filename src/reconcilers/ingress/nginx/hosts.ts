import { map, type Observable } from 'rxjs';
import {
  defineIndex,
  derive,
  distinctMap,
  Ingress,
  watchScoped,
  withoutStatus,
  type Cluster,
  type Collection,
  type Index,
} from '../../../streams/index.ts';
import { classNameOf } from '../class.ts';
import { groupIngresses, type IngressGroups } from '../groups/index.ts';
import type { Applied } from './plan/applied.ts';
import { costOf, overLimitIn, type Limits } from './plan/limits.ts';
import { cachedParser, hostsOf, type ParsedIngress } from './plan/parse-ingress.ts';

export interface Hosts {
  readonly groups: IngressGroups;
  /** By `limitsKey`: why each Ingress that is over a limit is. */
  readonly overLimit: Collection<ReadonlyMap<string, string>>;
  readonly parse: (ingress: Ingress) => ParsedIngress;
}

/** The limits are part of the key, so that an edit of them computes every namespace again. */
export const limitsKey = (namespace: string, limits: Limits): string =>
  `${namespace} ${JSON.stringify(limits)}`;

/** The Ingresses that are in scope and have a served class, by host. */
export function watchHosts(cluster: Cluster, applied$: Observable<Applied>): Hosts {
  const ingresses = watchScoped(cluster, Ingress, applied$.pipe(map(({ settings }) => settings)), {
    project: withoutStatus<Ingress>,
    serverSide: ['namespaces'],
  });
  const classes$ = applied$.pipe(distinctMap(({ classes }) => classes));
  const byHost$ = classes$.pipe(map((classes) => inClasses('host', classes, hostsOf)));
  const byNamespace$ = applied$.pipe(
    distinctMap(({ classes, settings }) => ({ classes, limits: settings.namespaceLimits })),
    map(({ classes, limits }) =>
      inClasses(limitsKey('namespace', limits), classes, ({ metadata }) => [
        limitsKey(metadata.namespace ?? '', limits),
      ]),
    ),
  );

  const parse = cachedParser();
  const costs = new WeakMap<Ingress, Limits>();
  const cost = (ingress: Ingress): Limits =>
    costs.getOrInsertComputed(ingress, () => costOf(ingress, parse(ingress)));
  const overLimit = derive(ingresses, byNamespace$, (members, key) =>
    overLimitIn(members, cost, JSON.parse(key.slice(key.indexOf(' '))) as Limits),
  );
  return { groups: groupIngresses(ingresses, byHost$), overLimit, parse };
}

function inClasses(
  name: string,
  classes: readonly string[],
  valuesOf: (ingress: Ingress) => string[],
): Index<Ingress> {
  return defineIndex(`${name} in class ${classes.join()}`, (ingress) =>
    classes.includes(classNameOf(ingress) ?? '') ? valuesOf(ingress) : [],
  );
}
