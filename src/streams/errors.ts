import type { ObjectKey } from './objects/object.ts';

/** A failure that retrying cannot mend. The key runs again only when something wakes it. */
export class TerminalError extends Error {
  override readonly name: string = 'TerminalError';
}

/** What an `InputError` says besides its message. */
export interface InputErrorDetails {
  /** One word in CamelCase, for the Event or condition that shows it. Absent: whoever shows it chooses one. */
  readonly reason?: string;
  /** The object at fault. Absent: the one that is being reconciled. */
  readonly object?: ObjectKey;
}

/**
 * Something that a user wrote cannot be used: a field, an annotation, or the content of a Secret. Throw it to fail
 * a run without retries, or return it from a plan that goes on with the other objects. The message is for that
 * user, so it names the field and the cure, and quotes no secret.
 *
 * @example
 * ```ts
 * import { InputError, type Service } from 'kube-weir';
 *
 * function firstPort({ spec }: Service): number {
 *   const port = spec?.ports?.[0]?.port;
 *   if (port === undefined) throw new InputError('spec.ports: add a port', { reason: 'NoPort' });
 *   return port;
 * }
 * ```
 */
export class InputError extends TerminalError implements InputErrorDetails {
  override readonly name: string = 'InputError';
  readonly reason: string | undefined;
  readonly object: ObjectKey | undefined;

  constructor(message: string, { reason, object }: InputErrorDetails = {}) {
    super(message);
    this.reason = reason;
    this.object = object;
  }
}

/** What was thrown, as an `Error`. Anything else becomes the message of a new one. */
export function asError(thrown: unknown): Error {
  // Not instanceof: errors from another realm, such as Jest's, are errors too.
  const isError = typeof thrown === 'object' && thrown !== null && 'message' in thrown;
  return isError ? withoutQuotedJson(thrown as Error) : new Error(String(thrown));
}

/** `JSON.parse` quotes its input, which may be a Secret's data on its way to a log, an Event or a status. */
function withoutQuotedJson(error: Error): Error {
  if (error.name !== 'SyntaxError' || !error.message.endsWith(' is not valid JSON')) return error;
  const plain = new SyntaxError('JSON.parse was given text that is not JSON');
  return Object.assign(plain, { stack: [String(plain), ...stackFrames(error)].join('\n') });
}

/** A message without its words that have a digit, as request ids and times differ at each retry. */
export function errorSignature(message: string): string {
  return message.replace(/\S+/g, (word) => (/\d/.test(word) && word.length > 4 ? '#' : word));
}

/** The lines of an error's stack, without its message. */
export function stackFrames({ stack = '', message }: Error): string[] {
  return stack
    .replace(message, '')
    .split('\n')
    .filter((line) => /^\s+at /.test(line));
}

/** `FILE:LINE:COLUMN` of the innermost frame that is in the program's own code. */
export function locationOf(error: Error): string | undefined {
  return stackFrames(error)
    .filter((frame) => !/node_modules|node:/.test(frame))
    .map((frame) => /([^\s(]+:\d+:\d+)\)?$/.exec(frame)?.[1])
    .find(Boolean)
    ?.replace(/^file:\/\//, '');
}
