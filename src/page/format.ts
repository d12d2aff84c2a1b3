import type { Subject } from '../streams/host/inspect/protocol.ts';

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count.toLocaleString('en')} ${count === 1 ? noun : plural}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 90_000) return `${Number((ms / 1000).toFixed(ms < 10_000 ? 1 : 0))} s`;
  return ms < 5_400_000
    ? `${Number((ms / 60_000).toFixed(ms < 600_000 ? 1 : 0))} min`
    : `${Math.round(ms / 3_600_000)} h`;
}

/** In whole seconds or more, so that the text does not flicker. */
export function age(since: number, now: number): string {
  const ms = Math.max(1000, now - since);
  const unit = ms < 90_000 ? 1000 : 60_000;
  return duration(Math.round(ms / unit) * unit);
}

export function clockTime(at: number): string {
  return new Date(at).toLocaleTimeString('en-GB');
}

/** An object's kind, or a key's queue. */
export function typeOf(subject: Subject): string {
  return 'kind' in subject ? subject.kind : subject.queue;
}

export function idOf(subject: Subject): string {
  return `${typeOf(subject)} ${subject.key}`;
}
