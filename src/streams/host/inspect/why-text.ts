import type { Explanation, FailureView, RunView, WriteView } from './protocol.ts';

const LABELS: Readonly<Record<WriteView['result'], string>> = {
  sent: 'sent',
  local: 'local',
  skipped: 'skipped',
  'dry-run': 'dry run',
  refused: 'refused',
  failed: 'failed',
};

/** What `why` prints of one replica's answer: its runs, oldest first, and then what is wrong now. */
export function linesOf({ keys, moreKeys, failures, watchProblems }: Explanation): string[] {
  const runs = keys.flatMap(({ runs }) => runs).sort((a, b) => a.at - b.at);
  return [
    ...runs.flatMap(describeRun),
    ...(moreKeys > 0 ? [`${moreKeys} more keys that involve it are not shown.`] : []),
    ...failures.map(describeFailure),
    ...watchProblems.map(
      ({ since, watches, message }) =>
        `Since ${time(since)}, it cannot follow ${watches.join(', ')}: ${message}`,
    ),
  ];
}

function describeRun(run: RunView): string[] {
  const { at, queue, key, causes, writes, moreWrites, warnings, outcome, error, durationMs, repeats } = run;
  const line = (label: string, text: string): string => `  ${label.padEnd(8)} ${text}`;
  const describeWrite = ({ what, result, error: own }: WriteView): string =>
    line(LABELS[result], own && own !== error ? `${what}: ${own}` : what);
  return [
    `${time(at)}  ${queue} ${key}`,
    ...causes.map(({ text }) => line('because', text)),
    ...(writes.length > 0 ? writes.map(describeWrite) : [line('sent', 'nothing')]),
    ...(moreWrites > 0 ? [line('', `and ${moreWrites} more`)] : []),
    ...warnings
      .filter(({ message }) => message !== error)
      .map(({ object, reason, message }) => line('warning', `${reason} on ${object}: ${message}`)),
    line('outcome', `${outcome}${error ? `: ${error}` : ''} (${Math.round(durationMs)} ms)`),
    ...(repeats > 0
      ? [line('repeated', `${repeats} ${repeats === 1 ? 'time' : 'times'}, last at ${time(run.lastAt)}`)]
      : []),
  ];
}

function describeFailure({ queue, since, reason, message, willRetry }: FailureView): string {
  const next = willRetry ? 'being retried' : 'waiting for a change';
  return `Failing in ${queue} since ${time(since)}, and ${next}. ${reason}: ${message}`;
}

function time(at: number): string {
  return new Date(at).toISOString();
}
