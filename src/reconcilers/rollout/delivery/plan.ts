import { InputError, isDeleting, type KubeObject } from '../../../streams/index.ts';
import type { Binding, Placement } from '../model/kinds.ts';
import { hasStarted } from '../model/rollout.ts';
import type { ApplyStrategy } from '../model/schemas.ts';
import { groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import {
  hasDeliveryBegun,
  recordOn,
  withRecord,
  type DeliveredVersion,
  type DeliveryRecord,
} from './records.ts';

export const DATA_KINDS = [
  'Namespace',
  'CustomResourceDefinition',
  'PersistentVolumeClaim',
  'PersistentVolume',
] as const;

/** An object on the member that is not this placement's to write, with KubeFleet's reason for that. */
export class TakeoverError extends Error {
  readonly reason: string;

  constructor(message: string, reason: 'NotTakenOver' | 'FailedToTakeOver') {
    super(message);
    this.reason = reason;
  }
}

/** Rescheduling raises the generation, which outdates `RolloutStarted`. A delivery that has begun must go on. */
export function shouldDeliver(binding: Binding): boolean {
  return isDeleting(binding) || hasStarted(binding) || hasDeliveryBegun(binding);
}

/** The body to apply. Its preconditions make the apply fail if the member's object is no longer `existing`. */
export function applyBodyFor(
  manifest: Manifest,
  existing: KubeObject | undefined,
  { placement, snapshot, hash }: DeliveredVersion,
  { whenToTakeOver, allowCoOwnership }: ApplyStrategy = {},
): Manifest {
  const object = identityOf(manifest);
  const record = existing && recordOn(existing, groupKindOf(manifest));
  // These errors are retried, because no watch would tell when another's object is released.
  if (record && record.placement !== placement)
    throw new TakeoverError(`it belongs to the placement ${record.placement}`, 'FailedToTakeOver');
  if (existing && !record && whenToTakeOver === 'Never')
    throw new TakeoverError('it is already there, and whenToTakeOver is Never', 'NotTakenOver');
  if (!record && existing?.metadata.ownerReferences?.length && !allowCoOwnership)
    throw new TakeoverError('it has another owner, and allowCoOwnership is not set', 'FailedToTakeOver');

  // No stored object has version 1, and a create ignores it, so `created` is true only if this write creates.
  const preconditions = !existing
    ? { uid: undefined, resourceVersion: '1' }
    : { uid: existing.metadata.uid, resourceVersion: record ? undefined : existing.metadata.resourceVersion };
  const created = !existing || record?.created === true;
  return withRecord(
    { ...manifest, metadata: { ...manifest.metadata, ...preconditions } },
    { placement, object, snapshot, created, hash },
  );
}

/** This holds at once, unlike the rest of the apply strategy: by the next rollout the edits would be gone. */
export function keepsEdits({ spec }: Placement): boolean {
  return spec.strategy?.applyStrategy?.whenToApply === 'IfNotDrifted';
}

/** Like kubectl's own apply, the default strategy overwrites the fields that others have set. */
export function shouldForce({ type, serverSideApplyConfig }: ApplyStrategy = {}): boolean {
  return type !== 'ServerSideApply' || serverSideApplyConfig?.force === true;
}

export function mayDelete({ created }: DeliveryRecord, kind: string, alsoPrune: readonly string[]): boolean {
  return created && (alsoPrune.includes(kind) || !DATA_KINDS.some((guarded) => guarded === kind));
}

/** Deleting a namespace can delete a binding before its placement, so `Abandon` prunes only unscheduled clusters. */
export function isAbandoned({ spec }: Binding, placement: Placement | undefined): boolean {
  return (
    placement?.spec.strategy?.deleteStrategy?.propagationPolicy === 'Abandon' &&
    (isDeleting(placement) || spec.state !== 'Unscheduled')
  );
}

/** A namespaced binding may deliver only into its own namespace, whatever its snapshot holds. */
export function checkScope(
  { metadata: { namespace } }: Binding,
  { metadata }: Manifest,
  isNamespaced: boolean,
): void {
  if (isNamespaced !== Boolean(metadata.namespace))
    throw new InputError(isNamespaced ? 'it needs a namespace' : 'its kind has no namespaces');
  if (namespace && metadata.namespace !== namespace)
    throw new InputError(`it is outside the namespace ${namespace}`);
}
