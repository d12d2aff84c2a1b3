// A gate whose target groups have gone, or never came, would keep its pod unready for ever.
import { EMPTY, filter, type Observable } from 'rxjs';
import {
  byNamespace,
  changed,
  gone,
  isDeleting,
  keyFor,
  wake,
  type Collection,
  type Reader,
  type Reconcile,
  type Runtime,
} from '../../../../streams/index.ts';
import type { Section } from '../settings.ts';
import type { Shared } from '../stack-run.ts';
import { hasPodTargets, TargetGroupBinding } from '../target-group-bindings/kind.ts';
import { byPodsOf } from '../targets/bindings.ts';
import { boundStatesOf } from './backends.ts';
import { openGates, pendingGates } from './conditions.ts';

/** Upstream names a gate after a generated target group, which may be one that upstream still serves. */
const GENERATED = /^k8s-[^-]*-[^-]*-[0-9a-f]{10}$/;
const WHY = { reason: 'NoTargetGroup', message: 'No target group is waiting for this pod' };

/** Opens the gates of pods that nothing will register. */
export function gateQueue({ cluster, reconcile }: Runtime<Section>, shared: Shared): Observable<unknown> {
  if (!shared.account.settings.injectReadinessGates) return EMPTY;
  const { pods, ingresses, services } = shared.watches;
  const custom = cluster.watch(TargetGroupBinding, { optional: true });
  return pods.changes$.pipe(
    filter(({ before, after }) => [before, after].some((pod) => pod && pendingGates(pod).length > 0)),
    changed(pendingGates),
    wake(),
    reconcile(releaseGates(shared, custom), { name: 'gates', inputs: [pods, ingresses, services] }),
  );
}

function releaseGates(shared: Shared, custom: Collection<TargetGroupBinding>): Reconcile {
  return async (key, context) => {
    const pod = context.read.input(shared.watches.pods).get(key);
    const pending = pod ? pendingGates(pod).filter((name) => !GENERATED.test(name)) : [];
    if (!pod || pending.length === 0) return gone();
    const { namespace = '' } = pod.metadata;
    const namesIn = (binding: TargetGroupBinding): (string | undefined)[] =>
      isDeleting(binding) || !hasPodTargets(binding)
        ? []
        : [binding.metadata.name, binding.spec?.serviceRef.name];
    const claimed = (await context.read.list(custom, byNamespace, namespace, namesIn)).flat();
    const orphans = [];
    for (const name of pending)
      if (
        !claimed.includes(name) &&
        !(await mayHaveTargetGroup(keyFor({ namespace, name }), shared, context.read))
      )
        orphans.push(name);
    await openGates(pod, orphans, context, WHY);
    return undefined;
  };
}

/** True also while that is not known, or another install has one of its stacks. */
async function mayHaveTargetGroup(serviceKey: string, shared: Shared, read: Reader): Promise<boolean> {
  if (!(await boundStatesOf(serviceKey, shared, read)).every(Boolean)) return true;
  return (await read.list(shared.bindings, byPodsOf, serviceKey, () => true)).length > 0;
}
