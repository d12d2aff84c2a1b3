import {
  InputError,
  isOwnedBy,
  keyFor,
  ownerReference,
  sameData,
  splitApiVersion,
  type KubeObject,
  type OwnerReference,
} from '../../streams/index.ts';
import { findClashes } from './clashes.ts';
import type { Content } from './content/render.ts';
import { copyMetadata, type Contributor } from './copy-metadata.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { dataOf, KINDS, withData, type OutputData, type Output, type OutputName } from './output.ts';
import { RECORD_ANNOTATION, recordOf, type OutputRecord, type ManagedKeys } from './record.ts';
import type { Source } from './source.ts';

export interface PlanInput {
  readonly name: OutputName;
  readonly current?: Output;
  readonly sources: readonly Source[];
  /** By name: recorded resources that are out of scope, or still moving to another output. Their keys stay. */
  readonly paused?: ReadonlySet<string>;
  /** By name: recorded resources that were deleted with orphaning. Their keys stay, and are no longer ours. */
  readonly orphaned?: ReadonlySet<string>;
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

/** The API server insists on these keys, so in a Secret that stays they are blanked instead of pruned. */
const REQUIRED_KEYS: ReadonlyMap<string, Readonly<Record<string, string>>> = new Map([
  ['kubernetes.io/tls', { 'tls.crt': '', 'tls.key': '' }],
  ['kubernetes.io/basic-auth', { username: '', password: '' }],
  ['kubernetes.io/dockerconfigjson', { '.dockerconfigjson': '{}' }],
  ['kubernetes.io/dockercfg', { '.dockercfg': '{}' }],
  ['kubernetes.io/ssh-auth', { 'ssh-privatekey': '\n' }],
] as [string, Record<string, string>][]);

export function planOutput(input: PlanInput): Plan {
  const { name, current, paused, orphaned } = input;
  const sources = input.sources.toSorted(oldestFirst);
  const record = recordOf(current);
  const recorded = new Map(record?.shares.map((managed) => [managed.name, managed]));
  const pausedKeys = [...recorded.values()].filter((managed) => paused?.has(managed.name));
  const isTakeover = !record && sources.some(({ resource }) => current && isOwnedBy(current, resource));
  const type = (current ?? sources.find(({ content }) => content))?.type ?? 'Opaque';
  const conflicts = findConflicts(
    name,
    type,
    !current || !!record || isTakeover,
    sources,
    recorded,
    pausedKeys,
  );

  const existing = dataOf(name.field, current);
  const sourcePlans = sources.map((source) => {
    const { name } = source.resource.metadata;
    return planSource(source, recorded.get(name), conflicts.get(name), current && existing);
  });
  const results = new Map(sourcePlans.map(({ resource, result }) => [resource.metadata.name, result]));
  const contributors: Contributor[] = [
    ...sourcePlans.flatMap(({ resource, managed }) => (managed ? [{ resource, managed }] : [])),
    ...pausedKeys.map((managed) => ({ managed })),
  ];
  if (contributors.length === 0 && recorded.size === 0 && !isTakeover) return { next: current, results };

  const ours = new Set(contributors.flatMap(({ managed }) => managed.keys));
  const prunable = [...recorded.values()].filter((managed) => !orphaned?.has(managed.name));
  const data = new Map([...existing, ...sourcePlans.flatMap(({ writes }) => [...(writes ?? [])])]);
  for (const key of prunable.flatMap(({ keys }) => keys)) if (!ours.has(key)) data.delete(key);

  const holdsForeignKeys = [...data.keys()].some((key) => !ours.has(key));
  // Until every source has been read, a key that looks foreign may still be a source's.
  const isKnownForeign =
    holdsForeignKeys && sourcePlans.every(({ writes }) => writes) && !pausedKeys.length && !orphaned?.size;
  const creator = record?.origin ?? (!current ? 'weir' : isTakeover ? 'upstream' : 'other');
  const origin = creator === 'upstream' && isKnownForeign ? 'other' : creator;
  const owned = origin !== 'other' && !holdsForeignKeys;
  const otherOwners = current?.metadata.ownerReferences?.filter((owner) => !isResource(owner)) ?? [];
  if (owned && contributors.length === 0 && recorded.size > 0 && otherOwners.length === 0) return { results };

  for (const [key, blank] of Object.entries(REQUIRED_KEYS.get(type) ?? {}))
    if (existing.has(key) && !data.has(key)) data.set(key, btoa(blank));
  const base = current ?? {
    metadata: { name: name.name, namespace: name.namespace },
    type: name.field === 'secret' ? type : undefined,
  };
  const metadata = metadataFor(base, { of: keyFor(name), origin, owned }, prunable, contributors);
  const ownerReferences = owned ? ownerReferencesFor(base, contributors) : otherOwners;
  const next = withData(name.field, { ...base, metadata: { ...metadata, ownerReferences } }, data);
  return { next, results };
}

function oldestFirst({ resource: { metadata: a } }: Source, { resource: { metadata: b } }: Source): number {
  return `${a.creationTimestamp} ${a.name}` < `${b.creationTimestamp} ${b.name}` ? -1 : 1;
}

function findConflicts(
  { field, name }: OutputName,
  type: string,
  isOurs: boolean,
  sources: readonly Source[],
  recorded: ReadonlyMap<string, ManagedKeys>,
  pausedKeys: readonly ManagedKeys[],
): Map<string, InputError> {
  const output = `${KINDS[field].kind} ${name}`;
  const conflicts = new Map<string, InputError>();
  const claims = sources.map(({ resource: { metadata }, type: wantedType, content }) => {
    const mismatch =
      type !== 'Opaque' && !isOurs
        ? `${output} is someone else's, and its type ${type} cannot be shared`
        : wantedType !== type && `${output} has type ${type}, which cannot become ${wantedType}`;
    const message = `${mismatch}: name another, or delete it`;
    if (content && mismatch)
      conflicts.set(metadata.name, new InputError(message, { reason: 'ErrResourceExists' }));
    const wanted = content && !mismatch ? keysOf(content) : undefined;
    return { name: metadata.name, current: recorded.get(metadata.name)?.keys ?? [], wanted };
  });
  const pausedClaims = pausedKeys.map(({ name, keys }) => ({ name, current: keys }));
  for (const [source, { key, owner }] of findClashes([...claims, ...pausedClaims])) {
    const message = `key ${key} of ${output} is written by ${owner}`;
    conflicts.set(source, new InputError(message, { reason: 'ErrKeyClash' }));
  }
  return conflicts;
}

function keysOf({ data }: Content): string[] {
  return [...data.keys()].sort();
}

/** What one source writes. `existing` is the output's data, or undefined if there is no output yet. */
function planSource(
  { resource, content }: Source,
  previous: ManagedKeys | undefined,
  error: InputError | undefined,
  existing: OutputData | undefined,
): { resource: KubeObject; result: SourceResult; managed?: ManagedKeys; writes?: OutputData } {
  const { name, uid = '' } = resource.metadata;
  if (!content || error)
    return { resource, result: { error, hash: previous?.hash }, managed: previous && { ...previous, uid } };

  const keys = keysOf(content);
  const isChanged =
    !existing ||
    keys.some((key) => existing.get(key) !== content.data.get(key)) ||
    previous?.keys.some((key) => existing.has(key) && !content.data.has(key));
  // A new version with the same content is not worth a write.
  const { version, hash } = previous && !isChanged && sameData(previous.keys, keys) ? previous : content;
  const change = !existing ? 'created' : previous && previous.version !== version ? 'rotated' : 'updated';
  return {
    resource,
    result: { hash, change: isChanged ? change : undefined },
    managed: { name, uid, keys, labels: [], annotations: [], version, hash },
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
  const isReleased = shares.length === 0 && record.origin === 'other';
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

/** Existing references are kept as they are, in their order. */
function ownerReferencesFor(
  { metadata: { ownerReferences = [] } }: Output,
  contributors: readonly Contributor[],
): OwnerReference[] {
  const uids = new Set(contributors.map(({ managed }) => managed.uid));
  const kept = ownerReferences.filter((owner) => !isResource(owner) || uids.has(owner.uid));
  const present = new Set(kept.map(({ uid }) => uid));
  const added = contributors
    .filter(({ managed }) => !present.has(managed.uid))
    .map(({ managed: { name, uid } }) => ownerReference(AzureKeyVaultSecret, { metadata: { name, uid } }));
  return [...kept, ...added];
}
