import type { Collection, Context, Ingress, InputError, LocalCollection } from '../../../streams/index.ts';
import type { Account } from './aws/account.ts';
import type { AwsAccess } from './aws/steps.ts';
import type { Stack } from './names.ts';
import type { Binding, TargetStatus } from './targets/bindings.ts';

interface Rejection {
  readonly input: unknown;
  readonly error: InputError;
  /** AWS has rejected even its 503 rules. */
  readonly isRepeated: boolean;
}

/** What this process remembers of a group between runs. Times are those of `clock.elapsed`. */
export interface GroupState {
  /** What AWS has rejected, by Ingress. It is not sent again until the Ingress changes or the group is resynced. */
  readonly rejections: Map<string, Rejection>;
  /** When each resource was created that AWS has yet to list, by id. */
  readonly unlisted: Map<string, number>;
  /** Since when traffic has waited for each target group to have a healthy target, by ARN. */
  readonly waitingSince: Map<string, number>;
  /** The routes in which AWS has rejected a target group of weight 0. */
  readonly withoutWeightZero: Set<string>;
  resyncedAt: number;
  /** Whether the targets queue has been given the group's target groups. */
  isBound: boolean;
  /** Since when its runs have failed. */
  failingSince?: number;
}

export function newGroupState(now: number): GroupState {
  return {
    rejections: new Map(),
    unlisted: new Map(),
    waitingSince: new Map(),
    withoutWeightZero: new Set(),
    resyncedAt: now,
    isBound: false,
  };
}

/** All that one deployment of a group works with. */
export interface GroupRun {
  readonly stack: Stack;
  /** Those that are leaving too. */
  readonly ingresses: readonly Ingress[];
  readonly account: Account;
  readonly access: AwsAccess;
  /** By target group ARN. */
  readonly bindings: LocalCollection<Binding>;
  /** By ARN, for each binding that the targets queue has run for. */
  readonly statuses: Collection<TargetStatus>;
  readonly state: GroupState;
  readonly context: Context;
}
