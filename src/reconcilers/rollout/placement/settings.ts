import * as z from 'zod';
import { DATA_KINDS } from '../delivery/plan.ts';
import { snapshotFields } from '../snapshots/settings.ts';

export const settingsSchema = z.object({
  alsoPrune: z
    .array(z.enum(DATA_KINDS))
    .default([])
    .describe(
      'Kinds whose deletion takes other data along, and that are left on a member unless they are named here.',
    ),
  ...snapshotFields,
});

export type Settings = z.output<typeof settingsSchema>;
