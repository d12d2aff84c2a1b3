import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

/**
 * Makes `prom-client` metrics. Asking again for a name gives the same one, so a run may ask each time.
 *
 * @example
 * ```ts
 * import type { OwnMetrics } from 'kube-weir';
 *
 * declare const metrics: OwnMetrics;
 * metrics.counter('backups_total', 'Backups by result.', ['result']).inc({ result: 'done' });
 * ```
 */
export interface OwnMetrics {
  counter(name: string, help: string, labelNames?: readonly string[]): Counter;
  gauge(name: string, help: string, labelNames?: readonly string[]): Gauge;
  histogram(name: string, help: string, labelNames?: readonly string[], buckets?: number[]): Histogram;
}

export function ownMetrics(registry: Registry): OwnMetrics {
  const registers = [registry];
  function once<M>(Type: abstract new (...args: never[]) => M, name: string, create: () => M): M {
    const metric = registry.getSingleMetric(name) ?? create();
    if (metric instanceof Type) return metric;
    throw new TypeError(`the metric ${name} exists already, with another type`);
  }
  return {
    counter: (name, help, labelNames = []) =>
      once(Counter, name, () => new Counter({ name, help, labelNames, registers })),
    gauge: (name, help, labelNames = []) =>
      once(Gauge, name, () => new Gauge({ name, help, labelNames, registers })),
    histogram: (name, help, labelNames = [], buckets) =>
      once(
        Histogram,
        name,
        () => new Histogram({ name, help, labelNames, registers, ...(buckets && { buckets }) }),
      ),
  };
}
