import { defineCustomKind, withVersion } from 'kube-weir';
import { jobTemplateSchema } from 'kube-weir/kinds';
import * as z from 'zod';

const names = { kind: 'ScheduledJob', plural: 'scheduledjobs', scope: 'Namespaced' } as const;

const schemaWith = <Schedule extends z.ZodType>(schedule: Schedule) =>
  z.object({
    spec: z.object({
      schedule,
      timeZone: z.string().default('UTC'),
      jobTemplate: jobTemplateSchema,
      concurrencyPolicy: z.enum(['Allow', 'Forbid', 'Replace']).default('Allow'),
      suspend: z.boolean().default(false),
      startingDeadlineSeconds: z.int().min(1).optional().describe('A Job later than this is skipped.'),
      successfulJobsHistoryLimit: z.int().min(0).default(3),
      failedJobsHistoryLimit: z.int().min(0).default(1),
    }),
    status: z
      .object({ active: z.array(z.string()), lastScheduleTime: z.iso.datetime() })
      .partial()
      .optional(),
  });

const V1 = defineCustomKind({
  ...names,
  apiVersion: 'example.com/v1',
  schema: schemaWith(z.string().describe('Five cron fields, such as `0 3 * * *`.')),
});

const field = z.string().regex(/^\S+$/).default('*');
export const ScheduledJobV2 = defineCustomKind({
  ...names,
  apiVersion: 'example.com/v2',
  schema: schemaWith(
    z.object({ minute: field, hour: field, dayOfMonth: field, month: field, dayOfWeek: field }),
  ),
});

export const ScheduledJob = withVersion(V1, ScheduledJobV2, {
  toStorage({ spec }) {
    const { minute, hour, dayOfMonth, month, dayOfWeek } = spec.schedule;
    return { spec: { ...spec, schedule: [minute, hour, dayOfMonth, month, dayOfWeek].join(' ') } };
  },
  fromStorage({ spec }) {
    const [minute, hour, dayOfMonth, month, dayOfWeek] = spec.schedule.split(' ');
    return { spec: { ...spec, schedule: { minute, hour, dayOfMonth, month, dayOfWeek } } };
  },
});
