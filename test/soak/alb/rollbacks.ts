// A restore of etcd takes objects away without their finalizers having run. If no process remembers such an object,
// nothing leads Weir to its load balancer, and it must not delete one on a guess. The workload asks for those again.
import { Namespace } from '../../../src/streams/index.ts';

export function trackRollbacks(box, namespace) {
  /** The stack of each edit. The namespace has an annotation for each, which a restore takes away with the edit. */
  const edits = [];
  const unfinalized = new Set();

  return {
    /** Applies an object, or without one deletes it. `stackOf` names its load balancer. */
    async set(kind, name, object, stackOf) {
      const key = `${namespace}/${name}`;
      const old = await box.get(kind, key);
      const isHeld = (finalizer) =>
        ['service.k8s.aws/resources', `group.ingress.k8s.aws/${stackOf(old)}`].includes(finalizer);
      if (old && !old.metadata.finalizers?.some(isHeld)) unfinalized.add(stackOf(old));
      if (!object) return old && box.delete(kind, key);
      const annotations = { [`edit-${edits.push(stackOf(object)) - 1}`]: 'kept' };
      await box.apply(object);
      await box.patch(Namespace, namespace, { metadata: { annotations } });
    },

    /** The stacks that may have resources in AWS and no object. */
    async forgottenStacks() {
      const { annotations = {} } = (await box.get(Namespace, namespace)).metadata;
      return unfinalized.union(new Set(edits.filter((_, at) => !annotations[`edit-${at}`])));
    },
  };
}
