import { sameData } from '../objects/json.ts';
import type { KubeObject } from '../objects/object.ts';
import { Store } from './store.ts';

/** A store of Kubernetes objects, in which a new uid under an old name is a removal and an addition. */
export function objectStore<T extends KubeObject>(kind: string): Store<T> {
  return new Store<T>(kind, { compare });
}

function compare(before: KubeObject, after: KubeObject): 'same' | 'changed' | 'replaced' {
  if (before.metadata.uid !== after.metadata.uid) return 'replaced';
  if (before.metadata.resourceVersion !== after.metadata.resourceVersion) return 'changed';
  // An equal version does not prove equal content: a kind may move to another API version, and a restored etcd
  // issues versions again. The items of a built-in kind's list lack apiVersion and kind, which is no change.
  const { apiVersion = after.apiVersion, kind = after.kind } = before;
  return sameData({ ...before, apiVersion, kind }, { apiVersion, kind, ...after }) ? 'same' : 'changed';
}
