import { map, mergeAll, mergeMap, of, switchMap, type Observable } from 'rxjs';
import {
  defineIndex,
  derive,
  distinctMap,
  keyOf,
  type Cluster,
  type Ingress,
  type Trigger,
  type View,
} from '../../../streams/index.ts';
import { sameRouting } from '../groups/index.ts';
import { isNginxClass, watchClasses, watchIngresses } from './hosts.ts';
import { isRelevant } from './plan/annotations.ts';
import { hostEntriesOf, type HostEntry } from './plan/host-entries.ts';
import { resolveHostOwner } from './plan/ownership.ts';
import { cachedParser } from './plan/parse-ingress.ts';
import type { Settings } from './settings.ts';

export interface AcceptedHost {
  /** The Ingresses that NGINX serves on this host as they are written. */
  readonly accepted: readonly Ingress[];
  /** Kept for their last valid configs: the minions of a master with a bad edit are still accepted. */
  readonly entries: readonly HostEntry[];
}

const uidOf = ({ metadata }: Ingress): string => metadata.uid ?? '';
const byAcceptedUid = defineIndex<AcceptedHost>('accepted uid', ({ accepted }) => accepted.map(uidOf));

export function isAcceptedOnAnyHost(hosts: View<AcceptedHost>, ingress: Ingress): boolean {
  return hosts.lookup(byAcceptedUid, uidOf(ingress)).length > 0;
}

/** From now on, a trigger for each Ingress that a host starts to accept. */
export function newlyAccepted(hosts: View<AcceptedHost>): Observable<Trigger> {
  return hosts.batches$.pipe(
    mergeAll(),
    mergeMap(({ before, after }) => {
      const known = new Set(before?.accepted.map(uidOf));
      return after?.accepted.filter((ingress) => !known.has(uidOf(ingress))).map(keyOf) ?? [];
    }),
    map((key): Trigger => ({
      key,
      causes: [{ type: 'changed', kind: 'Ingress', key, description: 'accepted by NGINX' }],
    })),
  );
}

/** The view of a derived collection, by host. Undefined while these settings do not serve the class. */
export function watchAcceptedHosts(
  cluster: Cluster,
  settings: Settings,
  className: string,
): Observable<View<AcceptedHost> | undefined> {
  if ((settings.ingressClass ?? className) !== className) return of(undefined);
  return watchClasses(cluster).pipe(
    distinctMap((classes) =>
      classes.some((each) => keyOf(each) === className && !isNginxClass(each, className)),
    ),
    switchMap((isForeign) => (isForeign ? of(undefined) : deriveAcceptedHosts(cluster, settings))),
  );
}

function deriveAcceptedHosts(cluster: Cluster, settings: Settings): Observable<View<AcceptedHost>> {
  const { ingresses, byHost$ } = watchIngresses(cluster, of(settings));
  const parse = cachedParser();
  const hosts = derive<Ingress, AcceptedHost>(ingresses, byHost$, (members, host, last) => {
    const lastMembers = last?.entries.map(({ ingress }) => ingress);
    if (sameRouting(lastMembers, members, isRelevant)) return last;
    const entries = hostEntriesOf(host, members, parse, { previous: last?.entries });
    const { unserved } = resolveHostOwner(host, entries, settings.minionNamespaces);
    const accepted = entries.filter((entry) => !entry.error && !unserved.has(entry));
    return { entries, accepted: accepted.map(({ ingress }) => ingress) };
  });
  return hosts.view$;
}
