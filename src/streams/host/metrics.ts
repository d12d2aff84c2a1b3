import { collectDefaultMetrics, Counter, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client';
import type { Activity, Observe, WriteRecord } from '../activity.ts';
import type { Clock } from '../clock.ts';
import type { Outcome, QueueStats } from '../control/work.ts';

export interface Metrics {
  readonly registry: Registry;
  readonly observe: Observe;
  readonly gauge: (
    name: string,
    help: string,
    labelNames: string[],
    values: () => Iterable<[string[], number]>,
  ) => void;
}

const RESULTS: Readonly<Record<Outcome['type'], string>> = {
  done: 'success',
  gone: 'success',
  requeue: 'requeue_after',
  aborted: 'requeue',
  retry: 'error',
  terminal: 'error',
};

/** Plain numbers, which become series only at a scrape: a labelled counter hashes its labels at each increment. */
interface QueueCounts {
  readonly stats: () => QueueStats;
  adds: number;
  readonly outcomes: Record<Outcome['type'], number>;
  readonly writes: Partial<Record<WriteRecord['result'], number>>;
}

/** Reconciles and queues go by controller-runtime's names and labels, so that its dashboards work. */
export function createMetrics(clock: Clock): Metrics {
  const registry = new Registry();
  const registers = [registry];
  // The default precision wakes an idle process a hundred times a second.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 500 });

  const counter = (name: string, help: string, labelNames: string[]): Counter =>
    new Counter({ name, help, labelNames, registers });
  const histogram = (name: string, help: string, labelNames: string[]): Histogram =>
    new Histogram({ name, help, labelNames, registers, buckets: exponentialBuckets(0.001, 2.5, 14) });
  const gauge: Metrics['gauge'] = (name, help, labelNames, values) => {
    const collect = function (this: Gauge): void {
      this.reset();
      for (const [labels, value] of values()) this.labels(...labels).set(value);
    };
    registry.registerMetric(new Gauge({ name, help, labelNames, registers: [], collect }));
  };

  const queues = new Map<string, QueueCounts>();
  const heardAt = new Map<string, number>();
  const byController = ['controller'];
  const byQueue = ['name', 'controller'];
  const queueGauge = (
    name: string,
    help: string,
    labelNames: string[],
    value: (stats: QueueStats) => number,
  ): void =>
    gauge(name, help, labelNames, () =>
      Array.from(queues, ([queue, { stats }]) => [labelNames.map(() => queue), value(stats())]),
    );

  queueGauge(
    'controller_runtime_max_concurrent_reconciles',
    'Runs allowed at once.',
    byController,
    (stats) => stats.concurrency,
  );
  queueGauge(
    'controller_runtime_active_workers',
    'Runs in progress.',
    byController,
    (stats) => stats.runningMs.length,
  );
  queueGauge('workqueue_depth', 'Keys that wait to run.', byQueue, (stats) => stats.depth);
  queueGauge(
    'workqueue_unfinished_work_seconds',
    'Time so far of all runs in progress.',
    byQueue,
    (stats) => stats.runningMs.reduce((a, b) => a + b, 0) / 1000,
  );
  queueGauge(
    'workqueue_longest_running_processor_seconds',
    'Time so far of the oldest run.',
    byQueue,
    (stats) => Math.max(0, ...stats.runningMs) / 1000,
  );
  gauge(
    'weir_watch_staleness_seconds',
    'Time since the API server last showed a watch to be alive.',
    ['watch'],
    () => Array.from(heardAt, ([watch, at]) => [[watch], (clock.elapsed() - at) / 1000]),
  );

  /** `values` gives a queue's count, or its counts by result. */
  function queueCounter(
    name: string,
    help: string,
    labelNames: string[],
    values: (counts: QueueCounts) => number | [result: string, count: number][],
  ): void {
    const collect = function (this: Counter): void {
      this.reset();
      for (const [queue, counts] of queues) {
        const found = values(counts);
        if (typeof found === 'number') this.labels(...labelNames.map(() => queue)).inc(found);
        else for (const [result, count] of found) this.labels(queue, result).inc(count);
      }
    };
    registry.registerMetric(new Counter({ name, help, labelNames, registers: [], collect }));
  }
  const byResult = ['controller', 'result'];
  queueCounter('controller_runtime_reconcile_total', 'Runs by result.', byResult, ({ outcomes }) =>
    Object.entries(RESULTS).map(([type, result]) => [result, outcomes[type as Outcome['type']]]),
  );
  queueCounter(
    'controller_runtime_reconcile_errors_total',
    'Runs that failed.',
    byController,
    ({ outcomes }) => outcomes.retry + outcomes.terminal,
  );
  queueCounter(
    'controller_runtime_terminal_reconcile_errors_total',
    'Runs that failed for good.',
    byController,
    ({ outcomes }) => outcomes.terminal,
  );
  queueCounter('workqueue_adds_total', 'Triggers queued.', byQueue, ({ adds }) => adds);
  queueCounter(
    'workqueue_retries_total',
    'Runs that were scheduled again.',
    byQueue,
    ({ outcomes }) => outcomes.retry + outcomes.requeue,
  );
  queueCounter(
    'weir_writes_total',
    'Writes by result: sent, local, skipped, dry-run, refused or failed.',
    byResult,
    ({ writes }) => Object.entries(writes),
  );
  const reconcileTime = histogram(
    'controller_runtime_reconcile_time_seconds',
    'Time of a run.',
    byController,
  );
  const queueTime = histogram('workqueue_queue_duration_seconds', 'Time from a trigger to its run.', byQueue);
  const workTime = histogram('workqueue_work_duration_seconds', 'Time of a run.', byQueue);
  const watchErrors = counter('weir_watch_errors_total', 'Lists and watches that failed.', []);
  const webhookRequests = counter(
    'controller_runtime_webhook_requests_total',
    'Webhook requests by HTTP status.',
    ['webhook', 'code'],
  );
  const webhookTime = histogram('controller_runtime_webhook_latency_seconds', 'Time of a webhook request.', [
    'webhook',
  ]);

  function observeQueue(activity: Extract<Activity, { queue: string }>): void {
    const { queue: controller } = activity;
    if (activity.type === 'queue-opened') {
      const outcomes = { done: 0, gone: 0, requeue: 0, aborted: 0, retry: 0, terminal: 0 };
      queues.set(controller, { stats: activity.stats, adds: 0, outcomes, writes: {} });
    }
    const counts = queues.get(controller);
    // A run that ends after its queue has closed would bring the series back.
    if (!counts) return;
    const labels = { name: controller, controller };
    switch (activity.type) {
      case 'queue-closed':
        // Queues come and go, as one for each member of a fleet does, and their series must go with them.
        queues.delete(controller);
        reconcileTime.remove({ controller });
        return [queueTime, workTime].forEach((metric) => metric.remove(labels));
      case 'queued':
        return void counts.adds++;
      case 'started':
        return queueTime.observe(labels, activity.waitedMs / 1000);
      case 'write':
        return void (counts.writes[activity.write.result] = (counts.writes[activity.write.result] ?? 0) + 1);
      case 'finished':
        counts.outcomes[activity.report.outcome.type]++;
        reconcileTime.observe({ controller }, activity.report.durationMs / 1000);
        workTime.observe(labels, activity.report.durationMs / 1000);
    }
  }

  const observe: Observe = (activity) => {
    if ('queue' in activity) return observeQueue(activity);
    switch (activity.type) {
      case 'watch-alive':
      case 'changed':
        return void heardAt.set(activity.watch, clock.elapsed());
      case 'watch-failed':
        if (!heardAt.has(activity.watch)) heardAt.set(activity.watch, clock.elapsed());
        return watchErrors.inc();
      case 'webhook':
        webhookRequests.inc({ webhook: activity.path, code: activity.code });
        return webhookTime.observe({ webhook: activity.path }, activity.durationMs / 1000);
      case 'watch-closed':
        return void heardAt.delete(activity.watch);
    }
  };
  return { registry, observe, gauge };
}
