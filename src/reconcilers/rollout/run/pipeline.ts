import {
  combineLatest,
  distinctUntilChanged,
  filter,
  map,
  merge,
  pipe,
  skipWhile,
  type MonoTypeOperatorFunction,
  type Observable,
} from 'rxjs';
import {
  changed,
  eachObject,
  generationChanged,
  perObject,
  reportingFailures,
  wake,
  type Change,
  type Runtime,
} from '../../../streams/index.ts';
import { watchHub, type Hub } from '../model/hub.ts';
import { kindSets, type ApprovalRequest } from '../model/kinds.ts';
import { snapshotSettings } from '../snapshots/settings.ts';
import { byRun, isAccepted, isApproved, whyIgnored } from './approvals.ts';
import { advanceRun, explainIgnoredApproval } from './effects.ts';
import type { Settings } from './settings.ts';

export function stagedUpdatePipeline(runtime: Runtime<Settings>): Observable<unknown> {
  const settings$ = combineLatest([runtime.settings$, snapshotSettings(runtime, 'placement')]).pipe(
    map(([own, lists]) => ({ ...own, ...lists })),
  );
  return merge(...kindSets.map((kinds) => pipelineFor(watchHub(runtime.cluster, kinds), settings$, runtime)));
}

/** A run wakes for its spec, for an approval that is given or withdrawn, and for whatever its last step read. */
function pipelineFor(
  hub: Hub,
  settings$: Observable<Settings>,
  { reconcile }: Runtime<Settings>,
): Observable<unknown> {
  const { kinds, runs, requests, placements, latestPolicies, bindings, members } = hub;
  return merge(
    merge(
      runs.changes$.pipe(generationChanged(), wake()),
      requests.changes$.pipe(perObject(approvalChanges()), wake(byRun)),
    ).pipe(
      reconcile(eachObject(runs, reportingFailures(kinds.Run, advanceRun(hub, settings$))), {
        name: kinds.Run.plural,
        inputs: [runs, requests, placements, latestPolicies, bindings, members],
      }),
    ),
    requests.changes$.pipe(
      changed<ApprovalRequest>(whyIgnored),
      filter(({ after }) => whyIgnored(after) !== undefined),
      wake(),
      reconcile(eachObject(requests, explainIgnoredApproval(kinds)), { name: kinds.ApprovalRequest.plural }),
    ),
  );
}

/**
 * Of one request's changes, those in which it becomes or stops being approved, or is deleted while pending.
 *
 *     source   c-l-A-k-W-A--      created, labelled, Approved, accepted, Withdrawn
 *     result   ----A---W-A--
 */
function approvalChanges(): MonoTypeOperatorFunction<Change<ApprovalRequest>> {
  const stateOf = ({ before, after }: Change<ApprovalRequest>): boolean | 'deleted' =>
    after ? isApproved(after) : before && isAccepted(before) ? isApproved(before) : 'deleted';
  return pipe(
    distinctUntilChanged((a, b) => stateOf(a) === stateOf(b)),
    skipWhile((change) => stateOf(change) === false),
  );
}
