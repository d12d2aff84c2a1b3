import { merge, type Observable } from 'rxjs';
import {
  defineIndex,
  generationChanged,
  gone,
  isDeleting,
  keyFor,
  keyOf,
  requeueAfter,
  setFinalizer,
  wake,
  withMetadata,
  type Cluster,
  type LiveReader,
  type Reader,
  type Reconcile,
  type Runtime,
} from '../../../streams/index.ts';
import { isFinished } from '../model/conditions.ts';
import { kindSets, type Binding, type Run } from '../model/kinds.ts';
import { IS_LATEST, isLatest } from '../model/labels.ts';
import type { Override, OverrideKindSet, OverrideSnapshot } from '../model/override-kinds.ts';
import { hashOf } from '../snapshots/format.ts';
import { isSnapshotOf, PARENT_OVERRIDE, parentKeyOf, type OverrideLists } from '../snapshots/overrides.ts';

const INDEX = 'kubernetes-fleet.io/override-index';
/** A KubeFleet hub adds this to overrides, and nothing else would remove it. */
const HUB_FINALIZER = 'kubernetes-fleet.io/override-cleanup';
const RECHECK_MS = 5000;

const byOverride = defineIndex<OverrideSnapshot>('override', (snapshot) => [parentKeyOf(snapshot)]);
const indexOf = ({ metadata }: OverrideSnapshot): number => Number(metadata.labels?.[INDEX]) || 0;

/** Keeps a snapshot of each version of an override for as long as it is the latest, or a binding or a run names it. */
export function overridePipeline(
  kinds: OverrideKindSet,
  { cluster, reconcile }: Runtime<unknown>,
): Observable<unknown> {
  return merge(
    cluster.watch(kinds.Override, { optional: true }).changes$.pipe(generationChanged(), wake()),
    cluster.watch(kinds.OverrideSnapshot, { optional: true }).changes$.pipe(wake(byOverride)),
  ).pipe(reconcile(snapshotOverride(cluster, kinds), { name: kinds.Override.plural }));
}

function snapshotOverride(cluster: Cluster, kinds: OverrideKindSet): Reconcile {
  return async (key, { read, live, write }) => {
    const stored = (await read.untracked(cluster.watch(kinds.Override, { optional: true }))).get(key);
    if (stored && isDeleting(stored)) await setFinalizer(write, kinds.Override, stored, HUB_FINALIZER, false);
    const override = stored && !isDeleting(stored) ? stored : undefined;
    const view = await read.untracked(cluster.watch(kinds.OverrideSnapshot, { optional: true }));
    const [newest] = view.lookup(byOverride, key).toSorted((a, b) => indexOf(b) - indexOf(a));
    const current = override && newest && isSnapshotOf(newest, override) ? newest : undefined;

    const outdated = view.lookup(byOverride, key).filter((each) => each !== current);
    const mark = (snapshot: OverrideSnapshot, latest: boolean): Promise<unknown> =>
      write.update(
        kinds.OverrideSnapshot,
        snapshot,
        withMetadata(snapshot, { labels: { [IS_LATEST]: `${latest}` } }),
      );
    for (const snapshot of outdated.filter(isLatest)) await mark(snapshot, false);
    if (current) await mark(current, true);
    else if (override)
      await write.create(kinds.OverrideSnapshot, snapshotOf(override, newest ? indexOf(newest) + 1 : 0));

    if (outdated.length === 0) return override ? undefined : gone();
    const unused: OverrideSnapshot[] = [];
    for (const snapshot of outdated) if (!(await isInUse(cluster, read, snapshot))) unused.push(snapshot);
    if (unused.length === 0) return;
    // The caches may not show a new user yet.
    const used = await namesInUse(live);
    for (const snapshot of unused.filter((each) => !used.has(keyOf(each))))
      await write.delete(kinds.OverrideSnapshot, snapshot, { unconditional: true });
    if (unused.some((each) => used.has(keyOf(each)))) return requeueAfter(RECHECK_MS);
  };
}

function snapshotOf({ metadata: { name, namespace }, spec }: Override, index: number): OverrideSnapshot {
  const labels = { [PARENT_OVERRIDE]: name, [INDEX]: String(index), [IS_LATEST]: 'true' };
  return {
    metadata: { name: `${name}-${index}`, namespace, labels },
    spec: { overrideSpec: spec, overrideHash: btoa(hashOf(spec)) },
  };
}

function namesIn({
  clusterResourceOverrideSnapshots = [],
  resourceOverrideSnapshots = [],
}: OverrideLists): string[] {
  return [...clusterResourceOverrideSnapshots, ...resourceOverrideSnapshots.map(keyFor)];
}

const bindingsUsing = defineIndex<Binding>('override snapshot', ({ spec }) => namesIn(spec));
const runsUsing = defineIndex<Run>('override snapshot', (run) => {
  const stages = isFinished(run) ? [] : (run.status?.stagesStatus ?? []);
  return [...new Set(stages.flatMap(({ clusters }) => clusters.flatMap(namesIn)))];
});

/** The reads are tracked, so the override wakes when a binding or a run stops using the snapshot. */
async function isInUse(cluster: Cluster, read: Reader, snapshot: OverrideSnapshot): Promise<boolean> {
  for (const { Run, Binding } of kindSets) {
    if ((await read.list(cluster.watch(Binding), bindingsUsing, keyOf(snapshot), keyOf)).length > 0)
      return true;
    if ((await read.list(cluster.watch(Run), runsUsing, keyOf(snapshot), keyOf)).length > 0) return true;
  }
  return false;
}

async function namesInUse(live: LiveReader): Promise<Set<string>> {
  const names: (readonly string[])[] = [];
  for (const { Run, Binding } of kindSets) {
    // List runs first: if one finishes between the two lists, its bindings show the snapshot.
    for (const run of await live.list(Run)) names.push(runsUsing(run));
    for (const binding of await live.list(Binding)) names.push(bindingsUsing(binding));
  }
  return new Set(names.flat());
}
