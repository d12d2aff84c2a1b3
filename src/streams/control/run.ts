import type { Logger } from 'pino';
import { concatWith, defer, EMPTY, from, ignoreElements, isObservable } from 'rxjs';
import type { Observe } from '../activity.ts';
import type { Cluster } from '../watch/cluster.ts';
import type { Result } from './attempt.ts';
import type { Context, Reconcile } from './context.ts';
import { Events, type EventSink } from './events.ts';
import { LiveReader } from './live-reader.ts';
import { Reader } from './reader.ts';
import { RunWrites } from './run-writes.ts';
import type { TrackedReads } from './tracked-reads.ts';
import type { Trigger } from './work.ts';
import type { RunLoops } from './write-loops.ts';
import type { WriteGuard } from './write-sender.ts';
import { Writer } from './writer.ts';

/** What all the runs of one queue share. */
export interface QueueContext {
  readonly name: string;
  readonly cluster: Cluster;
  readonly reads: TrackedReads;
  /** The views of the collections that the queue holds open, by id, once they have synced. */
  readonly inputViews: ReadonlyMap<string | undefined, unknown>;
  readonly sink: EventSink;
  readonly log: Logger;
  readonly observe: Observe | undefined;
  readonly isLeading: () => boolean;
  /** Whether a warning has not been logged yet. */
  readonly isNewWarning: (message: string) => boolean;
}

export interface RunState {
  readonly signal: AbortSignal;
  readonly isDryRun: boolean;
  readonly loops: RunLoops | undefined;
}

/** Calls `run` with its context. The result settles only once the run's writes have. */
export function startRun(
  run: Reconcile,
  { key, causes }: Trigger,
  state: RunState,
  queue: QueueContext,
): Result {
  const { name, cluster, observe, isLeading } = queue;
  const { signal } = state;
  const warn = (message: string): void => {
    if (queue.isNewWarning(message)) queue.log.warn({ queue: name, key }, '%s', message);
  };
  const guard: WriteGuard = {
    signal,
    isDryRun: state.isDryRun,
    loops: state.loops,
    isLeading,
    warn,
    record: (write) => observe?.({ type: 'write', queue: name, key, write }),
    reportLoop: async (written, kind, object, message) => {
      warn(message);
      // An Event in this cluster cannot be about an object in another.
      if (written.id === cluster.id)
        await events.failing(kind, object, { topic: 'write loop', reason: 'WriteLoop', message });
    },
  };
  const writes = new RunWrites(warn);
  const read = new Reader(queue.reads, queue.inputViews, key, signal);
  const write = new Writer(cluster, guard, writes);
  const events = new Events(queue.sink, read, write, (warning) =>
    observe?.({ type: 'warning', queue: name, key, warning }),
  );
  const live = new LiveReader(cluster, signal);
  // Making a child logger costs more than many a run does, so only one that logs pays.
  const log = new Proxy(queue.log, new LazyChildLogger(name, key));
  const context: Context = {
    read,
    live,
    write,
    events,
    signal,
    causes,
    log,
    clock: cluster.clock,
    isLeading,
  };

  const result = run(key, context);
  if (isObservable(result))
    return result.pipe(concatWith(defer(() => from(writes.finish(false) ?? EMPTY).pipe(ignoreElements()))));
  return Promise.resolve(result).then(
    (outcome) => writes.finish(false)?.then(() => outcome) ?? outcome,
    async (error: unknown) => {
      await writes.finish(true);
      throw error;
    },
  );
}

class LazyChildLogger implements ProxyHandler<Logger> {
  readonly #queue: string;
  readonly #key: string;
  #child: Logger | undefined;

  constructor(queue: string, key: string) {
    this.#queue = queue;
    this.#key = key;
  }

  get(parent: Logger, property: keyof Logger): unknown {
    return Reflect.get((this.#child ??= parent.child({ queue: this.#queue, key: this.#key })), property);
  }
}
