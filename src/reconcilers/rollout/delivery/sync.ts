import {
  asError,
  hasCode,
  InputError,
  isDeleting,
  keyOf,
  splitApiVersion,
  TerminalError,
  type ServedKind,
  type UnknownObject,
} from '../../../streams/index.ts';
import { isReportDiff } from '../model/policy.ts';
import { hashOf } from '../snapshots/format.ts';
import { groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import { autoscaledIn, withMemberReplicas } from './autoscaling.ts';
import { availabilityOf, type Availability } from './availability.ts';
import type { BoundMember } from './bound-member.ts';
import type { DeliveredObject } from './connection.ts';
import { differencesBetween, digestOf } from './differences.ts';
import { applyBodyFor, checkScope } from './plan.ts';
import { DELIVERED, isCurrent, recordOn, type DeliveredVersion } from './records.ts';
import { deleteForReplacement, immutableFieldsIn } from './replacement.ts';
import type { ObjectResult, ObjectState } from './result.ts';
import { isJob, jobVersionOf, withMemberFields, withSpec } from './workloads.ts';

const CONFLICT_RETRIES = 3;

/** The manifests for one member, and the versions of its Jobs that have run to their end there. */
export interface Release {
  readonly snapshot: string;
  readonly manifests: readonly Manifest[];
  readonly completedJobs: ReadonlySet<string>;
}

/** One object as the member should have it. */
interface Wanted {
  readonly kind: ServedKind;
  readonly manifest: Manifest;
  readonly version: DeliveredVersion;
  readonly isAutoscaled: boolean;
  /** It is a Job, and this version of it has succeeded. */
  readonly hasRun: boolean;
}

/** Applies what is missing, outdated or drifted, in order, as far as the apply strategy allows. An error stops it. */
export async function sync(member: BoundMember, release: Release): Promise<ObjectResult[]> {
  const autoscaled = autoscaledIn(release.manifests);
  const results: ObjectResult[] = [];
  for (const manifest of release.manifests) {
    const attempt = (retries: number): Promise<ObjectState> =>
      syncObject(member, manifest, release, autoscaled.has(identityOf(manifest))).catch((cause: unknown) => {
        if (retries > 0 && hasCode(cause, 409) && cause.reason === 'Conflict') return attempt(retries - 1);
        const verb = isReportDiff(member.strategy) ? 'compare' : 'apply';
        const message = `cannot ${verb} ${identityOf(manifest)}: ${asError(cause).message}`;
        return {
          error: cause instanceof TerminalError ? new InputError(message) : new Error(message, { cause }),
        };
      });
    const state = await attempt(CONFLICT_RETRIES);
    results.push({ ...state, manifest });
    if (state.error) break;
  }
  return results;
}

async function syncObject(
  member: BoundMember,
  original: Manifest,
  { snapshot, completedJobs }: Release,
  isAutoscaled: boolean,
): Promise<ObjectState> {
  const { binding, connection, placement, strategy, live } = member;
  const isReport = isReportDiff(strategy);
  const kind = await connection.kind(
    live,
    groupKindOf(original),
    splitApiVersion(original.apiVersion).version,
  );
  if (!kind && isReport)
    return { held: { as: 'diffed', differences: differencesBetween(original, undefined) } };
  if (!kind) throw new Error(`the member does not serve ${original.kind} in ${original.apiVersion}`);
  checkScope(binding, original, kind.namespaced);

  // A Job gets its TTL only once its success is recorded, so that it cannot vanish unseen and run again.
  const hasRun = isJob(original) && completedJobs.has(jobVersionOf(original));
  const holdsTtl = isJob(original) && !hasRun && !isReport;
  const manifest = holdsTtl ? withSpec(original, { ttlSecondsAfterFinished: undefined }) : original;
  const version = { placement, snapshot, hash: hashOf(manifest).slice(0, 16) };
  const wanted = { kind, manifest, version, isAutoscaled, hasRun };

  const cached = await member.read.get(member.watch(kind), keyOf(manifest), withoutVersion);
  const isVerified =
    cached && connection.verified.get(identityOf(manifest)) === stampOf(member, wanted, cached.digest);
  if (isVerified && !isDeleting(cached) && isCurrent(recordOn(cached, groupKindOf(manifest)), version))
    return cached.availability ?? {};
  return converge(member, wanted, await live.get(kind, manifest.metadata));
}

/** Leaves the member's object, reports how it differs, or writes it. */
async function converge(
  member: BoundMember,
  wanted: Wanted,
  existing: UnknownObject | undefined,
): Promise<ObjectState> {
  const { placement, strategy, live } = member;
  const { kind, manifest, version, isAutoscaled, hasRun } = wanted;
  if (hasRun && (!existing || isDeleting(existing))) return { job: 'Complete' };
  const record = existing && recordOn(existing, groupKindOf(manifest));
  const isApplied = isCurrent(record, version);
  const scaled = existing
    ? await withMemberReplicas(live, manifest, existing, { placement, isAutoscaled, isApplied })
    : manifest;

  if (isReportDiff(strategy)) return { held: await compare(member, kind, scaled, existing, 'diffed') };
  // A Job is left to the member's controllers, which may suspend it or choose its nodes.
  const keepsDrift = isApplied && !isJob(manifest) && strategy.whenToApply === 'IfNotDrifted';
  const keepsDiff = existing && !record && strategy.whenToTakeOver === 'IfNoDiff';
  const held =
    (keepsDrift || keepsDiff) &&
    (await compare(member, kind, scaled, existing, keepsDrift ? 'drifted' : 'diffed'));
  if (held) return { held };
  // Without its label the watch would not show the object.
  if (isApplied && existing?.metadata.labels?.[DELIVERED] === 'true')
    if (keepsDrift || isJob(manifest) || differencesBetween(scaled, existing).length === 0)
      return verified(member, wanted, existing);

  const body = applyBodyFor(
    existing ? withMemberFields(scaled, existing) : scaled,
    existing,
    version,
    strategy,
  );
  // The replicas are the autoscaler's only as long as it has not moved on.
  if (scaled !== manifest) body.metadata.resourceVersion = existing?.metadata.resourceVersion;
  try {
    return verified(member, wanted, await member.apply(kind, body));
  } catch (error) {
    const fields = immutableFieldsIn(error);
    if (!existing || fields.length === 0) throw error;
    await deleteForReplacement(member, kind, manifest, existing, fields);
    if (await live.get(kind, manifest.metadata)) return { pending: 'it is being replaced' };
    return verified(
      member,
      wanted,
      await member.apply(kind, applyBodyFor(manifest, undefined, version, strategy)),
    );
  }
}

/** What differs, unless the member's defaults and webhooks would make the same object of the manifest. */
async function compare(
  member: BoundMember,
  kind: ServedKind,
  manifest: Manifest,
  existing: UnknownObject | undefined,
  as: 'drifted' | 'diffed',
): Promise<ObjectState['held']> {
  let differences = differencesBetween(
    manifest,
    existing,
    member.strategy.comparisonOption === 'FullComparison',
  );
  const { length: inManifest } = differencesBetween(manifest, existing);
  if (existing && inManifest > 0) {
    // Credentials for ReportDiff may be read-only.
    const applied = await member
      .dryRunApply(kind, withMemberFields(manifest, existing))
      .catch(() => undefined);
    if (applied && digestOf(applied) === digestOf(existing)) differences = differences.slice(inManifest);
  }
  return differences.length > 0 ? { as, differences, generation: existing?.metadata.generation } : undefined;
}

/** Remembers that the member's object is as wanted, and tells whether it is available. */
function verified(member: BoundMember, wanted: Wanted, object: UnknownObject): Availability {
  const { manifest, hasRun } = wanted;
  member.connection.verified.set(identityOf(manifest), stampOf(member, wanted, digestOf(object)));
  return isDeleting(object) && !hasRun
    ? { pending: 'it is being deleted' }
    : availabilityOf(groupKindOf(manifest), object);
}

/** All that decides whether an object with this digest needs another look. */
function stampOf({ strategy }: BoundMember, { version, isAutoscaled }: Wanted, digest?: string): string {
  return `${version.hash} ${isAutoscaled} ${strategy.whenToApply} ${strategy.comparisonOption} ${digest}`;
}

/** So that a change of status wakes the binding only if it changes the availability. */
function withoutVersion(object: DeliveredObject): DeliveredObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: undefined } };
}
