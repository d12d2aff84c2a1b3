import type * as z from 'zod';
import { defineCustomKind, defineKind, type CustomKind, type KubeObject } from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { overrideKindSets } from './override-kinds.ts';
import * as schemas from './schemas.ts';

const { FLEET_GROUP } = schemas;

type Typed<Schema extends z.ZodObject> = KubeObject & z.input<Schema>;
export type Run = Typed<typeof schemas.runSchema>;
export type Strategy = Typed<typeof schemas.strategySchema>;
export type ApprovalRequest = Typed<typeof schemas.requestSchema>;
export type Placement = Typed<typeof schemas.placementSchema>;
export type PolicySnapshot = Typed<typeof schemas.policySnapshotSchema>;
export type Snapshot = Typed<typeof schemas.snapshotSchema>;
export type Binding = Typed<typeof schemas.bindingSchema>;

/** The kinds of one scope. Each exists both cluster-scoped and namespaced, and the same code serves both. */
export type KindSet = Readonly<{
  Run: CustomKind<Run>;
  Strategy: CustomKind<Strategy>;
  ApprovalRequest: CustomKind<ApprovalRequest>;
  Placement: CustomKind<Placement>;
  PolicySnapshot: CustomKind<PolicySnapshot>;
  Snapshot: CustomKind<Snapshot>;
  Binding: CustomKind<Binding>;
}>;

function kindsFor(scope: 'Cluster' | 'Namespaced'): KindSet {
  const prefix = scope === 'Cluster' ? 'Cluster' : '';
  const condition = (type: string, field = 'status'): string =>
    `.status.conditions[?(@.type=="${type}")].${field}`;

  function define<Schema extends z.ZodObject>(
    name: string,
    shortName: string,
    schema: Schema,
    columns: Record<string, string> = {},
  ): CustomKind<Typed<Schema>> {
    const kind = prefix + name;
    return defineCustomKind({
      checkedBy: 'reconciler',
      apiVersion: `${FLEET_GROUP}/v1beta1`,
      alsoServed: /^Cluster(Staged|Approval)/.test(kind) ? ['v1', 'v1alpha1'] : ['v1'],
      kind,
      plural: `${kind.toLowerCase().replace(/y$/, 'ie')}s`,
      // kubectl's own `rs` means ReplicaSet.
      shortNames: [(prefix && 'c') + shortName].filter((each) => each !== 'rs'),
      scope,
      schema,
      columns: [
        ...Object.entries(columns).map(([name, jsonPath]) => ({ name, jsonPath, type: 'string' as const })),
        { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
      ],
    }) as CustomKind<Typed<Schema>>;
  }

  return {
    Run: define('StagedUpdateRun', 'sur', schemas.runSchema, {
      Placement: '.spec.placementName',
      Snapshot: '.status.resourceSnapshotIndexUsed',
      Initialized: condition('Initialized'),
      Progress: condition('Progressing', 'reason'),
      Succeeded: condition('Succeeded'),
    }),
    Strategy: define('StagedUpdateStrategy', 'sus', schemas.strategySchema),
    ApprovalRequest: define('ApprovalRequest', 'areq', schemas.requestSchema, {
      Run: '.spec.parentStageRollout',
      Stage: '.spec.targetStage',
      Approved: condition('Approved'),
      Accepted: condition('ApprovalAccepted'),
    }),
    Placement: define('ResourcePlacement', 'rp', schemas.placementSchema, {
      Scheduled: condition(`${prefix}ResourcePlacementScheduled`),
      Available: condition(`${prefix}ResourcePlacementAvailable`),
      Snapshot: '.status.observedResourceIndex',
    }),
    PolicySnapshot: define('SchedulingPolicySnapshot', 'sps', schemas.policySnapshotSchema),
    Snapshot: define('ResourceSnapshot', 'rs', schemas.snapshotSchema),
    Binding: define('ResourceBinding', 'rb', schemas.bindingSchema, {
      Cluster: '.spec.targetCluster',
      State: '.spec.state',
      Snapshot: '.spec.resourceSnapshotName',
      Available: condition('Available'),
    }),
  };
}

export const clusterKinds = kindsFor('Cluster');
export const namespacedKinds = kindsFor('Namespaced');
export const kindSets: readonly KindSet[] = [clusterKinds, namespacedKinds];

/** The cluster-scoped and the namespaced kind for each name. */
export function inBothScopes(...names: (keyof KindSet)[]): CustomKind[] {
  return kindSets.flatMap((kinds) => names.map((name) => kinds[name]));
}

export const rolloutCrds = {
  family: 'rollout',
  kinds: [
    MemberCluster,
    ...[...kindSets, ...overrideKindSets].flatMap((kinds) => Object.values<CustomKind>({ ...kinds })),
  ],
};

/** What a KubeFleet hub hands to its agents. Weir only removes them. */
export const Work = defineKind<KubeObject>(`${FLEET_GROUP}/v1beta1`, 'Work', 'works', 'Namespaced');
