import { Pod, timestamp, type Context } from '../../../../streams/index.ts';

/** Upstream's prefix. The name of a target group, a Service or a TargetGroupBinding follows it. */
export const GATE = 'target-health.elbv2.k8s.aws/';

export function isConditionTrue({ status }: Pod, condition: string): boolean {
  return status?.conditions?.some((each) => each.type === condition && each.status === 'True') ?? false;
}

/** The names of the pod's target-health gates that are not yet True. */
export function pendingGates(pod: Pod): string[] {
  return (pod.spec?.readinessGates ?? []).flatMap(({ conditionType }) =>
    conditionType.startsWith(GATE) && !isConditionTrue(pod, conditionType)
      ? conditionType.slice(GATE.length)
      : [],
  );
}

export async function openGates(
  pod: Pod,
  names: readonly string[],
  { write, clock }: Context,
  why?: { readonly reason: string; readonly message: string },
): Promise<void> {
  if (names.length === 0) return;
  const conditions = names.map((name) => ({
    type: GATE + name,
    status: 'True',
    reason: null,
    message: null,
    ...why,
    lastTransitionTime: timestamp(clock.now()),
  }));
  const body = { metadata: { uid: pod.metadata.uid }, status: { conditions } };
  await write.request(Pod, pod, { subresource: 'status', patchType: 'strategic', body });
}
