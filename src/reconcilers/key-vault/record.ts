import * as z from 'zod';
import { keyOf, parseStored, type KubeObject } from '../../streams/index.ts';

export const RECORD_ANNOTATION = 'kube-weir.dev/key-vault';

const names = z.array(z.string());

const managedKeysSchema = z.object({
  /** The resource's name. */
  name: z.string(),
  uid: z.string(),
  keys: names,
  /** Those of `keys` that were there before. They are kept up to date, and never removed. */
  adopted: names.optional(),
  labels: names.default([]),
  annotations: names.default([]),
  version: z.string(),
  hash: z.string(),
});

const recordSchema = z.object({
  /** The output's own namespace and name: a copy of it elsewhere is not ours. */
  of: z.string(),
  /** Who made the output. `upstream` is one that a resource owned already, and that held nothing foreign. */
  origin: z.enum(['weir', 'upstream', 'other']),
  /** Whether it was given owner references. */
  owned: z.boolean(),
  /** The uids of resources that wrote to it under upstream, and whose keys are not known yet. */
  inherited: names.optional(),
  shares: z.array(managedKeysSchema),
});

/** The data keys, labels and annotations that one resource has written to an output. */
export type ManagedKeys = z.infer<typeof managedKeysSchema>;

/** Stored as JSON on the output, so that pruning needs neither the vault nor the resource. */
export type OutputRecord = z.infer<typeof recordSchema>;

export function recordOf(output: KubeObject | undefined): OutputRecord | undefined {
  const record = parseStored(recordSchema, output?.metadata.annotations?.[RECORD_ANNOTATION]);
  return output && record?.of === keyOf(output) ? record : undefined;
}

/** The keys that Weir added, and so may remove. */
export function addedKeys({ keys, adopted }: ManagedKeys): string[] {
  return adopted ? keys.filter((key) => !adopted.includes(key)) : keys;
}
