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
  type Reconcile,
  type Runtime,
} from '../../../streams/index.ts';
import { isFinished } from '../model/conditions.ts';
import { kindSets } from '../model/kinds.ts';
import { IS_LATEST, isLatest } from '../model/labels.ts';
import type { Override, OverrideKindSet, OverrideSnapshot } from '../model/override-kinds.ts';
import { hashOf } from '../snapshots/format.ts';
import { isSnapshotOf, PARENT_OVERRIDE, parentKeyOf, type OverrideLists } from '../snapshots/overrides.ts';

const INDEX = 'kubernetes-fleet.io/override-index';
/** A KubeFleet hub adds this to overrides, and nothing else would remove it. */
const HUB_FINALIZER = 'kubernetes-fleet.io/override-cleanup';
const EXPIRE_EVERY_MS = 300_000;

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
    const used = await namesInUse(live);
    for (const snapshot of outdated.filter((each) => !used.has(keyOf(each))))
      await write.delete(kinds.OverrideSnapshot, snapshot, { unconditional: true });
    return requeueAfter(EXPIRE_EVERY_MS);
  };
}

function snapshotOf({ metadata: { name, namespace }, spec }: Override, index: number): OverrideSnapshot {
  const labels = { [PARENT_OVERRIDE]: name, [INDEX]: String(index), [IS_LATEST]: 'true' };
  return {
    metadata: { name: `${name}-${index}`, namespace, labels },
    spec: { overrideSpec: spec, overrideHash: btoa(hashOf(spec)) },
  };
}

async function namesInUse(live: LiveReader): Promise<Set<string>> {
  const users: OverrideLists[] = [];
  for (const { Run, Binding } of kindSets) {
    // List runs first: if one finishes between the two lists, its bindings show the snapshot.
    const stages = (await live.list(Run))
      .filter((run) => !isFinished(run))
      .flatMap(({ status }) => status?.stagesStatus ?? []);
    users.push(
      ...stages.flatMap(({ clusters }) => clusters),
      ...(await live.list(Binding)).map(({ spec }) => spec),
    );
  }
  return new Set(
    users.flatMap((each) => [
      ...(each.clusterResourceOverrideSnapshots ?? []),
      ...(each.resourceOverrideSnapshots ?? []).map(keyFor),
    ]),
  );
}
