import { merge } from 'rxjs';
import { allow, CustomResourceDefinition, defineReconciler, Secret } from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { deliveryPipeline } from '../delivery/pipeline.ts';
import { watchHub } from '../model/hub.ts';
import { inBothScopes, kindSets, rolloutCrds } from '../model/kinds.ts';
import { overrideKinds } from '../snapshots/overrides.ts';
import { unlessKubeFleetRuns } from './kubefleet.ts';
import { placementPipeline } from './pipeline.ts';
import { settingsSchema } from './settings.ts';

export const placement = defineReconciler({
  section: 'placement',
  summary:
    'Schedules placements and delivers their snapshots to member clusters, in place of a KubeFleet hub.',
  settings: settingsSchema,
  crds: rolloutCrds,
  rules: [
    ...allow(['read'], MemberCluster, Secret, CustomResourceDefinition, ...overrideKinds),
    ...allow(['read', 'patch', 'status'], ...inBothScopes('Placement')),
    ...allow(['read', 'create', 'patch', 'status', 'delete'], ...inBothScopes('PolicySnapshot', 'Binding')),
    ...allow(['read', 'delete'], ...inBothScopes('Snapshot')),
  ],
  run(runtime) {
    const hubs = kindSets.map((kinds) => watchHub(runtime.cluster, kinds));
    return unlessKubeFleetRuns(runtime, () =>
      merge(...hubs.flatMap((hub) => [placementPipeline(hub, runtime), deliveryPipeline(hub, runtime)])),
    );
  },
});
