import {
  concatMap,
  defer,
  firstValueFrom,
  map,
  merge,
  mergeAll,
  of,
  share,
  switchMap,
  ignoreElements,
  type Observable,
} from 'rxjs';
import {
  debouncePerKey,
  distinctMap,
  keyOf,
  wake,
  type Cluster,
  type Ingress,
  type Trigger,
} from '../../../streams/index.ts';
import { routingChanged } from '../groups/index.ts';
import { isRelevant } from './plan/annotations.ts';
import { isServed, watchClasses, watchHosts } from './hosts.ts';
import { claimsOn, type Claim } from './plan/claims.ts';
import { cachedReader } from './plan/reading.ts';
import { isAccepted, seat } from './plan/seating.ts';
import type { Settings } from './settings.ts';

/** Which Ingresses NGINX serves as they are written, on at least one host. */
export interface Acceptance {
  readonly has: (ingress: Ingress) => boolean;
  /** Wakes each Ingress as it is accepted. */
  readonly gained$: Observable<Trigger>;
}

/** Undefined while the class is another controller's, or is not the one that these settings name. */
export function watchAcceptance(
  cluster: Cluster,
  settings: Settings,
  className: string,
): Observable<Acceptance | undefined> {
  if ((settings.ingressClass ?? className) !== className) return of(undefined);
  return watchClasses(cluster).pipe(
    distinctMap((classes) =>
      classes.some((each) => each.metadata.name === className && !isServed(each, className)),
    ),
    switchMap((isForeign) => (isForeign ? of(undefined) : defer(() => follow(cluster, settings)))),
  );
}

function follow(cluster: Cluster, settings: Settings): Observable<Acceptance> {
  const groups = watchHosts(cluster, of(settings));
  const readingOf = cachedReader();
  const hosts = new Map<string, { claims: Claim[]; accepted: Ingress[] }>();
  const hostCounts = new Map<string | undefined, number>();

  function count({ metadata: { uid } }: Ingress, step: number): void {
    const total = (hostCounts.get(uid) ?? 0) + step;
    if (total > 0) hostCounts.set(uid, total);
    else hostCounts.delete(uid);
  }
  const has = ({ metadata }: Ingress): boolean => hostCounts.has(metadata.uid);

  async function judge({ key: host }: Trigger): Promise<Ingress[]> {
    const before = hosts.get(host);
    const claims = await claimsOn(host, (await firstValueFrom(groups.view$)).get(host) ?? [], readingOf, {
      served: before?.claims,
    });
    const seating = seat(host, claims, settings.minionNamespaces);
    const accepted = claims.filter((claim) => isAccepted(claim, seating)).map(({ ingress }) => ingress);
    const gained = accepted.filter((ingress) => !has(ingress));
    for (const ingress of before?.accepted ?? []) count(ingress, -1);
    for (const ingress of accepted) count(ingress, 1);
    if (claims.length > 0) hosts.set(host, { claims, accepted });
    else hosts.delete(host);
    return gained;
  }

  const gained$ = groups.changes$.pipe(
    routingChanged(isRelevant),
    wake(),
    debouncePerKey(of({ quietMs: settings.debounce, maxWaitMs: settings.maxWait })),
    concatMap(judge),
    mergeAll(),
    map((ingress): Trigger => ({ key: keyOf(ingress), causes: ['accepted by NGINX'] })),
    share(),
  );
  return merge(gained$.pipe(ignoreElements()), of({ has, gained$ }));
}
