import type { Logger } from 'pino';
import type { Cause } from '../cause.ts';
import type { Clock } from '../clock.ts';
import type { Result } from './attempt.ts';
import type { Events } from './events.ts';
import type { LiveReader } from './live-reader.ts';
import type { Reader } from './reader.ts';
import type { Writer } from './writer.ts';

/** What one run may do. */
export interface Context {
  readonly read: Reader;
  readonly live: LiveReader;
  readonly write: Writer;
  readonly events: Events;
  /** Aborted on a timeout, on losing the Lease, on a change of dry run and on teardown. From then on reads and writes are refused. */
  readonly signal: AbortSignal;
  /** What woke the key. */
  readonly causes: readonly Cause[];
  /** Its lines carry the queue and the key. */
  readonly log: Logger;
  readonly clock: Clock;
  /** For work that runs on every replica: whether its writes would be let through now. */
  readonly isLeading: () => boolean;
}

/** One run for one key. It returns nothing when done, `requeueAfter(ms)` or `gone()`. A throw is retried. */
export type Reconcile = (key: string, context: Context) => Result;
