import { Observable, of, timer, type OperatorFunction, type Subscriber, type Subscription } from 'rxjs';
import type { Observe } from '../activity.ts';
import { backoffMs, type Backoff } from '../backoff.ts';
import { systemClock, type Clock } from '../clock.ts';
import type { Cause } from '../cause.ts';
import { attempt, type Result } from './attempt.ts';
import { PriorityQueue } from './priority-queue.ts';
import {
  mergeTriggers,
  type Outcome,
  type QueueReads,
  type QueueStats,
  type Report,
  type Trigger,
} from './work.ts';

export type Work = (trigger: Trigger, signal: AbortSignal) => Result;

/** The options of `workQueue`. */
export interface QueueOptions {
  /** Names the queue in metrics and logs. */
  readonly name?: string;
  /** How many keys run at once; 0 pauses. Default 1. */
  readonly concurrency$?: Observable<number>;
  /** Each value aborts the runs in progress, and queues their keys again. */
  readonly abort$?: Observable<unknown>;
  /** Default 50 ms, doubling to 2 minutes. */
  readonly backoff?: Backoff;
  /** A run that takes longer is aborted and retried. Default 2 minutes. */
  readonly timeoutMs?: number;
  /** Asked after each run: how long that key must pause, whatever wakes it. It takes no worker meanwhile. */
  readonly pauseMs?: (key: string) => number;
  readonly clock?: Clock;
  readonly observe?: Observe;
  /** @internal Passed on to `observe`. */
  readonly queueReads?: QueueReads;
}

/** Timers overflow at about 25 days, and would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Runs each key one at a time, with its waiting triggers merged, and once more if it was triggered meanwhile.
 * Failures are reports and never end the stream. It completes when the source has and no work is left.
 *
 *     source   a-aa-b--------
 *     result   ---a--b--a----      each run takes 3, one at a time
 */
export function workQueue(work: Work, options: QueueOptions = {}): OperatorFunction<Trigger, Report> {
  return (triggers$) =>
    new Observable((subscriber) => {
      const queue = new WorkQueue(work, options, subscriber);
      const error = (cause: unknown): void => subscriber.error(cause);
      subscriber.add(() => queue.close());
      subscriber.add(
        (options.concurrency$ ?? of(1)).subscribe({ next: (limit) => queue.limit(limit), error }),
      );
      subscriber.add(options.abort$?.subscribe({ next: () => queue.abortRuns(), error }));
      subscriber.add(
        triggers$.subscribe({ next: (trigger) => queue.add(trigger), error, complete: () => queue.finish() }),
      );
    });
}

/** The state of a key, kept only while it waits, runs or sleeps. */
interface Slot {
  waiting?: Trigger;
  waitingSince: number;
  /** Until a retry or a requeue. A trigger ends it. */
  sleep?: Subscription;
  /** No trigger ends it. */
  pause?: Subscription;
  failures: number;
}

interface Run {
  readonly controller: AbortController;
  readonly startedAt: number;
}

class WorkQueue {
  readonly #work: Work;
  readonly #options: Required<Pick<QueueOptions, 'name' | 'backoff' | 'timeoutMs' | 'clock'>> & QueueOptions;
  readonly #reports: Subscriber<Report>;
  readonly #slots = new Map<string, Slot>();
  readonly #runs = new Map<string, Run>();
  readonly #ready = new PriorityQueue();
  #concurrency = 0;
  #starting = false;
  #finishing = false;

  constructor(work: Work, options: QueueOptions, reports: Subscriber<Report>) {
    const {
      name = '',
      backoff = { initialMs: 50, maxMs: 120_000 },
      timeoutMs = 120_000,
      clock = systemClock,
    } = options;
    this.#work = work;
    this.#options = { ...options, name, backoff, timeoutMs, clock };
    this.#reports = reports;
    options.observe?.({
      type: 'queue-opened',
      queue: name,
      stats: () => this.#stats(),
      reads: options.queueReads,
    });
  }

  add(trigger: Trigger): void {
    const { name, clock, observe } = this.#options;
    const slot = this.#slots.get(trigger.key) ?? { failures: 0, waitingSince: 0 };
    this.#slots.set(trigger.key, slot);
    slot.sleep?.unsubscribe();
    slot.sleep = undefined;
    if (!slot.waiting) slot.waitingSince = clock.elapsed();
    slot.waiting = slot.waiting ? mergeTriggers(slot.waiting, trigger) : trigger;
    observe?.({ type: 'queued', queue: name, trigger });
    if (!this.#runs.has(trigger.key) && !slot.pause) this.#ready.add(trigger.key, slot.waiting.backlog);
    this.#startRuns();
  }

  limit(concurrency: number): void {
    this.#concurrency = concurrency;
    this.#startRuns();
  }

  abortRuns(): void {
    for (const { controller } of [...this.#runs.values()]) controller.abort();
  }

  finish(): void {
    this.#finishing = true;
    this.#startRuns();
  }

  close(): void {
    this.#concurrency = 0;
    for (const { sleep, pause } of this.#slots.values()) (sleep ?? pause)?.unsubscribe();
    this.abortRuns();
    this.#options.observe?.({ type: 'queue-closed', queue: this.#options.name });
  }

  #startRuns(): void {
    // Work that ends synchronously comes back here, and would otherwise recurse once for each key.
    if (this.#starting) return;
    this.#starting = true;
    while (this.#runs.size < this.#concurrency) {
      const key = this.#ready.take();
      const slot = key === undefined ? undefined : this.#slots.get(key);
      if (!slot?.waiting) break;
      this.#start(slot, slot.waiting);
    }
    this.#starting = false;
    if (this.#finishing && this.#slots.size === 0) this.#reports.complete();
  }

  #start(slot: Slot, trigger: Trigger): void {
    const { name, clock, observe, timeoutMs } = this.#options;
    const { key, causes } = trigger;
    const controller = new AbortController();
    const startedAt = clock.elapsed();
    slot.waiting = undefined;
    this.#runs.set(key, { controller, startedAt });
    observe?.({ type: 'started', queue: name, key, waitedMs: startedAt - slot.waitingSince });

    let overdue: Error | undefined;
    const deadline = timer(timeoutMs).subscribe(() =>
      controller.abort((overdue = new Error(`timed out after ${timeoutMs} ms`))),
    );
    // Not tied to the queue's own subscription: a run is accounted for until it settles, even after a close.
    attempt(() => this.#work(trigger, controller.signal), controller.signal).subscribe((result) => {
      deadline.unsubscribe();
      const outcome: Outcome = overdue
        ? { type: 'retry', error: overdue }
        : controller.signal.aborted
          ? { type: 'aborted' }
          : result;
      const report = { key, causes, outcome, durationMs: clock.elapsed() - startedAt };
      observe?.({ type: 'finished', queue: name, report });
      this.#reports.next(report);
      this.#runs.delete(key);
      if (!this.#reports.closed) this.#settleAfterPause(slot, report);
    });
  }

  #settleAfterPause(slot: Slot, report: Report): void {
    const pauseMs = this.#options.pauseMs?.(report.key) ?? 0;
    if (pauseMs <= 0) return this.#settle(slot, report);
    slot.pause = timer(pauseMs).subscribe(() => {
      slot.pause = undefined;
      this.#settle(slot, report);
    });
    this.#startRuns();
  }

  #settle(slot: Slot, { key, causes, outcome }: Report): void {
    const { backoff, clock } = this.#options;
    const sleep = (ms: number, cause: Cause): void => {
      slot.sleep = timer(Math.min(ms, LONGEST_TIMER_MS)).subscribe(() =>
        this.add({ key, causes: [cause], backlog: true }),
      );
    };
    if (outcome.type !== 'aborted') slot.failures = outcome.type === 'retry' ? slot.failures + 1 : 0;

    if (slot.waiting) this.#ready.add(key, slot.waiting.backlog);
    else if (outcome.type === 'aborted') this.add({ key, causes, backlog: true });
    else if (outcome.type === 'retry')
      sleep(backoffMs(backoff, slot.failures, clock, outcome.error), { type: 'retry' });
    else if (outcome.type === 'requeue') sleep(outcome.afterMs, { type: 'timer' });
    else this.#slots.delete(key);
    this.#startRuns();
  }

  #stats(): QueueStats {
    const now = this.#options.clock.elapsed();
    const runningMs = Array.from(this.#runs.values(), ({ startedAt }) => now - startedAt);
    return { depth: this.#ready.size, concurrency: this.#concurrency, runningMs };
  }
}
