import { merge, type Observable } from 'rxjs';
import { allow, defineReconciler, localCollection, Secret, watchOnDemand } from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { healthPipeline } from '../delivery/health.ts';
import { deliveryPipeline } from '../delivery/pipeline.ts';
import { watchHub } from '../model/hub.ts';
import { inBothScopes, kindSets, rolloutCrds, type KindSet } from '../model/kinds.ts';
import { overrideKinds, overrideKindSets, overrideSnapshotKinds } from '../model/override-kinds.ts';
import { snapshotSettings } from '../snapshots/settings.ts';
import { followPipeline, type SelectionState } from './follow.ts';
import { unlessKubeFleetRuns } from './kubefleet.ts';
import { leftoversPipeline, Work } from './leftovers.ts';
import { overridePipeline } from './override-history.ts';
import { placementPipeline } from './pipeline.ts';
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
  run(runtime) {
    const { cluster } = runtime;
    const settings$ = snapshotSettings(runtime, 'stagedUpdate');
    const pipelinesFor = (kinds: KindSet): Observable<unknown>[] => {
      const hub = watchHub(cluster, kinds);
      const selections = localCollection<SelectionState>('Selection');
      const snapshots = watchOnDemand(cluster, kinds.Snapshot);
      return [
        followPipeline(hub, selections, settings$, runtime),
        placementPipeline({ ...hub, selections, snapshots }, runtime),
        deliveryPipeline(hub, runtime),
      ];
    };
    return unlessKubeFleetRuns(runtime, () =>
      merge(
        ...kindSets.flatMap(pipelinesFor),
        ...overrideKindSets.map((kinds) => overridePipeline(kinds, runtime)),
        healthPipeline(runtime),
        leftoversPipeline(runtime),
      ),
    );
  },
});
