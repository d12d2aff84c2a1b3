import { NEVER, startWith, type Observable } from 'rxjs';

/** Whether this replica may write. */
export interface Leadership {
  /** Emits the present state on subscription, then each change. */
  readonly leading$: Observable<boolean>;
  /** True only before the Lease's deadline, on a monotonic clock: a paused process knows before its timers do. */
  readonly isLeading: () => boolean;
}

/** For a process that runs without an election. */
export const alwaysLeading: Leadership = { leading$: NEVER.pipe(startWith(true)), isLeading: () => true };
