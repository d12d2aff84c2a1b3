import { errorSignature } from '../../errors.ts';
import { isJsonObject } from '../../objects/json.ts';
import { nameFromKey } from '../../objects/object.ts';
import { formatSelector, labelSelectorSchema } from '../../objects/selector.ts';
import { countObjects, sectionOf, subjectOf, type Failure } from '../failures.ts';
import type { Program } from '../program.ts';
import type { SectionReport } from '../supervise.ts';
import type { Inspector, OpenQueue } from './inspector.ts';
import { replicaName, replicaOf } from './leaders.ts';
import type { FailureGroup, FailureView, Overview, QueueView } from './protocol.ts';

/** The process, as it is when someone asks. */
export interface Inspected {
  readonly program: Program;
  readonly configName: string;
  readonly isLeading: () => boolean;
  /** The Lease's `holderIdentity`. */
  readonly holder: () => string | undefined;
  readonly sections: () => readonly SectionReport[];
}

const MAX_GROUPS = 30;
const SUBJECTS_PER_GROUP = 8;

export function overview(inspector: Inspector, inspected: Inspected, windowMs: number): Overview {
  const { program, configName, isLeading, holder, sections } = inspected;
  const { clock, startedAt, watches, queues, failures } = inspector;
  const [now, leading, reports] = [clock.now(), isLeading(), sections()];
  const bySection = failures.bySection();
  const groups = [...bySection].flatMap(([section, all]) => groupFailures(section, all));
  const queuesOf = Map.groupBy(queues, ([name]) => sectionOf(name));
  return {
    program: program.name,
    version: program.version,
    config: program.config && { ...program.config, name: configName },
    replica: replicaName(),
    startedAt,
    now,
    leading,
    leader: replicaOf(holder()),
    watchProblems: watches.problems(leading),
    failing: countObjects([...bySection.values()].flat()),
    failures: groups.sort((a, b) => b.count - a.count || a.since - b.since).slice(0, MAX_GROUPS),
    moreFailures: Math.max(0, groups.length - MAX_GROUPS),
    watches: watches.views(now - windowMs),
    sections: program.reconcilers.map(({ section: name, summary }) => {
      // There is no report until the config resource has been read.
      const report = reports.find(({ status }) => status.name === name);
      return {
        name,
        summary,
        state: report?.status.state ?? 'Unknown',
        message: report?.status.message,
        selectors: selectorsIn(report?.scope),
        failing: countObjects(bySection.get(name) ?? []),
        queues: (queuesOf.get(name) ?? []).map(([name, queue]) => queueView(name, queue, now - windowMs)),
      };
    }),
  };
}

export function failureView({ object, key, ...rest }: Failure): FailureView {
  return { ...rest, subject: object ?? { queue: rest.queue, key } };
}

function queueView(name: string, { stats, passed, queued, runs }: OpenQueue, since: number): QueueView {
  const { depth, concurrency, runningMs } = stats();
  return {
    name,
    waiting: depth,
    running: runningMs.length,
    concurrency,
    filter: (passed ?? queued).since(since),
    debounce: passed && queued.since(since),
    runs: runs.since(since),
  };
}

function groupFailures(section: string, failures: readonly Failure[]): FailureGroup[] {
  const idOf = ({ key, object, reason, message }: Failure): string => {
    const own = object?.key ?? key;
    const general = message.replaceAll(own, '').replaceAll(`"${nameFromKey(own).name}"`, '');
    return `${section} ${reason} ${errorSignature(general)}`;
  };
  return Map.groupBy(failures, idOf)
    .entries()
    .flatMap(([id, all]) => {
      const distinct = [...new Map(all.map((failure) => [subjectOf(failure), failure])).values()];
      const shown = distinct.slice(0, SUBJECTS_PER_GROUP).map(failureView);
      const since = all.reduce((first, failure) => Math.min(first, failure.since), Infinity);
      const subjects = shown.map(({ subject }) => subject);
      return shown
        .slice(0, 1)
        .map((first) => ({ ...first, id, section, since, count: distinct.length, subjects }));
    })
    .toArray();
}

/** The settings that choose objects, at any depth. No other setting is shown, as one may hold a credential. */
function selectorsIn(value: unknown, path = ''): [string, string][] {
  if (/selector$/i.test(path)) {
    const selector = labelSelectorSchema.safeParse(value).data;
    if (selector) return [[path, formatSelector(selector) || 'everything']];
  }
  if (/(namespaces|ingressClass)$/i.test(path)) {
    const names = [value].flat().filter((name) => typeof name === 'string');
    return names.length > 0 ? [[path, names.join(', ')]] : [];
  }
  if (Array.isArray(value))
    return value.flatMap((item, position) => selectorsIn(item, `${path}[${position}]`));
  if (!isJsonObject(value)) return [];
  return Object.entries(value).flatMap(([field, inner]) =>
    selectorsIn(inner, path ? `${path}.${field}` : field),
  );
}
