import type { CustomKind, KindVersion } from '../crd/custom-kind.ts';
import { deepFreeze } from '../objects/json.ts';
import { apiVersionOf, splitApiVersion } from '../objects/kind.ts';
import type { KubeObject, UnknownObject } from '../objects/object.ts';

/** An object in another of its kind's versions, by way of the stored one. */
export function convert(kind: CustomKind, object: UnknownObject, apiVersion: string): UnknownObject {
  const [from, to] = [object.apiVersion ?? '', apiVersion].map((each) => versionOf(kind, each));
  if (from === to) return { ...object, apiVersion };
  const stored = from ? step(object, from.toStorage, apiVersionOf(kind)) : object;
  return to ? step(stored, to.fromStorage, apiVersion) : { ...stored, apiVersion };
}

/** Undefined for the stored version, and those that share its schema. */
function versionOf(storage: CustomKind, apiVersion: string): KindVersion | undefined {
  const { version } = splitApiVersion(apiVersion);
  const serves = (kind: CustomKind): boolean =>
    [kind.version, ...(kind.definition.alsoServed ?? [])].includes(version);
  const found = storage.versions?.find(({ kind }) => serves(kind));
  if (!found && !serves(storage)) throw new Error(`${storage.kind} has no version ${version}`);
  return found;
}

function step(
  object: UnknownObject,
  conversion: (object: UnknownObject) => object,
  apiVersion: string,
): UnknownObject {
  const converted = conversion(deepFreeze(object)) as Partial<KubeObject>;
  // The server refuses a conversion that changes any other metadata.
  const { labels = object.metadata.labels, annotations = object.metadata.annotations } =
    converted.metadata ?? {};
  return {
    status: object.status,
    ...converted,
    apiVersion,
    kind: object.kind,
    metadata: { ...object.metadata, labels, annotations },
  };
}
