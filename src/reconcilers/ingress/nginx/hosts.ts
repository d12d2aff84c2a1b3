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
import { classNamesOf, type Applied } from './plan/applied.ts';
import { costOf, overLimitIn, type Cost, type Limits } from './plan/limits.ts';
import { cachedParser, type Parser } from './plan/parse-ingress.ts';

export interface Hosts {
  readonly groups: IngressGroups;
  /** By `limitsKey`: why each Ingress that is over a limit is. */
  readonly overLimit: Collection<ReadonlyMap<string, string>>;
  readonly parse: Parser;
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
  const parse = cachedParser();
  const byHost$ = applied$.pipe(
    distinctMap(classNamesOf),
    map((classes) => inClasses('host', classes, (ingress) => parse(ingress).hosts)),
  );
  const byNamespace$ = applied$.pipe(
    distinctMap((applied) => ({ classes: classNamesOf(applied), limits: applied.settings.namespaceLimits })),
    map(({ classes, limits }) =>
      inClasses(limitsKey('namespace', limits), classes, ({ metadata }) => [
        limitsKey(metadata.namespace ?? '', limits),
      ]),
    ),
  );

  const costs = new WeakMap<Ingress, Cost>();
  const cost = (ingress: Ingress): Cost => costs.getOrInsertComputed(ingress, () => costOf(parse(ingress)));
  const overLimit = derive(ingresses, byNamespace$, (members, key) =>
    overLimitIn(members, cost, JSON.parse(key.slice(key.indexOf(' '))) as Limits),
  );
  return { groups: groupIngresses(ingresses, byHost$), overLimit, parse };
}

function inClasses(
  name: string,
  classes: readonly string[],
  valuesOf: (ingress: Ingress) => readonly string[],
): Index<Ingress> {
  return defineIndex(`${name} in class ${JSON.stringify(classes)}`, (ingress) =>
    classes.includes(classNameOf(ingress) ?? '') ? valuesOf(ingress) : [],
  );
}
