import { isDeleting, InputError, withCondition, type KubeObject } from '../../../streams/index.ts';
import { DELIVERY_STEPS, isTrueNow } from '../model/conditions.ts';
import type { Binding, Placement } from '../model/kinds.ts';
import type { ApplyStrategy } from '../model/schemas.ts';
import { groupKindOf, identityOf, type Manifest } from '../snapshots/manifest.ts';
import { hasBegun, marked, markOn, type Mark } from './marks.ts';

export const HOLDS_DATA = [
  'Namespace',
  'CustomResourceDefinition',
  'PersistentVolumeClaim',
  'PersistentVolume',
] as const;

/** A run starts a delivery. Rescheduling moves the generation on too, and must not halt one that has begun. */
export function isDue(binding: Binding): boolean {
  return isDeleting(binding) || isTrueNow(binding, 'RolloutStarted') || hasBegun(binding);
}

/** What to apply, given what is on the member. It fails there if that has changed since it was read. */
export function toApply(
  manifest: Manifest,
  live: KubeObject | undefined,
  { placement, snapshot }: Pick<Mark, 'placement' | 'snapshot'>,
  { whenToTakeOver, allowCoOwnership }: ApplyStrategy = {},
): Manifest {
  const object = identityOf(manifest);
  const mark = live && markOn(live, groupKindOf(manifest));
  // Not terminal: nothing watches an object that is not ours.
  if (mark && mark.placement !== placement) throw new Error(`it belongs to the placement ${mark.placement}`);
  if (live && !mark && whenToTakeOver === 'Never')
    throw new Error('it is already there, and whenToTakeOver is Never');
  if (!mark && live?.metadata.ownerReferences?.length && !allowCoOwnership)
    throw new Error('it has another owner, and allowCoOwnership is not set');

  // No stored object has version 1, and a create ignores it, so `created` is true only if this write creates.
  const preconditions = !live
    ? { uid: undefined, resourceVersion: '1' }
    : { uid: live.metadata.uid, resourceVersion: mark ? undefined : live.metadata.resourceVersion };
  const created = !live || mark?.created === true;
  return marked(
    { ...manifest, metadata: { ...manifest.metadata, ...preconditions } },
    { placement, object, snapshot, created },
  );
}

/** Like kubectl's own apply, the default strategy overwrites the fields that others have set. */
export function forces({ type, serverSideApplyConfig }: ApplyStrategy = {}): boolean {
  return type !== 'ServerSideApply' || serverSideApplyConfig?.force === true;
}

export function mayDelete({ created }: Mark, kind: string, alsoPrune: readonly string[]): boolean {
  return created && (alsoPrune.includes(kind) || !HOLDS_DATA.some((guarded) => guarded === kind));
}

/** Deleting a namespace may take a binding before its placement, so only a cluster that was dropped is pruned. */
export function isAbandoned({ spec }: Binding, placement: Placement | undefined): boolean {
  return (
    placement?.spec.strategy?.deleteStrategy?.propagationPolicy === 'Abandon' &&
    (isDeleting(placement) || spec.state !== 'Unscheduled')
  );
}

/** Whoever may write a namespace's snapshots gains nothing outside that namespace on a member. */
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

/** The first step that a delivery has not passed. */
export interface Setback {
  readonly step: (typeof DELIVERY_STEPS)[number];
  readonly message: string;
}

const REASONS = {
  Overridden: { True: 'NoOverrideSpecified', False: 'OverriddenFailed' },
  WorkSynchronized: { True: 'AllWorkSynced', False: 'SyncWorkFailed' },
  Applied: { True: 'AllWorkHaveBeenApplied', False: 'NotAllWorkHaveBeenApplied' },
  Available: { True: 'AllWorkAreAvailable', False: 'NotAllWorkAreAvailable' },
};

/** The steps before the setback are True, and those after it are not reported. */
export function bindingStatus(
  { metadata, status }: Binding,
  setback: Setback | undefined,
  now: number,
): Binding['status'] {
  const reached = setback ? DELIVERY_STEPS.indexOf(setback.step) + 1 : DELIVERY_STEPS.length;
  const unreached: readonly string[] = DELIVERY_STEPS.slice(reached);
  let conditions = status?.conditions?.filter(({ type }) => !unreached.includes(type));
  for (const type of DELIVERY_STEPS.slice(0, reached)) {
    const message = setback?.step === type ? setback.message.slice(0, 2000) : undefined;
    const status = message === undefined ? 'True' : 'False';
    const condition = { type, status, reason: REASONS[type][status], message: message ?? '' } as const;
    conditions = withCondition(conditions, { ...condition, observedGeneration: metadata.generation }, now);
  }
  return { ...status, conditions };
}
