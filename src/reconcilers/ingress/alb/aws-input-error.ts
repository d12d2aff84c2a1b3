import { InputError } from '../../../streams/index.ts';

export const RECHECK_MS = 60_000;

/** Bad input that a change in AWS can fix. AWS has no watch, so the group is checked again on a timer. */
export class AwsInputError extends InputError {
  /** The options, routes and certificates that may have caused it, used to find the Ingress at fault. */
  readonly subjects: readonly string[];

  constructor(message: string, subjects: readonly string[] = []) {
    super(message);
    this.subjects = subjects;
  }
}
