import type { Clock } from './clock.ts';

/** A wait that doubles from `initialMs` up to `maxMs`. */
export interface Backoff {
  readonly initialMs: number;
  readonly maxMs: number;
}

/**
 * The wait after the nth failure in a row: doubled each time, capped, and shortened by up to half at random.
 * An error with `retryAfterMs`, such as a 429, is never retried sooner than that.
 */
export function backoffMs(backoff: Backoff, failures: number, clock: Clock, error?: Error): number {
  const ceiling = Math.min(backoff.maxMs, backoff.initialMs * 2 ** (failures - 1));
  const asked = (error as { retryAfterMs?: number } | undefined)?.retryAfterMs ?? 0;
  return Math.max(asked, Math.round(ceiling * (1 - clock.random() / 2)));
}
