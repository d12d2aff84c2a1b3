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

// Delivery keeps its state in labels and annotations, so that a new leader knows what the last one did.

/** On a member's objects: the label finds them, and the annotation holds a `DeliveryRecord`. */
const DELIVERED = 'kube-weir.dev/delivered';
/** On a binding, set before any apply: the snapshot being delivered, and every kind that may be on the member. */
const SNAPSHOT = 'kube-weir.dev/delivered-snapshot';
const KINDS = 'kube-weir.dev/delivered-kinds';

export const deliveredSelector: LabelSelector = { matchLabels: { [DELIVERED]: 'true' } };

const recordSchema = z.object({
  placement: z.string(),
  object: z.string(),
  snapshot: z.string(),
  created: z.boolean(),
});
export type DeliveryRecord = z.infer<typeof recordSchema>;

function storedRecord({ metadata }: KubeObject): DeliveryRecord | undefined {
  return parseStored(recordSchema, metadata.annotations?.[DELIVERED]);
}

/** People and controllers copy annotations between objects, so a record counts only on the object that it names. */
export function recordOn(object: KubeObject, groupKind: string): DeliveryRecord | undefined {
  const record = storedRecord(object);
  return record?.object === `${groupKind} ${keyOf(object)}` ? record : undefined;
}

export const byDeliveringPlacement = defineIndex<KubeObject>('delivered by', (object) => [
  storedRecord(object)?.placement ?? '',
]);

/** Without a record, this removes the label and the annotation, so that Weir no longer manages the object. */
export function withRecord<T extends KubeObject>(object: T, record?: DeliveryRecord): T {
  return withMetadata(object, {
    labels: { [DELIVERED]: record && 'true' },
    annotations: { [DELIVERED]: record && JSON.stringify(record) },
  });
}

export function deliveredKindsOf({ metadata }: Binding): string[] {
  return metadata.annotations?.[KINDS]?.split(',').filter(Boolean) ?? [];
}

export function hasDeliveryBegun({ metadata, spec }: Binding): boolean {
  return metadata.annotations?.[SNAPSHOT] === spec.resourceSnapshotName;
}

export function withDeliveredKinds(binding: Binding, kinds: readonly string[]): Binding {
  return withMetadata(binding, {
    annotations: { [SNAPSHOT]: binding.spec.resourceSnapshotName, [KINDS]: [...new Set(kinds)].join() },
  });
}
