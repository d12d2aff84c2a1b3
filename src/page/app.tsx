import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Overview } from '../streams/host/inspect/protocol.ts';
import { Connection } from './connection.tsx';
import { BurstDetail, Detail } from './detail.tsx';
import { idOf } from './format.ts';
import { Header } from './header.tsx';
import type { Burst } from './lane.tsx';
import { Problems } from './problems.tsx';
import { choose, useChosen } from './selection.ts';
import { Timeline } from './timeline.tsx';
import { useHeld } from './use-held.ts';
import { usePoll } from './use-poll.ts';
import { Welcome } from './welcome.tsx';

const POLL_MS = 500;
const [DEFAULT_SECONDS, MAX_SECONDS] = [30, 900];

function secondsInAddress(): number {
  const seconds = Number(new URLSearchParams(location.search).get('seconds'));
  return seconds >= 1 ? Math.min(seconds, MAX_SECONDS) : DEFAULT_SECONDS;
}

export function App(): JSX.Element {
  const [seconds, setSeconds] = useState(secondsInAddress);
  const [isPaused, setPaused] = useState(false);
  const [burst, setBurst] = useState<Burst>();
  const chosen = useChosen();
  // It goes on asking while it is paused, so that it still notices a process that stops.
  const live = usePoll<Overview>(`timeline?seconds=${seconds}`, POLL_MS);
  const overview = useHeld(live.answer, isPaused, live.path);
  const search = useRef<HTMLInputElement>(null);

  const close = (): void => {
    setBurst(undefined);
    if (location.hash.length > 2) choose(undefined);
  };
  useEffect(() => chosen && setBurst(undefined), [chosen && idOf(chosen)]);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey || event.altKey) return;
      const action = {
        '/': () => search.current?.focus(),
        p: () => setPaused((was) => !was),
        Escape: close,
      }[event.key];
      if (action) event.preventDefault();
      action?.();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
  useEffect(() => {
    const { program = 'Weir', failing = 0, watchProblems = [] } = live.answer ?? {};
    const count = failing + watchProblems.length;
    document.title = `${live.trouble ? '(?) ' : count > 0 ? `(${count}) ` : ''}${program}`;
  }, [live]);

  const isIdle = overview?.sections.every(({ state }) => state === 'Off');
  return (
    <>
      <Header
        {...{ live, search, seconds, isPaused }}
        onSeconds={setSeconds}
        onPause={() => setPaused(!isPaused)}
      />
      <div class="columns">
        <main>
          <Connection live={live} pausedAt={isPaused ? overview?.now : undefined} />
          {overview && (
            <div class={live.trouble && 'outdated'}>
              {(!isIdle || overview.watchProblems.length > 0) && (
                <Problems overview={overview} isLive={!live.trouble} />
              )}
              {isIdle ? (
                <Welcome overview={overview} />
              ) : (
                <Timeline
                  overview={overview}
                  windowMs={seconds * 1000}
                  chosenKey={chosen?.key}
                  onBurst={setBurst}
                />
              )}
            </div>
          )}
        </main>
        {burst ? (
          <BurstDetail key={burst.lane + burst.at} burst={burst} onClose={close} />
        ) : (
          chosen && <Detail key={idOf(chosen)} subject={chosen} isPaused={isPaused} onClose={close} />
        )}
      </div>
    </>
  );
}
