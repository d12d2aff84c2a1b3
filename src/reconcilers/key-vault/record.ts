import * as z from 'zod';
import { keyOf, parseStored, type KubeObject } from '../../streams/index.ts';

export const RECORD = 'kube-weir.dev/key-vault';

const names = z.array(z.string());

const shareSchema = z.object({
  /** Of the resource. */
  name: z.string(),
  uid: z.string(),
  keys: names,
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
  shares: z.array(shareSchema),
});

/** What one resource has written to an output. */
export type Share = z.infer<typeof shareSchema>;

/** Kept on the output, so that pruning needs neither the vault nor the resource. */
export type OutputRecord = z.infer<typeof recordSchema>;

export function recordOf(output: KubeObject | undefined): OutputRecord | undefined {
  const record = parseStored(recordSchema, output?.metadata.annotations?.[RECORD]);
  return output && record?.of === keyOf(output) ? record : undefined;
}
