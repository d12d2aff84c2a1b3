import { InputError } from '../../../../streams/index.ts';

/** What the WeirConfig would have to say. `of` is a host, or a Service as `namespace/name`. */
export interface NeededGrant {
  readonly field: 'grants' | 'targetGrants';
  readonly namespace: string;
  readonly of: string;
}

/** A refusal that the operator can lift, and for which `weir check` prints the grant. */
export class MissingGrant extends InputError {
  readonly needed: NeededGrant;

  constructor(message: string, needed: NeededGrant, reason?: string) {
    super(message, { reason });
    this.needed = needed;
  }
}
