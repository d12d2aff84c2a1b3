import type { JSX } from 'preact';
import type { FailureGroup, Overview, WatchProblem } from '../streams/host/inspect/protocol.ts';
import { age, counted, idOf } from './format.ts';
import { SubjectLink } from './subject-link.tsx';

const SHOWN_WATCHES = 8;

/** The verdict, and then each thing that is wrong, for as long as it is. */
export function Problems({ overview, isLive }: { overview: Overview; isLive: boolean }): JSX.Element {
  const { now, watchProblems, failures, moreFailures, sections } = overview;
  const [tone, title, detail] = isLive ? verdictOf(overview) : ['', 'The state is unknown', ''];
  return (
    <section class="problems" aria-label="Problems">
      <div class={`verdict ${tone}`}>
        <span class="sign" aria-hidden="true">
          {{ good: '✓', bad: '!', warn: '!' }[tone] ?? '…'}
        </span>
        <div>
          <h2 aria-live="polite">{title}</h2>
          <p class="muted">{detail}</p>
        </div>
      </div>
      {watchProblems.map((problem) => (
        <FailingWatches key={problem.message} problem={problem} now={now} />
      ))}
      {sections.filter(isUnwell).map(({ name, state, message }) => (
        <article key={name} class="problem warn">
          <h3>
            {name} is {state}
          </h3>
          <p class="message">{message}</p>
        </article>
      ))}
      {failures.map((group) => (
        <FailingObjects key={group.id} group={group} now={now} />
      ))}
      {moreFailures > 0 && (
        <p class="muted">And {counted(moreFailures, 'more error')}. Search finds their objects.</p>
      )}
    </section>
  );
}

function FailingWatches({
  problem: { message, since, watches },
  now,
}: {
  problem: WatchProblem;
  now: number;
}): JSX.Element {
  return (
    <article class="problem">
      <h3>
        {counted(watches.length, 'watch', 'watches')} failing <span class="muted">for {age(since, now)}</span>
      </h3>
      <p class="message">{message}</p>
      <ul class="chips">
        {watches.slice(0, SHOWN_WATCHES).map((watch) => (
          <li key={watch} class="chip">
            {watch}
          </li>
        ))}
        {watches.length > SHOWN_WATCHES && <li class="muted">and {watches.length - SHOWN_WATCHES} more</li>}
      </ul>
    </article>
  );
}

function FailingObjects({ group, now }: { group: FailureGroup; now: number }): JSX.Element {
  const { section, reason, message, count, subjects, since, attempts, willRetry } = group;
  return (
    <article class="problem">
      <h3>
        {reason}{' '}
        <span class="muted">
          {counted(count, 'object')} in {section} · for {age(since, now)} ·{' '}
          {willRetry ? `retrying, after ${counted(attempts, 'attempt')}` : 'waiting for a change'}
        </span>
      </h3>
      <p class="message">{message}</p>
      <ul class="chips">
        {subjects.map((subject) => (
          <li key={idOf(subject)}>
            <SubjectLink subject={subject} />
          </li>
        ))}
        {count > subjects.length && (
          <li class="muted">and {(count - subjects.length).toLocaleString('en')} more</li>
        )}
      </ul>
    </article>
  );
}

function isUnwell({ state }: { state: string }): boolean {
  return state === 'Degraded' || state === 'Invalid';
}

function verdictOf(overview: Overview): [tone: string, title: string, detail: string] {
  const { watchProblems, failing, sections, leading, leader, replica, config, startedAt, now } = overview;
  const source = config ? ` follows the ${config.kind} ${config.name}, and` : '';
  const standby = leader && leader !== replica ? `The leader is ${leader}.` : 'It is waiting for the Lease.';
  const about = `${replica}${source} has run for ${age(startedAt, now)}. ${leading ? '' : standby}`;
  const unwell = sections.filter(isUnwell).length;
  const waiting = sections.flatMap(({ queues }) => queues).reduce((sum, queue) => sum + queue.waiting, 0);

  if (watchProblems.some(({ message }) => message.startsWith('cannot reach')) && !leading)
    return [
      'bad',
      'The API server cannot be reached',
      'Nothing is reconciled until it is back. The process keeps trying.',
    ];
  if (watchProblems.length > 0) return ['bad', 'It cannot follow part of the cluster', about];
  if (failing > 0) return ['bad', `${counted(failing, 'object is', 'objects are')} failing`, about];
  if (unwell > 0) return ['warn', `${counted(unwell, 'section needs', 'sections need')} attention`, about];
  if (sections.some(({ state }) => state === 'Starting' || state === 'Unknown'))
    return ['', 'Starting', about];
  if (!leading)
    return [
      '',
      'This replica is a standby',
      `${about} Most work, and its failures, show only on the leader.`,
    ];
  return [
    'good',
    waiting > 0
      ? `Nothing is failing, and ${counted(waiting, 'key waits', 'keys wait')}`
      : 'Nothing is failing',
    about,
  ];
}
