import { createPatch, type Operation } from 'rfc6902';
import { deferredChecks, type CustomKind } from '../crd/custom-kind.ts';
import { InputError, TerminalError } from '../errors.ts';
import { deepFreeze, isJsonObject, sameData } from '../objects/json.ts';
import { stringifyJson } from '../objects/large-integers.ts';
import { isDeleting, withoutStatus, type KubeObject } from '../objects/object.ts';
import { parse } from '../objects/parse.ts';
import { validating, type AdmissionRequest, type Webhook } from './webhook.ts';

/** The `request` of an AdmissionReview. */
export interface ReviewRequest extends Pick<AdmissionRequest, 'operation' | 'userInfo'> {
  readonly uid: string;
  readonly namespace?: string;
  readonly object?: KubeObject | null;
  readonly oldObject?: KubeObject | null;
  readonly dryRun?: boolean;
}

/** The `response` of an AdmissionReview. */
export interface ReviewResponse {
  readonly uid: string;
  readonly allowed: boolean;
  readonly status?: { readonly code: number; readonly message: string };
  readonly warnings: readonly string[];
  readonly patchType?: 'JSONPatch';
  /** Base64. */
  readonly patch?: string;
}

/** Asks one webhook. It rejects if that throws anything but a refusal, which leaves the verdict to `failurePolicy`. */
export async function admit(
  webhook: Webhook,
  request: ReviewRequest,
  context: Pick<AdmissionRequest, 'settings' | 'reconcilerDryRun' | 'live' | 'signal'>,
): Promise<ReviewResponse> {
  const { uid, operation, userInfo, dryRun = false } = request;
  const old = deepFreeze(request.oldObject ?? undefined);
  const object = deepFreeze(request.object ?? old);
  const warnings: string[] = [];
  const allowed = { uid, allowed: true, warnings };
  if (!object) throw new TypeError('the AdmissionReview has no object');
  if (
    webhook.type === 'validating' &&
    operation === 'UPDATE' &&
    isDeleting(object) &&
    hasSameContent(object, old)
  )
    return allowed;
  try {
    const warn = (message: string): void => void warnings.push(message);
    const result = await webhook.handle(object as never, {
      ...context,
      operation,
      userInfo,
      dryRun,
      old: old as never,
      warn,
    });
    const patch =
      webhook.type === 'mutating' && request.object && result
        ? createPatch(object, result, replaceWhole)
        : [];
    if (patch.length === 0) return allowed;
    return {
      ...allowed,
      patchType: 'JSONPatch',
      patch: Buffer.from(stringifyJson(patch)).toString('base64'),
    };
  } catch (error) {
    if (!(error instanceof TerminalError)) throw error;
    return { uid, allowed: false, warnings, status: { code: 403, message: error.message } };
  }
}

/** A webhook for the checks of one version that its CRD lacks, if there are any. */
export function schemaWebhooks(kind: CustomKind): Webhook[] {
  if (deferredChecks(kind).length === 0) return [];
  // An object from before a check was added must still take labels and finalizers.
  return [
    validating(kind, (object, { old }) =>
      hasSameContent(object, old) ? undefined : checkSchema(kind, object),
    ),
  ];
}

/** Throws an `InputError` unless an object passes its kind's zod schema. */
export function checkSchema({ definition: { schema } }: CustomKind, object: KubeObject): void {
  const fields = Object.entries(object).filter(([name]) => name in schema.shape);
  try {
    parse(schema, Object.fromEntries(fields));
  } catch (error) {
    throw error instanceof InputError ? new InputError(error.message, { reason: 'InvalidSpec' }) : error;
  }
}

function hasSameContent(object: KubeObject, old: KubeObject | undefined): boolean {
  return (
    !!old &&
    sameData(
      { ...withoutStatus(object), metadata: undefined },
      { ...withoutStatus(old), metadata: undefined },
    )
  );
}

/** The library's own diff of lists is quadratic, and it would take two large integers for equal objects. */
function replaceWhole(
  before: unknown,
  value: unknown,
  pointer: { toString(): string },
): Operation[] | undefined {
  if (sameData(before, value)) return [];
  return isJsonObject(before) && isJsonObject(value)
    ? undefined
    : [{ op: 'replace', path: pointer.toString(), value }];
}
