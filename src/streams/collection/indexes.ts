import { reportCallbackError } from '../callback-error.ts';
import type { KubeObject, ObjectKey } from '../objects/object.ts';
import { sameData } from '../objects/json.ts';
import { Multimap } from './multimap.ts';

/** Gives the values, any number of them, under which an object is found. Make one with `defineIndex`. */
export interface Index<T> {
  (object: T): readonly string[];
  /** Indexes with the same id share one table. Without it, a function is known by its identity. */
  readonly id?: string;
}

/**
 * Names an index. A collection builds it on first use and keeps it current, so it may be written inside a run.
 * Whatever `valuesOf` takes from outside must be part of the name. An object on which it throws is reported, and
 * is found under no value.
 *
 * @example
 * ```ts
 * import { defineIndex, type Collection, type Pod, type Reader } from 'kube-weir';
 *
 * const byNode = defineIndex<Pod>('node', ({ spec }) => (spec?.nodeName ? [spec.nodeName] : []));
 *
 * const podsOn = (read: Reader, pods: Collection<Pod>, node: string) => read.list(pods, byNode, node);
 * ```
 */
export function defineIndex<T>(name: string, valuesOf: (object: T) => readonly string[]): Index<T> {
  // With the source in the id, reconcilers that share a watch may each call an index of their own `owner`.
  return Object.assign((object: T) => valuesOf(object), { id: `${name}\n${valuesOf.toString()}` });
}

/** Finds objects by their namespace. */
export const byNamespace: Index<KubeObject> = defineIndex('namespace', ({ metadata }) => [
  metadata.namespace ?? '',
]);

export function idOf(index: Index<never>): unknown {
  return index.id ?? index;
}

export function nameOf(index: Index<never>): string {
  return index.id?.split('\n')[0] ?? 'index';
}

export function indexValues<T>(index: Index<T>, object: T | undefined, name: ObjectKey): readonly string[] {
  if (object === undefined) return [];
  try {
    const values: unknown = index(object);
    // A lone string would be read letter by letter.
    if (Array.isArray(values)) return values as string[];
    throw new TypeError(`it must return a list of strings, and returned ${typeof values}`);
  } catch (error) {
    reportCallbackError(index.id ? `the index ${nameOf(index)}` : 'an index or wake function', name, error);
    return [];
  }
}

/** Far more than a program defines for one collection. Only indexes that are made anew for each run reach it. */
const MAX_TABLES = 16;

interface Table<T> {
  readonly index: Index<T>;
  readonly keys: Multimap<string, string>;
}

/** The indexes of one store. The least recently used is dropped when there are too many, so none can leak. */
export class IndexTables<T> {
  readonly #kind: string;
  readonly #objects: ReadonlyMap<string, T>;
  readonly #tables = new Map<unknown, Table<T>>();

  constructor(kind: string, objects: ReadonlyMap<string, T>) {
    this.#kind = kind;
    this.#objects = objects;
  }

  /** In key order. */
  keys(index: Index<T>, value: string): string[] {
    const id = idOf(index);
    const table = this.#tables.get(id) ?? this.#build(index);
    this.#tables.delete(id);
    this.#tables.set(id, table);
    if (this.#tables.size > MAX_TABLES) this.#tables.delete(this.#tables.keys().next().value);
    const keys = [...table.keys.get(value)].sort();
    if (table.index !== index)
      this.#checkAgreement(table.index, index, keys[0] ?? this.#objects.keys().next().value);
    return keys;
  }

  update(key: string, before: T | undefined, after: T | undefined): void {
    for (const { index, keys } of this.#tables.values()) {
      const name = { kind: this.#kind, key };
      for (const value of indexValues(index, before, name)) keys.delete(value, key);
      for (const value of indexValues(index, after, name)) keys.add(value, key);
    }
  }

  #build(index: Index<T>): Table<T> {
    const keys = new Multimap<string, string>();
    for (const [key, object] of this.#objects)
      for (const value of indexValues(index, object, { kind: this.#kind, key })) keys.add(value, key);
    return { index, keys };
  }

  /** Catches, on one object, two closures that have the same name and source but captured different values. */
  #checkAgreement(built: Index<T>, asked: Index<T>, key = ''): void {
    const valuesBy = (index: Index<T>): unknown =>
      indexValues(index, this.#objects.get(key), { kind: this.#kind, key });
    if (sameData(valuesBy(built), valuesBy(asked))) return;
    throw new Error(
      `two different indexes of ${this.#kind} are named ${asked.id?.split('\n')[0]}: put what each depends on in its name`,
    );
  }
}
