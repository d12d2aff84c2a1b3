import type { Counter, Gauge, Histogram } from 'prom-client';
import type { OwnMetrics } from '../../../../streams/index.ts';
import { ACCESS_LINE } from '../config/access-log.ts';
import type { Site } from '../config/site.ts';

/** The names are ingress-nginx's, so that its dashboards and alerts carry over. */
const PREFIX = 'nginx_ingress_controller_';
const ROUTE_LABELS = ['namespace', 'ingress', 'service'];
const METHODS = new Set(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS', 'CONNECT', 'TRACE']);
const SIZES = [100, 1e3, 1e4, 1e5, 1e6, 1e7];
/** A backend chooses its statuses, so a route could otherwise have thousands of series. */
const MAX_OUTCOMES_PER_ROUTE = 64;

type Labels = Record<string, string>;

interface RouteSeries {
  readonly labels: Labels;
  /** By method and status. */
  readonly outcomes: Map<string, Labels>;
}

export class TrafficMetrics {
  readonly #routes = new Map<string, RouteSeries>();
  readonly #requests: Counter;
  readonly #histograms: readonly [seconds: Histogram, received: Histogram, sent: Histogram];
  readonly #connections: Gauge;
  readonly #reloads: Counter;
  readonly #failedReloads: Counter;
  readonly #isLoaded: Gauge;
  readonly #loadedAt: Gauge;
  readonly #expiry: Gauge;
  readonly #oldWorkers: Gauge;
  readonly #dropped: Counter;

  constructor(metrics: OwnMetrics) {
    this.#requests = metrics.counter(`${PREFIX}requests`, 'Requests that NGINX answered.', [
      ...ROUTE_LABELS,
      'method',
      'status',
    ]);
    this.#histograms = [
      metrics.histogram(
        `${PREFIX}request_duration_seconds`,
        'Time from the first byte of a request to the last of its response.',
        ROUTE_LABELS,
      ),
      metrics.histogram(`${PREFIX}request_size`, 'Bytes in a request.', ROUTE_LABELS, SIZES),
      metrics.histogram(`${PREFIX}response_size`, 'Bytes in a response.', ROUTE_LABELS, SIZES),
    ];
    this.#connections = metrics.gauge(`${PREFIX}nginx_process_connections`, 'Client connections by state.', [
      'state',
    ]);
    this.#reloads = metrics.counter(`${PREFIX}success`, 'Configurations that NGINX loaded.');
    this.#failedReloads = metrics.counter(`${PREFIX}errors`, 'Configurations that NGINX did not load.');
    this.#isLoaded = metrics.gauge(`${PREFIX}config_last_reload_successful`, 'Whether the last load worked.');
    this.#loadedAt = metrics.gauge(
      `${PREFIX}config_last_reload_successful_timestamp_seconds`,
      'When a load last worked.',
    );
    this.#expiry = metrics.gauge(`${PREFIX}ssl_expire_time_seconds`, "When a host's certificate expires.", [
      'host',
    ]);
    this.#oldWorkers = metrics.gauge(
      'weir_nginx_old_workers',
      'Workers of earlier configurations that still have connections.',
    );
    this.#dropped = metrics.counter(
      'weir_nginx_dropped_log_lines_total',
      "Lines of NGINX's logs that were not printed.",
      ['log'],
    );
  }

  /** Takes lines of the access log, and returns their number. */
  countRequests(lines: string): number {
    const [seconds, received, sent] = this.#histograms;
    const counts = new Map<Labels, number>();
    let total = 0;
    for (const [, route = '', method = '', status = '', time, length, bytes] of lines.matchAll(ACCESS_LINE)) {
      const series = this.#routes.get(route) ?? this.#addRoute(route);
      const outcome = outcomeOf(series, METHODS.has(method) ? method : 'other', status);
      counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
      seconds.observe(series.labels, Number(time));
      received.observe(series.labels, Number(length));
      sent.observe(series.labels, Number(bytes));
      total++;
    }
    for (const [labels, count] of counts) this.#requests.inc(labels, count);
    return total;
  }

  countDropped(log: 'access' | 'error', lines: number): void {
    this.#dropped.inc({ log }, lines);
  }

  countFailedLoad(): void {
    this.#failedReloads.inc();
    this.#isLoaded.set(0);
  }

  /** Also removes the series of routes and certificates that are gone. */
  countLoad(sites: ReadonlyMap<string, Site>): void {
    this.#reloads.inc();
    this.#isLoaded.set(1);
    this.#loadedAt.setToCurrentTime();
    this.#expiry.reset();
    for (const [host, { files }] of sites)
      for (const { expiresAt } of files) if (expiresAt) this.#expiry.set({ host }, expiresAt / 1000);

    const current = new Set(sites.values().flatMap(({ routeLabels = [] }) => routeLabels)).add('');
    for (const [route, { labels, outcomes }] of this.#routes) {
      if (current.has(route)) continue;
      for (const histogram of this.#histograms) histogram.remove(labels);
      for (const outcome of outcomes.values()) this.#requests.remove(outcome);
      this.#routes.delete(route);
    }
  }

  /** `status` is the text of NGINX's `stub_status`. */
  setProcess(status: string, oldWorkers: number): void {
    for (const [, state = '', count] of status.matchAll(
      /(Active|Reading|Writing|Waiting)(?: connections)?: (\d+)/g,
    ))
      this.#connections.set({ state: state.toLowerCase() }, Number(count));
    this.#oldWorkers.set(oldWorkers);
  }

  #addRoute(match: string): RouteSeries {
    const route = copyOf(match);
    const [namespace = '', ingress = '', service = ''] = route.split('/');
    return this.#routes.getOrInsert(route, { labels: { namespace, ingress, service }, outcomes: new Map() });
  }
}

function outcomeOf({ labels, outcomes }: RouteSeries, method: string, status: string): Labels {
  const known = outcomes.get(method + status);
  if (known) return known;
  const outcome =
    outcomes.size < MAX_OUTCOMES_PER_ROUTE
      ? { method, status }
      : { method: 'other', status: `${status[0]}xx` };
  return outcomes.getOrInsert(outcome.method + outcome.status, { ...labels, ...outcome });
}

/** A slice of a string keeps the whole of it in memory. */
const copyOf = (text: string): string => Buffer.from(text).toString();
