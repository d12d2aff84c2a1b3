import { useEffect, useState } from 'preact/hooks';

export interface Polled<T> {
  /** The last answer, which stays while the process is silent. */
  readonly answer?: T;
  readonly path?: string;
  readonly receivedAt?: number;
  /** `stale`: the tab has slept, and nothing is known until the next answer. */
  readonly trouble?: 'stopped' | 'hung' | 'forbidden' | 'stale';
}

const TIMEOUT_MS = 4000;

/** Asks again and again while the tab is visible. A hidden tab costs the process nothing. */
export function usePoll<T>(path: string | undefined, everyMs: number): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  useEffect(() => {
    if (!path) return;
    let timer: number | undefined;
    let request = new AbortController();
    let askedAt = Date.now();

    async function poll(url: string): Promise<void> {
      clearTimeout(timer);
      request.abort();
      if (document.hidden) return;
      const { signal } = (request = new AbortController());
      if (Date.now() - askedAt > 2 * TIMEOUT_MS) setPolled((last) => ({ trouble: 'stale', ...last }));
      askedAt = Date.now();
      const result = await ask<T>(url, signal);
      if (signal.aborted) return;
      setPolled((last) => (result.trouble ? { ...last, ...result } : result));
      timer = setTimeout(() => void poll(url), everyMs);
    }

    const start = (): void => void poll(path);
    start();
    document.addEventListener('visibilitychange', start);
    return () => {
      clearTimeout(timer);
      request.abort();
      document.removeEventListener('visibilitychange', start);
    };
  }, [path, everyMs]);
  return polled;
}

async function ask<T>(path: string, signal: AbortSignal): Promise<Polled<T>> {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await fetch(path, { signal: AbortSignal.any([signal, timeout]) });
    if (!response.ok) return { trouble: response.status === 403 ? 'forbidden' : 'stopped' };
    return { answer: (await response.json()) as T, path, receivedAt: Date.now() };
  } catch {
    return { trouble: timeout.aborted ? 'hung' : 'stopped' };
  }
}
