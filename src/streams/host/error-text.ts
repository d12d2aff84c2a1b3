import { ApiError } from '../api/api-error.ts';
import { stackFrames, TerminalError } from '../errors.ts';

/** A refusal of the API server or bad input, for which a stack would be noise. */
export function isExpected(error: Error): boolean {
  return error instanceof ApiError || error instanceof TerminalError;
}

export function stackOf(error: Error): string {
  return [`${error.name}: ${error.message}`, ...stackFrames(error)].join('\n');
}
