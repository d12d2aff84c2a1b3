import * as z from 'zod';
import {
  defineIndex,
  keyOf,
  parseStored,
  withMetadata,
  type KubeObject,
  type LabelSelector,
} from '../../../streams/index.ts';
import type { Binding } from '../model/kinds.ts';

// What delivery remembers. It is all stored on objects, so a new leader knows what the last one did.

/** On a member's objects: the label finds them, and the annotation holds a `Mark`. */
const DELIVERED = 'kube-weir.dev/delivered';
/** On a binding: the snapshot last begun, and every kind that may be on the member. Both are written first. */
const SNAPSHOT = 'kube-weir.dev/delivered-snapshot';
const KINDS = 'kube-weir.dev/delivered-kinds';

export const deliveredObjects: LabelSelector = { matchLabels: { [DELIVERED]: 'true' } };

const markSchema = z.object({
  placement: z.string(),
  object: z.string(),
  snapshot: z.string(),
  created: z.boolean(),
});
export type Mark = z.infer<typeof markSchema>;

function storedMark({ metadata }: KubeObject): Mark | undefined {
  return parseStored(markSchema, metadata.annotations?.[DELIVERED]);
}

/** People and controllers copy annotations from one object to another, so a mark names the one that it is for. */
export function markOn(object: KubeObject, groupKind: string): Mark | undefined {
  const mark = storedMark(object);
  return mark?.object === `${groupKind} ${keyOf(object)}` ? mark : undefined;
}

export const byOwner = defineIndex<KubeObject>('delivered by', (object) => [
  storedMark(object)?.placement ?? '',
]);

/** With no mark, Weir lets go of the object. */
export function marked<T extends KubeObject>(object: T, mark?: Mark): T {
  return withMetadata(object, {
    labels: { [DELIVERED]: mark && 'true' },
    annotations: { [DELIVERED]: mark && JSON.stringify(mark) },
  });
}

export function kindsDelivered({ metadata }: Binding): string[] {
  return metadata.annotations?.[KINDS]?.split(',').filter(Boolean) ?? [];
}

export function hasBegun({ metadata, spec }: Binding): boolean {
  return metadata.annotations?.[SNAPSHOT] === spec.resourceSnapshotName;
}

export function withInventory(binding: Binding, kinds: readonly string[]): Binding {
  return withMetadata(binding, {
    annotations: { [SNAPSHOT]: binding.spec.resourceSnapshotName, [KINDS]: [...new Set(kinds)].join() },
  });
}
