import { applyPatch, type Operation } from 'rfc6902';
import type { ApiRequest } from '../../streams/api/api.ts';
import { timestamp } from '../../streams/clock.ts';
import type { Secret } from '../../streams/objects/builtin-kinds.ts';
import { applyMergePatch, sameData } from '../../streams/objects/json.ts';
import { apiVersionOf, resourceOf } from '../../streams/objects/kind.ts';
import { objectNameSchema } from '../../streams/objects/names.ts';
import { isDeleting, withoutStatus, type UnknownObject } from '../../streams/objects/object.ts';
import { labelSelectorSchema } from '../../streams/objects/selector.ts';
import type { Served } from './catalog.ts';
import { applied, updated } from './managers.ts';
import { BUILTIN, merged } from './merge.ts';
import { normalized, violations } from './schema.ts';
import { conflict, failure, invalid } from './status.ts';
import { copyOf } from './storage.ts';

// The steps by which a create or a patch becomes the object to store. All are in the request's version.

const RBAC = 'rbac.authorization.k8s.io';

/** The object that a request asks for, with its managers. */
export function requested(
  served: Served,
  request: ApiRequest,
  live: UnknownObject | undefined,
  agent: string,
): UnknownObject {
  const { kind, subresource, query, patchType, onWarning } = request;
  const schema = served.schema ?? BUILTIN;
  const manager = {
    manager: String(query?.fieldManager ?? agent),
    apiVersion: apiVersionOf(kind),
    time: timestamp(Date.now()),
    subresource,
  };
  const named = (object: UnknownObject): UnknownObject => ({
    ...object,
    apiVersion: apiVersionOf(kind),
    kind: kind.kind,
    metadata: {
      ...object.metadata,
      name: request.name ?? object.metadata.name,
      namespace: request.namespace,
    },
  });
  /** Takes from `object` what this endpoint may write, and the rest from `rest`. */
  const writable = (object: UnknownObject, rest?: UnknownObject): UnknownObject => {
    if (!served.hasStatus) return object;
    const { uid, resourceVersion } = object.metadata;
    return subresource
      ? { ...rest, metadata: { name: '', ...rest?.metadata, uid, resourceVersion }, status: object.status }
      : { ...object, status: rest?.status };
  };

  if (patchType !== 'apply') {
    const warn = (path: string): void =>
      onWarning?.(`unknown field "${path}", which it dropped: check its spelling and the kind's schema`);
    const next = decoded(served, named(patched(served, request, live)), warn);
    return updated(live, copyOf(named(writable(next, live))), schema, { ...manager, operation: 'Update' });
  }
  if (!query?.fieldManager)
    throw failure(422, 'Invalid', 'fieldManager: Required value: is required for apply patch');
  const body = named(request.body as UnknownObject);
  decoded(served, body, (path) => {
    throw failure(
      500,
      undefined,
      `failed to create typed patch object: .${path}: field not declared in schema`,
    );
  });
  const given = copyOf(named(writable(body)));
  return decoded(
    served,
    applied(live, given, schema, { ...manager, operation: 'Apply' }, query.force === true),
  );
}

function patched(
  { kind, schema }: Served,
  { body, patchType }: ApiRequest,
  live?: UnknownObject,
): UnknownObject {
  if (!live) return body as UnknownObject;
  if (patchType === 'strategic') {
    if (schema) throw failure(415, 'UnsupportedMediaType', 'a custom kind takes no strategic merge patch');
    return merged(live, body, BUILTIN) as UnknownObject;
  }
  if (patchType !== 'json') return applyMergePatch(live, body) as UnknownObject;
  const object = copyOf(live);
  const error = applyPatch(object, body as Operation[]).find(Boolean);
  if (error) throw invalid(kind, live.metadata.name, [`patch: ${error.name}`]);
  return object;
}

/** Pruned and defaulted. */
export function decoded(
  { kind, schema }: Served,
  object: UnknownObject,
  onUnknown: (path: string) => void = () => undefined,
): UnknownObject {
  if (schema) return normalized(object, schema, onUnknown) as UnknownObject;
  const { metadata } = object;
  if (resourceOf(kind) === 'namespaces') {
    const labels = { ...metadata.labels, 'kubernetes.io/metadata.name': metadata.name };
    return { ...object, metadata: { ...metadata, labels } };
  }
  if (resourceOf(kind) !== 'secrets') return object;
  const { stringData, ...secret } = object as Secret;
  const encoded = Object.entries(stringData ?? {}).map(
    ([key, text]) => [key, Buffer.from(text).toString('base64')] as const,
  );
  const data = encoded.length > 0 ? { ...secret.data, ...Object.fromEntries(encoded) } : secret.data;
  return { type: 'Opaque', ...secret, data };
}

/** With the fields that the server alone sets. Throws if a precondition fails or the object is invalid. */
export function completed(
  served: Served,
  next: UnknownObject,
  live: UnknownObject | undefined,
  isStatus: boolean,
  serial: number,
): UnknownObject {
  const { kind, hasStatus } = served;
  const { generateName, uid, resourceVersion } = next.metadata;
  const name = next.metadata.name || (generateName ? generateName.slice(0, 58) + suffixFor(serial) : '');
  if (live && resourceVersion && resourceVersion !== live.metadata.resourceVersion)
    throw conflict(
      kind,
      name,
      'the object has been modified; please apply your changes to the latest version and try again',
    );
  if (live && uid && uid !== live.metadata.uid)
    throw invalid(kind, name, [`metadata.uid: Invalid value: "${uid}": field is immutable`]);

  const specOf = (object: UnknownObject): unknown => ({
    ...(hasStatus ? withoutStatus(object) : object),
    metadata: undefined,
  });
  const hasGeneration = kind.group
    ? ![RBAC, 'coordination.k8s.io'].includes(kind.group)
    : kind.kind === 'Pod';
  const generation =
    (live?.metadata.generation ?? 0) + (live && sameData(specOf(live), specOf(next)) ? 0 : 1);
  const object = copyOf({
    ...next,
    status: hasStatus && !isStatus ? live?.status : next.status,
    metadata: {
      ...next.metadata,
      name,
      uid: live?.metadata.uid ?? `00000000-0000-4000-8000-${String(serial).padStart(12, '0')}`,
      resourceVersion: live?.metadata.resourceVersion,
      generation: hasGeneration ? generation : undefined,
      creationTimestamp: live?.metadata.creationTimestamp ?? timestamp(Date.now()),
      deletionTimestamp: live?.metadata.deletionTimestamp,
      deletionGracePeriodSeconds: live?.metadata.deletionGracePeriodSeconds,
    },
  });
  const problems = problemsIn(served, object, live);
  if (problems.length > 0) throw invalid(kind, name, problems);
  return object;
}

/** Five characters that look random, differ for each serial, and are the same in every test run. */
function suffixFor(serial: number): string {
  return ((serial * 7_654_337) % 36 ** 5).toString(36).padStart(5, '0');
}

function problemsIn({ kind, schema = {} }: Served, object: UnknownObject, live?: UnknownObject): string[] {
  const { name, labels, finalizers = [], ownerReferences = [] } = object.metadata;
  // What was invalid before the write does not stop it.
  const earlier = live ? violations(live, schema) : [];
  return [
    kind.group !== RBAC &&
      !objectNameSchema.safeParse(name).success &&
      `metadata.name: Invalid value: "${name}": must be a lowercase RFC 1123 subdomain`,
    !labelSelectorSchema.safeParse({ matchLabels: labels }).success &&
      'metadata.labels: Invalid value: a key or a value has a character that labels do not take, or more than 63',
    ownerReferences.filter(({ controller }) => controller).length > 1 &&
      'metadata.ownerReferences: Invalid value: Only one reference can have Controller set to true',
    live &&
      isDeleting(live) &&
      finalizers.some((finalizer) => !live.metadata.finalizers?.includes(finalizer)) &&
      'metadata.finalizers: Forbidden: no new finalizers can be added if the object is being deleted',
    ...violations(object, schema).filter((violation) => !earlier.includes(violation)),
  ].filter((problem) => typeof problem === 'string');
}
