import { isDeleting, keyFor, type Collection, type Context } from '../../streams/index.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { isOrphaning } from './orphans.ts';
import { byOutput, outputKey, type Output, type OutputName } from './output.ts';
import { isResource } from './plan.ts';
import { recordOf } from './record.ts';

export interface Resources {
  /** Also those that the selectors leave out. */
  readonly all: Collection<AzureKeyVaultSecret>;
  readonly selected: Collection<AzureKeyVaultSecret>;
  /** By uid: those that were deleted with orphaning. */
  readonly orphans: Collection<true>;
}

/** Resources that an output's record names, and that are no longer its sources. `PlanInput` explains the sets. */
export interface FormerSources {
  readonly paused: Set<string>;
  readonly orphaned: Set<string>;
  /** Those that no longer ask for an output of this kind. */
  readonly withoutOutput: AzureKeyVaultSecret[];
}

/**
 * A resource that is missing from the cache may only have left the scope, so it is read from the server.
 * Returns undefined if the caches are behind. They wake the output when they catch up.
 */
export async function readFormerSources(
  current: Output | undefined,
  { field, namespace, name: outputName }: OutputName,
  sourceNames: ReadonlySet<string>,
  { all, selected, orphans }: Resources,
  { read, live }: Context,
): Promise<FormerSources | undefined> {
  const former: FormerSources = { paused: new Set(), orphaned: new Set(), withoutOutput: [] };
  const record = recordOf(current);
  const owners = new Set(current?.metadata.ownerReferences?.filter(isResource).map(({ uid }) => uid));

  for (const { name, uid } of record?.shares ?? []) {
    // To orphan an output, the garbage collector removes the owner reference. The cache may not show why yet.
    const lostReference = record?.owned === true && !owners.has(uid);
    if (sourceNames.has(name) && !lostReference) continue;
    const key = keyFor({ namespace, name });
    // Read only so that the deletion of an unselected resource wakes the output.
    await read.get(all, key);
    const isSelected = (await read.get(selected, key)) !== undefined;
    const resource = await live.get(AzureKeyVaultSecret, { namespace, name });
    const exists = resource !== undefined && !isDeleting(resource);
    const namesOutput = exists && byOutput(resource).includes(outputKey(field, namespace, outputName));

    if (sourceNames.has(name) !== (namesOutput && isSelected)) return undefined;
    if (!exists) {
      // Had its last owner been deleted in any other way, the output would have gone with it.
      const outlivedOwners = lostReference && !current?.metadata.ownerReferences?.length;
      if (outlivedOwners || isOrphaning(resource) || (await read.get(orphans, uid)))
        former.orphaned.add(name);
    } else if (!isSelected) former.paused.add(name);
    else if (!resource.spec.output?.[field]?.name) former.withoutOutput.push(resource);
    // After a rename, the old output stays until the new one has been written.
    else if (!namesOutput && resource.status?.[`${field}Name`] !== resource.spec.output[field].name.trim())
      former.paused.add(name);
  }
  return former;
}
