import { isDeleting } from '../../../streams/index.ts';
import type { Applied } from './apply.ts';
import { AwsInputError } from './aws-input-error.ts';
import { deleteListener } from './diff/listeners.ts';
import { SERVICE_FINALIZER, stackId } from './names.ts';
import { isLessProtected } from './plan/replacement.ts';
import type { StackRun } from './stack-run.ts';
import { pruneBindings } from './targets/bindings.ts';
import { byFinalizer } from './watches.ts';

const PROVISIONING_MS = 10_000;

/** Whether clients may move to the load balancer. If the old one is more open, they do not wait for targets. */
export function isSuccessorReady(result: Applied): boolean {
  const { obsolete, balancer, isHolding } = result;
  return obsolete.length === 0 || (!!balancer?.isActive && (!isHolding || isNarrowing(result)));
}

function isNarrowing({ obsolete, balancer }: Applied): boolean {
  return !!balancer && obsolete.some((old) => isLessProtected(old, balancer));
}

/** Deletes the load balancers that are no longer wanted, or returns the milliseconds until it can. */
export async function retire(result: Applied, run: StackRun): Promise<number> {
  const { stack, account, access, bindings, context } = run;
  const { obsolete, balancer, model } = result;
  if (obsolete.length > 0 && model) {
    if (!balancer?.isActive) return PROVISIONING_MS;
    // The status of its target groups wakes the stack.
    if (!isSuccessorReady(result)) return Infinity;
    const overlapLeftMs = balancer.createdAt + account.settings.overlap - context.clock.now();
    if (overlapLeftMs > 0 && !isNarrowing(result)) return overlapLeftMs;
  }
  const undeletable = obsolete.find(({ attributes }) => attributes['deletion_protection.enabled'] === 'true');
  if (undeletable) {
    if (isNarrowing(result)) await access.run(undeletable.listeners.map(deleteListener));
    throw new AwsInputError(
      `load balancer ${undeletable.name} has deletion protection: switch that off in AWS to let it go`,
    );
  }
  // Targets are followed until the load balancer has gone.
  const [deletions, rest] = [result.retire.slice(0, obsolete.length), result.retire.slice(obsolete.length)];
  await access.run(deletions);
  pruneBindings(bindings, stackId(stack), result.keptBindings, context);
  await access.run(rest);
  if (!model) await account.backendSg.release(stackId(stack), () => isUpstreamServing(run), access);
  return Infinity;
}

/** Upstream may be about to attach the back-end security group to the load balancer of a Service. */
async function isUpstreamServing({ account, watches, context }: StackRun): Promise<boolean> {
  if (account.settings.services) return false;
  return (await context.read.list(watches.services, byFinalizer, SERVICE_FINALIZER, isDeleting)).includes(
    false,
  );
}
