import type { ObjectKey } from './objects/object.ts';

/** A value in a collection was there at the start (`found`), or was added, changed or removed. */
export interface ChangeCause extends ObjectKey {
  readonly type: 'found' | 'added' | 'changed' | 'removed';
  /** The resourceVersions that the changes led to, by which a key's own writes are recognised. */
  readonly versions?: readonly string[];
  /** Shown in place of the kind, key and type, where a pipeline can say more. */
  readonly description?: string;
}

/**
 * Why a key runs. The library's own causes are data:
 *
 * - `found`, `added`, `changed` and `removed` name an object that the pipeline or an earlier run follows.
 * - `value`: a stream that an earlier run read with `read.value` has emitted.
 * - `readable`: a collection that an earlier run could not read has synced.
 * - `timer` follows `requeueAfter`, `retry` a failure, and `resumed` the gain of the Lease or the end of a dry run.
 *
 * A trigger of your own may give a sentence instead, which is shown to people and never interpreted.
 */
export type Cause =
  | ChangeCause
  | { readonly type: 'value' | 'readable'; readonly name: string }
  | { readonly type: 'timer' | 'retry' | 'resumed' }
  | string;

/** How many causes a trigger keeps. */
export const MAX_CAUSES = 8;
const MAX_VERSIONS = 16;

/** Whether any of a run's causes is of this type, as in `hasCause(context.causes, 'timer')`. */
export function hasCause(causes: readonly Cause[], type: Exclude<Cause, string>['type']): boolean {
  return causes.some((cause) => typeof cause !== 'string' && cause.type === type);
}

export function isChangeCause(cause: Cause): cause is ChangeCause {
  return typeof cause !== 'string' && 'key' in cause;
}

/** Whether nothing changed, and the key runs only because a back-off or `requeueAfter` is over. */
export function isRepeat(causes: readonly Cause[]): boolean {
  return (
    causes.length > 0 &&
    causes.every((cause) => typeof cause !== 'string' && (cause.type === 'retry' || cause.type === 'timer'))
  );
}

/** The object that a key names, if that object is among the causes. */
export function objectOf(key: string, causes: readonly Cause[]): ObjectKey | undefined {
  const own = causes.findLast((cause): cause is ChangeCause => isChangeCause(cause) && cause.key === key);
  return own && { kind: own.kind, key };
}

/** A cause in words, such as `Secret shop/oidc changed`. */
export function describeCause(cause: Cause): string {
  if (typeof cause === 'string') return cause;
  if ('key' in cause) return cause.description ?? `${cause.kind} ${cause.key} ${cause.type}`;
  if ('name' in cause) return `${cause.name} ${cause.type === 'value' ? 'changed' : 'became readable'}`;
  return cause.type;
}

/** The latest distinct causes of both lists. */
export function mergeCauses(first: readonly Cause[], second: readonly Cause[]): Cause[] {
  const merged = new Map<string, Cause>();
  for (const cause of [...first, ...second]) {
    const id = describeCause(cause);
    const earlier = merged.get(id);
    merged.set(
      id,
      earlier && isChangeCause(earlier) && isChangeCause(cause) ? combined(earlier, cause) : cause,
    );
  }
  return [...merged.values()].slice(-MAX_CAUSES);
}

function combined(earlier: ChangeCause, later: ChangeCause): ChangeCause {
  const versions = earlier.versions &&
    later.versions && [...new Set([...earlier.versions, ...later.versions])];
  return { ...later, versions: versions && versions.length <= MAX_VERSIONS ? versions : undefined };
}
