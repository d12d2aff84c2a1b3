import { channel } from 'node:diagnostics_channel';
import { asError, stackFrames } from './errors.ts';
import type { ObjectKey } from './objects/object.ts';

/** A projection, index or other function of the program threw on one object. */
export interface CallbackError extends ObjectKey {
  readonly message: string;
  readonly stack: string;
}

// Operators such as `wake` are given no logger, so their errors reach the host's log through a channel.
const CHANNEL = 'kube-weir:callback-error';

/** Reports to the host's log, or without a host as a process warning. `role` is such as `a projection`. */
export function reportCallbackError(role: string, { kind, key }: ObjectKey, thrown: unknown): void {
  const error = asError(thrown);
  // A parser's message quotes its input, which here would be the Secret's data.
  const said = kind === 'Secret' ? error.name : error.message;
  const report: CallbackError = {
    kind,
    key,
    message: `${role} threw on ${kind} ${key}: ${said}`,
    stack: stackFrames(error).join('\n'),
  };
  const errors = channel(CHANNEL);
  if (errors.hasSubscribers) errors.publish(report);
  else process.emitWarning(report.message, { detail: report.stack });
}

export function onCallbackError(listener: (error: CallbackError) => void): Disposable {
  const errors = channel(CHANNEL);
  const receive = (message: unknown): void => listener(message as CallbackError);
  errors.subscribe(receive);
  return { [Symbol.dispose]: () => void errors.unsubscribe(receive) };
}
