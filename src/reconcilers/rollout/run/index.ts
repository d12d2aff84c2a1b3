import { allow, defineReconciler, onceLoaded } from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { inBothScopes, rolloutCrds } from '../model/kinds.ts';
import { settingsSchema } from './settings.ts';

export const stagedUpdate = defineReconciler({
  section: 'stagedUpdate',
  summary: "Runs KubeFleet's staged updates, gated by approvals and timed waits.",
  settings: settingsSchema,
  crds: rolloutCrds,
  rules: [
    ...allow(['read'], MemberCluster, ...inBothScopes('Strategy', 'Placement', 'PolicySnapshot')),
    ...allow(['read', 'patch', 'status'], ...inBothScopes('Run')),
    ...allow(['read', 'create', 'patch', 'status', 'delete'], ...inBothScopes('ApprovalRequest')),
    ...allow(['read', 'patch', 'status', 'delete'], ...inBothScopes('Binding')),
    ...allow(['create', 'patch', 'delete'], ...inBothScopes('Snapshot')),
    // A placement may select any kind for a snapshot.
    { apiGroups: ['*'], resources: ['*'], verbs: ['list'] },
  ],
  run: (runtime) =>
    onceLoaded(runtime, async () => (await import('./pipeline.ts')).stagedUpdatePipeline(runtime)),
});
