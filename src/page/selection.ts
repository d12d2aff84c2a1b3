import { useEffect, useState } from 'preact/hooks';
import type { Subject } from '../streams/host/inspect/protocol.ts';

/** The subject is kept in the address, so that a link or the Back button leads to it. */
export function hrefOf(subject: Subject): string {
  return `#${new URLSearchParams({ ...subject }).toString()}`;
}

export function choose(subject: Subject | undefined): void {
  location.hash = subject ? hrefOf(subject) : '#/';
}

export function useChosen(): Subject | undefined {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  const { kind, queue, key } = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  if (key === undefined) return undefined;
  return kind ? { kind, key } : { queue: queue ?? '', key };
}
