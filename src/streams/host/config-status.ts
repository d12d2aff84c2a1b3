import { withCondition, type Condition } from '../objects/conditions.ts';
import { countObjects, subjectOf, type Failure } from './failures.ts';
import type { Config, ConfigStatus, SectionStatus } from './program.ts';
import type { SectionReport } from './supervise.ts';

const EXAMPLES = 5;
/** The conditions by which kstatus tells that an object is not current. Each is there only while it is true. */
const ABNORMAL = ['Reconciling', 'Stalled'];

export type Failing = SectionStatus['failing'];

/** The same failures always give the same summary. Those that are retried come first, as no tenant can mend them. */
export function summarize(failures: readonly Failure[] = []): Failing {
  if (failures.length === 0) return undefined;
  const sorted = failures
    .map((failure) => ({
      failure,
      rank: `${failure.willRetry ? 0 : 1} ${subjectOf(failure)} ${failure.message}`,
    }))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1));
  const examples = Map.groupBy(sorted, ({ failure }) => subjectOf(failure))
    .entries()
    .take(EXAMPLES)
    .flatMap(([object, all]) =>
      all.slice(0, 1).map(({ failure: { reason, message } }) => ({ object, reason, message })),
    );
  return { count: countObjects(failures), examples: examples.toArray() };
}

export function configStatus(
  config: Config,
  reports: readonly SectionReport[],
  failingIn: (section: string) => Failing,
  nowMs: number,
): ConfigStatus | undefined {
  const observedGeneration = config.metadata.generation;
  const reconcilers = reports.map(({ status }) => ({ ...status, failing: failingIn(status.name) }));
  // A restart passes through Starting, which must not cause a status write.
  const isRestart =
    config.status?.observedGeneration === observedGeneration &&
    reconcilers.some(({ state }) => state === 'Starting');
  if (isRestart) return config.status;

  const ready = readiness(reconcilers);
  // Only an edit of the spec mends a bad section. Anything else is retried, and may end by itself.
  const abnormal = reports.some(({ isInvalid }) => isInvalid) ? 'Stalled' : 'Reconciling';
  const wanted = [
    { type: 'Ready', ...ready },
    ...(ready.status === 'True' ? [] : [{ ...ready, type: abnormal, status: 'True' as const }]),
  ];
  const kept = (config.status?.conditions ?? []).filter(
    ({ type }) => !ABNORMAL.includes(type) || wanted.some((each) => each.type === type),
  );
  return {
    observedGeneration,
    conditions: wanted.reduce(
      (all, each) => withCondition(all, { ...each, observedGeneration }, nowMs),
      kept,
    ),
    failing: reconcilers.reduce((sum, { failing }) => sum + (failing?.count ?? 0), 0),
    reconcilers,
    lastGood: Object.fromEntries(reports.map(({ status, lastGood }) => [status.name, lastGood])),
  };
}

/** Failing objects show in the reason and message, but leave it true: any tenant can make an object fail. */
function readiness(sections: readonly SectionStatus[]): Pick<Condition, 'status' | 'reason' | 'message'> {
  const unready = sections.filter(({ state }) => state !== 'Running' && state !== 'Off');
  if (unready[0]) {
    const message = unready.map(({ name, state, message }) => `${name}: ${message ?? state}`).join('; ');
    return { status: 'False', reason: unready[0].state, message };
  }
  const failing = sections.flatMap(({ name, failing }) =>
    failing ? `${name}: ${failing.count} failing, such as ${describe(failing.examples[0])}` : [],
  );
  if (failing.length > 0) return { status: 'True', reason: 'ObjectsFailing', message: failing.join('; ') };
  const running = sections.filter(({ state }) => state === 'Running').map(({ name }) => name);
  return { status: 'True', reason: 'Running', message: `Running: ${running.join(', ') || 'nothing'}` };
}

function describe({ object = '', message = '' } = {}): string {
  return `${object} (${message.length > 200 ? `${message.slice(0, 200)}...` : message})`;
}
