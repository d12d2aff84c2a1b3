import type { JSX, RefObject } from 'preact';
import type { Overview } from '../streams/host/inspect/protocol.ts';
import { duration } from './format.ts';
import { Search } from './search.tsx';
import type { Polled } from './use-poll.ts';

const WINDOWS = [30, 120, 300, 900];

interface Props {
  readonly live: Polled<Overview>;
  readonly search: RefObject<HTMLInputElement | null>;
  readonly seconds: number;
  readonly isPaused: boolean;
  readonly onSeconds: (seconds: number) => void;
  readonly onPause: () => void;
}

export function Header({ live, search, seconds, isPaused, onSeconds, onPause }: Props): JSX.Element {
  const [tone, role] = roleOf(live);
  return (
    <header>
      <div class="brand">
        <svg viewBox="0 0 32 32" aria-hidden="true">
          <rect width="32" height="32" rx="8" />
          <path d="M5 11h9c4 0 3 10 8 10h5M5 17h6c3 0 2 9 7 9" />
          <circle cx="24" cy="12" r="3" />
        </svg>
        <h1>{live.answer?.program ?? 'weir'}</h1>
        <span class="muted">{live.answer?.version}</span>
        <span class={`pill ${tone}`} title={live.answer?.replica}>
          {role}
        </span>
      </div>
      <Search input={search} />
      <div class="controls">
        <select aria-label="Time window" onChange={(event) => onSeconds(Number(event.currentTarget.value))}>
          {[...new Set([...WINDOWS, seconds])]
            .sort((a, b) => a - b)
            .map((each) => (
              <option key={each} value={each} selected={each === seconds}>
                Last {duration(each * 1000)}
              </option>
            ))}
        </select>
        <button class={isPaused ? 'pause on' : 'pause'} aria-keyshortcuts="p" onClick={onPause}>
          {isPaused ? 'Resume' : 'Pause'}
        </button>
      </div>
    </header>
  );
}

function roleOf({ answer, trouble }: Polled<Overview>): [tone: string, role: string] {
  if (trouble && trouble !== 'stale') return ['bad', 'No answer'];
  if (!answer || trouble) return ['', 'Connecting'];
  if (answer.leading) return ['good', 'Leader'];
  return answer.watchProblems.length > 0 ? ['bad', 'Not leading'] : ['', 'Standby'];
}
