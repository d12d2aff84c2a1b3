import { withCondition } from '../../../streams/index.ts';
import { DELIVERY_STEPS, REPORT_STEPS } from '../model/conditions.ts';
import type { Binding } from '../model/kinds.ts';
import { isReportDiff } from '../model/policy.ts';
import { listNames } from '../model/text.ts';
import { identityOf } from '../snapshots/manifest.ts';
import { HELD_BECAUSE, objectStatuses } from './object-status.ts';
import { errorIn, type ObjectResult } from './result.ts';

/** The first step that a delivery has not completed, and why. */
export interface DeliveryFailure {
  readonly step: (typeof DELIVERY_STEPS)[number];
  readonly message: string;
}

export const UNTRACKED = 'NotAllWorkAreAvailabilityTrackable';
const REASONS = {
  Overridden: { True: 'NoOverrideSpecified', False: 'OverriddenFailed' },
  WorkSynchronized: { True: 'AllWorkSynced', False: 'SyncWorkFailed' },
  Applied: { True: 'AllWorkHaveBeenApplied', False: 'NotAllWorkHaveBeenApplied' },
  Available: { True: 'AllWorkAreAvailable', False: 'NotAllWorkAreAvailable' },
  DiffReported: { True: 'AllWorkHaveDiffReported', False: 'NotAllWorkHaveDiffReported' },
};
type Step = keyof typeof REASONS;

/** What keeps a delivery that has reached the member from being complete. */
export function failureIn({ spec }: Binding, results: readonly ObjectResult[]): DeliveryFailure | undefined {
  const error = errorIn(results);
  if (error) return { step: 'Applied', message: error.message };
  if (isReportDiff(spec.applyStrategy)) return undefined;
  const held = results.flatMap(({ manifest, held }) =>
    held ? `${identityOf(manifest)} ${HELD_BECAUSE[held.as]}` : [],
  );
  if (held.length > 0) return { step: 'Applied', message: listNames(held, 3) };
  const pending = results.flatMap(({ manifest, pending }) =>
    pending ? `${identityOf(manifest)}: ${pending}` : [],
  );
  return pending.length > 0
    ? { step: 'Available', message: `waiting for ${listNames(pending, 3)}` }
    : undefined;
}

/** The steps before the failed one are True, and those after it are not reported. */
export function bindingStatus(
  { metadata, spec, status }: Binding,
  failure: DeliveryFailure | undefined,
  results: readonly ObjectResult[],
  now: number,
): Binding['status'] {
  const isReport = isReportDiff(spec.applyStrategy);
  const steps: readonly Step[] = isReport ? REPORT_STEPS : DELIVERY_STEPS;
  const failed = isReport && failure?.step === 'Applied' ? 'DiffReported' : failure?.step;
  const reached = failed ? steps.slice(0, steps.indexOf(failed) + 1) : steps;
  const hasOverrides =
    spec.clusterResourceOverrideSnapshots?.length || spec.resourceOverrideSnapshots?.length;
  const successes: Partial<Record<Step, string>> = {
    Overridden: hasOverrides ? 'OverriddenSucceeded' : undefined,
    Available: results.some(({ isUntracked }) => isUntracked) ? UNTRACKED : undefined,
  };

  let conditions = status?.conditions?.filter(
    ({ type }) => !(type in REASONS) || reached.includes(type as Step),
  );
  for (const type of reached) {
    const condition =
      type === failed
        ? ({
            status: 'False',
            reason: REASONS[type].False,
            message: failure?.message.slice(0, 2000) ?? '',
          } as const)
        : ({ status: 'True', reason: successes[type] ?? REASONS[type].True, message: '' } as const);
    conditions = withCondition(
      conditions,
      { type, ...condition, observedGeneration: metadata.generation },
      now,
    );
  }
  return { ...status, conditions, ...objectStatuses(results, isReport, status, now) };
}
