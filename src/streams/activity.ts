import type { QueueReads, QueueStats, Report, Trigger } from './control/work.ts';
import type { ObjectKey } from './objects/object.ts';

/** One write of a run, once its result is known. */
export interface WriteRecord {
  readonly verb: 'create' | 'update' | 'apply' | 'delete' | 'effect';
  /** Names what was written, and never holds its content. */
  readonly target: string;
  /** Absent for a write outside Kubernetes. */
  readonly object?: ObjectKey;
  /** The API server turned down a `refused` write. A `failed` one ended in any other error, and may have landed. */
  readonly result: 'sent' | 'local' | 'skipped' | 'dry-run' | 'refused' | 'failed';
  /** Why it was refused or has failed. */
  readonly error?: string;
}

/** A lasting failure of an object, which a run reported with `events.failing`. */
export interface Warning {
  readonly object: ObjectKey;
  readonly reason: string;
  readonly message: string;
}

/** What the library is doing. Metrics and logs derive from this, so it holds names and no object data. */
export type Activity =
  | {
      readonly type: 'watch-opened';
      readonly watch: string;
      readonly kind: string;
      /** Its cluster, namespace, name and selectors, in words. */
      readonly scope: string;
      readonly keys: () => Iterable<string>;
    }
  | { readonly type: 'watch-alive' | 'watch-closed'; readonly watch: string }
  | { readonly type: 'watch-failed'; readonly watch: string; readonly error: Error }
  | { readonly type: 'watch-warning'; readonly watch: string; readonly message: string }
  | { readonly type: 'webhook'; readonly path: string; readonly code: number; readonly durationMs: number }
  | {
      readonly type: 'changed';
      readonly watch: string;
      readonly kind: string;
      readonly key: string;
      readonly version: string | undefined;
      /** `deleted` is certain. A `removed` object may only have left a selector, or is in another cluster. */
      readonly change: 'added' | 'changed' | 'removed' | 'deleted';
    }
  | { readonly type: 'lease-failed'; readonly error: Error }
  | {
      readonly type: 'queue-opened';
      readonly queue: string;
      readonly stats: () => QueueStats;
      readonly reads?: QueueReads;
    }
  | { readonly type: 'queue-closed'; readonly queue: string }
  | { readonly type: 'passed' | 'queued'; readonly queue: string; readonly trigger: Trigger }
  | { readonly type: 'started'; readonly queue: string; readonly key: string; readonly waitedMs: number }
  | { readonly type: 'finished'; readonly queue: string; readonly report: Report }
  | { readonly type: 'warning'; readonly queue: string; readonly key: string; readonly warning: Warning }
  | { readonly type: 'write'; readonly queue: string; readonly key: string; readonly write: WriteRecord };

export type Observe = (activity: Activity) => void;
