import type { Context, Ingress, InputError, LocalCollection, Service } from '../../../streams/index.ts';
import type { Account } from './aws/account.ts';
import type { AwsAccess } from './aws/steps.ts';
import type { Stack } from './names.ts';
import type { Binding, TargetStatus } from './targets/bindings.ts';
import type { Watches } from './watches.ts';

interface Rejection {
  readonly input: unknown;
  readonly error: InputError;
  /** AWS has rejected even its 503 rules. */
  readonly isRepeated: boolean;
}

/** What this process remembers of a stack between runs. Times are those of `clock.elapsed`. */
export interface StackState {
  /** What AWS has rejected, by Ingress. It is not sent again until the Ingress changes or the group is resynced. */
  readonly rejections: Map<string, Rejection>;
  /** When each resource was created that AWS has yet to list, by id. */
  readonly unlisted: Map<string, number>;
  /** Since when traffic has waited for each target group to have a healthy target, by ARN. */
  readonly waitingSince: Map<string, number>;
  /** The routes in which AWS has rejected a target group of weight 0. */
  readonly withoutWeightZero: Set<string>;
  resyncedAt: number;
  /** An earlier listing of the account may lack its writes. Infinite once a run has read, until that run ends. */
  writtenUntil: number;
  /** Since when its runs have failed. */
  failingSince?: number;
}

export function newStackState(now: number): StackState {
  return {
    rejections: new Map(),
    unlisted: new Map(),
    waitingSince: new Map(),
    withoutWeightZero: new Set(),
    resyncedAt: now,
    writtenUntil: -Infinity,
  };
}

/** What the queues of the section share. */
export interface Shared {
  readonly watches: Watches;
  readonly account: Account;
  /** By target group ARN. */
  readonly bindings: LocalCollection<Binding>;
  /** By ARN, for each binding that the targets queue has run for. */
  readonly statuses: LocalCollection<TargetStatus>;
  /** By stack id: true once its target groups are in `bindings`, and false if it has a finalizer and is out of scope. */
  readonly boundStacks: LocalCollection<boolean>;
}

/** All that one deployment of a stack works with. */
export interface StackRun<Owner = Ingress | Service> extends Shared {
  readonly stack: Stack;
  /** Its Service, or its Ingresses. Those that are leaving too. */
  readonly owners: readonly Owner[];
  readonly access: AwsAccess;
  readonly state: StackState;
  readonly context: Context;
}
