import { InputError } from '../../streams/index.ts';
import { findClashes } from './clashes.ts';
import { isKeyPair } from './content/bundle.ts';
import type { OutputData } from './output.ts';
import type { ManagedKeys } from './record.ts';
import { blanksFor, TLS } from './secret-types.ts';
import type { Source } from './source.ts';

/** On an output, from its owner: the keys whose values Weir may replace, joined by commas, or `*`. */
export const ALLOW_OVERWRITE = 'kube-weir.dev/allow-overwrite';

/** What decides who may write to an output. */
export interface OutputState {
  /** Such as `Secret database`. */
  readonly title: string;
  readonly type: string;
  /** False for an output that someone else made, and that neither Weir nor upstream has written to. */
  readonly isKnown: boolean;
  readonly data: OutputData;
  /** The value of `ALLOW_OVERWRITE`. */
  readonly allowed: string | undefined;
  /** By the name of each resource. */
  readonly recorded: ReadonlyMap<string, ManagedKeys>;
  readonly paused: readonly ManagedKeys[];
  /** Whether a key holds something that neither Weir nor, for this source, upstream put there. */
  isForeign(key: string, source: Source): boolean;
}

/** By name: why a source's content is not written. Such a source keeps the keys that it has. */
export function findConflicts(output: OutputState, sources: readonly Source[]): Map<string, InputError> {
  const refused = new Map<string, InputError>();
  for (const source of sources) {
    const error = source.content && (typeConflict(output, source) ?? foreignKeyConflict(output, source));
    if (error) refused.set(nameOf(source), error);
  }
  // A refusal leaves a source its old keys, which can change who wins a clash. So repeat until none is added.
  for (;;) {
    const conflicts = new Map([...refused, ...clashesIn(output, sources, refused)]);
    const writers = sources.filter((source) => source.content && !conflicts.has(nameOf(source)));
    const mismatched = output.type === TLS ? keyPairConflicts(output, writers) : [];
    if (mismatched.length === 0) return conflicts;
    for (const [name, error] of mismatched) refused.set(name, error);
  }
}

function nameOf({ resource }: Source): string {
  return resource.metadata.name;
}

/** A source with no type may join a Secret of any type, unless that would blank keys that it had written. */
function typeConflict(
  { title, type, isKnown, recorded }: OutputState,
  source: Source,
): InputError | undefined {
  const dropsRequiredKey = (key: string): boolean =>
    blanksFor(type).has(key) && !source.content?.data.has(key);
  const wanted = source.type ?? (recorded.get(nameOf(source))?.keys.some(dropsRequiredKey) ? 'Opaque' : type);
  const mismatch =
    type !== 'Opaque' && !isKnown
      ? `${title} is someone else's, and its type ${type} cannot be shared`
      : wanted !== type && `${title} has type ${type}, which cannot become ${wanted}`;
  return mismatch
    ? new InputError(`${mismatch}: name another, or delete it`, { reason: 'ErrResourceExists' })
    : undefined;
}

function foreignKeyConflict(output: OutputState, source: Source): InputError | undefined {
  const allowed = output.allowed?.split(',').map((key) => key.trim()) ?? [];
  if (allowed.includes('*')) return undefined;
  const own = output.recorded.get(nameOf(source))?.keys ?? [];
  const differing = [...(source.content?.data ?? [])]
    .filter(([key, value]) => output.isForeign(key, source) && output.data.get(key) !== value)
    .map(([key]) => key)
    .filter((key) => !own.includes(key) && !allowed.includes(key))
    .sort();
  if (differing.length === 0) return undefined;
  const annotation = `${ALLOW_OVERWRITE}=${[...allowed.filter(Boolean), ...differing].join()}`;
  const message = `${output.title} has another value in ${differing.join(', ')}, which Weir did not write: remove it, or annotate ${output.title} with ${annotation}`;
  return new InputError(message, { reason: 'ErrKeyExists' });
}

function clashesIn(
  { title, recorded, paused }: OutputState,
  sources: readonly Source[],
  refused: ReadonlyMap<string, InputError>,
): [string, InputError][] {
  const claims = sources.map((source) => {
    const [name, { content }] = [nameOf(source), source];
    const wanted = content && !refused.has(name) ? [...content.data.keys()].sort() : undefined;
    return { name, current: recorded.get(name)?.keys ?? [], wanted };
  });
  const pausedClaims = paused.map(({ name, keys }) => ({ name, current: keys }));
  return Array.from(findClashes([...claims, ...pausedClaims]), ([name, { key, owner }]) => [
    name,
    new InputError(`key ${key} of ${title} is written by ${owner}`, { reason: 'ErrKeyClash' }),
  ]);
}

/** The writers that would leave a TLS Secret without a certificate and its key. The two may come from different ones. */
function keyPairConflicts(
  { title, data, recorded }: OutputState,
  writers: readonly Source[],
): [string, InputError][] {
  const keys = [...blanksFor(TLS).keys()];
  const gives = ({ content }: Source, key: string): string | undefined => content?.data.get(key);
  // A key that its writer no longer gives would be blanked.
  const blanks = (writer: Source, key: string): string | undefined =>
    recorded.get(nameOf(writer))?.keys.includes(key) ? '' : undefined;
  const [chain, key] = keys.map(
    (each) =>
      [gives, blanks].flatMap((valueOf) => writers.flatMap((writer) => valueOf(writer, each) ?? []))[0] ??
      data.get(each),
  );
  if (chain === undefined || key === undefined) {
    const message = `${title} is of type ${TLS}, and waits for a resource that gives it tls.crt and tls.key`;
    return writers.map((writer) => [nameOf(writer), new InputError(message, { reason: 'ErrOutput' })]);
  }
  const changing = writers.filter((writer) =>
    keys.some((each) => (gives(writer, each) ?? blanks(writer, each) ?? data.get(each)) !== data.get(each)),
  );
  if (changing.length === 0 || isKeyPair(Buffer.from(chain, 'base64'), Buffer.from(key, 'base64'))) return [];
  const message = `the first certificate in tls.crt would not match tls.key, so ${title} is not written`;
  return changing.map((writer) => [nameOf(writer), new InputError(message, { reason: 'ErrContent' })]);
}
