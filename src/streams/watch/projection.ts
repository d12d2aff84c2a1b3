import { reportCallbackError } from '../callback-error.ts';
import type { JsonObject } from '../objects/json.ts';
import { keyOf, withoutBookkeeping, type KubeObject, type ObjectMeta } from '../objects/object.ts';

/** Turns what a watch receives into what its cache keeps, and knows which fields that has ever cut down. */
export class Projection<T extends KubeObject> {
  readonly #kind: string;
  readonly #metadataOnly: boolean;
  readonly #project: ((object: never) => T) | undefined;
  readonly #hidden = new HiddenFields();

  constructor(kind: string, metadataOnly = false, project?: (object: never) => T) {
    this.#kind = kind;
    this.#metadataOnly = metadataOnly;
    this.#project = project;
  }

  /** Whether the watch receives whole objects, whatever the cache keeps of them. */
  get receivesWholeObjects(): boolean {
    return !this.#metadataOnly;
  }

  of(received: KubeObject): T {
    const object = withoutBookkeeping(this.#metadataOnly ? { metadata: received.metadata } : received);
    if (!this.#project) return object as T;
    const kept = this.#projected(object, this.#project);
    this.#hidden.record(object, kept);
    return kept;
  }

  /** Whether a cached object may lack some of what the server has at this path. */
  hides(path: readonly string[]): boolean {
    return (this.#metadataOnly && path[0] !== 'metadata') || (!!this.#project && this.#hidden.includes(path));
  }

  #projected(object: KubeObject, project: (object: never) => T): T {
    const { metadata } = object;
    try {
      const kept = project(object as never);
      return withEssentials(kept, metadata);
    } catch (error) {
      reportCallbackError('a projection', { kind: this.#kind, key: keyOf(object) }, error);
      return { metadata } as T;
    }
  }
}

/** Caches, preconditions, finalizers and `generationChanged` all go wrong without these fields. */
function withEssentials<T extends KubeObject>(kept: T, metadata: ObjectMeta): T {
  const { name, namespace, uid, resourceVersion, generation, deletionTimestamp, finalizers } = metadata;
  const has: Partial<ObjectMeta> = kept.metadata ?? {};
  const isWhole =
    has.name === name &&
    has.namespace === namespace &&
    has.uid === uid &&
    has.resourceVersion === resourceVersion &&
    has.generation === generation &&
    has.deletionTimestamp === deletionTimestamp &&
    has.finalizers === finalizers;
  if (isWhole) return kept;
  const essentials = Object.entries({
    name,
    namespace,
    uid,
    resourceVersion,
    generation,
    deletionTimestamp,
    finalizers,
  });
  return {
    ...kept,
    metadata: { ...has, ...Object.fromEntries(essentials.filter(([, value]) => value !== undefined)) },
  };
}

/** Past this many fields in one place, they are users' own keys, and all count as hidden. */
const MAX_FIELDS = 64;

/** The paths of the lists and objects that a projection did not pass on as they were, over all objects. */
class HiddenFields {
  /** Undefined: everything below is hidden. */
  #fields: Map<string, HiddenFields> | undefined = new Map();

  // This runs for every object of a list, so it spends no call on a field that is already known to be hidden.
  record(whole: object, kept: unknown): void {
    const fields = this.#fields;
    if (
      !fields ||
      Array.isArray(whole) ||
      typeof kept !== 'object' ||
      kept === null ||
      fields.size > MAX_FIELDS
    )
      return (this.#fields = undefined);
    for (const field in whole) {
      const value = (whole as JsonObject)[field];
      if (typeof value !== 'object' || value === null) continue;
      const keptValue = (kept as JsonObject)[field];
      if (value === keptValue) continue;
      const child = fields.get(field) ?? fields.getOrInsert(field, new HiddenFields());
      if (child.#fields) child.record(value, keptValue);
    }
  }

  includes([field, ...rest]: readonly string[]): boolean {
    return !this.#fields || field === undefined || (this.#fields.get(field)?.includes(rest) ?? false);
  }
}
