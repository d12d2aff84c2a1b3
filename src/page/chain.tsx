import type { ComponentChildren, JSX } from 'preact';
import type { RunView, WriteView } from '../streams/host/inspect/protocol.ts';
import { clockTime, counted, duration } from './format.ts';
import { hrefOf } from './selection.ts';

const OUTCOMES: Readonly<Record<RunView['outcome'], string>> = {
  done: 'Done',
  gone: 'Done, and the key is gone',
  requeue: 'Done, and will check again',
  aborted: 'Aborted, and will run again',
  retry: 'Failed, and will be retried',
  terminal: 'Failed, and waits for a change',
};

const WRITE_TONES: Readonly<Record<WriteView['result'], string>> = {
  sent: 'good',
  local: 'good',
  skipped: '',
  'dry-run': 'warn',
  refused: 'bad',
  failed: 'bad',
};

/** One run, from the change that caused it to its outcome. */
export function Chain({ run, isLatest }: { run: RunView; isLatest: boolean }): JSX.Element {
  const {
    at,
    causes,
    debounce,
    waitedMs,
    durationMs,
    writes,
    moreWrites,
    warnings,
    outcome,
    error,
    repeats,
  } = run;
  const hasFailed = error !== undefined || warnings.length > 0;
  return (
    <details class="run" open={isLatest}>
      <summary>
        <time>{clockTime(at)}</time>
        <span class="cause">{causes[0]?.text}</span>
        {repeats > 0 && <span class="muted">×{repeats + 1}</span>}
        <span class={`pill ${hasFailed ? 'bad' : 'good'}`}>
          {error ? 'failed' : hasFailed ? 'warning' : 'ok'}
        </span>
      </summary>
      <ol class="chain">
        <Step name="Cause">
          {causes.map(({ text, object }) => (
            <p key={text}>{object ? <a href={hrefOf(object)}>{text}</a> : text}</p>
          ))}
        </Step>
        {causes.some(({ object }) => object) && (
          <Step name="Filter">{debounce ? `${counted(debounce.triggers, 'trigger')} passed` : 'Passed'}</Step>
        )}
        {debounce && (
          <Step name="Debounce">
            Held for {duration(debounce.ms)}
            {debounce.triggers > 1 && ', and merged into one'}
          </Step>
        )}
        <Step name="Run">
          Waited {duration(waitedMs)} in the queue, and took {duration(durationMs)}
        </Step>
        <Step name="Writes" isBad={writes.some((write) => write.error)}>
          {writes.map(({ what, result, error: own }, position) => (
            <p key={position}>
              <span class={`pill ${WRITE_TONES[result]}`}>{result.replace('-', ' ')}</span> {what}
              {own && own !== error && <span class="message">{own}</span>}
            </p>
          ))}
          {moreWrites > 0 && <p class="muted">and {moreWrites} more</p>}
          {writes.length === 0 && 'None'}
        </Step>
        <Step name="Outcome" isBad={hasFailed}>
          <p>{hasFailed && !error ? 'Done, with a warning' : OUTCOMES[outcome]}</p>
          {error && <p class="message">{error}</p>}
          {warnings
            .filter(({ message }) => message !== error)
            .map(({ object, reason, message }, position) => (
              <p key={position} class="message">
                {reason} on {object}: {message}
              </p>
            ))}
          {repeats > 0 && (
            <p class="muted">
              Repeated {counted(repeats, 'time')}, last at {clockTime(run.lastAt)}
            </p>
          )}
        </Step>
      </ol>
    </details>
  );
}

function Step({
  name,
  isBad,
  children,
}: {
  name: string;
  isBad?: boolean;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <li class={isBad ? 'stopped' : undefined}>
      <span class="step">{name}</span>
      <div>{children}</div>
    </li>
  );
}
