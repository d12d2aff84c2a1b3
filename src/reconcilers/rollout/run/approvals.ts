import {
  defineIndex,
  findCondition,
  keyFor,
  withCondition,
  withMetadata,
  type Condition,
} from '../../../streams/index.ts';
import { isCurrentlyTrue } from '../model/conditions.ts';
import type { ApprovalRequest, Run } from '../model/kinds.ts';

const TARGET_RUN = 'kubernetes-fleet.io/targetUpdateRun';
const RUN_UID = 'kube-weir.dev/run-uid';

export interface Gate {
  readonly requestName: string;
  readonly stageName: string;
  readonly when: 'before' | 'after';
}

export const byRun = defineIndex<ApprovalRequest>('run', ({ metadata: { namespace }, spec }) => [
  keyFor({ namespace, name: spec.parentStageRollout }),
]);

export function isApproved(request: ApprovalRequest): boolean {
  return isCurrentlyTrue(request, 'Approved');
}

export function isAccepted(request: ApprovalRequest): boolean {
  return isCurrentlyTrue(request, 'ApprovalAccepted');
}

/** Why an approval that kubectl shows does not count. */
export function whyIgnored(request: ApprovalRequest | undefined): string | undefined {
  const approval = findCondition(request?.status?.conditions, 'Approved');
  if (!request || approval?.status !== 'True' || isApproved(request) || isAccepted(request)) return undefined;
  return `The approval does not count: its observedGeneration is ${approval.observedGeneration ?? 'missing'}, and must be ${request.metadata.generation}`;
}

export function isForGate({ spec }: ApprovalRequest, run: Run, { stageName }: Gate): boolean {
  return spec.parentStageRollout === run.metadata.name && spec.targetStage === stageName;
}

/** Whether an earlier run of the same name used it. A request that a user created in advance is unused. */
export function isFromEarlierRun(request: ApprovalRequest, { metadata: run }: Run): boolean {
  const { annotations, creationTimestamp = '' } = request.metadata;
  const uid = annotations?.[RUN_UID];
  return uid ? uid !== run.uid : isAccepted(request) && creationTimestamp < (run.creationTimestamp ?? '');
}

/** The gate's request, new or existing, with this run's labels and uid. */
export function requestFor({ metadata: run }: Run, gate: Gate, existing?: ApprovalRequest): ApprovalRequest {
  const request = existing ?? {
    metadata: { name: gate.requestName, namespace: run.namespace },
    spec: { parentStageRollout: run.name, targetStage: gate.stageName },
  };
  return withMetadata(request, {
    labels: {
      [TARGET_RUN]: run.name,
      'kubernetes-fleet.io/targetUpdatingStage': gate.stageName,
      'kubernetes-fleet.io/taskType': `${gate.when}Stage`,
      'kubernetes-fleet.io/isLatestUpdateRunApproval': 'true',
    },
    annotations: { [RUN_UID]: run.uid },
  });
}

/** The request's status with one more condition that is True. */
export function withTrueCondition(
  { metadata, status }: ApprovalRequest,
  condition: Pick<Condition, 'type' | 'reason' | 'message'>,
  now: number,
): ApprovalRequest['status'] {
  const wanted = { ...condition, status: 'True', observedGeneration: metadata.generation } as const;
  return { ...status, conditions: withCondition(status?.conditions, wanted, now) };
}
