import {
  combineLatest,
  defer,
  distinctUntilChanged,
  filter,
  finalize,
  ignoreElements,
  map,
  merge,
  NEVER,
  of,
  shareReplay,
  skip,
  tap,
  type Observable,
  type OperatorFunction,
} from 'rxjs';
import type { Cluster } from '../watch/cluster.ts';
import { isSettled } from '../watch/collection.ts';
import type { Context, Reconcile } from './context.ts';
import { Events, watchPastEvents } from './events.ts';
import { alwaysLeading, type Leadership } from './leadership.ts';
import { Live } from './live.ts';
import { Reader } from './reader.ts';
import { duringTerms } from './terms.ts';
import { TrackedReads } from './tracked-reads.ts';
import { workQueue, type QueueOptions, type Work } from './work-queue.ts';
import type { Report, Trigger } from './work.ts';
import { Writer } from './writer.ts';

/** All that `reconcile` needs of a collection that it waits for. */
export interface Input {
  readonly state$: Observable<{
    readonly view?: object;
    readonly switching?: boolean;
    readonly problem?: Error;
  }>;
}

export interface ReconcileOptions extends Omit<QueueOptions, 'abort$' | 'clock'> {
  readonly cluster: Cluster;
  /** Collections to keep warm, on standbys too. No key runs while any is syncing its selection. */
  readonly inputs?: readonly Input[];
  /** Pass your own to send `reads.stale$` through the pipeline yourself. By default it goes straight to the queue. */
  readonly reads?: TrackedReads;
  /** On `every-replica`, runs go on without the Lease, and only their writes are refused. Default `leader`. */
  readonly runsOn?: 'leader' | 'every-replica';
  /** Default: always leading. */
  readonly leadership?: Leadership;
  /** While true, writes are reported and not made. A change aborts the runs in progress. Must emit on subscription. */
  readonly dryRun$?: Observable<boolean>;
  /** The source of Events. Default `weir`. */
  readonly component?: string;
}

/**
 * The end of a pipeline: queues triggers by key, and runs `run` with a context that tracks its reads and guards
 * its writes. On gaining the Lease, or leaving a dry run, it subscribes to its source again, so that collections
 * replay their objects and every key is queued.
 */
export function reconcile(run: Reconcile, options: ReconcileOptions): OperatorFunction<Trigger, Report> {
  const {
    cluster,
    name = '',
    observe,
    inputs = [],
    leadership = alwaysLeading,
    component = 'weir',
  } = options;
  const { concurrency$ = of(1), dryRun$ = of(false), runsOn = 'leader' } = options;
  const { clock } = cluster;
  const { isLeading } = leadership;
  const sink = { component, topic: name, past: watchPastEvents(cluster), clock };
  const mayRun$ = runsOn === 'leader' ? leadership.leading$ : of(true);

  return (triggers$) =>
    defer(() => {
      const reads = options.reads ?? new TrackedReads();
      let isDryRun = true;
      const mode$ = dryRun$.pipe(
        distinctUntilChanged(),
        tap((value) => (isDryRun = value)),
        shareReplay({ bufferSize: 1, refCount: true }),
      );

      function contextFor({ key, causes }: Trigger, signal: AbortSignal): Context {
        const read = new Reader(reads, key, signal);
        const write = new Writer(cluster, {
          signal,
          check: () => {
            signal.throwIfAborted();
            if (!isLeading()) throw new Error('this replica does not hold the Lease');
          },
          isDryRun,
          record: (write) => observe?.({ type: 'write', queue: name, key, write }),
        });
        const live = new Live(cluster, signal);
        return { read, live, write, events: new Events(sink, read, write), signal, causes, clock, isLeading };
      }

      // A run's reads replace those of the run before, but only once it ends, so that watches stay open.
      const earlierReads = new Map<string, number>();
      const work: Work = (trigger, signal) => {
        earlierReads.set(trigger.key, reads.count(trigger.key));
        return run(trigger.key, contextFor(trigger, signal));
      };
      const replaceReads = ({ key, outcome }: Report): void => {
        if (outcome.type !== 'aborted')
          reads.forget(key, outcome.type === 'gone' ? Infinity : earlierReads.get(key));
        earlierReads.delete(key);
      };

      const trackedKeys$ = defer(() =>
        reads.keys().map((key): Trigger => ({ key, causes: ['resumed'], backlog: true })),
      );
      const terms$ = merge(trackedKeys$, triggers$).pipe(
        duringTerms({
          leading$: leadership.leading$,
          everyReplica: runsOn === 'every-replica',
          replay$: mode$,
        }),
      );
      const synced$ = combineLatest([
        of(true),
        ...inputs.map(({ state$ }) => state$.pipe(map(isSettled))),
      ]).pipe(map((each) => each.every(Boolean)));

      return merge(
        terms$,
        options.reads ? NEVER : reads.stale$,
        sink.past.state$.pipe(ignoreElements()),
      ).pipe(
        workQueue(work, {
          ...options,
          clock,
          concurrency$: combineLatest([concurrency$, mayRun$, synced$], (limit, mayRun, synced) =>
            mayRun && synced ? limit : 0,
          ),
          // A run that went on in the other mode would build real writes on pretended ones, or the reverse.
          abort$: merge(mayRun$.pipe(filter((mayRun) => !mayRun)), mode$.pipe(skip(1))),
        }),
        tap(replaceReads),
        finalize(() => reads.clear()),
      );
    });
}
