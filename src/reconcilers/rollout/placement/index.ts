import { allow, defineReconciler, onceLoaded, Secret } from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { inBothScopes, rolloutCrds, Work } from '../model/kinds.ts';
import { overrideKinds, overrideSnapshotKinds } from '../model/override-kinds.ts';
import { settingsSchema } from './settings.ts';

export const placement = defineReconciler({
  section: 'placement',
  summary:
    'Schedules placements and delivers their snapshots to member clusters, in place of a KubeFleet hub.',
  settings: settingsSchema,
  crds: rolloutCrds,
  rules: [
    ...allow(['read'], Secret),
    ...allow(['read', 'patch', 'status'], MemberCluster, ...inBothScopes('Placement')),
    ...allow(['read', 'create', 'patch', 'status', 'delete'], ...inBothScopes('PolicySnapshot', 'Binding')),
    ...allow(['read', 'create', 'patch', 'delete'], ...inBothScopes('Snapshot'), ...overrideSnapshotKinds),
    ...allow(['read', 'patch'], ...overrideKinds),
    ...allow(['read', 'patch', 'delete'], Work),
    // A placement may select any kind, and a rolling update follows edits to it.
    { apiGroups: ['*'], resources: ['*'], verbs: ['list', 'watch'] },
  ],
  run: (runtime) => onceLoaded(runtime, async () => (await import('./section.ts')).placementSection(runtime)),
});
