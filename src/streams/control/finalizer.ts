import type { Kind } from '../objects/kind.ts';
import { isDeleting, type KubeObject } from '../objects/object.ts';
import type { ReconcileObject } from './each-object.ts';
import { gone } from './work.ts';
import type { Writer } from './writer.ts';

/** Whether an object carries this finalizer. */
export function hasFinalizer(object: KubeObject, finalizer: string): boolean {
  return object.metadata.finalizers?.includes(finalizer) ?? false;
}

/** Adds or removes one finalizer. The write carries the resourceVersion, so it cannot lose another's. */
export async function setFinalizer<T extends KubeObject>(
  write: Writer,
  kind: Kind,
  object: T,
  finalizer: string,
  wanted: boolean,
): Promise<T> {
  if (hasFinalizer(object, finalizer) === wanted) return object;
  const others = object.metadata.finalizers?.filter((each) => each !== finalizer) ?? [];
  const finalizers = wanted ? [...others, finalizer] : others;
  const { metadata } = await write.update(kind, object, {
    ...object,
    metadata: { ...object.metadata, finalizers },
  });
  return { ...object, metadata };
}

/**
 * Guarantees: `apply` runs only once the finalizer is stored. `cleanup` runs only for a real deletion, and the
 * finalizer goes only after it has returned nothing: a throw or a `requeueAfter` keeps the object.
 *
 * Assumes that both can safely run again, and that the collection still holds objects that left the scope.
 *
 * Caveat: `cleanup` can run although `apply` never did.
 *
 * @example
 * ```ts
 * import { keyOf, Service, withFinalizer } from 'kube-weir';
 *
 * declare const dns: Record<'add' | 'remove', (name: string, signal: AbortSignal) => Promise<void>>;
 * const run = withFinalizer<Service>(Service, 'example.com/dns', {
 *   apply: (service, { write }) => write.effect('add the record', (signal) => dns.add(keyOf(service), signal)),
 *   cleanup: (service, { write }) => write.effect('remove the record', (signal) => dns.remove(keyOf(service), signal)),
 * });
 * ```
 */
export function withFinalizer<T extends KubeObject>(
  kind: Kind,
  finalizer: string,
  { apply, cleanup }: Record<'apply' | 'cleanup', ReconcileObject<T>>,
): ReconcileObject<T> {
  return async (object, context) => {
    if (!isDeleting(object))
      return apply(await setFinalizer(context.write, kind, object, finalizer, true), context);
    if (!hasFinalizer(object, finalizer)) return gone();
    const outcome = await cleanup(object, context);
    if (outcome) return outcome;
    await setFinalizer(context.write, kind, object, finalizer, false);
    return gone();
  };
}
