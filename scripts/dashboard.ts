interface Panel {
  readonly title: string;
  readonly unit?: string;
  /** A single number, which turns red above or below a limit. */
  readonly stat?: { readonly redFrom?: number; readonly redBelow?: number };
  /** `JOB` stands for the matcher of the chosen jobs. */
  readonly queries: Readonly<Record<string, string>>;
}

const rate = (metric: string, by: string, matchers = ''): string =>
  `sum by (${by}) (rate(${metric}{JOB${matchers}}[$__rate_interval]))`;
const quantile = (share: number, metric: string, by = ''): string =>
  `histogram_quantile(${share}, ${rate(`${metric}_bucket`, by ? `le, ${by}` : 'le')})`;
const NGINX = 'nginx_ingress_controller';

const ROWS: Readonly<Record<string, readonly Panel[]>> = {
  Health: [
    {
      title: 'Failing objects',
      stat: { redFrom: 1 },
      queries: { '': 'sum(max by (job, section) (weir_failing_objects{JOB}))' },
    },
    {
      title: 'Sections not ready',
      stat: { redFrom: 1 },
      queries: { '': 'sum(1 - min by (job, section) (weir_section_ready{JOB}))' },
    },
    {
      title: 'Leaders',
      stat: { redBelow: 1 },
      queries: { '{{name}}': 'sum by (name) (leader_election_master_status{JOB})' },
    },
    {
      title: 'Oldest watch',
      unit: 's',
      stat: { redFrom: 120 },
      queries: { '': 'max(weir_watch_staleness_seconds{JOB})' },
    },
  ],
  Reconciling: [
    {
      title: 'Failing objects by section',
      queries: { '{{section}}': 'max by (section) (weir_failing_objects{JOB})' },
    },
    {
      title: 'Runs',
      unit: 'ops',
      queries: { '{{result}}': rate('controller_runtime_reconcile_total', 'result') },
    },
    { title: 'Writes', unit: 'ops', queries: { '{{result}}': rate('weir_writes_total', 'result') } },
    {
      title: 'Keys waiting',
      queries: { '{{controller}}': 'topk(10, max by (controller) (workqueue_depth{JOB}))' },
    },
    {
      title: 'Wait for a run, 99th percentile',
      unit: 's',
      queries: { '{{controller}}': quantile(0.99, 'workqueue_queue_duration_seconds', 'controller') },
    },
    {
      title: 'Time of a run, 99th percentile',
      unit: 's',
      queries: {
        '{{controller}}': quantile(0.99, 'controller_runtime_reconcile_time_seconds', 'controller'),
      },
    },
  ],
  NGINX: [
    { title: 'Requests', unit: 'reqps', queries: { '{{status}}': rate(`${NGINX}_requests`, 'status') } },
    {
      title: 'Server errors by Ingress',
      unit: 'reqps',
      queries: {
        '{{ingress}}': `topk(10, ${rate(`${NGINX}_requests`, 'namespace, exported_namespace, ingress', ', status=~"5.."')})`,
      },
    },
    {
      title: 'Response time',
      unit: 's',
      queries: {
        median: quantile(0.5, `${NGINX}_request_duration_seconds`),
        '99th percentile': quantile(0.99, `${NGINX}_request_duration_seconds`),
      },
    },
    {
      title: 'Connections',
      queries: { '{{state}}': `sum by (state) (${NGINX}_nginx_process_connections{JOB})` },
    },
    {
      title: 'Reloads',
      unit: 'ops',
      queries: { loaded: rate(`${NGINX}_success`, 'job'), failed: rate(`${NGINX}_errors`, 'job') },
    },
    {
      title: 'Certificates that expire first',
      unit: 's',
      queries: { '{{host}}': `bottomk(5, min by (host) (${NGINX}_ssl_expire_time_seconds{JOB}) - time())` },
    },
  ],
  Processes: [
    { title: 'Memory', unit: 'bytes', queries: { '{{instance}}': 'process_resident_memory_bytes{JOB}' } },
    { title: 'CPU cores', queries: { '{{instance}}': rate('process_cpu_seconds_total', 'instance') } },
    { title: 'Replicas by version', queries: { '{{version}}': 'count by (version) (weir_build_info{JOB})' } },
  ],
};

const GRID_WIDTH = 24;
const datasource = { type: 'prometheus', uid: '${datasource}' };

/** The Grafana dashboard that the chart ships. */
export function dashboard(): object {
  let top = 0;
  const panels = Object.entries(ROWS).flatMap(([title, members]) => {
    const [w, h] = members[0]?.stat ? [6, 4] : [8, 8];
    const y = top;
    top += 1 + h * Math.ceil((members.length * w) / GRID_WIDTH);
    return [
      { type: 'row', title, gridPos: { x: 0, y, w: GRID_WIDTH, h: 1 } },
      ...members.map((panel, n) => ({
        ...panelOf(panel),
        gridPos: { x: (n * w) % GRID_WIDTH, y: y + 1 + h * Math.floor((n * w) / GRID_WIDTH), w, h },
      })),
    ];
  });
  const jobs = { query: 'label_values(weir_build_info, job)', multi: true, includeAll: true, refresh: 2 };
  return {
    uid: 'weir',
    title: 'Weir',
    schemaVersion: 39,
    refresh: '30s',
    time: { from: 'now-3h', to: 'now' },
    templating: {
      list: [
        { name: 'datasource', type: 'datasource', query: 'prometheus' },
        { name: 'job', type: 'query', datasource, current: { text: 'All', value: '$__all' }, ...jobs },
      ],
    },
    panels: panels.map((panel, position) => ({ id: position + 1, ...panel })),
  };
}

function panelOf({ title, unit = 'short', stat, queries }: Panel): object {
  const [first, second] = stat?.redBelow ? ['red', 'green'] : ['green', 'red'];
  const steps = [
    { color: first, value: null },
    { color: second, value: stat?.redBelow ?? stat?.redFrom },
  ];
  return {
    type: stat ? 'stat' : 'timeseries',
    title,
    datasource,
    fieldConfig: { defaults: { unit, thresholds: stat && { mode: 'absolute', steps } }, overrides: [] },
    targets: Object.entries(queries).map(([legendFormat, query], position) => ({
      refId: 'AB'[position],
      legendFormat,
      expr: query.replaceAll('JOB', 'job=~"$job"'),
    })),
  };
}
