import { Ingress, type Collection, type ReconcileObject } from '../../../streams/index.ts';
import { statusFor, type StatusTarget } from './plan.ts';

export const TARGET_KEY = 'target';

export function publishStatus(targets: Collection<StatusTarget>): ReconcileObject<Ingress> {
  return async (ingress, { read, write }) => {
    // The pipeline wakes the Ingresses that a new target affects, which saves a tracked read for each.
    const target = read.input(targets).get(TARGET_KEY);
    const status = target && statusFor(ingress, target);
    // The write carries the resourceVersion, so it cannot land on an Ingress that has just changed class.
    if (status) await write.updateStatus(Ingress, ingress, status);
  };
}
