import * as z from 'zod';
import { conditionSchema, labelSelectorSchema } from '../../../streams/index.ts';

// KubeFleet's kinds, as far as Weir uses them. A loose object keeps the fields that are not named here.

export const FLEET_GROUP = 'placement.kubernetes-fleet.io';

const rules = (...pairs: [rule: string, message: string][]): Record<string, unknown> => ({
  'x-kubernetes-validations': pairs.map(([rule, message]) => ({ rule, message })),
});
const immutable = rules(['self == oldSelf', 'cannot be changed']);
const nameFitsLabel = rules(['size(self.metadata.name) < 64', 'the name may have at most 63 characters']);
const conditions = z.array(conditionSchema).optional();

export const applyStrategySchema = z.looseObject({
  type: z.enum(['ClientSideApply', 'ServerSideApply', 'ReportDiff']).optional(),
  comparisonOption: z.enum(['PartialComparison', 'FullComparison']).optional(),
  whenToApply: z.enum(['Always', 'IfNotDrifted']).optional(),
  whenToTakeOver: z.enum(['Always', 'IfNoDiff', 'Never']).optional(),
  allowCoOwnership: z.boolean().optional(),
  serverSideApplyConfig: z.object({ force: z.boolean().optional() }).optional(),
});

const overrideLists = {
  clusterResourceOverrideSnapshots: z.array(z.string()).optional(),
  resourceOverrideSnapshots: z.array(z.object({ name: z.string(), namespace: z.string() })).optional(),
};

const taskType = z.enum(['Approval', 'TimedWait']);
const taskSchema = z.looseObject({
  type: taskType,
  waitTime: z
    .string()
    .regex(/^([0-9]+(\.[0-9]+)?[smh])+$/, 'must be a duration such as 30s or 1h30m')
    .optional(),
});

const stageSchema = z.looseObject({
  name: z
    .string()
    .max(63)
    .regex(/^[a-z0-9]+$/, 'must be lower-case letters and digits'),
  labelSelector: labelSelectorSchema.optional().describe('Absent: no clusters. Empty: all of them.'),
  sortingLabelKey: z.string().optional().describe('A label whose integer value orders the clusters.'),
  maxConcurrency: z
    .union([z.int().min(1), z.string().regex(/^(100|[1-9][0-9]?)%$/)], 'must be 1 or more, or 1% to 100%')
    .optional(),
  beforeStageTasks: z.array(taskSchema).max(1).optional(),
  afterStageTasks: z.array(taskSchema).max(2).optional(),
});

export const stagesSchema = z.looseObject({ stages: z.array(stageSchema).max(31) });
export const strategySchema = z.object({ spec: stagesSchema });

const taskStatusSchema = z.object({ type: taskType, approvalRequestName: z.string().optional(), conditions });
const clusterStatusSchema = z.object({ clusterName: z.string(), ...overrideLists, conditions });
const stageStatusSchema = z.object({
  stageName: z.string(),
  clusters: z.array(clusterStatusSchema),
  beforeStageTaskStatus: z.array(taskStatusSchema).optional(),
  afterStageTaskStatus: z.array(taskStatusSchema).optional(),
  startTime: z.string().optional(),
  endTime: z.string().optional(),
  conditions,
});

const runStatusSchema = z.looseObject({
  policySnapshotIndexUsed: z.string().optional(),
  policyObservedClusterCount: z.int().optional(),
  resourceSnapshotIndexUsed: z.string().optional(),
  appliedStrategy: applyStrategySchema.optional(),
  stagedUpdateStrategySnapshot: stagesSchema.optional(),
  stagesStatus: z.array(stageStatusSchema).optional(),
  deletionStageStatus: stageStatusSchema.optional(),
  conditions,
});

export const runSchema = z
  .object({
    spec: z
      .looseObject({
        placementName: z.string().max(255).meta(immutable),
        stagedRolloutStrategyName: z.string().meta(immutable),
        resourceSnapshotIndex: z
          .string()
          .meta(immutable)
          .optional()
          .describe('The number of the snapshot to roll out. Absent: a snapshot is taken now.'),
        state: z.enum(['Initialize', 'Run', 'Stop']).default('Initialize'),
      })
      .meta(
        rules(
          ["oldSelf.state != 'Initialize' || self.state != 'Stop'", 'a run that has not started cannot stop'],
          [
            "oldSelf.state == 'Initialize' || self.state != 'Initialize'",
            'a run cannot return to Initialize',
          ],
        ),
      ),
    status: runStatusSchema.optional(),
  })
  .meta(nameFitsLabel);

export const requestSchema = z.object({
  spec: z.looseObject({ parentStageRollout: z.string(), targetStage: z.string() }).meta(immutable),
  status: z.looseObject({ conditions }).optional(),
});

const termSchema = z.looseObject({ labelSelector: labelSelectorSchema.optional() });
const clusterSelectorSchema = z.looseObject({ clusterSelectorTerms: z.array(termSchema).max(10) });

export const spreadSchema = z.looseObject({
  topologyKey: z.string(),
  maxSkew: z.int().min(1).optional(),
  whenUnsatisfiable: z.enum(['DoNotSchedule', 'ScheduleAnyway']).optional(),
});

const limitSchema = z.union(
  [z.int().min(0), z.string().regex(/^(100|[0-9]{1,2})%$/)],
  'must be a number, or 0% to 100%',
);
export const rollingUpdateSchema = z.looseObject({
  maxUnavailable: limitSchema.optional().describe('How many clusters may be unavailable. Default 25%.'),
  maxSurge: limitSchema
    .optional()
    .describe('How many more clusters than wanted may have the objects. Default 25%.'),
  unavailablePeriodSeconds: z
    .int()
    .min(0)
    .optional()
    .describe('The wait after objects whose availability cannot be seen. Default 60.'),
});
const isExternal = (spec: string): string =>
  `has(${spec}.strategy) && has(${spec}.strategy.type) && ${spec}.strategy.type == 'External'`;

const policySchema = z.looseObject({
  placementType: z.enum(['PickAll', 'PickFixed', 'PickN']).default('PickAll'),
  clusterNames: z.array(z.string()).max(100).optional(),
  numberOfClusters: z.int().min(0).optional(),
  affinity: z
    .looseObject({
      clusterAffinity: z
        .looseObject({
          requiredDuringSchedulingIgnoredDuringExecution: clusterSelectorSchema.optional(),
          preferredDuringSchedulingIgnoredDuringExecution: z
            .array(z.looseObject({ weight: z.int().min(-100).max(100), preference: termSchema }))
            .max(100)
            .optional(),
        })
        .optional(),
    })
    .optional(),
  topologySpreadConstraints: z.array(spreadSchema).max(10).optional(),
  tolerations: z
    .array(
      z.looseObject({
        key: z.string().optional(),
        operator: z.enum(['Equal', 'Exists']).optional(),
        value: z.string().optional(),
        effect: z.enum(['NoSchedule']).optional(),
      }),
    )
    .max(100)
    .optional(),
});

export const resourceSelectorSchema = z.looseObject({
  group: z.string(),
  version: z.string(),
  kind: z.string(),
  name: z.string().optional(),
  labelSelector: labelSelectorSchema.optional(),
  selectionScope: z
    .enum(['NamespaceWithResources', 'NamespaceOnly', 'NamespaceWithResourceSelectors'])
    .optional(),
});

export const placementSchema = z
  .object({
    spec: z
      .looseObject({
        resourceSelectors: z.array(resourceSelectorSchema).min(1).max(100),
        policy: policySchema.optional(),
        revisionHistoryLimit: z.int().min(1).max(1000).optional(),
        strategy: z
          .looseObject({
            type: z.enum(['RollingUpdate', 'External']).optional(),
            rollingUpdate: rollingUpdateSchema.optional(),
            applyStrategy: applyStrategySchema.optional(),
            deleteStrategy: z
              .looseObject({ propagationPolicy: z.enum(['Delete', 'Abandon']).optional() })
              .optional(),
          })
          .optional(),
      })
      .meta(
        rules([
          `!(${isExternal('oldSelf')}) || (${isExternal('self')})`,
          'strategy.type cannot leave External',
        ]),
      ),
    status: z
      .looseObject({
        observedResourceIndex: z.string().optional(),
        placementStatuses: z
          .array(
            z.looseObject({
              clusterName: z.string().optional(),
              observedResourceIndex: z.string().optional(),
              conditions,
            }),
          )
          .optional(),
        conditions,
      })
      .optional(),
  })
  .meta(nameFitsLabel);

const decisionSchema = z.looseObject({ clusterName: z.string(), selected: z.boolean(), reason: z.string() });

export const policySnapshotSchema = z.object({
  spec: z.looseObject({ policy: policySchema.optional(), policyHash: z.string() }),
  status: z
    .looseObject({
      observedCRPGeneration: z.int().optional(),
      targetClusters: z.array(decisionSchema).optional(),
      conditions,
    })
    .optional(),
});

export const snapshotSchema = z.object({
  spec: z.looseObject({ selectedResources: z.array(z.looseObject({})) }),
});

export const bindingSchema = z.object({
  spec: z.looseObject({
    state: z.enum(['Scheduled', 'Bound', 'Unscheduled']),
    targetCluster: z.string(),
    schedulingPolicySnapshotName: z.string(),
    resourceSnapshotName: z.string(),
    clusterDecision: decisionSchema.optional(),
    applyStrategy: applyStrategySchema.optional(),
    ...overrideLists,
  }),
  status: z.looseObject({ conditions }).optional(),
});

export type ApplyStrategy = z.input<typeof applyStrategySchema>;
export type ClusterSelector = z.input<typeof clusterSelectorSchema>;
export type PlacementPolicy = z.input<typeof policySchema>;
export type ResourceSelector = z.input<typeof resourceSelectorSchema>;
export type Stage = z.input<typeof stageSchema>;
export type RunStatus = z.input<typeof runStatusSchema>;
export type StageStatus = z.input<typeof stageStatusSchema>;
export type TaskStatus = z.input<typeof taskStatusSchema>;
export type ClusterStatus = z.input<typeof clusterStatusSchema>;
