import { merge, of, type Observable } from 'rxjs';
import {
  debouncePerKey,
  eachObject,
  generationChanged,
  reportingFailures,
  wake,
  type Runtime,
} from '../../../streams/index.ts';
import { byPlacement } from '../model/labels.ts';
import { schedulePlacement } from './effects.ts';
import type { PlacementSources } from './roll.ts';

/** A placement's status includes that of every binding, so changes to bindings are batched. */
const BINDING_DEBOUNCE = { quietMs: 100, maxWaitMs: 1000 };

/** A placement wakes for its spec, for its bindings, and for the members, snapshots and overrides that it read. */
export function placementPipeline(
  hub: PlacementSources,
  { reconcile }: Runtime<unknown>,
): Observable<unknown> {
  const { kinds, placements, bindings, policies, members } = hub;
  return merge(
    placements.changes$.pipe(generationChanged(), wake()),
    bindings.changes$.pipe(wake(byPlacement), debouncePerKey(of(BINDING_DEBOUNCE))),
  ).pipe(
    reconcile(eachObject(placements, reportingFailures(kinds.Placement, schedulePlacement(hub))), {
      name: kinds.Placement.plural,
      inputs: [placements, bindings, policies, members],
    }),
  );
}
