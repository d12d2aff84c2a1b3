import {
  isOwnedBy,
  keyFor,
  ownerReference,
  sameData,
  splitApiVersion,
  type KubeObject,
  type EventMessage,
  type OwnerReference,
} from '../../streams/index.ts';
import { clashesAmong } from './clashes.ts';
import type { Content } from './content/render.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { copied, type Copier } from './metadata.ts';
import { dataOf, KINDS, withData, type Data, type Output, type OutputName } from './output.ts';
import { RECORD, recordOf, type OutputRecord, type Share } from './record.ts';

/** A resource that names the output. With no content, what it wrote before stays. */
export interface Source<R extends KubeObject = KubeObject> {
  readonly resource: R;
  /** Of the Secret. */
  readonly type: string;
  readonly content?: Content;
}

export interface World {
  readonly name: OutputName;
  readonly current?: Output;
  readonly sources: readonly Source[];
  /** By name: recorded resources that are out of scope, or still moving to another output. Their share stays. */
  readonly paused?: ReadonlySet<string>;
  /** By name: recorded resources that were deleted with orphaning. Their keys stay, and are no longer ours. */
  readonly orphaned?: ReadonlySet<string>;
}

export interface Verdict {
  readonly refusal?: EventMessage;
  /** `rotated` is an update to another version of the vault object. */
  readonly change?: 'created' | 'rotated' | 'updated';
  readonly hash?: string;
}

export interface Plan {
  /** Absent: there should be no such output. */
  readonly next?: Output;
  /** By the name of each source. */
  readonly verdicts: ReadonlyMap<string, Verdict>;
}

/** The API server insists on these keys, so in a Secret that stays they are blanked instead of pruned. */
const BLANKS: ReadonlyMap<string, Readonly<Record<string, string>>> = new Map([
  ['kubernetes.io/tls', { 'tls.crt': '', 'tls.key': '' }],
  ['kubernetes.io/basic-auth', { username: '', password: '' }],
  ['kubernetes.io/dockerconfigjson', { '.dockerconfigjson': '{}' }],
  ['kubernetes.io/dockercfg', { '.dockercfg': '{}' }],
  ['kubernetes.io/ssh-auth', { 'ssh-privatekey': '\n' }],
] as [string, Record<string, string>][]);

export function planOutput(world: World): Plan {
  const { name, current, paused, orphaned } = world;
  const sources = world.sources.toSorted(bySeniority);
  const record = recordOf(current);
  const before = new Map(record?.shares.map((share) => [share.name, share]));
  const idle = [...before.values()].filter((share) => paused?.has(share.name));
  const isTakeover = !record && sources.some(({ resource }) => current && isOwnedBy(current, resource));
  const type = current
    ? (current.type ?? 'Opaque')
    : (sources.find(({ content }) => content)?.type ?? 'Opaque');
  const refusals = refusalsOf(name, type, !current || !!record || isTakeover, sources, before, idle);

  const had = dataOf(name.slot, current);
  const parts = sources.map((source) => {
    const { name } = source.resource.metadata;
    return partOf(source, before.get(name), refusals.get(name), current && had);
  });
  const verdicts = new Map(parts.map(({ resource, verdict }) => [resource.metadata.name, verdict]));
  const copiers: Copier[] = [
    ...parts.flatMap(({ resource, share }) => (share ? [{ resource, share }] : [])),
    ...idle.map((share) => ({ share })),
  ];
  if (copiers.length === 0 && before.size === 0 && !isTakeover) return { next: current, verdicts };

  const ours = new Set(copiers.flatMap(({ share }) => share.keys));
  const prunable = [...before.values()].filter((share) => !orphaned?.has(share.name));
  const data = new Map([...had, ...parts.flatMap(({ writes }) => [...(writes ?? [])])]);
  for (const key of prunable.flatMap(({ keys }) => keys)) if (!ours.has(key)) data.delete(key);

  const holdsForeignKeys = [...data.keys()].some((key) => !ours.has(key));
  // Until every source has been read, a key that looks foreign may turn out to be its.
  const isKnownForeign =
    holdsForeignKeys && parts.every(({ writes }) => writes) && !idle.length && !orphaned?.size;
  const maker = record?.origin ?? (!current ? 'weir' : isTakeover ? 'upstream' : 'other');
  const origin = maker === 'upstream' && isKnownForeign ? 'other' : maker;
  const owned = origin !== 'other' && !holdsForeignKeys;
  const otherOwners = current?.metadata.ownerReferences?.filter((owner) => !isResource(owner)) ?? [];
  if (owned && copiers.length === 0 && before.size > 0 && otherOwners.length === 0) return { verdicts };

  for (const [key, blank] of Object.entries(BLANKS.get(type) ?? {}))
    if (had.has(key) && !data.has(key)) data.set(key, btoa(blank));
  const base = current ?? {
    metadata: { name: name.name, namespace: name.namespace },
    type: name.slot === 'secret' ? type : undefined,
  };
  const metadata = metadataFor(base, { of: keyFor(name), origin, owned }, prunable, copiers);
  const ownerReferences = owned ? ownersAmong(base, copiers) : otherOwners;
  return {
    next: withData(name.slot, { ...base, metadata: { ...metadata, ownerReferences } }, data),
    verdicts,
  };
}

function bySeniority({ resource: { metadata: a } }: Source, { resource: { metadata: b } }: Source): number {
  return `${a.creationTimestamp} ${a.name}` < `${b.creationTimestamp} ${b.name}` ? -1 : 1;
}

function refusalsOf(
  { slot, name }: OutputName,
  type: string,
  isOurs: boolean,
  sources: readonly Source[],
  before: ReadonlyMap<string, Share>,
  idle: readonly Share[],
): Map<string, EventMessage> {
  const output = `${KINDS[slot].kind} ${name}`;
  const refusals = new Map<string, EventMessage>();
  const refuse = (source: string, message: string): void =>
    void refusals.set(source, { reason: 'ErrResourceExists', message });
  const bids = sources.map(({ resource: { metadata }, type: wanted, content }) => {
    if (content && type !== 'Opaque' && !isOurs)
      refuse(
        metadata.name,
        `${output} is someone else's, and its type ${type} cannot be shared: name another, or delete it`,
      );
    else if (content && wanted !== type)
      refuse(
        metadata.name,
        `${output} has type ${type}, which cannot become ${wanted}: name another, or delete it`,
      );
    const wants = content && !refusals.has(metadata.name) ? keysOf(content) : undefined;
    return { name: metadata.name, has: before.get(metadata.name)?.keys ?? [], wants };
  });
  const clashes = clashesAmong([...bids, ...idle.map((share) => ({ name: share.name, has: share.keys }))]);
  for (const [source, { key, holder }] of clashes)
    refusals.set(source, {
      reason: 'ErrKeyClash',
      message: `key ${key} of ${output} is written by ${holder}`,
    });
  return refusals;
}

function keysOf({ data }: Content): string[] {
  return [...data.keys()].sort();
}

/** What one source does to the output. `had` is absent if the output is. */
function partOf(
  { resource, content }: Source,
  old: Share | undefined,
  refusal: EventMessage | undefined,
  had: Data | undefined,
): { resource: KubeObject; verdict: Verdict; share?: Share; writes?: Data } {
  const { name, uid = '' } = resource.metadata;
  if (!content || refusal)
    return { resource, verdict: { refusal, hash: old?.hash }, share: old && { ...old, uid } };

  const keys = keysOf(content);
  const isChanged =
    !had ||
    keys.some((key) => had.get(key) !== content.data.get(key)) ||
    old?.keys.some((key) => had.has(key) && !content.data.has(key));
  // A new version with the same content is not worth a write.
  const { version, hash } = old && !isChanged && sameData(old.keys, keys) ? old : content;
  const change = !had ? 'created' : old && old.version !== version ? 'rotated' : 'updated';
  return {
    resource,
    verdict: { hash, change: isChanged ? change : undefined },
    share: { name, uid, keys, labels: [], annotations: [], version, hash },
    writes: content.data,
  };
}

function metadataFor(
  { metadata }: Output,
  record: Omit<OutputRecord, 'shares'>,
  before: readonly Share[],
  copiers: readonly Copier[],
): Output['metadata'] {
  const adopt = record.origin !== 'other';
  const labels = copied('labels', metadata.labels, before, copiers, adopt);
  const annotations = copied('annotations', metadata.annotations, before, copiers, adopt);
  const shares = copiers
    .map(({ share }, i) => ({ ...share, labels: labels.names[i], annotations: annotations.names[i] }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const { [RECORD]: _, ...others } = annotations.values;
  // An output that was never ours, and holds nothing of ours, is left without a trace.
  const isLeft = shares.length === 0 && record.origin === 'other';
  return {
    ...metadata,
    labels: labels.values,
    annotations: isLeft ? others : { ...others, [RECORD]: JSON.stringify({ ...record, shares }) },
  };
}

export function isResource({ apiVersion, kind }: OwnerReference): boolean {
  return kind === AzureKeyVaultSecret.kind && splitApiVersion(apiVersion).group === AzureKeyVaultSecret.group;
}

/** References that are there already keep their place and form. */
function ownersAmong(
  { metadata: { ownerReferences = [] } }: Output,
  copiers: readonly Copier[],
): OwnerReference[] {
  const uids = new Set(copiers.map(({ share }) => share.uid));
  const kept = ownerReferences.filter((owner) => !isResource(owner) || uids.has(owner.uid));
  const present = new Set(kept.map(({ uid }) => uid));
  const added = copiers.filter(({ share }) => !present.has(share.uid));
  return [
    ...kept,
    ...added.map(({ share }) =>
      ownerReference(AzureKeyVaultSecret, { metadata: { name: share.name, uid: share.uid } }),
    ),
  ];
}
