import type { LiveReader } from '../control/live-reader.ts';
import type { Kind, Writable } from '../objects/kind.ts';
import type { KubeObject } from '../objects/object.ts';
import type { LabelSelector } from '../objects/selector.ts';

type Operation = 'CREATE' | 'UPDATE' | 'DELETE';

/** What a webhook knows of a request besides the object. */
export interface AdmissionRequest<T extends KubeObject = KubeObject> {
  readonly operation: Operation;
  /** The stored object, on an update or a deletion. */
  readonly old: T | undefined;
  readonly userInfo: { readonly username: string; readonly groups?: readonly string[] };
  readonly dryRun: boolean;
  /** Its reconciler's settings, or undefined while that is off. */
  readonly settings: unknown;
  /** Its reconciler has `dryRun: true`, and so writes nothing. The field `dryRun` here is that of the request. */
  readonly reconcilerDryRun: boolean;
  /** Reads from the server. A webhook must not write. */
  readonly live: LiveReader;
  /** Aborted when the API server stops waiting. */
  readonly signal: AbortSignal;
  /** Shows a warning to whoever sent the request. */
  readonly warn: (message: string) => void;
}

/** What a webhook is told of its reconciler. */
export type ReconcilerState = Pick<AdmissionRequest, 'settings' | 'reconcilerDryRun'>;

export const RECONCILER_OFF: ReconcilerState = Object.freeze({
  settings: undefined,
  reconcilerDryRun: false,
});

/** When the API server calls a webhook. */
export interface WebhookOptions {
  /** Default `CREATE` and `UPDATE`. */
  readonly operations?: readonly Operation[];
  /** Whether a request fails or passes while no replica answers, or the webhook throws by mistake. Default `Fail`. */
  readonly failurePolicy?: 'Fail' | 'Ignore';
  readonly selector?: LabelSelector;
  readonly namespaceSelector?: LabelSelector;
  /** Default 10. */
  readonly timeoutSeconds?: number;
}

/** An admission webhook, from `validating` or `mutating`. List it in a reconciler's `webhooks`. */
export interface Webhook extends WebhookOptions {
  readonly type: 'validating' | 'mutating';
  readonly kind: Kind;
  /** @internal */
  readonly handle: (object: never, request: AdmissionRequest<never>) => unknown;
}

/**
 * A webhook that refuses a request by throwing an `InputError`, whose message the sender sees. It is not asked
 * about an edit of metadata alone on an object that is being deleted, so it cannot strand a finalizer.
 *
 * @example
 * ```ts
 * import { InputError, Pod, validating } from 'kube-weir';
 *
 * const noLatest = validating(Pod, ({ spec }) => {
 *   if (spec?.containers.some(({ image }) => image?.endsWith(':latest'))) throw new InputError('pin the image');
 * });
 * ```
 */
export function validating<T extends KubeObject>(
  kind: Kind<T>,
  validate: (object: T, request: AdmissionRequest<T>) => void | Promise<void>,
  options: WebhookOptions = {},
): Webhook {
  return { ...options, type: 'validating', kind, handle: validate };
}

/**
 * A webhook that returns a changed copy of the object, or nothing to leave it. The server checks the schema only
 * afterwards, so a field that it requires may still be missing here. With `generateName` the name is empty.
 *
 * @example
 * ```ts
 * import { mutating, Pod, withMetadata } from 'kube-weir';
 *
 * const stamp = mutating(Pod, (pod, { userInfo }) => withMetadata(pod, { annotations: { author: userInfo.username } }), {
 *   operations: ['CREATE'],
 * });
 * ```
 */
export function mutating<T extends KubeObject, Input extends KubeObject>(
  kind: Kind<T, Input>,
  mutate: (
    object: T,
    request: AdmissionRequest<T>,
  ) => Writable<T, Input> | void | Promise<Writable<T, Input> | void>,
  options: WebhookOptions = {},
): Webhook {
  return { ...options, type: 'mutating', kind, handle: mutate };
}
