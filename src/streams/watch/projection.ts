import { reportCallbackError } from '../callback-error.ts';
import { isJsonObject } from '../objects/json.ts';
import { keyOf, withoutBookkeeping, type KubeObject } from '../objects/object.ts';

/** Caches, preconditions, finalizers and `generationChanged` all go wrong without these. */
const ALWAYS_KEPT = [
  'name',
  'namespace',
  'uid',
  'resourceVersion',
  'generation',
  'deletionTimestamp',
  'finalizers',
] as const;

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
      if (kept.metadata === metadata) return kept;
      const lacking = ALWAYS_KEPT.filter(
        (field) => metadata[field] !== undefined && kept.metadata?.[field] === undefined,
      );
      if (lacking.length === 0) return kept;
      return {
        ...kept,
        metadata: {
          ...kept.metadata,
          ...Object.fromEntries(lacking.map((field) => [field, metadata[field]])),
        },
      };
    } catch (error) {
      reportCallbackError('a projection', { kind: this.#kind, key: keyOf(object) }, error);
      return { metadata } as T;
    }
  }
}

/** Past this many fields in one place, they are users' own keys, and all count as hidden. */
const MAX_FIELDS = 64;

/** The paths of the lists and objects that a projection did not pass on as they were, over all objects. */
class HiddenFields {
  /** Undefined: everything below is hidden. */
  #fields: Map<string, HiddenFields> | undefined = new Map();

  record(whole: unknown, kept: unknown): void {
    const fields = this.#fields;
    if (!fields) return;
    if (!isJsonObject(whole) || !isJsonObject(kept) || fields.size > MAX_FIELDS)
      return (this.#fields = undefined);
    for (const field in whole) {
      const value = whole[field];
      if (typeof value === 'object' && value !== null && value !== kept[field])
        (fields.get(field) ?? fields.getOrInsert(field, new HiddenFields())).record(value, kept[field]);
    }
  }

  includes([field, ...rest]: readonly string[]): boolean {
    return !this.#fields || field === undefined || (this.#fields.get(field)?.includes(rest) ?? false);
  }
}
