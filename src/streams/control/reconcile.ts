import type { Logger } from 'pino';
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
import { isSettled } from '../collection/collection.ts';
import { firstOccurrence, jsonLogger } from '../log.ts';
import type { Reconcile } from './context.ts';
import { watchPastEvents } from './events.ts';
import { gateOnLeadership } from './gate-on-leadership.ts';
import { alwaysLeading, type Leadership } from './leadership.ts';
import { startRun } from './run.ts';
import { TrackedReads } from './tracked-reads.ts';
import { workQueue, type QueueOptions, type Work } from './work-queue.ts';
import type { Report, Trigger } from './work.ts';
import { WriteLoops, type RunLoops } from './write-loops.ts';

/** All that `reconcile` needs of a collection that it waits for. */
export interface Input {
  readonly id?: string;
  readonly kind?: string;
  readonly state$: Observable<{
    readonly view?: object;
    readonly switching?: boolean;
    readonly problem?: Error;
  }>;
}

/** The options of `reconcile`. In a host, `runtime.reconcile` fills in most of them. */
export interface ReconcileOptions extends Omit<QueueOptions, 'abort$' | 'clock' | 'pauseMs' | 'queueReads'> {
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
  /** For `context.log`, and for warnings of mistakes. Default: JSON lines on standard error. */
  readonly log?: Logger;
}

/**
 * The end of a pipeline: queues triggers by key, and runs `run` with a context that tracks its reads and guards
 * its writes. On gaining the Lease, or leaving a dry run, it subscribes to its source again, so that collections
 * replay their objects and every key is queued.
 *
 * @example
 * ```ts
 * import { ConfigMap, eachObject, reconcile, wake, withMetadata, type Cluster } from 'kube-weir';
 *
 * declare const cluster: Cluster;
 * const configMaps = cluster.watch(ConfigMap, { namespace: 'shop' });
 * const label = eachObject(configMaps, async (configMap, { write }) => {
 *   await write.update(ConfigMap, configMap, withMetadata(configMap, { labels: { team: 'shop' } }));
 * });
 * configMaps.changes$.pipe(wake(), reconcile(label, { cluster, inputs: [configMaps] })).subscribe();
 * ```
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
  const {
    concurrency$ = of(1),
    dryRun$ = of(false),
    runsOn = 'leader',
    log = jsonLogger(process.stderr),
  } = options;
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

      const inputViews = new Map<string | undefined, unknown>();
      const hold = ({ id, state$ }: Input): Input['state$'] =>
        state$.pipe(tap(({ view }) => inputViews.set(id, view)));
      const queue = {
        inputViews,
        name,
        cluster,
        reads,
        sink,
        log,
        observe,
        isLeading,
        isNewWarning: firstOccurrence(),
      };
      const loops = new WriteLoops(clock);
      const running = new Map<
        string,
        { readonly earlierReads: number; readonly loops: RunLoops | undefined }
      >();

      const work: Work = (trigger, signal) => {
        const { key, causes } = trigger;
        const started = { earlierReads: reads.count(key), loops: loops.forRun(key, causes) };
        running.set(key, started);
        return startRun(run, trigger, { signal, isDryRun, loops: started.loops }, queue);
      };
      // A run's reads replace those of the run before, but only once it ends, so that watches stay open. An aborted
      // run may not have come to all its reads, so the earlier ones stay too.
      const replaceReads = ({ key, outcome }: Report): void => {
        if (outcome.type !== 'aborted')
          reads.forget(key, outcome.type === 'gone' ? Infinity : running.get(key)?.earlierReads);
      };
      const pauseMs = (key: string): number => {
        const ended = running.get(key);
        running.delete(key);
        return ended?.loops?.end() ?? 0;
      };

      const trackedKeys$ = defer(() =>
        reads.keys().map((key): Trigger => ({ key, causes: [{ type: 'resumed' }], backlog: true })),
      );
      const gated$ = merge(trackedKeys$, triggers$).pipe(
        gateOnLeadership({
          leading$: leadership.leading$,
          everyReplica: runsOn === 'every-replica',
          replay$: mode$,
        }),
      );
      const synced$ = combineLatest([
        of(true),
        ...inputs.map((input) => hold(input).pipe(map(isSettled))),
      ]).pipe(map((each) => each.every(Boolean)));

      return merge(gated$, options.reads ? NEVER : reads.stale$, hold(sink.past).pipe(ignoreElements())).pipe(
        workQueue(work, {
          ...options,
          clock,
          pauseMs,
          queueReads: {
            inputs: [...new Set(inputs.flatMap(({ kind }) => kind ?? []))],
            of: (key) => reads.summarize(key),
            readersOf: (object) => reads.readersOf(object),
          },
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
