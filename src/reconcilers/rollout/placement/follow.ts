import { merge, of, type Observable } from 'rxjs';
import {
  asError,
  byNamespace,
  CustomResourceDefinition,
  debouncePerKey,
  defineIndex,
  generationChanged,
  gone,
  InputError,
  isDeleting,
  keyFor,
  keyOf,
  TrackedReads,
  wake,
  type KubeObject,
  type LocalCollection,
  type Reconcile,
  type Runtime,
  type ServedKind,
} from '../../../streams/index.ts';
import type { Hub } from '../model/hub.ts';
import type { Binding } from '../model/kinds.ts';
import { byPlacement } from '../model/labels.ts';
import { historyLimit, isRolling } from '../model/policy.ts';
import { mastersIn } from '../snapshots/format.ts';
import { takeSnapshot } from '../snapshots/history.ts';
import { resourceIdentifierOf } from '../snapshots/manifest.ts';
import type { SnapshotSettings } from '../snapshots/settings.ts';
import { UndecidedKindsError } from '../snapshots/takeover.ts';
import { validatePlacement } from './validate.ts';

/** One `kubectl apply` of many objects should be one version. */
const EDIT_DEBOUNCE = { quietMs: 1000, maxWaitMs: 15_000 };
const MAX_LISTED = 1000;

const bySnapshot = defineIndex<Binding>('snapshot', ({ metadata: { namespace }, spec }) => [
  keyFor({ namespace, name: spec.resourceSnapshotName }),
]);

/** What the last attempt to snapshot a placement found, and for which spec. */
export interface SelectionState {
  readonly uid?: string;
  readonly generation?: number;
  readonly resources?: readonly object[];
  readonly leftOut?: string;
  readonly problem?: string;
  readonly isInvalid?: boolean;
}

/** Snapshots a RollingUpdate placement whenever its spec, or an object that it may select, has changed. */
export function followPipeline(
  hub: Hub,
  selections: LocalCollection<SelectionState>,
  settings$: Observable<SnapshotSettings>,
  { reconcile }: Runtime<unknown>,
): Observable<unknown> {
  const { kinds, placements } = hub;
  const reads = new TrackedReads();
  return merge(placements.changes$.pipe(generationChanged(), wake()), reads.stale$).pipe(
    debouncePerKey(of(EDIT_DEBOUNCE)),
    reconcile(snapshotPlacement(hub, selections, settings$), {
      name: kinds.Snapshot.plural,
      reads,
      inputs: [placements],
    }),
  );
}

function snapshotPlacement(
  { cluster, kinds, placements, bindings }: Hub,
  selections: LocalCollection<SelectionState>,
  settings$: Observable<SnapshotSettings>,
): Reconcile {
  return async (key, { read, live, write, signal }) => {
    const placement = read.input(placements).get(key);
    if (!placement || isDeleting(placement) || !isRolling(placement) || validatePlacement(placement)) {
      selections.edit([[key, undefined]]);
      return gone();
    }
    // Watches of metadata only say when to look. The lists that follow them are live.
    const beforeList = async (kind: ServedKind, namespace: string | undefined): Promise<void> => {
      if (!kind.verbs.includes('watch')) return;
      const objects = cluster.watch<KubeObject>(kind, { metadataOnly: true });
      await (namespace ? read.list(objects, byNamespace, namespace, editOf) : read.all(objects, editOf));
    };
    const { uid, generation } = placement.metadata;
    try {
      await read.all(cluster.watch(CustomResourceDefinition, { metadataOnly: true }), versionOf);
      const snapshots = cluster.watch(kinds.Snapshot, { metadataOnly: true });
      await read.list(snapshots, byPlacement, key, uidOf);
      // A snapshot beyond the history limit stays while a binding uses it, so wake when one moves on.
      const masters = mastersIn((await read.untracked(snapshots)).lookup(byPlacement, key));
      for (const expired of masters.slice(historyLimit(placement)))
        await read.list(bindings, bySnapshot, keyOf(expired), uidOf);
      const source = { cluster, live, signal, beforeList, settings: await read.value(settings$) };
      const { manifests, leftOut } = await takeSnapshot(source, write, kinds, placement);
      selections.edit([
        [
          key,
          { uid, generation, leftOut, resources: manifests.slice(0, MAX_LISTED).map(resourceIdentifierOf) },
        ],
      ]);
    } catch (thrown) {
      signal.throwIfAborted();
      const error = asError(thrown);
      const isInvalid = error instanceof InputError && !(error instanceof UndecidedKindsError);
      selections.edit([[key, { uid, generation, problem: error.message, isInvalid }]]);
      throw error;
    }
  };
}

/** Where a kind counts generations, a change of status is no edit. */
function editOf({ metadata }: KubeObject): unknown {
  const { uid, generation, resourceVersion, labels, annotations, finalizers } = metadata;
  return [uid, generation || resourceVersion, labels, annotations, finalizers];
}

const versionOf = ({ metadata }: KubeObject): unknown => metadata.resourceVersion;
const uidOf = ({ metadata }: KubeObject): unknown => metadata.uid;
