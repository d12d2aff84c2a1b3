import { asError, type LiveReader, type ServedKind } from '../../../streams/index.ts';
import { FLEET_GROUP } from '../model/schemas.ts';
import { listNames } from '../model/text.ts';
import { groupKind, isEnvelope } from './manifest.ts';
import { excludesGroup, type SnapshotSettings } from './settings.ts';

/** Groups whose objects only report on the hub. */
const REPORTING_GROUPS = /^(cluster\.kubernetes-fleet\.io|events\.k8s\.io|(.+\.)?metrics\.k8s\.io)$/;
/** What KubeFleet's hub skips by default, and the kinds that concern one cluster's nodes, addresses or signers. */
const SKIPPED_KINDS = new Set([
  'Pod',
  'Node',
  'Lease.coordination.k8s.io',
  'LeaseCandidate.coordination.k8s.io',
  'ServiceImport.networking.fleet.azure.com',
  'TrafficManagerProfile.networking.fleet.azure.com',
  'TrafficManagerBackend.networking.fleet.azure.com',
  'CSINode.storage.k8s.io',
  'VolumeAttachment.storage.k8s.io',
  'ResourceSlice.resource.k8s.io',
  'IPAddress.networking.k8s.io',
  'CertificateSigningRequest.certificates.k8s.io',
]);

/** Whether users keep objects of this kind, as opposed to Events, reviews and the placement's own machinery. */
export function isContent(kind: ServedKind): boolean {
  if (kind.group === FLEET_GROUP) return isEnvelope(groupKind(kind));
  return (
    ['list', 'create'].every((verb) => kind.verbs.includes(verb)) &&
    !REPORTING_GROUPS.test(kind.group) &&
    groupKind(kind) !== 'Event'
  );
}

export function isNeverPlaced(kind: ServedKind): boolean {
  return SKIPPED_KINDS.has(groupKind(kind));
}

/** The kinds that a namespace may hold. A group that does not answer is named, as its objects would be pruned. */
export async function namespacedKinds(live: LiveReader, settings: SnapshotSettings): Promise<ServedKind[]> {
  const asked: string[] = [];
  const wanted = (group: string): boolean =>
    !REPORTING_GROUPS.test(group) && !excludesGroup(settings, group) && asked.push(group) > 0;
  try {
    return (await live.kinds(wanted)).filter((kind) => kind.namespaced && isContent(kind));
  } catch (error) {
    const answers = await Promise.allSettled(asked.map((name) => live.kinds((group) => group === name)));
    const broken = asked.filter((_, position) => answers[position]?.status === 'rejected');
    if (broken.length === 0 || broken.includes('')) throw error;
    throw new Error(
      `the hub cannot serve the API ${listNames(broken)} (${asError(error).message}): mend or delete its APIService, or add it to skippedPropagatingAPIs`,
      { cause: error },
    );
  }
}
