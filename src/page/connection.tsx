import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Overview } from '../streams/host/inspect/protocol.ts';
import { clockTime } from './format.ts';
import type { Polled } from './use-poll.ts';

const TROUBLES = {
  stopped: [
    'The process has stopped, or the connection to it has closed.',
    'If you came through kubectl port-forward, start that again.',
  ],
  hung: ['The process does not answer.', 'It is hung or overloaded, or the connection to it has stalled.'],
  forbidden: ['The process refuses this host name.', 'Open the page as localhost or 127.0.0.1.'],
  stale: ['Reconnecting.', ''],
} as const;

/** Says when what the page shows is not the present. */
export function Connection({ live, pausedAt }: { live: Polled<Overview>; pausedAt?: number }): JSX.Element {
  const { answer, trouble, receivedAt } = live;
  const [knownStart, setKnownStart] = useState<number>();
  if (answer && knownStart === undefined) setKnownStart(answer.startedAt);
  const hasRestarted = answer && knownStart !== undefined && knownStart !== answer.startedAt;
  return (
    <>
      {trouble && (
        <p class={trouble === 'stale' ? 'banner' : 'banner bad'} role="alert">
          <span>
            <strong>{TROUBLES[trouble][0]}</strong> {TROUBLES[trouble][1]}{' '}
            {receivedAt && `What you see is from ${clockTime(receivedAt)}.`}
          </span>
        </p>
      )}
      {hasRestarted && (
        <p class="banner warn" role="status">
          <span>
            <strong>The process restarted at {clockTime(answer.startedAt)}.</strong> Its history begins there.
          </span>
          <button onClick={() => setKnownStart(answer.startedAt)}>Dismiss</button>
        </p>
      )}
      {pausedAt && (
        <p class="banner" role="status">
          <span>
            <strong>Paused at {clockTime(pausedAt)}.</strong> Only the page is paused, and the process works
            on.
          </span>
        </p>
      )}
    </>
  );
}
