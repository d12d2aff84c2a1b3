import type { Observable } from 'rxjs';
import type { Collection } from '../collection/collection.ts';
import { byNamespace } from '../collection/indexes.ts';
import type { Reader } from '../control/reader.ts';
import { Secret } from '../objects/builtin-kinds.ts';
import { resourceOf, type Kind } from '../objects/kind.ts';
import { keyFor, keyOf, type KubeObject, type ObjectName } from '../objects/object.ts';
import { labelMatcher, type LabelSelector } from '../objects/selector.ts';
import type { Cluster } from '../watch/cluster.ts';
import { watchOnDemand, type OnDemand } from '../watch/on-demand.ts';
import { isOptional, isServed } from './children.ts';

export interface ReadKind {
  readonly kind: Kind;
  /** For Secrets, only their metadata. */
  readonly objects: Collection<KubeObject>;
  readonly source: Collection<KubeObject> | OnDemand<KubeObject>;
  readonly isServed$: Observable<boolean>;
}

export function watchRead(cluster: Cluster, kind: Kind): ReadKind {
  const onDemand = resourceOf(kind) === resourceOf(Secret) ? watchOnDemand(cluster, kind) : undefined;
  const objects = onDemand?.metadata ?? cluster.watch(kind, { optional: isOptional(kind) });
  return { kind, objects, source: onDemand ?? objects, isServed$: isServed(objects) };
}

/** A controller's tracked reads: of the kinds in its `reads`, and by default in the namespace of its object. */
export class KindReader {
  /** For collections of your own. */
  readonly collections: Reader;
  readonly #kinds: readonly ReadKind[];
  readonly #namespace: string | undefined;

  /** @internal */
  constructor(read: Reader, kinds: readonly ReadKind[], namespace: string | undefined) {
    this.collections = read;
    this.#kinds = kinds;
    this.#namespace = namespace;
  }

  /** One object, or undefined. A plain name never reaches another namespace. Only a change to `project`'s result wakes. */
  get<T extends KubeObject, P = T>(
    kind: Kind<T>,
    name: string | ObjectName,
    project?: (object: T) => P,
  ): Promise<P | undefined> {
    const full = typeof name === 'string' ? { name } : name;
    const namespace = kind.namespaced ? (full.namespace ?? this.#namespace) : undefined;
    if (kind.namespaced && !namespace)
      throw new TypeError(
        `reading the ${kind.kind} ${full.name} needs a namespace: pass { namespace, name }`,
      );
    return this.collections.get(
      this.#find(kind).source as Collection<T>,
      keyFor({ namespace, name: full.name }),
      project,
    );
  }

  /** The objects in a namespace, or for a cluster-scoped object in all, by name. */
  async list<T extends KubeObject>(
    kind: Kind<T>,
    { selector, namespace = this.#namespace }: { selector?: LabelSelector; namespace?: string } = {},
  ): Promise<T[]> {
    const read = this.collections;
    const { objects, source } = this.#find(kind);
    const matches = labelMatcher(selector);
    const keyIfSelected = (object: KubeObject): string | undefined =>
      matches(object.metadata.labels) ? keyOf(object) : undefined;
    const keys = await (kind.namespaced && namespace
      ? read.list(objects, byNamespace, namespace, keyIfSelected)
      : read.all(objects, keyIfSelected));
    const found = await Promise.all(
      keys.filter((key) => key !== undefined).map((key) => read.get(source, key)),
    );
    return found.filter((object) => object !== undefined) as T[];
  }

  /** The latest value of a stream. A new one wakes the object. */
  value<T, P = T>(source$: Observable<T>, project?: (value: T) => P): Promise<P> {
    return this.collections.value(source$, project);
  }

  #find(kind: Kind): ReadKind {
    const found = this.#kinds.find(
      (each) => resourceOf(each.kind) === resourceOf(kind) && each.kind.version === kind.version,
    );
    if (!found)
      throw new TypeError(`${kind.kind} is not among the kinds that the controller reads: add it to reads`);
    return found;
  }
}
