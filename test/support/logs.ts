import { pino } from 'pino';

/** A logger, and the lines that it has written. */
export function capturedLog(level = 'info') {
  const lines = [];
  const options = { level, base: undefined, formatters: { level: (name) => ({ level: name }) } };
  return { lines, log: pino(options, { write: (line) => lines.push(JSON.parse(line)) }) };
}
