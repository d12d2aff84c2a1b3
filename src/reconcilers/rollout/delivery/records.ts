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
export const DELIVERED = 'kube-weir.dev/delivered';
/** On a binding, set before any apply: the snapshot being delivered, and every kind that may be on the member. */
const SNAPSHOT = 'kube-weir.dev/delivered-snapshot';
const KINDS = 'kube-weir.dev/delivered-kinds';
/** On a binding: the versions of its Jobs that have succeeded on the member. */
const JOBS = 'kube-weir.dev/completed-jobs';

export const deliveredSelector: LabelSelector = { matchLabels: { [DELIVERED]: 'true' } };

const recordSchema = z.object({
  placement: z.string(),
  object: z.string(),
  snapshot: z.string(),
  created: z.boolean(),
  hash: z.string().optional(),
});
export type DeliveryRecord = z.infer<typeof recordSchema>;
export type DeliveredVersion = Pick<DeliveryRecord, 'placement' | 'snapshot' | 'hash'>;

function storedRecord({ metadata }: KubeObject): DeliveryRecord | undefined {
  return parseStored(recordSchema, metadata.annotations?.[DELIVERED]);
}

/** People and controllers copy annotations between objects, so a record counts only on the object that it names. */
export function recordOn(object: KubeObject, groupKind: string): DeliveryRecord | undefined {
  const record = storedRecord(object);
  return record?.object === `${groupKind} ${keyOf(object)}` ? record : undefined;
}

/** Whether the record is of this very content. One without a hash tells only the snapshot. */
export function isCurrent(record: DeliveryRecord | undefined, wanted: DeliveredVersion): boolean {
  return (
    record?.placement === wanted.placement &&
    (record.hash ? record.hash === wanted.hash : record.snapshot === wanted.snapshot)
  );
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

export function completedJobsOf({ metadata }: Binding): Set<string> {
  return new Set(metadata.annotations?.[JOBS]?.split(','));
}

export function withCompletedJobs(binding: Binding, versions: ReadonlySet<string>): Binding {
  return withMetadata(binding, { annotations: { [JOBS]: [...versions].sort().join() || undefined } });
}
