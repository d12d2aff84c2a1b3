import { pino, type Logger } from 'pino';

const REMEMBERED = 1000;

/** JSON lines. */
export function jsonLogger(destination: NodeJS.WritableStream): Logger {
  const formatters = { level: (level: string) => ({ level }) };
  return pino({ base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters }, destination);
}

/** Returns a function that is true the first time that it sees a text. It forgets the oldest of many. */
export function firstOccurrence(): (text: string) => boolean {
  const seen = new Set<string>();
  return (text) => {
    if (seen.has(text)) return false;
    if (seen.add(text).size > REMEMBERED) seen.delete(seen.values().next().value ?? '');
    return true;
  };
}
