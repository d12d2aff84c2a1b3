import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { ChangeView, Explanation, KeyView, Subject } from '../streams/host/inspect/protocol.ts';
import { Chain } from './chain.tsx';
import { age, clockTime, counted, idOf, typeOf } from './format.ts';
import type { Burst } from './lane.tsx';
import { SubjectLink } from './subject-link.tsx';
import { useHeld } from './use-held.ts';
import { usePoll } from './use-poll.ts';

const POLL_MS = 1000;
const SHOWN_IN_BURST = 30;

interface PanelProps {
  readonly above: string;
  readonly title: string;
  readonly onClose: () => void;
  readonly children: ComponentChildren;
}

/** Takes the focus when it opens, and gives it back when it closes. */
function Panel({ above, title, onClose, children }: PanelProps): JSX.Element {
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const before = document.activeElement as HTMLElement | null;
    panel.current?.focus({ preventScroll: true });
    return () => before?.focus({ preventScroll: true });
  }, []);
  return (
    <aside ref={panel} tabIndex={-1} aria-label="Details">
      <div class="heading">
        <h2>
          <span class="muted">{above}</span> {title}
        </h2>
        <button aria-keyshortcuts="Escape" onClick={onClose}>
          Close
        </button>
      </div>
      {children}
    </aside>
  );
}

export function BurstDetail({ burst, onClose }: { burst: Burst; onClose: () => void }): JSX.Element {
  const { lane, title, at, failed, count, subjects } = burst;
  const shown = subjects.slice(0, SHOWN_IN_BURST);
  return (
    <Panel above={`${lane}, at ${clockTime(at)}`} title={title} onClose={onClose}>
      {failed > 0 && <p>{failed.toLocaleString('en')} failed.</p>}
      <ul class="chips">
        {shown.map((subject) => (
          <li key={idOf(subject)}>
            <SubjectLink subject={subject} />
          </li>
        ))}
      </ul>
      {count > shown.length && <p class="muted">A burst keeps a few of its names. Search finds any other.</p>}
    </Panel>
  );
}

export function Detail({
  subject,
  isPaused,
  onClose,
}: {
  subject: Subject;
  isPaused: boolean;
  onClose: () => void;
}): JSX.Element {
  const { key: name, ...type } = subject;
  const live = usePoll<Explanation>(`why?${new URLSearchParams({ ...type, name }).toString()}`, POLL_MS);
  const answer = useHeld(live.answer, isPaused, live.path);
  return (
    <Panel above={typeOf(subject)} title={name} onClose={onClose}>
      {live.trouble && <p class="banner bad">The process does not answer, so this may be out of date.</p>}
      {answer && <Explained answer={answer} />}
    </Panel>
  );
}

function Explained({
  answer: { now, leading, isWatched, failures, changes, keys, moreKeys },
}: {
  answer: Explanation;
}): JSX.Element {
  const whyNoRun = !leading
    ? 'This replica is a standby. Open the page of the leader.'
    : isWatched
      ? 'It is watched: either it needed no work, or no section selects it.'
      : 'No watch holds it now.';
  return (
    <>
      {failures.map(({ queue, reason, message, since, willRetry }) => (
        <article key={queue + message} class="problem">
          <h3>
            {reason}{' '}
            <span class="muted">
              for {age(since, now)} · {willRetry ? 'retrying' : 'waiting for a change'}
            </span>
          </h3>
          <p class="message">{message}</p>
        </article>
      ))}
      {keys.length === 0 && <p>No recent run involved it. {whyNoRun}</p>}
      {keys.map((each) => (
        <Key key={idOf(each)} view={each} />
      ))}
      {moreKeys > 0 && <p class="muted">It involves {counted(moreKeys, 'more key')}.</p>}
      {changes.length > 0 && <Changes changes={changes} />}
    </>
  );
}

function Key({ view: { queue, key, runs, inputs, reads, moreReads } }: { view: KeyView }): JSX.Element {
  return (
    <section class="key">
      <h3>
        <span class="muted">Runs of</span> {key} <span class="muted">in</span> {queue}
      </h3>
      {runs.length === 0 && <p class="muted">Its runs are no longer remembered.</p>}
      {runs.toReversed().map((run, position) => (
        <Chain key={`${run.at} ${run.durationMs}`} run={run} isLatest={position === 0} />
      ))}
      <h4>What it now reads</h4>
      <ul class="reads" aria-label="Reads">
        {reads.map((read) => (
          <li key={JSON.stringify([read.kind, read.index, read.value])}>
            <Read read={read} />
          </li>
        ))}
        {moreReads > 0 && <li class="muted">and {moreReads} more</li>}
        {inputs.length > 0 && <li class="muted">The inputs of its queue: {inputs.join(', ')}</li>}
        {reads.length + inputs.length === 0 && <li class="muted">Nothing</li>}
      </ul>
    </section>
  );
}

function Read({ read: { kind, index, value, found } }: { read: KeyView['reads'][number] }): JSX.Element {
  // Kinds of Kubernetes start with a capital, and a reconciler's own collections do not.
  const isObject = !index && /^[A-Z]/.test(kind);
  const state =
    found === undefined
      ? 'not readable'
      : index
        ? `${found} found`
        : found === 0 && (isObject ? 'missing' : 'none');
  return (
    <>
      {isObject ? (
        <SubjectLink subject={{ kind, key: value }} />
      ) : (
        <span class="chip">
          <span class="muted">{value && index ? `${kind} by ${index}` : kind}</span> {value}
        </span>
      )}{' '}
      {state && <span class={isObject ? 'pill warn' : 'muted'}>{state}</span>}
    </>
  );
}

function Changes({ changes }: { changes: readonly ChangeView[] }): JSX.Element {
  return (
    <section class="key">
      <h3>Changes that its watch saw</h3>
      <ul class="reads" aria-label="Changes">
        {changes.toReversed().map(({ at, change, woke }, position) => (
          <li key={position}>
            <time>{clockTime(at)}</time> {change}{' '}
            <span class="muted">
              {woke.length > 0 ? `and passed the filter of ${woke.join(', ')}` : 'and passed no filter'}
            </span>
          </li>
        ))}
      </ul>
    </section>
  );
}
