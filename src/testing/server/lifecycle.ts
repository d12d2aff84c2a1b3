import { timestamp } from '../../streams/clock.ts';
import { sameData } from '../../streams/objects/json.ts';
import type { Kind } from '../../streams/objects/kind.ts';
import { isDeleting, type KubeObject, type ObjectMeta } from '../../streams/objects/object.ts';
import type { Catalog } from './catalog.ts';
import { copyOf, type Storage } from './storage.ts';

const FOREGROUND = 'foregroundDeletion';
const ORPHAN = 'orphan';

/** Stores a new state of an object, or removes one that is being deleted and has no finalizer left. */
export function save(
  storage: Storage,
  kind: Kind,
  before: KubeObject | undefined,
  next: KubeObject,
): KubeObject {
  // The server stores no empty field of metadata.
  const filled = Object.entries(next.metadata).filter(
    ([, value]: [string, unknown]) => typeof value !== 'object' || Object.keys(value ?? {}).length > 0,
  );
  const after = copyOf({ ...next, metadata: Object.fromEntries(filled) as ObjectMeta });
  if (before && sameData(before, after)) return before;
  const isGone = isDeleting(after) && !after.metadata.finalizers;
  if (!isGone) after.metadata.resourceVersion = storage.nextVersion;
  storage.commit(kind, before, isGone ? undefined : after);
  return after;
}

/** Deletes an object. Returns it if finalizers keep it for now. */
export function remove(
  storage: Storage,
  kind: Kind,
  object: KubeObject,
  policy?: string,
): KubeObject | undefined {
  if (isDeleting(object)) return object;
  const { generation, finalizers: own = [] } = object.metadata;
  const finalizers = [
    ...own,
    ...(policy === 'Foreground' ? [FOREGROUND] : policy === 'Orphan' ? [ORPHAN] : []),
  ];
  const marks = { deletionTimestamp: timestamp(Date.now()), deletionGracePeriodSeconds: 0 };
  const metadata = { ...object.metadata, ...marks, finalizers, generation: generation && generation + 1 };
  const after = save(storage, kind, object, { ...object, metadata });
  return finalizers.length > 0 ? after : undefined;
}

/** Does all that the garbage collector would do next. */
export function collectGarbage(storage: Storage, catalog: Catalog): void {
  for (let version; version !== storage.nextVersion;) {
    version = storage.nextVersion;
    const all = catalog.kinds.flatMap((kind) => storage.objects(kind).map((object) => ({ kind, object })));
    const byUid = new Map(all.map(({ object }) => [object.metadata.uid, object]));
    const references = all.flatMap(({ object }) => object.metadata.ownerReferences ?? []);

    for (const { kind, object } of all) {
      const { uid, namespace, ownerReferences = [], finalizers = [] } = object.metadata;
      const edit = (fields: Partial<ObjectMeta>): void =>
        void save(storage, kind, object, { ...object, metadata: { ...object.metadata, ...fields } });
      const states = ownerReferences.map((reference) => stateOf(byUid.get(reference.uid), namespace));
      const dependents = (): typeof references => references.filter((reference) => reference.uid === uid);
      const state = stateOf(object, namespace);

      if (
        states.some((each) => each !== 'present') &&
        (states.includes('present') || states.includes(ORPHAN))
      )
        edit({ ownerReferences: ownerReferences.filter((_, index) => states[index] === 'present') });
      else if (states.length > 0 && !states.includes('present') && !isDeleting(object))
        remove(
          storage,
          kind,
          object,
          states.includes(FOREGROUND) && dependents()[0] ? 'Foreground' : undefined,
        );
      else if (
        state !== 'present' &&
        !dependents().some((each) => state === ORPHAN || each.blockOwnerDeletion)
      )
        edit({ finalizers: finalizers.filter((finalizer) => finalizer !== state) });
    }
  }
}

/** How an owner looks from a dependent's namespace. */
function stateOf(owner: KubeObject | undefined, namespace: string | undefined): string {
  if (!owner || (namespace && (owner.metadata.namespace ?? namespace) !== namespace)) return 'absent';
  const waitsFor = (finalizer: string): boolean =>
    isDeleting(owner) && !!owner.metadata.finalizers?.includes(finalizer);
  return [ORPHAN, FOREGROUND].find(waitsFor) ?? 'present';
}
