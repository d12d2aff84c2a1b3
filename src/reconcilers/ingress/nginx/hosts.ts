import { map, type Observable } from 'rxjs';
import {
  defineIndex,
  derive,
  distinctMap,
  Ingress,
  InputError,
  watchScoped,
  withoutStatus,
  type Cluster,
  type Collection,
  type Index,
} from '../../../streams/index.ts';
import { classNameOf } from '../class.ts';
import { groupIngresses, type IngressGroups } from '../groups/index.ts';
import { classNamesOf, type Applied } from './plan/applied.ts';
import type { HostEntry } from './plan/host-entries.ts';
import { costOf, costWithLastGood, overLimitIn, type Cost, type Limits } from './plan/limits.ts';
import { cachedParser, type Parser, type Routing } from './plan/parse-ingress.ts';

export interface Hosts {
  readonly groups: IngressGroups;
  /** By `limitsKey`: why each Ingress that is over a limit is. */
  readonly overLimit: Collection<ReadonlyMap<string, string>>;
  readonly parse: Parser;
}

/** The limits are part of the key, so that an edit of them computes every namespace again. */
export const limitsKey = (namespace: string, limits: Limits): string =>
  `${namespace} ${JSON.stringify(limits)}`;

/** The entries from which a host was last planned. */
type EntriesOf = (host: string) => readonly HostEntry[] | undefined;

/** The Ingresses that are in scope and have a served class, by host. */
export function watchHosts(cluster: Cluster, applied$: Observable<Applied>, entriesOf: EntriesOf): Hosts {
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

  const cost = cachedCosts(parse, entriesOf);
  const overLimit = derive(ingresses, byNamespace$, (members, key) =>
    overLimitIn(members, cost, JSON.parse(key.slice(key.indexOf(' '))) as Limits),
  );
  return { groups: groupIngresses(ingresses, byHost$), overLimit, parse };
}

/** Without the cost of last good routes, a namespace could grow without end by breaking each Ingress after it is served. */
function cachedCosts(parse: Parser, entriesOf: EntriesOf): (ingress: Ingress) => Cost {
  const costs = new WeakMap<Ingress, readonly [lastGood: Routing | undefined, cost: Cost]>();
  const byUid = new WeakMap<readonly HostEntry[], Map<string | undefined, HostEntry>>();

  function lastGoodOf(ingress: Ingress): Routing | undefined {
    const { hosts, routing, fingerprint } = parse(ingress);
    for (const host of hosts) {
      const entries = entriesOf(host);
      const entry =
        entries &&
        byUid
          .getOrInsertComputed(
            entries,
            () => new Map(entries.map((each) => [each.ingress.metadata.uid, each])),
          )
          .get(ingress.metadata.uid);
      // NGINX, a Policy or the ConfigMap can refuse an Ingress that is valid by itself. Only its plan shows that.
      const isRefused =
        routing instanceof InputError || (entry?.error && parse(entry.ingress).fingerprint === fingerprint);
      if (isRefused && entry?.active) return entry.active.config;
    }
    return undefined;
  }

  return (ingress) => {
    const lastGood = lastGoodOf(ingress);
    const [countedWith, known] = costs.get(ingress) ?? [];
    if (known && countedWith === lastGood) return known;
    const cost = lastGood ? costWithLastGood(parse(ingress), lastGood) : costOf(parse(ingress));
    costs.set(ingress, [lastGood, cost]);
    return cost;
  };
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
