import { isDeleting, keyFor, type Collection, type Context } from '../../streams/index.ts';
import { deletionShownBy, type Deletion } from './deletions.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { byOutput, outputKey, type Output, type OutputName } from './output.ts';
import { isResource } from './plan.ts';
import { recordOf, type ManagedKeys } from './record.ts';

export interface Resources {
  /** Also those that the selectors leave out. */
  readonly all: Collection<AzureKeyVaultSecret>;
  readonly selected: Collection<AzureKeyVaultSecret>;
  /** By uid. */
  readonly deletions: Collection<Deletion>;
}

/** Resources that an output's record names, and that are no longer its sources. `PlanInput` explains the sets. */
export interface FormerSources {
  readonly paused: Set<string>;
  readonly orphaned: Set<string>;
  readonly replaced: Set<string>;
  /** Those among `orphaned` and `replaced` of which nothing shows how they were deleted. */
  readonly unexplained: ManagedKeys[];
  /** Those that no longer ask for an output of this kind. */
  readonly withoutOutput: AzureKeyVaultSecret[];
}

/**
 * A resource that is missing from the cache may only have left the scope, so it is read from the server.
 * Returns undefined if the caches are behind.
 */
export async function readFormerSources(
  current: Output | undefined,
  { field, namespace, name: outputName }: OutputName,
  sourceUids: ReadonlyMap<string, string | undefined>,
  { all, selected, deletions }: Resources,
  { read, live }: Context,
): Promise<FormerSources | undefined> {
  const former: FormerSources = {
    paused: new Set(),
    orphaned: new Set(),
    replaced: new Set(),
    unexplained: [],
    withoutOutput: [],
  };
  const record = recordOf(current);
  const owners = new Set(current?.metadata.ownerReferences?.filter(isResource).map(({ uid }) => uid));

  for (const managed of record?.shares ?? []) {
    const { name, uid } = managed;
    const keepUnlessCascaded = async (names: Set<string>, resource?: AzureKeyVaultSecret): Promise<void> => {
      // The garbage collector removes an orphan's owner reference before it lets the owner go.
      const keptReference = owners.has(uid) ? 'cascade' : undefined;
      const deletion = deletionShownBy(resource) ?? (await read.get(deletions, uid)) ?? keptReference;
      if (deletion !== 'cascade') names.add(name);
      if (!deletion) former.unexplained.push(managed);
    };
    if (sourceUids.has(name) && sourceUids.get(name) !== uid) {
      await keepUnlessCascaded(former.replaced);
      continue;
    }
    // The garbage collector removes the reference to a deleted resource. The cache may not show the deletion yet.
    const lostReference = record?.owned === true && !owners.has(uid);
    if (sourceUids.has(name) && !lostReference) continue;
    const key = keyFor({ namespace, name });
    const cached = await read.get(all, key);
    const isSelected = (await read.get(selected, key)) !== undefined;
    const resource = await live.get(AzureKeyVaultSecret, { namespace, name });
    const exists = resource !== undefined && !isDeleting(resource);
    const namesOutput = exists && byOutput(resource).includes(outputKey(field, namespace, outputName));

    if (sourceUids.has(name) !== (namesOutput && isSelected) || (exists && !cached)) return undefined;
    if (!exists) {
      // The watch has yet to show the deletion, and with it how it was asked for.
      if (cached && !isDeleting(cached)) return undefined;
      await keepUnlessCascaded(former.orphaned, resource);
    } else if (!isSelected) former.paused.add(name);
    else if (!resource.spec.output?.[field]?.name) former.withoutOutput.push(resource);
    // After a rename, the old output stays until the new one has been written.
    else if (!namesOutput && resource.status?.[`${field}Name`] !== resource.spec.output[field].name.trim())
      former.paused.add(name);
  }
  return former;
}
