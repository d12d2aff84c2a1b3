import { hash } from 'node:crypto';
import { isJsonObject, ownerReference, type KubeObject, type Labels } from '../../../streams/index.ts';
import type { KindSet, Placement, Snapshot } from '../model/kinds.ts';
import { IS_LATEST, PARENT, RESOURCE_INDEX } from '../model/labels.ts';
import { groupKindOf, isEnvelope, sortedCopy, type Manifest } from './manifest.ts';

// A resource snapshot is a master object and, when it is large, further parts.

export const HASH = 'kubernetes-fleet.io/resource-hash';
const PART_COUNT = 'kubernetes-fleet.io/number-of-resource-snapshots';
const ENVELOPE_COUNT = 'kubernetes-fleet.io/number-of-enveloped-object';
const SUBINDEX = 'kubernetes-fleet.io/subindex-of-resource-snapshot';
const PART_BYTES = 800 * 1024;

export function masterName(placement: string, index: string): string {
  return `${placement}-${index}-snapshot`;
}

export function indexFromName(master: string): string | undefined {
  return /-(\d+)-snapshot$/.exec(master)?.[1];
}

export function indexOf({ metadata }: KubeObject): string {
  return metadata.labels?.[RESOURCE_INDEX] ?? '';
}

export function isMaster({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[HASH] !== undefined;
}

/** The masters among these parts, newest first. */
export function mastersIn<T extends KubeObject>(parts: readonly T[]): T[] {
  return parts
    .filter((each) => isMaster(each) && /^\d+$/.test(indexOf(each)))
    .sort((a, b) => Number(indexOf(b)) - Number(indexOf(a)));
}

/** The names of the parts that follow a master. Lazy, because anyone could annotate it with a huge count. */
export function* partNames({ metadata }: KubeObject): Iterable<string> {
  for (let part = 0; part < Number(metadata.annotations?.[PART_COUNT]) - 1; part++)
    yield metadata.name.replace(/snapshot$/, String(part));
}

export function manifestsIn(parts: readonly Snapshot[]): Manifest[] {
  return parts.flatMap(({ spec }) => spec.selectedResources as Manifest[]);
}

/** The SHA-256 of the value as Go would write it, so that KubeFleet's own snapshots are recognised. */
export function hashOf(value: unknown): string {
  return hash('sha256', escaped(sortedJson(value), /[<>&\u2028\u2029]/g));
}

/** Whether a master holds these manifests. Weir's first release hashed keys in JavaScript's order. */
export function holds({ metadata }: KubeObject, selectedResources: readonly Manifest[]): boolean {
  const stored = metadata.annotations?.[HASH];
  return (
    stored === hashOf({ selectedResources }) ||
    stored === hash('sha256', escaped(JSON.stringify(sortedCopy({ selectedResources })), /[<>&]/g))
  );
}

/** Go orders keys by their UTF-8 bytes, whereas an object would put those that look like integers first. */
function sortedJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(sortedJson).join()}]`;
  if (!isJsonObject(value)) return JSON.stringify(value ?? null);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const hasSurrogates = keys.some((key) => /\p{Cs}|[\u{10000}-\u{10FFFF}]/u.test(key));
  keys.sort(hasSurrogates ? (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)) : undefined);
  return `{${keys.map((key) => `${JSON.stringify(key)}:${sortedJson(value[key])}`).join()}}`;
}

function escaped(json: string, characters: RegExp): string {
  return json.replace(characters, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The objects that hold these manifests, the master first. */
export function snapshotOf(
  kinds: KindSet,
  placement: Placement,
  index: string,
  manifests: readonly Manifest[],
  annotations: Labels = {},
): Snapshot[] {
  const { name, namespace } = placement.metadata;
  const labels = { [PARENT]: name, [RESOURCE_INDEX]: index };
  const ownerReferences = [ownerReference(kinds.Placement, placement, { controller: true })];
  const parts = split(manifests);
  const master = {
    name: masterName(name, index),
    labels: { ...labels, [IS_LATEST]: 'true' },
    annotations: {
      ...annotations,
      [HASH]: hashOf({ selectedResources: manifests }),
      [PART_COUNT]: String(parts.length),
      [ENVELOPE_COUNT]: String(manifests.map(groupKindOf).filter(isEnvelope).length),
    },
  };
  return parts.map((selectedResources, position) => {
    const part = String(position - 1);
    const own =
      position === 0
        ? master
        : { name: `${name}-${index}-${part}`, labels, annotations: { [SUBINDEX]: part } };
    return { metadata: { ...own, namespace, ownerReferences }, spec: { selectedResources } };
  });
}

function split(manifests: readonly Manifest[]): Manifest[][] {
  let part: Manifest[] = [];
  let bytes = 0;
  const parts = [part];
  for (const manifest of manifests) {
    const size = Buffer.byteLength(JSON.stringify(manifest));
    if (part.length > 0 && bytes + size > PART_BYTES) {
      parts.push((part = []));
      bytes = 0;
    }
    part.push(manifest);
    bytes += size;
  }
  return parts;
}
