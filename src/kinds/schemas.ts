import * as z from 'zod';
import type { LabelSelector } from '../streams/objects/selector.ts';
import { tolerationSchema, type Toleration } from './generated/schemas.ts';

/** A pod's list of tolerations. */
export const tolerationsSchema: z.ZodArray<z.ZodType<Toleration, Toleration>> = z.array(tolerationSchema);

/**
 * A label selector that the API server checks alone. The one in `kube-weir` also checks the syntax of labels, for
 * which a program needs a webhook.
 */
export const labelSelectorSchema: z.ZodType<LabelSelector, LabelSelector> = z.lazy(() =>
  z
    .object({
      matchLabels: z.record(z.string(), z.string()).optional(),
      matchExpressions: z
        .array(
          z.object({
            key: z.string(),
            operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
            values: z.array(z.string()).optional(),
          }),
        )
        .optional(),
    })
    .meta({ 'x-kubernetes-map-type': 'atomic' }),
);
