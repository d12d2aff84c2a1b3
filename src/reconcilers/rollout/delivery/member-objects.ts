import {
  asError,
  firstUnlessAborted,
  hasCode,
  InputError,
  isDeleting,
  keyOf,
  splitApiVersion,
  TerminalError,
  type ApiRequest,
  type Cluster,
  type Collection,
  type Context,
  type KubeObject,
  type LiveReader,
  type ServedKind,
  type UnknownObject,
  type Writer,
} from '../../../streams/index.ts';
import type { Binding } from '../model/kinds.ts';
import { byPlacement } from '../model/labels.ts';
import type { ApplyStrategy } from '../model/schemas.ts';
import { hashOf } from '../snapshots/format.ts';
import { groupKind, groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import { autoscaledIn, withMemberReplicas } from './autoscaling.ts';
import { availabilityOf, type Availability } from './availability.ts';
import type { DeliveredObject, MemberConnection } from './connection.ts';
import { differencesBetween, digestOf, type Difference } from './differences.ts';
import { applyBodyFor, checkScope, shouldForce } from './plan.ts';
import {
  byDeliveringPlacement,
  DELIVERED,
  deliveredKindsOf,
  deliveredSelector,
  isCurrent,
  recordOn,
  withRecord,
  type DeliveryRecord,
} from './records.ts';
import {
  immutableFieldsIn,
  isJob,
  isReplaceable,
  jobVersionOf,
  withMemberFields,
  withSpec,
} from './workloads.ts';

const FIELD_MANAGER = 'weir';
const CONFLICT_RETRIES = 3;

/** The manifests for one member, and the versions of its Jobs that have run to their end there. */
export interface Release {
  readonly snapshot: string;
  readonly manifests: readonly Manifest[];
  readonly completedJobs: ReadonlySet<string>;
}

/** What became of one manifest. */
export interface ObjectResult extends Availability {
  readonly manifest: Manifest;
  /** The member's object differs and was not written: `drifted` since Weir applied it, or `diffed` otherwise. */
  readonly held?: {
    readonly as: 'drifted' | 'diffed';
    readonly differences: Difference[];
    readonly generation?: number;
  };
}

export type ShouldDelete = (record: DeliveryRecord, kind: string) => Promise<boolean>;

/** One binding's objects on its member, for the length of one reconcile. */
export class MemberObjects {
  readonly #binding: Binding;
  readonly #connection: MemberConnection;
  readonly #cluster: Cluster;
  readonly #context: Context;
  readonly #live: LiveReader;
  readonly #write: Writer;
  readonly #placement: string;
  readonly #strategy: ApplyStrategy;

  constructor(binding: Binding, connection: MemberConnection, cluster: Cluster, context: Context) {
    this.#binding = binding;
    this.#connection = connection;
    this.#cluster = cluster;
    this.#context = context;
    this.#live = context.live.from(cluster);
    this.#write = context.write.to(cluster);
    this.#placement = byPlacement(binding)[0] ?? keyOf(binding);
    this.#strategy = binding.spec.applyStrategy ?? {};
  }

  /** Applies what is missing, outdated or drifted, in order, as far as the apply strategy allows. */
  async sync(release: Release): Promise<ObjectResult[]> {
    const autoscaled = autoscaledIn(release.manifests);
    const results: ObjectResult[] = [];
    for (const manifest of release.manifests) {
      const isAutoscaled = autoscaled.has(identityOf(manifest));
      const attempt = (retries: number): Promise<Omit<ObjectResult, 'manifest'>> =>
        this.#ensure(manifest, release, isAutoscaled).catch((error: unknown) => {
          if (retries > 0 && hasCode(error, 409) && error.reason === 'Conflict') return attempt(retries - 1);
          const Failure = error instanceof TerminalError ? InputError : Error;
          const verb = this.#strategy.type === 'ReportDiff' ? 'compare' : 'apply';
          throw new Failure(`cannot ${verb} ${identityOf(manifest)}: ${asError(error).message}`);
        });
      results.push({ ...(await attempt(CONFLICT_RETRIES)), manifest });
    }
    return results;
  }

  /** Deletes or releases each of the placement's objects on the member that is not in `manifests`. */
  async prune(manifests: readonly Manifest[], shouldDelete: ShouldDelete): Promise<void> {
    const wanted = new Set(manifests.map(identityOf));
    const versions = new Map(
      manifests.map((each) => [groupKindOf(each), splitApiVersion(each.apiVersion).version]),
    );
    for (const name of deliveredKindsOf(this.#binding).toReversed()) {
      const kind = await this.#connection.kind(this.#live, name, versions.get(name));
      if (!kind) continue;
      const objects = this.#watch(kind);
      await this.#context.read.list(objects, byDeliveringPlacement, this.#placement, keyOf);
      for (const object of (await this.#context.read.untracked(objects)).lookup(
        byDeliveringPlacement,
        this.#placement,
      )) {
        const record = recordOn(object, name);
        if (!record || wanted.has(record.object)) continue;
        this.#connection.verified.delete(record.object);
        if (await shouldDelete(record, kind.kind)) await this.#write.delete(kind, object);
        else await this.#write.update<KubeObject>(kind, object, withRecord(object));
      }
    }
  }

  async #ensure(
    original: Manifest,
    release: Release,
    isAutoscaled: boolean,
  ): Promise<Omit<ObjectResult, 'manifest'>> {
    const { type, whenToApply, whenToTakeOver } = this.#strategy;
    const name = groupKindOf(original);
    const kind = await this.#connection.kind(this.#live, name, splitApiVersion(original.apiVersion).version);
    if (!kind && type === 'ReportDiff')
      return { held: { as: 'diffed', differences: differencesBetween(original, undefined) } };
    if (!kind) throw new Error(`the member does not serve ${original.kind} in ${original.apiVersion}`);
    checkScope(this.#binding, original, kind.namespaced);

    // A Job gets its TTL only once its success is recorded, so that it cannot vanish unseen and run again.
    const hasRun = isJob(original) && release.completedJobs.has(jobVersionOf(original));
    const holdsTtl = isJob(original) && !hasRun && type !== 'ReportDiff';
    const manifest = holdsTtl ? withSpec(original, { ttlSecondsAfterFinished: undefined }) : original;
    const version = {
      placement: this.#placement,
      snapshot: release.snapshot,
      hash: hashOf(manifest).slice(0, 16),
    };
    const stampOf = (digest?: string): string =>
      `${version.hash} ${isAutoscaled} ${whenToApply} ${this.#strategy.comparisonOption} ${digest}`;
    const settle = (object: UnknownObject): Availability => {
      this.#connection.verified.set(identityOf(manifest), stampOf(digestOf(object)));
      return isDeleting(object) && !hasRun
        ? { pending: 'it is being deleted' }
        : availabilityOf(name, object);
    };

    const cached = await this.#context.read.get(this.#watch(kind), keyOf(manifest), withoutVersion);
    const isVerified =
      cached && this.#connection.verified.get(identityOf(manifest)) === stampOf(cached.digest);
    if (isVerified && !isDeleting(cached) && isCurrent(recordOn(cached, name), version))
      return cached.availability ?? {};

    const existing = await this.#live.get(kind, manifest.metadata);
    if (hasRun && (!existing || isDeleting(existing))) return { job: 'Complete' };
    const record = existing && recordOn(existing, name);
    const isApplied = isCurrent(record, version);
    const scaling = { placement: this.#placement, isAutoscaled, isApplied };
    const wanted = existing ? await withMemberReplicas(this.#live, manifest, existing, scaling) : manifest;
    const hold = async (as: 'drifted' | 'diffed'): Promise<Pick<ObjectResult, 'held'> | undefined> => {
      const differences = await this.#confirmedDifferences(kind, wanted, existing);
      return differences.length > 0
        ? { held: { as, differences, generation: existing?.metadata.generation } }
        : undefined;
    };

    if (type === 'ReportDiff') return (await hold('diffed')) ?? {};
    // A Job is left to the member's controllers, which may suspend it or choose its nodes.
    const keepsDrift = isApplied && !isJob(manifest) && whenToApply === 'IfNotDrifted';
    const keepsDiff = existing && !record && whenToTakeOver === 'IfNoDiff';
    const held = (keepsDrift || keepsDiff) && (await hold(keepsDrift ? 'drifted' : 'diffed'));
    if (held) return held;
    // Without its label the watch would not show the object.
    if (isApplied && existing?.metadata.labels?.[DELIVERED] === 'true')
      if (keepsDrift || isJob(manifest) || differencesBetween(wanted, existing).length === 0)
        return settle(existing);

    const body = applyBodyFor(
      existing ? withMemberFields(wanted, existing) : wanted,
      existing,
      version,
      this.#strategy,
    );
    // The replicas are the autoscaler's only as long as it has not moved on.
    if (wanted !== manifest) body.metadata.resourceVersion = existing?.metadata.resourceVersion;
    try {
      return settle(await this.#apply(kind, body));
    } catch (error) {
      const fields = hasCode(error, 422) ? immutableFieldsIn(error.message) : [];
      if (!existing || fields.length === 0) throw error;
      await this.#deleteForReplacement(kind, manifest, existing, fields);
      if (await this.#live.get(kind, manifest.metadata)) return { pending: 'it is being replaced' };
      return settle(await this.#apply(kind, applyBodyFor(manifest, undefined, version, this.#strategy)));
    }
  }

  #apply(kind: ServedKind, body: Manifest): Promise<UnknownObject> {
    // The annotation already tells what is applied, so the writer need not keep a copy of the object.
    return this.#write.apply(kind, body, {
      fieldManager: FIELD_MANAGER,
      force: shouldForce(this.#strategy),
      always: true,
    });
  }

  /** What differs, unless the member's defaults and webhooks would make the same object of the manifest. */
  async #confirmedDifferences(
    kind: ServedKind,
    manifest: Manifest,
    existing: UnknownObject | undefined,
  ): Promise<Difference[]> {
    const differences = differencesBetween(
      manifest,
      existing,
      this.#strategy.comparisonOption === 'FullComparison',
    );
    if (!existing || differencesBetween(manifest, existing).length === 0) return differences;
    const query = { fieldManager: FIELD_MANAGER, force: true };
    const body = withMemberFields(manifest, existing);
    // Credentials for ReportDiff may be read-only.
    const applied = await this.#dryRun(
      { verb: 'patch', patchType: 'apply', kind, name: manifest.metadata.name, body, query },
      manifest,
    ).catch(() => undefined);
    if (!applied || digestOf(applied) !== digestOf(existing)) return differences;
    return differences.slice(differencesBetween(manifest, existing).length);
  }

  /** Deletes an object so that it can be made again, or says why that would lose something. */
  async #deleteForReplacement(
    kind: ServedKind,
    manifest: Manifest,
    existing: UnknownObject,
    fields: string[],
  ): Promise<void> {
    const name = groupKindOf(manifest);
    const cause = `${fields.join(', ')} cannot be changed`;
    if (availabilityOf(name, existing).job === 'Running')
      throw new Error(`${cause}, and it is replaced once it has finished`);
    const ownKeys = Object.keys({ ...(manifest.data as object), ...(manifest.binaryData as object) });
    const hasOtherKeys =
      !existing.immutable &&
      Object.keys({ ...(existing.data as object) }).some((key) => !ownKeys.includes(key));
    if (!isReplaceable(manifest) || !recordOn(existing, name)?.created || hasOtherKeys)
      throw new Error(
        `${cause}, and replacing it could lose data or stop a service: delete it on the member, or undo the edit`,
      );
    // The server validates before it looks for the name, so a conflict shows that the new object would be accepted.
    await this.#dryRun({ verb: 'create', kind, body: manifest }, manifest).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
    await this.#write.delete(kind, existing);
  }

  #dryRun(request: ApiRequest, { metadata: { namespace } }: Manifest): Promise<UnknownObject> {
    const query = { ...request.query, dryRun: 'All' };
    return firstUnlessAborted(
      this.#cluster.send<UnknownObject>({ ...request, namespace, query }),
      this.#context.signal,
    );
  }

  #watch(kind: ServedKind): Collection<DeliveredObject> {
    const query = { namespace: this.#binding.metadata.namespace, selector: deliveredSelector };
    return this.#cluster.watch(kind, { ...query, project: this.#connection.projectionFor(groupKind(kind)) });
  }
}

/** So that a change of status wakes the binding only if it changes the availability. */
function withoutVersion(object: DeliveredObject): DeliveredObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: undefined } };
}
