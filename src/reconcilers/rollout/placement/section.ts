import { merge, type Observable } from 'rxjs';
import { localCollection, watchOnDemand, type Runtime } from '../../../streams/index.ts';
import { healthPipeline } from '../delivery/health.ts';
import { deliveryPipeline } from '../delivery/pipeline.ts';
import { watchHub } from '../model/hub.ts';
import { kindSets, type KindSet } from '../model/kinds.ts';
import { overrideKindSets } from '../model/override-kinds.ts';
import { snapshotSettings } from '../snapshots/settings.ts';
import { followPipeline, type SelectionState } from './follow.ts';
import { unlessKubeFleetRuns } from './kubefleet.ts';
import { leftoversPipeline } from './leftovers.ts';
import { overridePipeline } from './override-history.ts';
import { placementPipeline } from './pipeline.ts';
import type { Settings } from './settings.ts';

/** Every pipeline of the `placement` section, for both scopes. */
export function placementSection(runtime: Runtime<Settings>): Observable<unknown> {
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
}
