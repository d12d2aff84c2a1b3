import { sameData, splitApiVersion, timestamp, withCondition } from '../../../streams/index.ts';
import { DELIVERY_STEPS } from '../model/conditions.ts';
import type { Binding } from '../model/kinds.ts';
import { listNames } from '../model/text.ts';
import { identityOf } from '../snapshots/manifest.ts';
import type { ObjectResult } from './member-objects.ts';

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
const MAX_OBJECTS = 20;
const MAX_DIFFERENCES = 10;

/** What keeps a delivery that met no error from being complete. */
export function failureIn({ spec }: Binding, results: readonly ObjectResult[]): DeliveryFailure | undefined {
  if (spec.applyStrategy?.type === 'ReportDiff') return undefined;
  const held = results.flatMap(({ manifest, held }) =>
    held
      ? `${identityOf(manifest)} ${held.as === 'drifted' ? 'has drifted' : 'is already there, and differs'}`
      : [],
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
  const isReport = spec.applyStrategy?.type === 'ReportDiff';
  const steps: readonly Step[] = isReport
    ? ['Overridden', 'WorkSynchronized', 'DiffReported']
    : DELIVERY_STEPS;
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
  return {
    ...status,
    conditions,
    failedPlacements: undefined,
    driftedPlacements: entriesFor('drifted', results, status?.driftedPlacements, now),
    diffedPlacements: entriesFor('diffed', results, status?.diffedPlacements, now),
  };
}

type Entry = Record<string, unknown>;

/** An entry keeps its times while its differences stay the same, so that looking again writes nothing. */
function entriesFor(
  as: 'drifted' | 'diffed',
  results: readonly ObjectResult[],
  stored: unknown,
  now: number,
): Entry[] | undefined {
  const [list, first] =
    as === 'drifted'
      ? ['observedDrifts', 'firstDriftedObservedTime']
      : ['observedDiffs', 'firstDiffedObservedTime'];
  const entries = results
    .filter(({ held }) => held?.as === as)
    .slice(0, MAX_OBJECTS)
    .map(({ manifest: { apiVersion, kind, metadata }, held }) => {
      const { group, version } = splitApiVersion(apiVersion);
      const id = {
        group: group || undefined,
        version,
        kind,
        name: metadata.name,
        namespace: metadata.namespace,
      };
      const before = (stored as Entry[] | undefined)?.find((entry) =>
        Object.entries(id).every(([field, value]) => entry[field] === value),
      );
      const differences = held?.differences.slice(0, MAX_DIFFERENCES);
      return {
        ...id,
        [list]: differences,
        [first]: before?.[first] ?? timestamp(now),
        observationTime: sameData(before?.[list], differences) ? before?.observationTime : timestamp(now),
        targetClusterObservedGeneration: held?.generation ?? 0,
      };
    });
  return entries.length > 0 ? entries : undefined;
}
