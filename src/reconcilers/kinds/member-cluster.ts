import * as z from 'zod';
import { conditionSchema, defineCustomKind, type ObjectOf } from '../../streams/index.ts';

/** On a MemberCluster: `NAMESPACE/NAME` of the Secret that holds its kubeconfig. */
export const KUBECONFIG_SECRET = 'kube-weir.dev/kubeconfig-secret';

const taintSchema = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule']),
});

export const MemberCluster = defineCustomKind({
  checkedBy: 'reconciler',
  apiVersion: 'cluster.kubernetes-fleet.io/v1beta1',
  alsoServed: ['v1'],
  kind: 'MemberCluster',
  plural: 'memberclusters',
  scope: 'Cluster',
  schema: z
    .object({
      spec: z
        .looseObject({
          identity: z
            .looseObject({ kind: z.string(), name: z.string(), namespace: z.string().optional() })
            .optional()
            .describe(
              "Whom a KubeFleet member agent acts as. KubeFleet's CRD requires it; Weir does not use it.",
            ),
          taints: z.array(taintSchema).max(100).optional(),
        })
        .optional(),
      status: z.looseObject({ conditions: z.array(conditionSchema).optional() }).optional(),
    })
    .meta({
      'x-kubernetes-validations': [
        { rule: 'size(self.metadata.name) < 64', message: 'the name may have at most 63 characters' },
      ],
    }),
});

export type MemberCluster = ObjectOf<typeof MemberCluster>;
