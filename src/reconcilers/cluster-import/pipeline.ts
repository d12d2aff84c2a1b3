import { combineLatest, filter, ignoreElements, map, merge, switchMap, take, type Observable } from 'rxjs';
import {
  changed,
  distinctMap,
  eachObject,
  hasFinalizer,
  wake,
  type Collection,
  type Index,
  type KubeObject,
  type Runtime,
  type Trigger,
} from '../../streams/index.ts';
import { usesFleet } from './effective-settings.ts';
import { syncClass, syncGroup } from './effects/classes.ts';
import { syncCluster } from './effects/cluster.ts';
import { syncConfig } from './effects/config.ts';
import { watchInputs, type Inputs } from './inputs.ts';
import { ADDON_CONFIG_NAME } from './kinds.ts';
import { byImportedFrom } from './member-cluster-plan.ts';
import { byCapiCluster, FINALIZER, withoutVersion } from './plan.ts';
import type { Settings } from './settings.ts';

/** No watch shows that a failed write would now succeed, so retries must stay frequent. */
const backoff = { initialMs: 50, maxMs: 30_000 };

export function clusterImportPipeline(runtime: Runtime<Settings>): Observable<unknown> {
  const { reconcile, report } = runtime;
  const inputs = watchInputs(runtime);
  const { effective$, selected, classes, groups } = inputs;

  return merge(
    merge(clusterTriggers(inputs), leftBehindTriggers(inputs)).pipe(
      reconcile(syncCluster(inputs), { inputs: [selected], backoff }),
    ),
    classes.changes$.pipe(
      changed(withoutVersion),
      wake(),
      reconcile(eachObject(classes, syncClass(inputs)), { name: 'classes', inputs: [classes], backoff }),
    ),
    // Groups are watched only while Fleet is a target, because its CRDs may be missing otherwise.
    effective$.pipe(
      distinctMap(({ options }) => usesFleet(options)),
      switchMap((on) => (on ? groups.changes$.pipe(changed(labelsAndFinalizers), wake()) : [])),
      reconcile(syncGroup(inputs), { name: 'groups', backoff }),
    ),
    effective$.pipe(
      take(1),
      map((): Trigger => ({ key: ADDON_CONFIG_NAME, causes: ['the section started'] })),
      reconcile(syncConfig(inputs), { name: 'config', backoff }),
    ),
    keepTargetsWatched(inputs),
    report(effective$.pipe(map(({ notices }) => notices))),
  );
}

/** A cluster wakes when it joins or leaves the selection, or changes while it is selected or has our finalizer. */
export function clusterTriggers({
  selected,
  clusters,
}: Pick<Inputs, 'selected' | 'clusters'>): Observable<Trigger> {
  const unselected$ = selected.view$.pipe(
    switchMap((view) =>
      clusters.changes$.pipe(
        filter(({ key, after }) => !!after && hasFinalizer(after, FINALIZER) && !view.get(key)),
      ),
    ),
  );
  return merge(selected.changes$, unselected$).pipe(changed(withoutVersion), wake());
}

/** An unselected cluster that has lost the finalizer, or never had it, can be found only by what was made of it. */
function leftBehindTriggers(inputs: Inputs): Observable<Trigger> {
  const { effective$, selected, clusters, fleetClusters, members } = inputs;
  // A new cluster with a deleted one's name has the same kubeconfig Secret, so it would get what that one got.
  const namesakesIn = <T>(imported: Collection<T>, index: Index<T>): Observable<Trigger> =>
    imported.view$.pipe(
      switchMap((view) =>
        clusters.changes$.pipe(filter(({ key, before }) => !before && view.lookup(index, key).length > 0)),
      ),
      wake(),
    );
  const found$ = {
    RancherFleet: merge(
      fleetClusters.changes$.pipe(
        // Someone who paused it before its cluster left may resume it without knowing.
        filter(({ before, after }) => !before || (!!before.spec?.paused && !after?.spec?.paused)),
        wake(byCapiCluster),
      ),
      namesakesIn(fleetClusters, byCapiCluster),
    ),
    MemberCluster: merge(
      members.changes$.pipe(
        filter(({ before }) => !before),
        wake(byImportedFrom),
      ),
      namesakesIn(members, byImportedFrom),
    ),
  };
  return combineLatest([activeTargets(effective$), selected.view$]).pipe(
    switchMap(([targets, view]) =>
      merge(...targets.map((target) => found$[target])).pipe(
        filter(({ key }) => key !== '' && !view.get(key)),
      ),
    ),
  );
}

function activeTargets(effective$: Inputs['effective$']): Observable<Settings['targets']> {
  return effective$.pipe(distinctMap(({ options }) => (options.cluster ? options.targets : [])));
}

/** Standbys then take over with full caches, and status names a missing CRD before any cluster needs it. */
function keepTargetsWatched({ effective$, fleetClusters, mappings, members }: Inputs): Observable<never> {
  return activeTargets(effective$).pipe(
    switchMap((targets) =>
      merge(
        ...targets.flatMap((target) =>
          target === 'RancherFleet' ? [fleetClusters.state$, mappings.state$] : members.state$,
        ),
      ),
    ),
    ignoreElements(),
  );
}

function labelsAndFinalizers({ metadata: { labels, finalizers } }: KubeObject): unknown {
  return { labels, finalizers };
}
