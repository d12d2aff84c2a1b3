import { filter, type MonoTypeOperatorFunction } from 'rxjs';
import { changesProjection, type Change } from '../collection/change.ts';

/**
 * Passes additions, removals, and edits that change the projection. It keeps no state. It also passes every edit that
 * a new list shows, because a restore of etcd may have undone a write of ours that the projection leaves out.
 *
 * @example
 * ```ts
 * import { changed, Service, wake, type Cluster } from 'kube-weir';
 *
 * declare const cluster: Cluster;
 * const triggers$ = cluster.watch(Service).changes$.pipe(changed(({ spec }) => spec?.ports), wake());
 * ```
 */
export function changed<T>(project: (object: T) => unknown): MonoTypeOperatorFunction<Change<T>> {
  return filter((change) => change.backlog === true || changesProjection(change, project));
}
