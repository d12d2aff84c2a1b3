import { resourceOf } from '../objects/kind.ts';
import type { ApiRequest } from './api.ts';

/** The `Status` object that the API server sends with a failure. */
export interface Status {
  readonly code?: number;
  readonly reason?: string;
  readonly message?: string;
  readonly details?: {
    readonly retryAfterSeconds?: number;
    readonly causes?: readonly { readonly reason?: string; readonly field?: string }[];
  };
}

/** A failed request. Its message is one line that names the cause and, where there is one, the cure. */
export class ApiError extends Error {
  override readonly name: string = 'ApiError';
  /** The HTTP status, or 0 when no answer came. */
  readonly code: number;
  /** The server's word for it, `Denied` when a role lacks a rule, or `FieldManagerConflict`. */
  readonly reason: string | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(code: number, message: string, details: { reason?: string; retryAfterMs?: number } = {}) {
    super(message);
    this.code = code;
    this.reason = details.reason;
    this.retryAfterMs = details.retryAfterMs;
  }
}

/** Whether an error is an `ApiError` with one of these HTTP statuses. */
export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** For a Promise's `catch`: undefined when the object, or its whole kind, is not there. */
export function unlessNotFound(error: unknown): undefined {
  if (!hasCode(error, 404)) throw error;
}

/** Whether the same request may well succeed later, with nothing mended by anyone. */
export function isTransient(error: unknown): boolean {
  return hasCode(error, 0, 409, 410, 429, 500, 502, 503, 504) && error.reason !== 'FieldManagerConflict';
}

export function unreachable(server: string, cause: string): ApiError {
  return new ApiError(
    0,
    `cannot reach the API server at ${server} (${cause}): check that it is up and that the kubeconfig points to it`,
  );
}

export function refusal(code: number, status: Status, request?: ApiRequest, retryAfter?: string): ApiError {
  const seconds = Number(retryAfter ?? status.details?.retryAfterSeconds);
  // A patch for an object that has since been replaced gets a 422, though it has only lost a race.
  if (code === 422 && status.details?.causes?.some(({ field }) => field === 'metadata.uid'))
    return new ApiError(
      409,
      `${request?.kind.kind} ${request?.name} has been replaced by another of its name`,
      { reason: 'Conflict' },
    );
  const cause = status.details?.causes?.[0]?.reason;
  const reason = deniedUser(status) ? 'Denied' : cause === 'FieldManagerConflict' ? cause : status.reason;
  return new ApiError(cause === 'ResourceVersionTooLarge' ? 410 : code, explain(code, status, request), {
    reason,
    retryAfterMs: seconds > 0 ? seconds * 1000 : undefined,
  });
}

function explain(code: number, status: Status, request?: ApiRequest): string {
  if (code === 401) return 'the API server refused our credentials: renew them in the kubeconfig';
  const said = status.message?.replace(/\s+/g, ' ') ?? `the API server answered ${code}`;
  if (!request) return said;

  const { verb, kind, namespace, name, subresource } = request;
  const resource = resourceOf(kind) + (subresource ? `/${subresource}` : '');
  const user = deniedUser(status);
  if (code === 403 && user) {
    // Lists and watches are granted together, so they make one message.
    const verbs = verb === 'list' || verb === 'watch' ? 'list and watch' : verb;
    return `${user} may not ${verbs} ${resource}${namespace ? ` in namespace ${namespace}` : ''}: grant that in its role`;
  }
  if (code === 404 && (verb === 'list' || verb === 'watch' || !status.reason)) {
    return `the cluster does not serve ${resource} at ${kind.version}: install its CRD`;
  }
  if (sendsSecret(request) && code !== 404 && code !== 409) {
    const fields =
      status.details?.causes?.flatMap(({ field }) => (field && field.length < 300 ? [field] : [])) ?? [];
    return `cannot ${verb} Secret ${name ?? `in namespace ${namespace}`}: ${[status.reason || code, ...fields].join(' ')}`;
  }
  return said;
}

// Quotas and admission also answer 403, and for those a role is no cure.
function deniedUser({ message = '' }: Status): string | undefined {
  return /User "([^"]+)" cannot/.exec(message)?.[1];
}

/** The texts of an answer's `Warning` headers, each of which reads `299 - "TEXT"`. */
export function warningsIn(header: string, request: ApiRequest): string[] {
  return Array.from(header.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g), ([, quoted = '']) => {
    const text = Buffer.from(quoted.replace(/\\(.)/g, '$1'), 'latin1').toString();
    if (/^unknown field "[^"]*"$/.test(text))
      return `${text}, which it dropped: check its spelling and the kind's schema`;
    return sendsSecret(request) ? 'a text that is not shown, as it may quote the Secret' : text;
  });
}

// The server and its webhooks may quote what we sent.
function sendsSecret({ kind, body }: ApiRequest): boolean {
  return body !== undefined && resourceOf(kind) === 'secrets';
}
