import {
  asError,
  InputError,
  isDeleting,
  keyOf,
  splitApiVersion,
  TerminalError,
  type Collection,
  type Context,
  type KubeObject,
  type ServedKind,
} from '../../../streams/index.ts';
import type { Binding } from '../model/kinds.ts';
import { byPlacement } from '../model/labels.ts';
import { groupKind, groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import { AVAILABILITY_PROJECTIONS, type DeliveredObject } from './availability.ts';
import type { MemberConnection } from './connection.ts';
import { applyBodyFor, checkScope, shouldForce } from './plan.ts';
import {
  byDeliveringPlacement,
  deliveredKindsOf,
  deliveredSelector,
  recordOn,
  withRecord,
  type DeliveryRecord,
} from './records.ts';

const FIELD_MANAGER = 'weir';

/** One binding's objects on its member, for the length of one reconcile. */
export interface MemberObjects {
  /** Applies what is missing or from another snapshot, in order. Returns the objects that are not available yet. */
  apply(snapshot: string, manifests: readonly Manifest[]): Promise<string[]>;
  /** Deletes or releases each of the placement's objects on the member that is not in `manifests`. */
  prune(manifests: readonly Manifest[], shouldDelete: ShouldDelete): Promise<void>;
}

export type ShouldDelete = (record: DeliveryRecord, kind: string) => Promise<boolean>;

export async function memberObjects(
  binding: Binding,
  connection: MemberConnection,
  context: Context,
): Promise<MemberObjects> {
  const cluster = await connection.cluster(context, binding);
  const [read, live, write] = [context.read, context.live.from(cluster), context.write.to(cluster)];
  const placement = byPlacement(binding)[0] ?? keyOf(binding);

  async function apply(snapshot: string, manifests: readonly Manifest[]): Promise<string[]> {
    const pending: string[] = [];
    for (const manifest of manifests) {
      try {
        const object = await ensure(snapshot, manifest);
        if (!object || object.isPending || isDeleting(object)) pending.push(identityOf(manifest));
      } catch (thrown) {
        const Failure = thrown instanceof TerminalError ? InputError : Error;
        throw new Failure(`cannot apply ${identityOf(manifest)}: ${asError(thrown).message}`);
      }
    }
    return pending;
  }

  async function prune(manifests: readonly Manifest[], shouldDelete: ShouldDelete): Promise<void> {
    const wanted = new Set(manifests.map(identityOf));
    const versions = new Map(
      manifests.map((each) => [groupKindOf(each), splitApiVersion(each.apiVersion).version]),
    );
    for (const name of deliveredKindsOf(binding).toReversed()) {
      const kind = await connection.kind(live, name, versions.get(name));
      if (!kind) continue;
      for (const object of await read.list(watch(kind), byDeliveringPlacement, placement)) {
        const record = recordOn(object, name);
        if (!record || wanted.has(record.object)) continue;
        if (await shouldDelete(record, kind.kind)) await write.delete(kind, object);
        else await write.update<KubeObject>(kind, object, withRecord(object));
      }
    }
  }

  /** Applies the manifest unless the member has it from this snapshot. Returns the object as its watch shows it. */
  async function ensure(snapshot: string, manifest: Manifest): Promise<DeliveredObject | undefined> {
    const { applyStrategy } = binding.spec;
    const name = groupKindOf(manifest);
    const kind = await connection.kind(live, name, splitApiVersion(manifest.apiVersion).version);
    if (!kind) throw new Error(`the member does not serve ${manifest.kind} in ${manifest.apiVersion}`);
    checkScope(binding, manifest, kind.namespaced);

    const objects = watch(kind);
    const delivered = async (): Promise<DeliveredObject | undefined> => {
      const object = await read.get(objects, keyOf(manifest));
      const record = object && recordOn(object, name);
      return record?.placement === placement && record.snapshot === snapshot ? object : undefined;
    };
    const present = await delivered();
    if (present) return present;

    const existing = await live.get(kind, manifest.metadata);
    const body = applyBodyFor(manifest, existing, { placement, snapshot }, applyStrategy);
    // The annotation already tells what is applied, so the writer need not keep a copy of the object.
    const options = { fieldManager: FIELD_MANAGER, force: shouldForce(applyStrategy), always: true };
    await write.apply(kind, body, options);
    return delivered();
  }

  function watch(kind: ServedKind): Collection<DeliveredObject> {
    const project = AVAILABILITY_PROJECTIONS.get(groupKind(kind));
    const query = { namespace: binding.metadata.namespace, selector: deliveredSelector };
    return cluster.watch<KubeObject, DeliveredObject>(kind, { ...query, project, metadataOnly: !project });
  }

  return { apply, prune };
}
