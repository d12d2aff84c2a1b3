import { findCondition, withCondition, type Condition } from '../../../streams/index.ts';
import type { HasConditions } from '../model/conditions.ts';
import type { ApprovalRequest, Binding, Run } from '../model/kinds.ts';
import type { Settings } from './settings.ts';
import { fleetOfRun, type Fleet, type ObservedState } from './state.ts';

/** A write that a step asks for. Each is made only after the step's status has been stored. */
export type Action =
  | { readonly type: 'bind'; readonly binding: Binding; readonly bound: Binding }
  | { readonly type: 'unbind'; readonly binding: Binding }
  | { readonly type: 'request'; readonly wanted: ApprovalRequest; readonly replaces?: ApprovalRequest }
  | { readonly type: 'accept'; readonly request: ApprovalRequest; readonly claimed: ApprovalRequest };

type FinalState = 'Succeeded' | 'SkippedNoClusters' | 'Failed';

/** The state in which a step leaves the run or a stage, and why. */
export interface Progress {
  readonly state: 'Progressing' | 'Waiting' | 'Stuck' | 'Stopping' | 'Stopped' | FinalState;
  readonly message: string;
}

/** The inputs of one step, and what it has decided so far. It edits only a copy of the run's status. */
export class Planner {
  readonly run: Run;
  readonly observed: ObservedState;
  readonly fleet: Fleet;
  readonly settings: Settings;
  readonly now: number;

  readonly actions: Action[] = [];
  wakeAt: number | undefined;
  /** The plan relies on an object being absent, which may only be cache lag. Confirm it with live reads. */
  needsLiveCheck = false;

  constructor(run: Run, observed: ObservedState, settings: Settings, now: number) {
    this.run = run;
    this.observed = observed;
    this.fleet = fleetOfRun(run, observed);
    this.settings = settings;
    this.now = now;
  }

  get isStopping(): boolean {
    return this.run.spec.state === 'Stop';
  }

  setCondition(
    target: HasConditions,
    type: string,
    status: Condition['status'],
    reason: string,
    message = '',
  ): void {
    const condition = { type, status, reason, message, observedGeneration: this.run.metadata.generation };
    target.conditions = withCondition(target.conditions, condition, this.now);
  }

  /** Whether the deadline has passed. If not, the run is woken at that time. */
  isPast(deadline: number): boolean {
    if (deadline <= this.now) return true;
    this.wakeAt = Math.min(this.wakeAt ?? Infinity, deadline);
    return false;
  }
}

/** Stored times are rounded down to the second. This adds a second, so that no wait is too short. */
export function transitionTimeOf({ conditions }: HasConditions, type: string): number {
  return Date.parse(findCondition(conditions, type)?.lastTransitionTime ?? '') + 1000;
}
