import * as z from 'zod';
import { durationSchema } from '../../../streams/index.ts';
import { snapshotFields } from '../snapshots/settings.ts';

export const settingsSchema = z.object({
  onFleetChange: z
    .enum(['Abort', 'Continue'])
    .default('Abort')
    .describe(
      'What a run does when a cluster joins, leaves or changes stage. `Continue` keeps the original membership and skips the clusters that left.',
    ),
  stuckAfter: durationSchema
    .prefault('5m')
    .describe('How long a cluster may take before its run is shown as stuck.'),
  ...snapshotFields,
});

export type Settings = z.output<typeof settingsSchema>;
