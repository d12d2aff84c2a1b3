import { InputError, type KubeObject } from '../../../streams/index.ts';
import type { KindSet } from '../model/kinds.ts';
import { managersOf } from '../model/ownership.ts';
import { listRaw } from '../model/raw.ts';
import { listNames } from '../model/text.ts';
import { indexOf, manifestsIn } from './format.ts';
import { PARENT, RESOURCE_INDEX } from '../model/labels.ts';
import { groupKindOf, type Manifest } from './manifest.ts';
import type { SelectionSource } from './select.ts';

// A KubeFleet hub may have been told to skip kinds, and nothing on the cluster says which.

/** On Weir's snapshots: the kinds in KubeFleet's last one while they limit what is placed, and otherwise `*`. */
export const HUB_KINDS = 'kube-weir.dev/kubefleet-kinds';
const ANY = '*';

/** A snapshot that waits for a setting. It is not retried, as an edit of the settings wakes it. */
export class UndecidedKindsError extends InputError {}

/** The value of `HUB_KINDS` for the next snapshot. Throws if that would add a kind which no setting has decided. */
export async function checkHubKinds(
  source: SelectionSource,
  kinds: KindSet,
  newest: KubeObject | undefined,
  manifests: readonly Manifest[],
  section: string,
): Promise<string> {
  const { skippedPropagatingAPIs, allowedPropagatingAPIs } = source.settings;
  if (!newest || skippedPropagatingAPIs || allowedPropagatingAPIs) return ANY;
  const known = newest.metadata.annotations?.[HUB_KINDS] ?? (await kindsIn(source, kinds, newest));
  if (known === ANY) return ANY;
  const added = new Set(manifests.map(groupKindOf)).difference(new Set(known.split(',')));
  if (added.size === 0) return known;
  throw new UndecidedKindsError(
    `KubeFleet's last snapshot had no ${listNames([...added])}, which its hub may have been told to skip: set ${section}.skippedPropagatingAPIs or allowedPropagatingAPIs in the WeirConfig as the hub had them, or skippedPropagatingAPIs: [] to place every kind`,
  );
}

async function kindsIn(
  { cluster, live, signal }: SelectionSource,
  { Snapshot }: KindSet,
  master: KubeObject,
): Promise<string> {
  const { name, namespace, labels } = master.metadata;
  const [stored] = await listRaw(cluster, signal, { kind: Snapshot, namespace, name, metadataOnly: true });
  // Weir's first release did not annotate its snapshots.
  if (stored && managersOf(stored, 'spec').some(({ manager }) => manager === 'weir')) return ANY;
  const matchLabels = { [PARENT]: labels?.[PARENT] ?? '', [RESOURCE_INDEX]: indexOf(master) };
  const parts = await live.list(Snapshot, { namespace, selector: { matchLabels } });
  return [...new Set(manifestsIn(parts).map(groupKindOf))].join();
}
