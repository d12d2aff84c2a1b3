import { applyPatch, type Operation } from 'rfc6902';
import { LiveReader } from '../../streams/control/live-reader.ts';
import { asError } from '../../streams/errors.ts';
import { resourceOf, type Kind } from '../../streams/objects/kind.ts';
import { parseJson } from '../../streams/objects/large-integers.ts';
import type { Labels, UnknownObject } from '../../streams/objects/object.ts';
import { labelMatcher, type LabelSelector } from '../../streams/objects/selector.ts';
import type { Cluster } from '../../streams/watch/cluster.ts';
import { admit, type ReviewRequest, type ReviewResponse } from '../../streams/webhooks/admission.ts';
import { RECONCILER_OFF, type ReconcilerState } from '../../streams/webhooks/webhook.ts';
import {
  configurationsFor,
  type Installation,
  type RoutedWebhook,
} from '../../streams/webhooks/registration.ts';
import type { Catalog } from './catalog.ts';
import { failure } from './status.ts';
import { copyOf } from './storage.ts';

/** A program's admission webhooks, and what its process gives them. */
export interface WebhookHost {
  readonly webhooks: readonly RoutedWebhook[];
  readonly installation: Installation;
  readonly cluster: () => Cluster;
  readonly stateOf: (section: string) => ReconcilerState | undefined;
  /** A webhook threw something that is no refusal, or did not answer in time. */
  readonly onError: (path: string, error: Error) => void;
}

export interface Review extends Pick<ReviewRequest, 'operation' | 'userInfo' | 'dryRun'> {
  readonly kind: Kind;
  readonly object?: UnknownObject;
  readonly old?: UnknownObject;
  /** Absent for an object that is in no namespace. */
  readonly namespaceLabels?: Labels;
  readonly warn: (message: string) => void;
}

/** Calls the webhooks of one type that match, in order, and returns the object as they leave it. */
export async function review(
  type: RoutedWebhook['type'],
  host: WebhookHost,
  catalog: Catalog,
  { kind, object, old, namespaceLabels, warn, ...request }: Review,
): Promise<UnknownObject | undefined> {
  for (const webhook of host.webhooks) {
    if (webhook.type !== type || resourceOf(webhook.kind) !== resourceOf(kind)) continue;
    const [configuration] = configurationsFor({ admission: [webhook], converted: [] }, host.installation);
    const entry = configuration?.object.webhooks?.[0];
    const matches =
      entry?.rules?.[0]?.operations?.includes(request.operation) &&
      [object, old].some((each) => each && labelMatcher(webhook.selector)(each.metadata.labels)) &&
      (!namespaceLabels || labelMatcher(entry.namespaceSelector as LabelSelector)(namespaceLabels));
    if (!entry || !matches) continue;

    const [sent, oldObject] = [object, old].map((each) => each && catalog.convert(each, webhook.kind));
    let response: ReviewResponse;
    try {
      const namespace = (object ?? old)?.metadata.namespace;
      response = await call(
        webhook,
        host,
        copyOf({ ...request, uid: '', namespace, object: sent, oldObject }),
      );
    } catch (error) {
      host.onError(webhook.path, asError(error));
      if (entry.failurePolicy === 'Ignore') continue;
      throw failure(500, 'InternalError', `Internal error occurred: failed calling webhook "${entry.name}"`);
    }
    response.warnings.forEach((warning) => warn(warning));
    if (!response.allowed)
      throw failure(
        403,
        undefined,
        `admission webhook "${entry.name}" denied the request: ${response.status?.message}`,
      );
    if (!response.patch || !sent) continue;
    const patched = copyOf(sent);
    applyPatch(patched, parseJson(Buffer.from(response.patch, 'base64').toString()) as Operation[]);
    object = catalog.convert(patched, kind);
  }
  return object;
}

function call(webhook: RoutedWebhook, host: WebhookHost, request: ReviewRequest): Promise<ReviewResponse> {
  const { timeoutSeconds = 10, section } = webhook;
  const abandoned = new AbortController();
  const { signal } = abandoned;
  const { promise, resolve, reject } = Promise.withResolvers<ReviewResponse>();
  const deadline = setTimeout(() => {
    reject(new Error(`no answer within ${timeoutSeconds} s`));
    abandoned.abort();
  }, timeoutSeconds * 1000);
  const context = {
    signal,
    live: new LiveReader(host.cluster(), signal),
    ...(host.stateOf(section) ?? RECONCILER_OFF),
  };
  admit(webhook, request, context).then(resolve, reject);
  return promise.finally(() => clearTimeout(deadline));
}
