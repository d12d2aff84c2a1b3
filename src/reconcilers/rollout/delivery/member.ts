import {
  asError,
  InputError,
  isDeleting,
  keyOf,
  splitApiVersion,
  TerminalError,
  type Cluster,
  type Collection,
  type Context,
  type KubeObject,
  type LiveReader,
  type Reader,
  type ServedKind,
  type Writer,
} from '../../../streams/index.ts';
import type { Binding } from '../model/kinds.ts';
import { byPlacement } from '../model/labels.ts';
import { groupKind, groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import { AVAILABILITY, type Delivered } from './availability.ts';
import type { Connection } from './connection.ts';
import { byOwner, deliveredObjects, kindsDelivered, marked, markOn, type Mark } from './marks.ts';
import { checkScope, forces, toApply } from './plan.ts';

const FIELD_MANAGER = 'weir';

/** One binding's objects on its member, for the length of one reconcile. */
export class MemberObjects {
  readonly #binding: Binding;
  readonly #placement: string;
  readonly #connection: Connection;
  readonly #cluster: Cluster;
  readonly #read: Reader;
  readonly #live: LiveReader;
  readonly #write: Writer;

  constructor(binding: Binding, connection: Connection, cluster: Cluster, { read, live, write }: Context) {
    this.#binding = binding;
    this.#placement = byPlacement(binding)[0] ?? keyOf(binding);
    this.#connection = connection;
    this.#cluster = cluster;
    this.#read = read;
    this.#live = live.from(cluster);
    this.#write = write.to(cluster);
  }

  /** Applies what is missing or from another snapshot, in order. Returns the objects that are not available yet. */
  async apply(snapshot: string, manifests: readonly Manifest[]): Promise<string[]> {
    const pending: string[] = [];
    for (const manifest of manifests) {
      try {
        const object = await this.#ensure(snapshot, manifest);
        if (!object || object.isPending || isDeleting(object)) pending.push(identityOf(manifest));
      } catch (thrown) {
        const Failure = thrown instanceof TerminalError ? InputError : Error;
        throw new Failure(`cannot apply ${identityOf(manifest)}: ${asError(thrown).message}`);
      }
    }
    return pending;
  }

  /** Deletes or releases each of the placement's objects on the member that is not in `manifests`. */
  async prune(
    manifests: readonly Manifest[],
    shouldDelete: (mark: Mark, kind: string) => Promise<boolean>,
  ): Promise<void> {
    const wanted = new Set(manifests.map(identityOf));
    const versions = new Map(
      manifests.map((each) => [groupKindOf(each), splitApiVersion(each.apiVersion).version]),
    );
    for (const name of kindsDelivered(this.#binding).toReversed()) {
      const kind = await this.#connection.kind(this.#live, name, versions.get(name));
      if (!kind) continue;
      for (const object of await this.#read.list(this.#watch(kind), byOwner, this.#placement)) {
        const mark = markOn(object, name);
        if (!mark || wanted.has(mark.object)) continue;
        if (await shouldDelete(mark, kind.kind)) await this.#write.delete(kind, object);
        else await this.#write.update<KubeObject>(kind, object, marked(object));
      }
    }
  }

  /** The object as the member's watch shows it, once that is from this snapshot. */
  async #ensure(snapshot: string, manifest: Manifest): Promise<Delivered | undefined> {
    const { applyStrategy } = this.#binding.spec;
    const name = groupKindOf(manifest);
    const kind = await this.#connection.kind(this.#live, name, splitApiVersion(manifest.apiVersion).version);
    if (!kind) throw new Error(`the member does not serve ${manifest.kind} in ${manifest.apiVersion}`);
    checkScope(this.#binding, manifest, kind.namespaced);

    const placement = this.#placement;
    const objects = this.#watch(kind);
    const delivered = async (): Promise<Delivered | undefined> => {
      const object = await this.#read.get(objects, keyOf(manifest));
      const mark = object && markOn(object, name);
      return mark?.placement === placement && mark.snapshot === snapshot ? object : undefined;
    };
    const present = await delivered();
    if (present) return present;

    const live = await this.#live.get(kind, manifest.metadata);
    const body = toApply(manifest, live, { placement, snapshot }, applyStrategy);
    // The annotation already tells what is applied, so the writer need not keep a copy of the object.
    const options = { fieldManager: FIELD_MANAGER, force: forces(applyStrategy), always: true };
    await this.#write.apply(kind, body, options);
    return delivered();
  }

  #watch(kind: ServedKind): Collection<Delivered> {
    const project = AVAILABILITY.get(groupKind(kind));
    const { namespace } = this.#binding.metadata;
    return this.#cluster.watch<KubeObject, Delivered>(kind, {
      namespace,
      selector: deliveredObjects,
      project,
      metadataOnly: !project,
    });
  }
}
