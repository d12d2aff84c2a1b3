import { mergeCauses, type Cause } from '../cause.ts';
import type { ObjectKey } from '../objects/object.ts';

/** A request to reconcile a key. It says why, and never what the state is: that is read when work starts. */
export interface Trigger {
  readonly key: string;
  readonly causes: readonly Cause[];
  /** Lets fresh changes go first. Set for what was already there at the start, and for timers. */
  readonly backlog?: boolean;
}

export function mergeTriggers(first: Trigger, second: Trigger): Trigger {
  const causes = mergeCauses(first.causes, second.causes);
  return { key: first.key, causes, backlog: first.backlog && second.backlog };
}

/** How a run ended. `retry` backs off; `terminal` waits for a trigger; `aborted` runs again when it may. */
export type Outcome =
  | { readonly type: 'done' | 'gone' | 'aborted' }
  | { readonly type: 'requeue'; readonly afterMs: number }
  | { readonly type: 'retry' | 'terminal'; readonly error: Error };

/** Run again after this long, unless something wakes the key sooner. */
export function requeueAfter(afterMs: number): Outcome {
  if (typeof afterMs !== 'number' || Number.isNaN(afterMs))
    throw new TypeError(`requeueAfter needs a number of milliseconds, and got ${String(afterMs)}`);
  return { type: 'requeue', afterMs };
}

/** The key stands for nothing any more, so what the run read is forgotten. */
export function gone(): Outcome {
  return { type: 'gone' };
}

/** How one run went. */
export interface Report {
  readonly key: string;
  readonly causes: readonly Cause[];
  readonly outcome: Outcome;
  readonly durationMs: number;
}

/** One thing that a key's last run read: an object, the objects under a value of an index, or a stream. */
export interface ReadSummary {
  readonly kind: string;
  readonly index?: string;
  /** A key, or a value of the index. Empty for a stream or a whole collection. */
  readonly value: string;
  /** How many objects are there now. Absent until the collection has synced. */
  readonly found?: number;
}

/** What wakes the keys of a queue. */
export interface QueueReads {
  /** The kinds of the queue's inputs. */
  readonly inputs: readonly string[];
  readonly of: (key: string) => ReadSummary[];
  /** The keys whose last run read this object by name. */
  readonly readersOf: (object: ObjectKey) => string[];
}

export interface QueueStats {
  readonly depth: number;
  readonly concurrency: number;
  /** How long each run in progress has taken so far. */
  readonly runningMs: readonly number[];
}
