import { isDeleting, keyFor, type Collection, type Context, type KubeObject } from '../../streams/index.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { outputKey, outputsOf, type Output, type OutputName } from './output.ts';
import { isResource } from './plan.ts';
import { recordOf } from './record.ts';

export interface Resources {
  /** Whatever their labels. */
  readonly all: Collection<AzureKeyVaultSecret>;
  readonly selected: Collection<AzureKeyVaultSecret>;
  /** The uids of those that were seen being deleted with orphaning. */
  readonly orphans: ReadonlySet<string | undefined>;
}

export interface Departures {
  readonly paused: Set<string>;
  readonly orphaned: Set<string>;
  /** Those that no longer ask for an output of this kind. */
  readonly dropped: AzureKeyVaultSecret[];
}

export function isOrphaning(resource: KubeObject): boolean {
  return isDeleting(resource) && resource.metadata.finalizers?.includes('orphan') === true;
}

/**
 * What became of the resources that an output's record names. One that a cache has lost may only have left the
 * scope, so it is read live. Undefined: the caches are behind, and will wake the output when they catch up.
 */
export async function departuresFrom(
  current: Output | undefined,
  { slot, namespace, name }: OutputName,
  present: ReadonlySet<string>,
  { all, selected, orphans }: Resources,
  context: Context,
): Promise<Departures | undefined> {
  const departures: Departures = { paused: new Set(), orphaned: new Set(), dropped: [] };
  const record = recordOf(current);
  const owners = new Set(current?.metadata.ownerReferences?.filter(isResource).map(({ uid }) => uid));

  for (const share of record?.shares ?? []) {
    // The garbage collector takes the reference off to orphan the output, maybe before the cache shows why.
    const isDisowned = record?.owned === true && !owners.has(share.uid);
    if (present.has(share.name) && !isDisowned) continue;
    const key = keyFor({ namespace, name: share.name });
    await context.read.get(all, key);
    const isSelected = (await context.read.get(selected, key)) !== undefined;
    const live = await context.live.get(AzureKeyVaultSecret, { namespace, name: share.name });
    const isAlive = live !== undefined && !isDeleting(live);
    const staysHere = isAlive && outputsOf(live).includes(outputKey(slot, namespace, name));

    if (present.has(share.name) !== (staysHere && isSelected)) return undefined;
    if (!isAlive) {
      // Had its last owner been deleted in any other way, the output would have gone with it.
      const isLeftBehind = isDisowned && !current?.metadata.ownerReferences?.length;
      if (isLeftBehind || orphans.has(share.uid) || (live && isOrphaning(live)))
        departures.orphaned.add(share.name);
    } else if (!isSelected) departures.paused.add(share.name);
    else if (!live.spec.output?.[slot]?.name) departures.dropped.push(live);
    // A new name that cannot be written must not cost the last good output.
    else if (!staysHere && live.status?.[`${slot}Name`] !== live.spec.output[slot].name.trim())
      departures.paused.add(share.name);
  }
  return departures;
}
