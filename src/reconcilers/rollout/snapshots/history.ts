import {
  InputError,
  withMetadata,
  type KubeObject,
  type LiveReader,
  type Writer,
} from '../../../streams/index.ts';
import { isFinished } from '../model/conditions.ts';
import type { KindSet, Placement, Run } from '../model/kinds.ts';
import { childrenOf, IS_LATEST, isLatest, PARENT, RESOURCE_INDEX } from '../model/labels.ts';
import { historyLimit, isRolling } from '../model/policy.ts';
import {
  holds,
  indexFromName,
  indexOf,
  isMaster,
  manifestsIn,
  mastersIn,
  partNames,
  snapshotOf,
} from './format.ts';
import type { Manifest } from './manifest.ts';
import { selectResources, type SelectionSource } from './select.ts';
import { checkHubKinds, HUB_KINDS } from './takeover.ts';

export interface SnapshotContent {
  readonly index: string;
  readonly manifests: readonly Manifest[];
  /** Known only when the snapshot is taken. */
  readonly leftOut?: string;
}

/** The snapshot with this index, as a user typed it. A missing or incomplete one is an `InputError`. */
export async function findSnapshot(
  live: LiveReader,
  kinds: KindSet,
  { metadata: { name, namespace } }: Placement,
  input: string,
): Promise<SnapshotContent> {
  const [, index] = /^0*(\d{1,18})$/.exec(input) ?? [];
  if (index === undefined) {
    const meant = indexFromName(input) ?? '0';
    throw new InputError(
      `resourceSnapshotIndex must be a number such as "${meant}", and is "${input.slice(0, 100)}"`,
    );
  }
  const selector = { matchLabels: { [PARENT]: name, [RESOURCE_INDEX]: index } };
  const parts = await live.list(kinds.Snapshot, { namespace, selector });
  const master = parts.find(isMaster);
  if (!master) throw new InputError(`the placement ${name} has no resource snapshot with index ${index}`);
  for (const part of partNames(master)) {
    if (!parts.some(({ metadata }) => metadata.name === part))
      throw new InputError(`the resource snapshot with index ${index} lacks its part ${part}`);
  }
  return { index, manifests: manifestsIn(parts) };
}

/**
 * Snapshots what the placement selects now, unless the newest snapshot holds just that. Creating the master claims
 * the index, so two runs cannot mix their parts, and a later call completes what an interrupted one began.
 */
export async function takeSnapshot(
  source: SelectionSource,
  write: Writer,
  kinds: KindSet,
  placement: Placement,
): Promise<SnapshotContent> {
  const { live } = source;
  const { manifests, leftOut } = await selectResources(source, placement);
  const query = { ...childrenOf(placement.metadata), metadataOnly: true };
  const existing = await live.list(kinds.Snapshot, query);
  const masters = mastersIn(existing);
  const [newest] = masters;
  const section = isRolling(placement) ? 'placement' : 'stagedUpdate';
  const annotations = { [HUB_KINDS]: await checkHubKinds(source, kinds, newest, manifests, section) };
  const isUnchanged = newest !== undefined && holds(newest, manifests);
  const index = newest ? String(Number(indexOf(newest)) + (isUnchanged ? 0 : 1)) : '0';

  for (const master of masters) {
    const latest = indexOf(master) === index;
    if (isLatest(master) !== latest)
      await write.update(
        kinds.Snapshot,
        master,
        withMetadata(master, { labels: { [IS_LATEST]: `${latest}` } }),
      );
  }
  const names = new Set(existing.map(({ metadata }) => metadata.name));
  for (const part of snapshotOf(kinds, placement, index, manifests, annotations))
    if (!names.has(part.metadata.name)) await write.create(kinds.Snapshot, part);

  const expired = existing.filter((each) => Number(indexOf(each)) <= Number(index) - historyLimit(placement));
  for (const part of await withoutUsed(live, kinds, placement, expired))
    await write.delete(kinds.Snapshot, part, { unconditional: true });
  return { index, manifests, leftOut };
}

/** Leaves out the snapshots that a binding or an unfinished run refers to. */
async function withoutUsed(
  live: LiveReader,
  kinds: KindSet,
  { metadata }: Placement,
  snapshots: KubeObject[],
): Promise<KubeObject[]> {
  if (snapshots.length === 0) return [];
  // List runs first: if one finishes between the two lists, its bindings show the snapshot.
  const runs = await live.list(kinds.Run, { namespace: metadata.namespace });
  const bindings = await live.list(kinds.Binding, childrenOf(metadata));
  const used = new Set([
    ...runs.filter((run) => run.spec.placementName === metadata.name && !isFinished(run)).map(indexUsedBy),
    ...bindings.map(({ spec }) => Number(indexFromName(spec.resourceSnapshotName))),
  ]);
  return snapshots.filter((snapshot) => !used.has(Number(indexOf(snapshot))));
}

function indexUsedBy({ spec, status }: Run): number {
  return Number.parseInt(status?.resourceSnapshotIndexUsed ?? spec.resourceSnapshotIndex ?? '');
}
