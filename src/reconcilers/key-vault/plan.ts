import {
  isOwnedBy,
  keyFor,
  Namespace,
  ownerReference,
  sameData,
  splitApiVersion,
  type InputError,
  type KubeObject,
  type OwnerReference,
} from '../../streams/index.ts';
import { ALLOW_OVERWRITE, findConflicts, type OutputState } from './conflicts.ts';
import { copyMetadata, type Contributor } from './copy-metadata.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { dataOf, KINDS, withData, type OutputData, type Output, type OutputName } from './output.ts';
import { addedKeys, RECORD_ANNOTATION, recordOf, type OutputRecord, type ManagedKeys } from './record.ts';
import { blanksFor } from './secret-types.ts';
import type { Source } from './source.ts';

export interface PlanInput {
  readonly name: OutputName;
  readonly current?: Output;
  readonly sources: readonly Source[];
  /** By name: recorded resources that are out of scope, or still moving to another output. Their keys stay. */
  readonly paused?: ReadonlySet<string>;
  /** By name: recorded resources that were deleted with orphaning, or may have been. Their keys stay, and are no longer ours. */
  readonly orphaned?: ReadonlySet<string>;
  /** By name: sources that took the name of such a resource. They keep its keys up to date, and never remove them. */
  readonly replaced?: ReadonlySet<string>;
  /** The output's Namespace, unless that is gone. */
  readonly namespace?: KubeObject;
}

export interface SourceResult {
  /** Why the source's content is not written. */
  readonly error?: InputError;
  /** `rotated` is an update to another version of the vault object. */
  readonly change?: 'created' | 'rotated' | 'updated';
  readonly hash?: string;
}

export interface Plan {
  /** Absent: there should be no such output. */
  readonly next?: Output;
  /** By the name of each source. */
  readonly results: ReadonlyMap<string, SourceResult>;
}

export function planOutput(input: PlanInput): Plan {
  const { name, current, paused, orphaned, replaced } = input;
  const sources = input.sources.toSorted(oldestFirst);
  const record = recordOf(current);
  const recorded = new Map(
    record?.shares.map((managed) => [
      managed.name,
      replaced?.has(managed.name) ? { ...managed, adopted: managed.keys } : managed,
    ]),
  );
  const pausedKeys = [...recorded.values()].filter((managed) => paused?.has(managed.name));
  const prunable = [...recorded.values()].filter((managed) => !orphaned?.has(managed.name));
  const isTakeover = !record && sources.some(({ resource }) => current && isOwnedBy(current, resource));
  const type = current ? (current.type ?? 'Opaque') : typeFor(sources);

  const [existing, blanks] = [dataOf(name.field, current), blanksFor(type)];
  const added = new Set(prunable.flatMap(addedKeys));
  const inherited = inheritedUids(current, record);
  const output: OutputState = {
    title: `${KINDS[name.field].kind} ${name.name}`,
    type,
    isKnown: !current || !!record || isTakeover,
    data: existing,
    allowed: current?.metadata.annotations?.[ALLOW_OVERWRITE],
    recorded,
    paused: pausedKeys,
    isForeign: (key, { resource }) =>
      existing.has(key) &&
      existing.get(key) !== blanks.get(key) &&
      !added.has(key) &&
      !inherited.has(resource.metadata.uid ?? ''),
  };
  const conflicts = findConflicts(output, sources);
  const sourcePlans = sources.map((source) =>
    planSource(source, output, !!current, conflicts.get(source.resource.metadata.name)),
  );
  const results = new Map(sourcePlans.map(({ resource, result }) => [resource.metadata.name, result]));
  const contributors: Contributor[] = [
    ...sourcePlans.flatMap(({ resource, managed }) => (managed ? [{ resource, managed }] : [])),
    ...pausedKeys.map((managed) => ({ managed })),
  ];
  if (contributors.length === 0 && recorded.size === 0 && !isTakeover) return { next: current, results };

  const ours = new Set(contributors.flatMap(({ managed }) => managed.keys));
  const data = new Map([...existing, ...sourcePlans.flatMap(({ writes }) => [...(writes ?? [])])]);
  for (const key of added) if (!ours.has(key)) data.delete(key);

  const removable = new Set(contributors.flatMap(({ managed }) => addedKeys(managed)));
  const holdsForeignKeys = [...data.keys()].some((key) => !removable.has(key));
  // Until every source has been read, a key that looks foreign may still be a source's.
  const isKnownForeign =
    holdsForeignKeys && sourcePlans.every(({ writes }) => writes) && !pausedKeys.length && !orphaned?.size;
  const creator = record?.origin ?? (!current ? 'weir' : isTakeover ? 'upstream' : 'other');
  const origin = creator === 'upstream' && isKnownForeign ? 'other' : creator;
  const owned = origin !== 'other' && !holdsForeignKeys;
  const isOurs = (owner: OwnerReference): boolean =>
    isResource(owner) || (!!record?.owned && isNamespace(owner));
  const otherOwners = current?.metadata.ownerReferences?.filter((owner) => !isOurs(owner)) ?? [];
  if (owned && contributors.length === 0 && recorded.size > 0 && otherOwners.length === 0) return { results };

  for (const [key, blank] of blanks) if (existing.has(key) && !data.has(key)) data.set(key, blank);
  const base = current ?? {
    metadata: { name: name.name, namespace: name.namespace },
    type: name.field === 'secret' ? type : undefined,
  };
  const unread = [...inherited.difference(new Set(contributors.map(({ managed }) => managed.uid)))].sort();
  const summary = { of: keyFor(name), origin, owned, inherited: unread.length > 0 ? unread : undefined };
  const metadata = metadataFor(base, summary, prunable, contributors);
  const ownerReferences = owned ? ownerReferencesFor(base, contributors, input.namespace) : otherOwners;
  const next = withData(name.field, { ...base, metadata: { ...metadata, ownerReferences } }, data);
  return { next, results };
}

function oldestFirst({ resource: { metadata: a } }: Source, { resource: { metadata: b } }: Source): number {
  return `${a.creationTimestamp} ${a.name}` < `${b.creationTimestamp} ${b.name}` ? -1 : 1;
}

/** A new Secret takes its type from the oldest source that names one, and that has content if any has. */
function typeFor(sources: readonly Source[]): string {
  const typed = sources.filter(({ type }) => type);
  return (typed.find(({ content }) => content) ?? typed[0])?.type ?? 'Opaque';
}

/** Upstream marks each output that a resource writes to with an owner reference, and keeps no list of the keys. */
function inheritedUids(current: Output | undefined, record: OutputRecord | undefined): Set<string> {
  const owners = current?.metadata.ownerReferences?.filter(isResource).map(({ uid }) => uid) ?? [];
  return new Set([...owners, ...(record?.inherited ?? [])]).difference(
    new Set(record?.shares.map(({ uid }) => uid)),
  );
}

/** What one source writes. */
function planSource(
  source: Source,
  output: OutputState,
  exists: boolean,
  error: InputError | undefined,
): { resource: KubeObject; result: SourceResult; managed?: ManagedKeys; writes?: OutputData } {
  const { resource, content } = source;
  const [previous, existing] = [
    output.recorded.get(resource.metadata.name),
    exists ? output.data : undefined,
  ];
  const { name, uid = '' } = resource.metadata;
  if (!content || error)
    return { resource, result: { error, hash: previous?.hash }, managed: previous && { ...previous, uid } };

  const keys = [...content.data.keys()].sort();
  const adopted = keys.filter((key) => output.isForeign(key, source));
  const isChanged =
    !existing ||
    keys.some((key) => existing.get(key) !== content.data.get(key)) ||
    (previous && addedKeys(previous))?.some((key) => existing.has(key) && !content.data.has(key));
  // A new version with the same content is not worth a write.
  const { version, hash } = previous && !isChanged && sameData(previous.keys, keys) ? previous : content;
  const change = !existing ? 'created' : previous && previous.version !== version ? 'rotated' : 'updated';
  return {
    resource,
    result: { hash, change: isChanged ? change : undefined },
    managed: {
      name,
      uid,
      keys,
      adopted: adopted.length > 0 ? adopted : undefined,
      labels: [],
      annotations: [],
      version,
      hash,
    },
    writes: content.data,
  };
}

function metadataFor(
  { metadata }: Output,
  record: Omit<OutputRecord, 'shares'>,
  recorded: readonly ManagedKeys[],
  contributors: readonly Contributor[],
): Output['metadata'] {
  const adopt = record.origin !== 'other';
  const labels = copyMetadata('labels', metadata.labels, recorded, contributors, adopt);
  const annotations = copyMetadata('annotations', metadata.annotations, recorded, contributors, adopt);
  const shares = contributors
    .map(({ managed }, i) => ({ ...managed, labels: labels.names[i], annotations: annotations.names[i] }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const { [RECORD_ANNOTATION]: _, ...others } = annotations.values;
  // An output that was never ours, and holds nothing of ours, keeps no record.
  const isReleased = shares.length === 0 && record.origin === 'other' && !record.inherited;
  return {
    ...metadata,
    labels: labels.values,
    annotations: isReleased
      ? others
      : { ...others, [RECORD_ANNOTATION]: JSON.stringify({ ...record, shares }) },
  };
}

export function isResource({ apiVersion, kind }: OwnerReference): boolean {
  return kind === AzureKeyVaultSecret.kind && splitApiVersion(apiVersion).group === AzureKeyVaultSecret.group;
}

function isNamespace({ apiVersion, kind }: OwnerReference): boolean {
  return apiVersion === 'v1' && kind === Namespace.kind;
}

/**
 * The resources, for tools that show what belongs to what, and the Namespace. That outlives the output, so the garbage
 * collector, which cannot know whether someone has added a key, never deletes it. Existing references keep their order.
 */
function ownerReferencesFor(
  { metadata: { ownerReferences = [] } }: Output,
  contributors: readonly Contributor[],
  namespace: KubeObject | undefined,
): OwnerReference[] {
  const wanted = contributors.map(({ managed: { name, uid } }) =>
    ownerReference(AzureKeyVaultSecret, { metadata: { name, uid } }),
  );
  if (namespace) wanted.push(ownerReference(Namespace, namespace));
  const uids = new Set(wanted.map(({ uid }) => uid));
  const kept = ownerReferences.filter((owner) => !isResource(owner) || uids.has(owner.uid));
  const present = new Set(kept.map(({ uid }) => uid));
  return [...kept, ...wanted.filter(({ uid }) => !present.has(uid))];
}
