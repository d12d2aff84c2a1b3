import { isJsonObject, sameData, type JsonObject, type UnknownObject } from '../../../streams/index.ts';
import { withoutAssignedFields } from '../snapshots/authored.ts';
import { hashOf } from '../snapshots/format.ts';
import { groupKindOf, type Manifest } from '../snapshots/manifest.ts';
import { withRecord } from './records.ts';

/** One field that differs, as KubeFleet's status shows it. */
export interface Difference {
  readonly path: string;
  readonly valueInHub?: string;
  readonly valueInMember?: string;
}

/** The lists whose items an apply merges, with their key. It leaves the items that others add. */
const MERGE_KEYS = new Map(
  Object.entries({
    containers: 'name',
    initContainers: 'name',
    env: 'name',
    volumes: 'name',
    imagePullSecrets: 'name',
    secrets: 'name',
    volumeMounts: 'mountPath',
  }),
);
/** The maps that an apply replaces whole, so that an added key is a difference. */
const ATOMIC_MAPS = /\/(selector|nodeSelector|matchLabels|podSelector|namespaceSelector)$/;
/** What a member fills in where the snapshot is silent. */
const FILLED_BY_MEMBER =
  /^\/(spec\/(replicas|ipFamil\w+|storageClassName|volumeName|ingressClassName)|secrets)$/;
const MAX_VALUE_LENGTH = 200;

/** The part of an object that a snapshot can set, less Weir's own label and annotation. */
function contentOf(object: UnknownObject): JsonObject {
  const { apiVersion: _, kind: __, status: ___, metadata, ...content } = withRecord(object);
  return {
    ...content,
    metadata: { labels: { ...metadata.labels }, annotations: { ...metadata.annotations } },
  };
}

/** Changes with any edit that could be drift, and not with the status. */
export function digestOf(object: UnknownObject): string {
  return hashOf(contentOf(object)).slice(0, 16);
}

/** Where the member's object differs. Only a full comparison counts the fields that the manifest does not have. */
export function differencesBetween(
  manifest: Manifest,
  existing: UnknownObject | undefined,
  isFull = false,
): Difference[] {
  if (!existing) return [{ path: '/', valueInHub: '(the whole object)' }];
  const show = (value: unknown): string | undefined => {
    if (value === undefined) return undefined;
    if (groupKindOf(manifest) === 'Secret') return '(redacted)';
    return (typeof value === 'string' ? value : JSON.stringify(value))
      .slice(0, MAX_VALUE_LENGTH)
      .toWellFormed();
  };
  const wanted = contentOf(manifest);
  const found = [...compare(wanted, contentOf(existing), '')];
  if (isFull) {
    const authored = withoutAssignedFields({
      ...existing,
      apiVersion: manifest.apiVersion,
      kind: manifest.kind,
    });
    for (const [path, member, hub] of compare(contentOf(authored), wanted, ''))
      if (!FILLED_BY_MEMBER.test(path) && !found.some(([known]) => known === path))
        found.push([path, hub, member]);
  }
  return found.map(([path, hub, member]) => ({ path, valueInHub: show(hub), valueInMember: show(member) }));
}

/** What `wanted` has and `actual` does not, by JSON Pointer. */
function* compare(wanted: unknown, actual: unknown, path: string): Generator<[string, unknown, unknown]> {
  if (wanted === undefined || wanted === null || (actual === undefined && sameData(wanted, []))) return;
  if (isJsonObject(wanted) && (isJsonObject(actual) || actual === undefined)) {
    const valueAt = (object: JsonObject | undefined, key: string): unknown =>
      object && Object.hasOwn(object, key) ? object[key] : undefined;
    const pointer = (key: string): string => `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    for (const [key, value] of Object.entries(wanted))
      yield* compare(value, valueAt(actual, key), pointer(key));
    if (ATOMIC_MAPS.test(path))
      for (const [key, value] of Object.entries(actual ?? {}))
        if (valueAt(wanted, key) === undefined) yield [pointer(key), undefined, value];
  } else if (Array.isArray(wanted) && Array.isArray(actual)) {
    const key = MERGE_KEYS.get(path.slice(path.lastIndexOf('/') + 1));
    const keyOf = (item: unknown): unknown => (key && isJsonObject(item) ? item[key] : undefined);
    const isMerged = wanted.every((item) => keyOf(item) !== undefined) && key !== undefined;
    if (!isMerged && wanted.length !== actual.length) return void (yield [path, wanted, actual]);
    for (const [position, item] of wanted.entries()) {
      const counterpart: unknown = isMerged
        ? actual.find((each) => keyOf(each) === keyOf(item))
        : actual[position];
      if (counterpart === undefined) yield [`${path}/${position}`, item, undefined];
      else yield* compare(item, counterpart, `${path}/${position}`);
    }
  } else if (!sameData(wanted, actual)) {
    yield [path, wanted, actual];
  }
}
