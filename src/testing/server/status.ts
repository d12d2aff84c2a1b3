import type { Status } from '../../streams/api/api-error.ts';
import { resourceOf, type Kind } from '../../streams/objects/kind.ts';

/** A refusal as the server sends it. The connection turns it into the `ApiError` that a client would get. */
export class StatusError extends Error {
  readonly status: Status & { readonly code: number };

  constructor(status: StatusError['status']) {
    super(status.message);
    this.status = status;
  }
}

export function failure(
  code: number,
  reason: string | undefined,
  message: string,
  causes?: NonNullable<Status['details']>['causes'],
): StatusError {
  return new StatusError({ code, reason, message, details: { causes } });
}

export function notFound(kind: Kind, name: string): StatusError {
  return failure(404, 'NotFound', `${resourceOf(kind)} "${name}" not found`);
}

export function conflict(kind: Kind, name: string, why: string): StatusError {
  return failure(409, 'Conflict', `Operation cannot be fulfilled on ${resourceOf(kind)} "${name}": ${why}`);
}

/** Each violation reads `PATH: WHAT`. */
export function invalid({ kind, group }: Kind, name: string, violations: readonly string[]): StatusError {
  const list = violations.length > 1 ? `[${violations.join(', ')}]` : violations.join();
  const causes = violations.map((violation) => ({ field: violation.split(':')[0] }));
  return failure(422, 'Invalid', `${kind}${group && `.${group}`} "${name}" is invalid: ${list}`, causes);
}
