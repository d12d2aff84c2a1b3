import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Overview, QueueView, SectionView, WatchView } from '../streams/host/inspect/protocol.ts';
import { counted, duration } from './format.ts';
import { Lane, type Drawing } from './lane.tsx';

const CELL_PIXELS = 34;
/** A section with more queues than this folds away those that are quiet. */
const MAX_QUIET_QUEUES = 1;

interface Props extends Omit<Drawing, 'scale'> {
  readonly overview: Overview;
  readonly windowMs: number;
}

/** The marble diagrams: the changes that the watches saw, and what each section made of them. */
export function Timeline({
  overview: { now, watches, sections, leading },
  windowMs,
  ...rest
}: Props): JSX.Element {
  const axis = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(600);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setWidth(entry.contentRect.width));
    if (axis.current) observer.observe(axis.current);
    return () => observer.disconnect();
  }, []);
  const drawing = { ...rest, scale: { now, windowMs, cells: Math.max(1, Math.floor(width / CELL_PIXELS)) } };
  const off = sections.filter(({ state }) => state === 'Off').map(({ name }) => name);
  return (
    <section class="card timeline" aria-label="Timeline">
      <Legend />
      <div class="lane axis" aria-hidden="true">
        <div class="label" />
        <div class="track" ref={axis}>
          <span>{duration(windowMs)} ago</span>
          <span>{duration(windowMs / 2)}</span>
          <span>now</span>
        </div>
      </div>
      <Watches watches={watches} drawing={drawing} />
      {sections
        .filter(({ state }) => state !== 'Off' && state !== 'Unknown')
        .map((section) => (
          <Section key={section.name} {...{ section, drawing, leading }} />
        ))}
      {off.length > 0 && <p class="off muted">Off: {off.join(', ')}</p>}
    </section>
  );
}

function Legend(): JSX.Element {
  const entries = [
    ['', 's', 'One object, in its own colour'],
    ['many', '12', 'A burst, with its count'],
    ['idle', 's', 'A run that wrote nothing'],
    ['failed', '!', 'A failure'],
  ];
  return (
    <ul class="legend" aria-label="Legend">
      {entries.map(([tone, face, meaning]) => (
        <li key={meaning}>
          <span class={`marble ${tone}`} aria-hidden="true">
            {face}
          </span>
          {meaning}
        </li>
      ))}
    </ul>
  );
}

function Watches({ watches, drawing }: { watches: readonly WatchView[]; drawing: Drawing }): JSX.Element {
  // Leases hold the process's own records, which are not work.
  const { shown = [], quiet = [] } = Object.groupBy(watches, ({ kind, isFailing, changes }) =>
    isFailing || (changes.length > 0 && kind !== 'Lease') ? 'shown' : 'quiet',
  );
  const lane = ({ kind, scope, isFailing, changes }: WatchView): JSX.Element => (
    <Lane
      key={kind + scope}
      drawing={drawing}
      name={`${kind} ${scope}`.trim()}
      noun="change"
      buckets={changes}
      subjectOf={(key) => ({ kind, key })}
    >
      {isFailing && <span class="pill bad">failing</span>} {kind} <span class="muted">{scope}</span>
    </Lane>
  );
  return (
    <div class="group">
      <div class="title">
        <h3>Watches</h3>
        <span class="muted">Changes in the cluster</span>
      </div>
      {shown.map(lane)}
      <Quiet
        count={quiet.length}
        label={counted(quiet.length, 'more watch', 'more watches')}
        lanes={() => quiet.map(lane)}
      />
    </div>
  );
}

function Section({
  section,
  drawing,
  leading,
}: {
  section: SectionView;
  drawing: Drawing;
  leading: boolean;
}): JSX.Element {
  const { name, summary, state, message, selectors, failing, queues } = section;
  const { shown = [], quiet = [] } = Object.groupBy(
    queues,
    ({ name: queue, filter, runs, waiting, running }) =>
      queues.length <= MAX_QUIET_QUEUES ||
      queue === name ||
      filter.length + runs.length + waiting + running > 0
        ? 'shown'
        : 'quiet',
  );
  const lanes = (queue: QueueView): JSX.Element => (
    <Queue key={queue.name} {...{ queue, drawing, leading }} />
  );
  const tone = state === 'Running' ? 'good' : state === 'Starting' ? '' : 'warn';
  return (
    <div class="group" role="group" aria-label={name}>
      <div class="title">
        <h3 title={summary}>{name}</h3>
        {(failing === 0 || state !== 'Running') && <span class={`pill ${tone}`}>{state}</span>}
        {failing > 0 && <span class="pill bad">{failing.toLocaleString('en')} failing</span>}
        {selectors.map(([field, value]) => (
          <span key={field} class="chip">
            <span class="muted">{field}:</span> {value}
          </span>
        ))}
      </div>
      {state === 'Running' && message && <p class="note muted">{message}</p>}
      {shown.map(lanes)}
      <Quiet
        count={quiet.length}
        label={counted(quiet.length, 'quiet queue')}
        lanes={() => quiet.map(lanes)}
      />
    </div>
  );
}

function Queue({
  queue,
  drawing,
  leading,
}: {
  queue: QueueView;
  drawing: Drawing;
  leading: boolean;
}): JSX.Element {
  const { name, filter, debounce, runs, waiting, running, concurrency } = queue;
  const shared = { drawing, subjectOf: (key: string) => ({ queue: name, key }) };
  const own = name.split('/').slice(1).join('/');
  const load = concurrency > 0 ? `${running}/${concurrency} running` : leading ? 'syncing' : 'on the leader';
  return (
    <>
      {own && <h4>{own}</h4>}
      <Lane {...shared} name={`${name} filter`} noun="trigger" buckets={filter}>
        passed the filter
      </Lane>
      {debounce && (
        <Lane {...shared} name={`${name} debounce`} noun="trigger" buckets={debounce}>
          after the debounce
        </Lane>
      )}
      <Lane {...shared} name={`${name} runs`} noun="run" buckets={runs}>
        runs{' '}
        <span class="muted">
          {waiting.toLocaleString('en')} waiting, {load}
        </span>
      </Lane>
    </>
  );
}

/** Its lanes are drawn only while it is open, as a fleet may have thousands. */
function Quiet({
  count,
  label,
  lanes,
}: {
  count: number;
  label: string;
  lanes: () => ComponentChildren;
}): JSX.Element | null {
  const [isOpen, setOpen] = useState(false);
  if (count === 0) return null;
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary class="muted">{label}</summary>
      {isOpen && lanes()}
    </details>
  );
}
