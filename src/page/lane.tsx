import type { ComponentChildren, JSX } from 'preact';
import type { Bucket, Subject } from '../streams/host/inspect/protocol.ts';
import { marblesOf, type Marble, type Scale } from './clusters.ts';
import { clockTime, counted } from './format.ts';
import { choose } from './selection.ts';

/** A marble that stands for several keys. */
export interface Burst {
  readonly lane: string;
  readonly title: string;
  readonly at: number;
  readonly failed: number;
  readonly count: number;
  readonly subjects: readonly Subject[];
}

/** What all lanes share. */
export interface Drawing {
  readonly scale: Scale;
  readonly chosenKey: string | undefined;
  readonly onBurst: (burst: Burst) => void;
}

interface Props {
  readonly drawing: Drawing;
  /** For screen readers, such as `nginx runs`. */
  readonly name: string;
  /** What one marble is. */
  readonly noun: string;
  readonly buckets: readonly Bucket[];
  readonly subjectOf: (key: string) => Subject;
  readonly children: ComponentChildren;
}

/** Red and its neighbours are kept for failures. */
const HUES = [152, 175, 200, 225, 250, 272, 295];
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 0 });

export function Lane({
  drawing: { scale, chosenKey, onBurst },
  name,
  noun,
  buckets,
  subjectOf,
  children,
}: Props): JSX.Element {
  const marbles = marblesOf(buckets, scale);
  function open({ keys, count, failed, at }: Marble): void {
    const subjects = keys.map(subjectOf);
    if (subjects.length === 1) choose(subjects[0]);
    else onBurst({ lane: name, title: counted(count, noun), at, failed, count, subjects });
  }
  return (
    <div class="lane" role="group" aria-label={name}>
      <div class="label">{children}</div>
      <div class="track" onKeyDown={moveFocus}>
        {marbles.map((marble, each) => (
          <button
            key={marble.cell}
            class={`marble ${toneOf(marble)} ${chosenKey !== undefined && marble.keys.includes(chosenKey) ? 'chosen' : ''}`}
            style={{ left: `${marble.position * 100}%`, '--hue': hueOf(marble.keys) }}
            // A lane is one stop for Tab, and the arrow keys move within it.
            tabIndex={each === marbles.length - 1 ? 0 : -1}
            aria-label={describe(marble, noun)}
            title={describe(marble, noun)}
            onClick={() => open(marble)}
          >
            {faceOf(marble)}
          </button>
        ))}
      </div>
    </div>
  );
}

function moveFocus(event: KeyboardEvent): void {
  const marble = event.target as HTMLElement;
  const next = { ArrowLeft: marble.previousElementSibling, ArrowRight: marble.nextElementSibling }[event.key];
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

function toneOf({ count, failed, idle, keys }: Marble): string {
  return [failed > 0 ? 'failed' : idle === count ? 'idle' : '', keys.length > 1 ? 'many' : ''].join(' ');
}

function faceOf({ count, failed, keys: [key = ''] }: Marble): string {
  if (count > 1) return compact.format(count);
  return failed > 0 ? '!' : (key.split('/').at(-1) ?? '').charAt(0);
}

function hueOf([key = '']: readonly string[]): number | undefined {
  return HUES[[...key].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 7) % HUES.length];
}

function describe({ count, failed, keys, at }: Marble, noun: string): string {
  const names = keys.slice(0, 3).join(', ') + (keys.length > 3 ? ' and more' : '');
  return `${counted(count, noun)}${failed > 0 ? `, ${failed} failed` : ''}, at ${clockTime(at)}: ${names}`;
}
