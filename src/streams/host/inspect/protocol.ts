// What the debug address answers. The live page is compiled against this file, so it imports nothing.

/** An object, or a key of a queue. */
export type Subject =
  { readonly kind: string; readonly key: string } | { readonly queue: string; readonly key: string };

export interface WriteView {
  /** Such as `update Ingress shop/web status`. */
  readonly what: string;
  readonly result: 'sent' | 'local' | 'skipped' | 'dry-run' | 'refused' | 'failed';
  readonly error?: string;
}

export interface CauseView {
  readonly text: string;
  readonly object?: Subject;
}

export interface RunView {
  /** When it ended. */
  readonly at: number;
  readonly queue: string;
  readonly key: string;
  readonly causes: readonly CauseView[];
  /** Where the pipeline has a debounce: how many triggers it merged, and how long it held the first. */
  readonly debounce?: { readonly triggers: number; readonly ms: number };
  readonly waitedMs: number;
  readonly durationMs: number;
  readonly writes: readonly WriteView[];
  readonly moreWrites: number;
  readonly warnings: readonly {
    readonly object: string;
    readonly reason: string;
    readonly message: string;
  }[];
  readonly outcome: 'done' | 'gone' | 'aborted' | 'requeue' | 'retry' | 'terminal';
  readonly error?: string;
  /** How many later runs, with no new cause, went the same way, and when the last of them ended. */
  readonly repeats: number;
  readonly lastAt: number;
}

export interface FailureView {
  readonly subject: Subject;
  readonly queue: string;
  readonly reason: string;
  readonly message: string;
  readonly since: number;
  readonly attempts: number;
  readonly willRetry: boolean;
}

/** The failures of one section that differ only in the object that they name. */
export interface FailureGroup extends Omit<FailureView, 'subject' | 'queue'> {
  readonly id: string;
  readonly section: string;
  readonly count: number;
  /** The first few. */
  readonly subjects: readonly Subject[];
}

export interface WatchProblem {
  readonly message: string;
  readonly since: number;
  readonly watches: readonly string[];
}

/** What happened on a lane within a short time. */
export interface Bucket {
  at: number;
  count: number;
  failed: number;
  /** Runs that wrote nothing. */
  idle: number;
  /** A few of the keys, failed ones first. */
  keys: string[];
}

export interface WatchView {
  readonly kind: string;
  readonly scope: string;
  readonly isFailing: boolean;
  readonly changes: readonly Bucket[];
}

export interface QueueView {
  readonly name: string;
  readonly waiting: number;
  readonly running: number;
  readonly concurrency: number;
  readonly filter: readonly Bucket[];
  /** Absent where the pipeline has none. */
  readonly debounce?: readonly Bucket[];
  readonly runs: readonly Bucket[];
}

export interface SectionView {
  readonly name: string;
  readonly summary: string;
  readonly state: 'Off' | 'Starting' | 'Running' | 'Degraded' | 'Invalid' | 'Unknown';
  readonly message?: string;
  readonly selectors: readonly (readonly [field: string, value: string])[];
  readonly failing: number;
  readonly queues: readonly QueueView[];
}

/** `/timeline?seconds=N` */
export interface Overview {
  readonly program: string;
  readonly version?: string;
  readonly config?: { readonly apiVersion: string; readonly kind: string; readonly name: string };
  readonly replica: string;
  readonly startedAt: number;
  readonly now: number;
  readonly leading: boolean;
  /** The replica that the Lease names. */
  readonly leader?: string;
  readonly watchProblems: readonly WatchProblem[];
  readonly failing: number;
  readonly failures: readonly FailureGroup[];
  readonly moreFailures: number;
  readonly watches: readonly WatchView[];
  readonly sections: readonly SectionView[];
}

export interface ChangeView {
  readonly at: number;
  readonly change: string;
  /** The queues whose filters it passed. */
  readonly woke: readonly string[];
}

export interface KeyView {
  readonly queue: string;
  readonly key: string;
  /** Oldest first. */
  readonly runs: readonly RunView[];
  readonly inputs: readonly string[];
  readonly reads: readonly {
    readonly kind: string;
    readonly index?: string;
    readonly value: string;
    readonly found?: number;
  }[];
  readonly moreReads: number;
}

/** `/why?kind=KIND&name=NAME` or `/why?queue=QUEUE&name=KEY` */
export interface Explanation {
  readonly now: number;
  readonly leading: boolean;
  /** Whether a watch holds such an object. */
  readonly isWatched: boolean;
  readonly watchProblems: readonly WatchProblem[];
  readonly failures: readonly FailureView[];
  readonly changes: readonly ChangeView[];
  readonly keys: readonly KeyView[];
  readonly moreKeys: number;
}

/** `/search?q=WORDS` */
export interface Matches {
  readonly total: number;
  readonly best: readonly { readonly subject: Subject; readonly isFailing: boolean }[];
}
