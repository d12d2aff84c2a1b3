import type { Activity } from '../../activity.ts';
import { isRepeat } from '../../cause.ts';
import type { Clock } from '../../clock.ts';
import type { QueueReads, QueueStats } from '../../control/work.ts';
import type { Failures } from '../failures.ts';
import { hasFailed, History, isIdle } from './history.ts';
import { Lane } from './lane.ts';
import { Watches } from './watches.ts';

export interface OpenQueue {
  readonly stats: () => QueueStats;
  readonly reads: QueueReads | undefined;
  /** Absent until a trigger has passed `trace`, which marks a pipeline with a debounce. */
  passed?: Lane;
  readonly queued: Lane;
  readonly runs: Lane;
}

/** Remembers what the process did, for the live page and `why`. It only counts and notes until someone asks. */
export class Inspector {
  readonly clock: Clock;
  readonly startedAt: number;
  readonly failures: Failures;
  readonly history: History;
  readonly watches: Watches;
  readonly queues = new Map<string, OpenQueue>();

  constructor(clock: Clock, failures: Failures, leaseKey: string) {
    this.clock = clock;
    this.startedAt = clock.now();
    this.failures = failures;
    this.history = new History(clock);
    this.watches = new Watches(clock, leaseKey);
  }

  observe(activity: Activity): void {
    this.watches.observe(activity);
    if (!('queue' in activity)) return;
    const run = this.history.observe(activity);
    const queue = this.queues.get(activity.queue);
    switch (activity.type) {
      case 'queue-opened': {
        const { stats, reads } = activity;
        return void this.queues.set(activity.queue, { stats, reads, queued: new Lane(), runs: new Lane() });
      }
      case 'queue-closed':
        return void this.queues.delete(activity.queue);
      case 'passed':
        return queue && (queue.passed ??= new Lane()).add(this.clock.now(), activity.trigger.key);
      case 'queued':
        // A retry or a timer passed no filter.
        if (!isRepeat(activity.trigger.causes)) queue?.queued.add(this.clock.now(), activity.trigger.key);
        return;
      case 'finished':
        if (run)
          queue?.runs.add(
            run.at,
            activity.report.key,
            hasFailed(run) ? 'failed' : isIdle(run) ? 'idle' : undefined,
          );
        return;
      default:
    }
  }
}
