import type { Observable } from 'rxjs';
import type { Collection } from '../collection/collection.ts';
import { defineIndex } from '../collection/indexes.ts';
import { named } from '../collection/value.ts';
import type { Context } from '../control/context.ts';
import { InputError } from '../errors.ts';
import { resourceOf, splitApiVersion, type Kind } from '../objects/kind.ts';
import { isDeleting, keyOf, type KubeObject, type OwnerReference } from '../objects/object.ts';
import { ownerReference } from '../objects/owners.ts';
import { distinctMap } from '../operators/distinct-map.ts';
import type { Cluster } from '../watch/cluster.ts';

/** On what `own` has applied, with the controller's name: only those are pruned. */
const CONTROLLER = 'kube-weir.dev/controller';

const controllerOf = ({ metadata }: KubeObject): OwnerReference | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

const byController = defineIndex<KubeObject>('controller uid', (object) =>
  [controllerOf(object)?.uid ?? []].flat(),
);

/** Marks a kind in `owns` or `reads` whose CRD may come and go. While it is missing there are no such objects. */
export function optional<K extends Kind>(kind: K): K {
  return { ...kind, isOptional: true };
}

export function isOptional(kind: Kind): boolean {
  return 'isOptional' in kind;
}

export interface OwnedKind {
  readonly kind: Kind;
  readonly objects: Collection<KubeObject>;
  readonly isServed$: Observable<boolean>;
}

export function isServed({ kind, state$ }: Collection<KubeObject>): Observable<boolean> {
  return named(`the presence of the kind ${kind}`, state$.pipe(distinctMap(({ isAbsent }) => !isAbsent)));
}

/** Others' objects are cached too, by name alone, so that a name that is taken is known without a request. */
export function watchOwned(cluster: Cluster, owner: Kind, kind: Kind): OwnedKind {
  function project(object: KubeObject): KubeObject {
    const controller = controllerOf(object);
    if (controller?.kind === owner.kind && splitApiVersion(controller.apiVersion).group === owner.group)
      return object;
    const { name, namespace, uid, resourceVersion, generation } = object.metadata;
    return { metadata: { name, namespace, uid, resourceVersion, generation } };
  }
  const objects = cluster.watch(kind, { project, optional: isOptional(kind) });
  return { kind, objects, isServed$: isServed(objects) };
}

/** One owner's children, for the length of one run. */
export class Children {
  readonly #controller: string;
  readonly #ownerKind: Kind;
  readonly #owner: KubeObject;
  readonly #owned: readonly OwnedKind[];
  readonly #context: Context;
  readonly #named = new Set<string>();

  constructor(
    controller: string,
    ownerKind: Kind,
    owner: KubeObject,
    owned: readonly OwnedKind[],
    context: Context,
  ) {
    this.#controller = controller;
    this.#ownerKind = ownerKind;
    this.#owner = owner;
    this.#owned = owned;
    this.#context = context;
  }

  async own(kind: Kind, wanted: KubeObject): Promise<KubeObject> {
    const { read, write } = this.#context;
    const { objects, isServed$ } = this.#find(kind);
    const child = this.#asChild(kind, wanted);
    const key = keyOf(child);
    const id = `${resourceOf(kind)} ${key}`;
    if (this.#named.has(id))
      throw new TypeError(
        `own was called twice for ${kind.kind} ${key}, and the second would undo the first`,
      );
    this.#named.add(id);

    const found = await read.get(objects, key);
    if (!found && !(await read.value(isServed$)))
      throw new InputError(`the cluster does not serve ${resourceOf(kind)}: install its CRD`, {
        reason: 'KindNotServed',
      });
    if (found && controllerOf(found)?.uid !== this.#owner.metadata.uid) {
      const message = `${kind.kind} ${key} exists and does not belong to this ${this.#ownerKind.kind}: delete it or choose another name`;
      throw new InputError(message, { reason: 'NotOwned', object: { kind: kind.kind, key } });
    }
    // With the uid, an object that the cache has yet to see makes the apply fail, and is not taken over.
    return write.apply(kind, child, {
      fieldManager: this.#controller,
      force: true,
      uid: found?.metadata.uid ?? null,
    });
  }

  async list(kind: Kind): Promise<KubeObject[]> {
    const { namespace, uid = '' } = this.#owner.metadata;
    const found = await this.#context.read.list(this.#find(kind).objects, byController, uid);
    // Anyone can write an owner reference, and one that crosses namespaces is void.
    return found.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
  }

  /** Deletes what earlier runs applied and this one did not name. */
  async prune(): Promise<void> {
    for (const { kind } of this.#owned) {
      for (const child of await this.list(kind)) {
        const isUnwanted =
          child.metadata.labels?.[CONTROLLER] === this.#controller &&
          !this.#named.has(`${resourceOf(kind)} ${keyOf(child)}`);
        if (isUnwanted && !isDeleting(child)) await this.#context.write.delete(kind, child);
      }
    }
  }

  #find(kind: Kind): OwnedKind {
    const found = this.#owned.find(
      (each) => resourceOf(each.kind) === resourceOf(kind) && each.kind.version === kind.version,
    );
    if (!found)
      throw new TypeError(
        `${kind.kind} is not among the kinds that ${this.#controller} owns: add it to owns`,
      );
    return found;
  }

  #asChild(kind: Kind, { metadata, ...rest }: KubeObject): KubeObject {
    const home = this.#owner.metadata.namespace;
    const namespace = kind.namespaced ? (metadata.namespace ?? home) : undefined;
    if (!metadata.name)
      throw new TypeError(
        `own needs the name of the ${kind.kind}: for generateName, use write.create with an ownerReference`,
      );
    if (home ? namespace !== home : kind.namespaced && !namespace) {
      const rule = home
        ? `can own only objects in its own namespace, ${home}`
        : 'is in no namespace, so its children must name theirs';
      throw new InputError(`cannot own ${kind.kind} ${metadata.name}: a ${this.#ownerKind.kind} ${rule}`, {
        reason: 'WrongNamespace',
      });
    }
    const others = metadata.ownerReferences?.filter(({ uid }) => uid !== this.#owner.metadata.uid) ?? [];
    const ownerReferences = [...others, ownerReference(this.#ownerKind, this.#owner, { controller: true })];
    return {
      ...rest,
      metadata: {
        ...metadata,
        namespace,
        ownerReferences,
        labels: { ...metadata.labels, [CONTROLLER]: this.#controller },
      },
    };
  }
}
