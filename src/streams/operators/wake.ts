import { map, mergeMap, type OperatorFunction } from 'rxjs';
import { causesOf, type Change } from '../collection/change.ts';
import { indexValues, type Index } from '../collection/indexes.ts';
import type { Trigger } from '../control/work.ts';

/**
 * Turns changes into triggers: for the object's own key, or for those that `keysOf` gives both before and after
 * the change, so that an object which moves wakes its old parent and its new one. A throw is reported with the
 * object, and wakes nothing.
 *
 * @example
 * ```ts
 * import { Deployment, ownersOf, Pod, wake, type Cluster } from 'kube-weir';
 *
 * declare const cluster: Cluster;
 * const owners$ = cluster.watch(Pod).changes$.pipe(wake(ownersOf(Deployment)));
 * ```
 */
export function wake<T>(keysOf?: Index<T>): OperatorFunction<Change<T>, Trigger> {
  if (!keysOf) return map((change) => triggerFor(change.key, change));
  return mergeMap((change) => {
    const keys = new Set([change.before, change.after].flatMap((each) => indexValues(keysOf, each, change)));
    return Array.from(keys, (key) => triggerFor(key, change));
  });
}

export function triggerFor(key: string, change: Change<unknown>): Trigger {
  return { key, causes: causesOf(change), backlog: change.initial || change.backlog };
}
