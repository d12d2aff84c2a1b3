import { sameData, timestamp, withCondition, type Condition } from '../../../streams/index.ts';
import type { Binding } from '../model/kinds.ts';
import { resourceIdentifierOf } from '../snapshots/manifest.ts';
import { TakeoverError } from './plan.ts';
import type { ObjectResult } from './result.ts';

// The lists in a binding's status that name single objects, with KubeFleet's fields and reasons.

const MAX_OBJECTS = 20;
const MAX_DIFFERENCES = 10;
const MAX_MESSAGE_LENGTH = 500;

export const HELD_BECAUSE = { drifted: 'has drifted', diffed: 'is already there, and differs' };
const HELD_FIELDS = {
  drifted: { list: 'observedDrifts', since: 'firstDriftedObservedTime', reason: 'FoundDrifts' },
  diffed: { list: 'observedDiffs', since: 'firstDiffedObservedTime', reason: 'FailedToTakeOver' },
};

type Entry = Record<string, unknown>;
type List = 'failedPlacements' | 'driftedPlacements' | 'diffedPlacements';

/** An entry keeps its times while it stays the same, so that looking again writes nothing. */
export function objectStatuses(
  results: readonly ObjectResult[],
  isReport: boolean,
  stored: Binding['status'],
  now: number,
): Record<List, Entry[] | undefined> {
  function entries<T>(
    list: List,
    findingOf: (result: ObjectResult) => T | undefined,
    fieldsOf: (finding: T, before: Entry | undefined) => Entry,
  ): Entry[] | undefined {
    const found = results
      .values()
      .flatMap((result) => {
        const finding = findingOf(result);
        if (!finding) return [];
        const id = identifierOf(result);
        const before = (stored?.[list] as Entry[] | undefined)?.find((entry) =>
          Object.entries(id).every(([field, value]) => sameData(entry[field], value)),
        );
        return [{ ...id, ...fieldsOf(finding, before) }];
      })
      .take(MAX_OBJECTS)
      .toArray();
    return found.length > 0 ? found : undefined;
  }

  const heldAs = (as: 'drifted' | 'diffed'): Entry[] | undefined =>
    entries(
      `${as}Placements`,
      ({ held }) => (held?.as === as ? held : undefined),
      (held, before) => {
        const { list, since } = HELD_FIELDS[as];
        const differences = held.differences.slice(0, MAX_DIFFERENCES);
        return {
          [list]: differences,
          [since]: before?.[since] ?? timestamp(now),
          observationTime: sameData(before?.[list], differences) ? before?.observationTime : timestamp(now),
          targetClusterObservedGeneration: held.generation ?? 0,
        };
      },
    );

  return {
    failedPlacements: isReport
      ? undefined
      : entries('failedPlacements', failureOf, (failure, before) => {
          const earlier = [before?.condition as Condition | undefined].filter(
            (each) => each?.type === failure.type,
          );
          return {
            condition: withCondition(earlier as Condition[], { ...failure, status: 'False' }, now)[0],
          };
        }),
    driftedPlacements: heldAs('drifted'),
    diffedPlacements: heldAs('diffed'),
  };
}

function identifierOf({ manifest, envelope }: ObjectResult): Entry {
  return { ...resourceIdentifierOf(manifest), envelope };
}

function failureOf({
  error,
  held,
  pending,
}: ObjectResult): Pick<Condition, 'type' | 'reason' | 'message'> | undefined {
  if (error) {
    const reason = error.cause instanceof TakeoverError ? error.cause.reason : 'ManifestApplyFailed';
    return { type: 'Applied', reason, message: error.message.slice(0, MAX_MESSAGE_LENGTH) };
  }
  if (held)
    return { type: 'Applied', reason: HELD_FIELDS[held.as].reason, message: `it ${HELD_BECAUSE[held.as]}` };
  return pending ? { type: 'Available', reason: 'ManifestNotAvailableYet', message: pending } : undefined;
}
