import { InputError } from '../../../streams/index.ts';

/** A refusal that a change in AWS can end. Nothing would tell us, so the group is looked at again soon. */
export class AwsRefusal extends InputError {
  /** The claims, routes and certificates that it may be due to, where it is not clear whose it is. */
  readonly about: readonly string[];

  constructor(message: string, about: readonly string[] = []) {
    super(message);
    this.about = about;
  }
}
