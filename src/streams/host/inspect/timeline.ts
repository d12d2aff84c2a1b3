import type { Activity } from '../../activity.ts';
import { describeCause, type Cause } from '../../cause.ts';
import type { Clock } from '../../clock.ts';
import type { QueueStats } from '../../control/work.ts';

/** One marble on the page. */
export interface Mark {
  readonly id: number;
  readonly at: number;
  /** A watch or a queue. */
  readonly lane: string;
  readonly stage: 'watch' | 'filter' | 'queue' | 'run';
  readonly key: string;
  readonly causes?: readonly Cause[];
  readonly outcome?: string;
  readonly durationMs?: number;
}

const CAPACITY = 2000;

/** The latest things that happened, in a ring of fixed size, and the watches and queues that are open. */
export class Timeline {
  readonly #clock: Clock;
  readonly #marks: Mark[] = [];
  readonly #watches = new Set<string>();
  readonly #queues = new Map<string, () => QueueStats>();
  #count = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  observe(activity: Activity): void {
    switch (activity.type) {
      case 'watch-alive':
        return void this.#watches.add(activity.watch);
      case 'watch-closed':
        return void this.#watches.delete(activity.watch);
      case 'queue-opened':
        return void this.#queues.set(activity.queue, activity.stats);
      case 'queue-closed':
        return void this.#queues.delete(activity.queue);
      case 'changed':
        return this.#add(activity.watch, 'watch', activity.key);
      case 'passed':
        return this.#add(activity.queue, 'filter', activity.trigger.key, activity.trigger.causes);
      case 'queued':
        return this.#add(activity.queue, 'queue', activity.trigger.key, activity.trigger.causes);
      case 'finished': {
        const { key, causes, outcome, durationMs } = activity.report;
        return this.#add(activity.queue, 'run', key, causes, outcome.type, durationMs);
      }
      default:
    }
  }

  since(id: number): { now: number; watches: string[]; queues: object[]; marks: Mark[] } {
    return {
      now: this.#clock.now(),
      watches: [...this.#watches].sort(),
      queues: Array.from(this.#queues, ([name, stats]) => ({ name, ...stats() })),
      marks: this.#marks
        .filter((mark) => mark.id > id)
        .sort((a, b) => a.id - b.id)
        .map((mark) => ({ ...mark, causes: mark.causes?.map(describeCause) })),
    };
  }

  #add(
    lane: string,
    stage: Mark['stage'],
    key: string,
    causes?: readonly Cause[],
    outcome?: string,
    durationMs?: number,
  ): void {
    const id = ++this.#count;
    this.#marks[(id - 1) % CAPACITY] = {
      id,
      at: this.#clock.now(),
      lane,
      stage,
      key,
      causes,
      outcome,
      durationMs,
    };
  }
}
