import type { QueueStats, Report, Trigger } from './control/work.ts';
import type { ObjectKey } from './objects/object.ts';

/** One write of a run. */
export interface WriteRecord {
  readonly verb: 'create' | 'update' | 'apply' | 'delete' | 'effect';
  /** Names what was written, and never holds its content. */
  readonly target: string;
  /** Absent for a write outside Kubernetes. */
  readonly object?: ObjectKey;
  readonly result: 'sent' | 'local' | 'skipped' | 'dry-run';
}

/** What the library is doing. Metrics and logs derive from this, so it holds names and no object data. */
export type Activity =
  | { readonly type: 'watch-alive' | 'watch-closed'; readonly watch: string }
  | { readonly type: 'watch-failed'; readonly watch: string; readonly error: Error }
  | { readonly type: 'watch-warning'; readonly watch: string; readonly message: string }
  | { readonly type: 'webhook'; readonly path: string; readonly code: number; readonly durationMs: number }
  | { readonly type: 'changed'; readonly watch: string; readonly key: string }
  | { readonly type: 'queue-opened'; readonly queue: string; readonly stats: () => QueueStats }
  | { readonly type: 'queue-closed'; readonly queue: string }
  | { readonly type: 'passed' | 'queued'; readonly queue: string; readonly trigger: Trigger }
  | { readonly type: 'started'; readonly queue: string; readonly key: string; readonly waitedMs: number }
  | { readonly type: 'finished'; readonly queue: string; readonly report: Report }
  | { readonly type: 'write'; readonly queue: string; readonly key: string; readonly write: WriteRecord };

export type Observe = (activity: Activity) => void;
