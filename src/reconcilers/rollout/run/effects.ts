import type { Observable } from 'rxjs';
import {
  asError,
  gone,
  requeueAfter,
  TerminalError,
  withFinalizer,
  type Context,
  type Outcome,
  type ReconcileObject,
} from '../../../streams/index.ts';
import { isFinished, isTrue } from '../model/conditions.ts';
import type { Hub } from '../model/hub.ts';
import type { ApprovalRequest, KindSet, Run } from '../model/kinds.ts';
import type { RunStatus } from '../model/schemas.ts';
import { findSnapshot, takeSnapshot } from '../snapshots/history.ts';
import { readOverridesLive } from '../snapshots/read.ts';
import { UndecidedKindsError } from '../snapshots/takeover.ts';
import { whyIgnored, withTrueCondition } from './approvals.ts';
import { hasStarted, rolloutStartedStatus } from '../model/rollout.ts';
import { isWarning, newConditions } from './events.ts';
import { planInitialization, withInitialized, withSnapshot } from './initialize.ts';
import { observe, observeLive } from './observe.ts';
import type { Action } from './planner.ts';
import type { Settings } from './settings.ts';
import { withMembers, type ObservedState } from './state.ts';
import { planStep, type StepPlan } from './step.ts';

const FINALIZER = 'kubernetes-fleet.io/stagedupdaterun-finalizer';

type Decision = Pick<StepPlan, 'status'> &
  Partial<StepPlan> & { readonly error?: Error; readonly annotated?: Run };

export function advanceRun(hub: Hub, settings$: Observable<Settings>): ReconcileObject<Run> {
  const { kinds } = hub;

  async function decide(run: Run, context: Context): Promise<Decision> {
    const observed = await observe(hub, run, context.read);
    const settings = await context.read.value(settings$);
    if (!isTrue(run.status, 'Initialized'))
      return initialize(hub, run, await observeLive(kinds, run, observed, context.live), settings, context);
    const next = planStep(run, observed, settings, context.clock.now());
    return next.needsLiveCheck
      ? planStep(run, await observeLive(kinds, run, observed, context.live), settings, context.clock.now())
      : next;
  }

  async function apply(run: Run, context: Context): Promise<Outcome | void> {
    if (isFinished(run)) return gone();
    const { status, actions = [], wakeAt, error, annotated = run } = await decide(run, context);
    const current = annotated === run ? run : await context.write.update(kinds.Run, run, annotated);
    const stored = await writeStep(kinds, current, status, actions, context);
    if (error) throw error;
    // Writes to the run's status and to requests do not wake it, so take the next step now. A dry run creates no
    // request, and would repeat this step forever.
    const hasJustInitialized = !isTrue(run.status, 'Initialized') && isTrue(status, 'Initialized');
    const wroteRequest = actions.some(({ type }) => type === 'request' || type === 'accept');
    if (isFinished(stored) || hasJustInitialized || (wroteRequest && !context.write.isDryRun))
      return apply(stored, context);
    if (wakeAt !== undefined) return requeueAfter(Math.max(0, wakeAt - context.clock.now()));
  }

  async function cleanup({ metadata: { name, namespace } }: Run, { live, write }: Context): Promise<void> {
    // By the spec, because a request that was approved in advance and never reached has no labels.
    for (const request of await live.list(kinds.ApprovalRequest, { namespace }))
      if (request.spec.parentStageRollout === name) await write.delete(kinds.ApprovalRequest, request);
  }

  return withFinalizer(kinds.Run, FINALIZER, { apply, cleanup });
}

async function initialize(
  { cluster, kinds }: Hub,
  run: Run,
  observed: ObservedState,
  settings: Settings,
  { live, write, clock, signal }: Context,
): Promise<Decision> {
  try {
    const initialization = planInitialization(run, observed, clock.now());
    if ('waitingFor' in initialization) {
      const status = withInitialized(run, 'Unknown', `Waiting for ${initialization.waitingFor}`, clock.now());
      return { status, wakeAt: initialization.wakeAt };
    }
    const { placement, initialStatus } = initialization;
    const index = run.spec.resourceSnapshotIndex?.trim();
    const snapshot = index
      ? await findSnapshot(live, kinds, placement, index)
      : await takeSnapshot({ cluster, live, signal, settings }, write, kinds, placement);
    const message = [`Ready to roll out resource snapshot ${snapshot.index}`, snapshot.leftOut].filter(
      Boolean,
    );
    return {
      annotated: withMembers(run, observed),
      status: {
        ...withSnapshot(
          initialStatus,
          snapshot,
          await readOverridesLive(live, run.metadata.namespace),
          placement,
          observed,
        ),
        ...withInitialized(run, 'True', message.join('. '), clock.now()),
      },
    };
  } catch (thrown) {
    const error = asError(thrown);
    if (error instanceof UndecidedKindsError)
      return { status: withInitialized(run, 'Unknown', `Waiting, because ${error.message}`, clock.now()) };
    if (error instanceof TerminalError)
      return { status: withInitialized(run, 'False', error.message, clock.now()) };
    return { status: withInitialized(run, 'Unknown', `Trying again: ${error.message}`, clock.now()), error };
  }
}

/** Writes the status first, so that after a crash it lists every cluster whose binding may have been written. */
async function writeStep(
  kinds: KindSet,
  run: Run,
  status: RunStatus,
  actions: readonly Action[],
  context: Context,
): Promise<Run> {
  const stored = await context.write.updateStatus(kinds.Run, run, status);
  const results = await Promise.allSettled(actions.map((action) => perform(kinds, action, context)));
  for (const condition of newConditions(run.status, status))
    await context.events.happened(kinds.Run, run, condition, isWarning(condition) ? 'Warning' : 'Normal');
  for (const result of results) if (result.status === 'rejected') throw result.reason;
  return stored;
}

async function perform(kinds: KindSet, action: Action, { write, clock }: Context): Promise<unknown> {
  switch (action.type) {
    case 'bind': {
      const bound = await write.update(kinds.Binding, action.binding, action.bound);
      if (hasStarted(bound)) return;
      return write.updateStatus(kinds.Binding, bound, rolloutStartedStatus(bound, clock.now()));
    }
    case 'unbind':
      return write.delete(kinds.Binding, action.binding);
    case 'request':
      if (action.replaces) await write.delete(kinds.ApprovalRequest, action.replaces);
      return write.create(kinds.ApprovalRequest, action.wanted);
    case 'accept': {
      // Both writes carry the resourceVersion, so an approval that was just withdrawn is not accepted.
      const request = await write.update(kinds.ApprovalRequest, action.request, action.claimed);
      const accepted = {
        type: 'ApprovalAccepted',
        reason: 'ApprovalRequestApprovalAccepted',
        message: 'The approval was accepted, and can no longer be withdrawn',
      };
      const status = withTrueCondition(request, accepted, clock.now());
      return write.updateStatus(kinds.ApprovalRequest, request, status);
    }
  }
}

export function explainIgnoredApproval({ ApprovalRequest }: KindSet): ReconcileObject<ApprovalRequest> {
  return async (request, { events }) => {
    const message = whyIgnored(request);
    if (message) await events.failing(ApprovalRequest, request, { reason: 'ApprovalIgnored', message });
  };
}
