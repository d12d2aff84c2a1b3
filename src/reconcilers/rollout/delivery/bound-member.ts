import {
  firstUnlessAborted,
  keyOf,
  type ApiRequest,
  type Cluster,
  type Collection,
  type Context,
  type LiveReader,
  type Reader,
  type ServedKind,
  type UnknownObject,
  type Writer,
} from '../../../streams/index.ts';
import type { Binding } from '../model/kinds.ts';
import { byPlacement } from '../model/labels.ts';
import type { ApplyStrategy } from '../model/schemas.ts';
import { groupKind, type Manifest } from '../snapshots/manifest.ts';
import type { DeliveredObject, MemberConnection } from './connection.ts';
import { shouldForce } from './plan.ts';
import { deliveredSelector } from './records.ts';

const FIELD_MANAGER = 'weir';

/** One binding's access to its member, for the length of one reconcile. */
export class BoundMember {
  readonly binding: Binding;
  readonly connection: MemberConnection;
  /** The key of the binding's placement. */
  readonly placement: string;
  readonly strategy: ApplyStrategy;
  readonly read: Reader;
  readonly live: LiveReader;
  readonly write: Writer;
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;

  constructor(binding: Binding, connection: MemberConnection, cluster: Cluster, context: Context) {
    this.binding = binding;
    this.connection = connection;
    this.placement = byPlacement(binding)[0] ?? keyOf(binding);
    this.strategy = binding.spec.applyStrategy ?? {};
    this.read = context.read;
    this.live = context.live.from(cluster);
    this.write = context.write.to(cluster);
    this.#cluster = cluster;
    this.#signal = context.signal;
  }

  /** The objects of a kind that Weir has delivered, within the binding's scope. */
  watch(kind: ServedKind): Collection<DeliveredObject> {
    const query = { namespace: this.binding.metadata.namespace, selector: deliveredSelector };
    return this.#cluster.watch(kind, { ...query, project: this.connection.projectionFor(groupKind(kind)) });
  }

  apply(kind: ServedKind, body: Manifest): Promise<UnknownObject> {
    // The annotation already tells what is applied, so the writer need not keep a copy of the object.
    const options = { fieldManager: FIELD_MANAGER, force: shouldForce(this.strategy), always: true };
    return this.write.apply(kind, body, options);
  }

  /** What a forced apply would store. */
  dryRunApply(kind: ServedKind, body: Manifest): Promise<UnknownObject> {
    const { name, namespace } = body.metadata;
    const query = { fieldManager: FIELD_MANAGER, force: true };
    return this.#dryRun({ verb: 'patch', patchType: 'apply', kind, name, namespace, body, query });
  }

  dryRunCreate(kind: ServedKind, body: Manifest): Promise<UnknownObject> {
    return this.#dryRun({ verb: 'create', kind, namespace: body.metadata.namespace, body });
  }

  #dryRun(request: ApiRequest): Promise<UnknownObject> {
    const query = { ...request.query, dryRun: 'All' };
    return firstUnlessAborted(this.#cluster.send<UnknownObject>({ ...request, query }), this.#signal);
  }
}
