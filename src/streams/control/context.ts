import type { Clock } from '../clock.ts';
import type { Result } from './attempt.ts';
import type { Events } from './events.ts';
import type { Live } from './live.ts';
import type { Reader } from './reader.ts';
import type { Writer } from './writer.ts';

/** What one run may do. */
export interface Context {
  readonly read: Reader;
  readonly live: Live;
  readonly write: Writer;
  readonly events: Events;
  /** Aborted on a timeout, on losing the Lease, on a change of dry run and on teardown. From then on reads and writes are refused. */
  readonly signal: AbortSignal;
  readonly causes: readonly string[];
  readonly clock: Clock;
  /** For work that runs on every replica: whether its writes would be let through now. */
  readonly isLeading: () => boolean;
}

export type Reconcile = (key: string, context: Context) => Result;
