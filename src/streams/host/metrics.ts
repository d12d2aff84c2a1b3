import { collectDefaultMetrics, Counter, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client';
import type { Observe, WriteRecord } from '../activity.ts';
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
const WRITE_RESULTS: readonly WriteRecord['result'][] = ['sent', 'local', 'skipped', 'dry-run'];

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

  const queues = new Map<string, () => QueueStats>();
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
      Array.from(queues, ([queue, stats]) => [labelNames.map(() => queue), value(stats())]),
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
  const reconciles = counter('controller_runtime_reconcile_total', 'Runs by result.', [
    'controller',
    'result',
  ]);
  const errors = counter('controller_runtime_reconcile_errors_total', 'Runs that failed.', byController);
  const terminalErrors = counter(
    'controller_runtime_terminal_reconcile_errors_total',
    'Runs that failed for good.',
    byController,
  );
  const reconcileTime = histogram(
    'controller_runtime_reconcile_time_seconds',
    'Time of a run.',
    byController,
  );
  const adds = counter('workqueue_adds_total', 'Triggers queued.', byQueue);
  const retries = counter('workqueue_retries_total', 'Runs that were scheduled again.', byQueue);
  const queueTime = histogram('workqueue_queue_duration_seconds', 'Time from a trigger to its run.', byQueue);
  const workTime = histogram('workqueue_work_duration_seconds', 'Time of a run.', byQueue);
  const writes = counter('weir_writes_total', 'Writes by result: sent, local, skipped or dry-run.', [
    'controller',
    'result',
  ]);
  const watchErrors = counter('weir_watch_errors_total', 'Lists and watches that failed.', []);
  const webhookRequests = counter(
    'controller_runtime_webhook_requests_total',
    'Webhook requests by HTTP status.',
    ['webhook', 'code'],
  );
  const webhookTime = histogram('controller_runtime_webhook_latency_seconds', 'Time of a webhook request.', [
    'webhook',
  ]);

  /** Queues come and go, as one for each member of a fleet does, and their series must go with them. */
  function removeSeries(controller: string): void {
    for (const metric of [errors, terminalErrors, reconcileTime]) metric.remove({ controller });
    for (const metric of [adds, retries, queueTime, workTime])
      metric.remove({ name: controller, controller });
    for (const result of Object.values(RESULTS)) reconciles.remove({ controller, result });
    for (const result of WRITE_RESULTS) writes.remove({ controller, result });
  }

  const observe: Observe = (activity) => {
    // A run that ends after its queue has closed would bring the series back.
    if ('queue' in activity && activity.type !== 'queue-opened' && !queues.has(activity.queue)) return;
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
      case 'queue-opened':
        // A rate needs a zero to start from.
        for (const result of Object.values(RESULTS))
          reconciles.inc({ controller: activity.queue, result }, 0);
        errors.inc({ controller: activity.queue }, 0);
        return void queues.set(activity.queue, activity.stats);
      case 'queue-closed':
        queues.delete(activity.queue);
        return removeSeries(activity.queue);
      case 'queued':
        return adds.inc({ name: activity.queue, controller: activity.queue });
      case 'started':
        return queueTime.observe(
          { name: activity.queue, controller: activity.queue },
          activity.waitedMs / 1000,
        );
      case 'write':
        return writes.inc({ controller: activity.queue, result: activity.write.result });
      case 'finished': {
        const {
          queue: controller,
          report: { outcome, durationMs },
        } = activity;
        reconciles.inc({ controller, result: RESULTS[outcome.type] });
        reconcileTime.observe({ controller }, durationMs / 1000);
        workTime.observe({ name: controller, controller }, durationMs / 1000);
        if ('error' in outcome) errors.inc({ controller });
        if (outcome.type === 'terminal') terminalErrors.inc({ controller });
        if (outcome.type === 'retry' || outcome.type === 'requeue')
          retries.inc({ name: controller, controller });
      }
    }
  };
  return { registry, observe, gauge };
}
