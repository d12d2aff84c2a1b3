import { InputError, timestamp, type Condition } from '../../../streams/index.ts';
import type { HasConditions } from '../model/conditions.ts';
import type { Run } from '../model/kinds.ts';
import type { RunStatus, Stage, StageStatus } from '../model/schemas.ts';
import { removeClusters, updateClusters } from './clusters.ts';
import { Pass, type Halt } from './pass.ts';
import type { Settings } from './settings.ts';
import { runTasks } from './tasks.ts';
import { isDone, validate } from './validate.ts';
import type { World } from './world.ts';

export type Step = Pick<Pass, 'actions' | 'wakeAt' | 'restsOnAbsence'> & { readonly status: RunStatus };

/** The state machine of an initialized run: goes as far as it can, and says what to store and then to write. */
export function step(run: Run, world: World, settings: Settings, now: number): Step {
  const pass = new Pass(run, world, settings, now);
  const status = restamped(run);
  const halt = failing(() => {
    const stages = validate(run, world, pass.fleet, settings);
    return run.spec.state === 'Run' || pass.isStopping ? execute(pass, status, stages) : undefined;
  });
  if (halt) markHalt(pass, status, 'UpdateRun', halt);
  const { actions, wakeAt, restsOnAbsence } = pass;
  return halt?.state === 'Failed'
    ? { status, actions: [], wakeAt: undefined, restsOnAbsence: true }
    : { status, actions, wakeAt, restsOnAbsence };
}

export function allStages({ stagesStatus = [], deletionStageStatus }: RunStatus): StageStatus[] {
  return deletionStageStatus ? [...stagesStatus, deletionStageStatus] : stagesStatus;
}

function execute(pass: Pass, status: RunStatus, specs: readonly Stage[]): Halt {
  for (const [position, stage] of allStages(status).entries()) {
    if (isDone(stage)) continue;
    const spec = specs[position];
    const isSkipped = spec !== undefined && stage.clusters.length === 0;
    const halt = isSkipped
      ? undefined
      : failing(() => (spec ? runStage(pass, spec, stage) : removeClusters(pass, stage)));
    if (halt) {
      // A stage has no state of its own for being stuck.
      const state = halt.state === 'Stuck' ? (pass.isStopping ? 'Stopping' : 'Progressing') : halt.state;
      markHalt(pass, stage, 'StageUpdating', { state, message: halt.state === 'Stuck' ? '' : halt.message });
      return halt;
    }
    stage.startTime ??= timestamp(pass.now);
    stage.endTime = timestamp(pass.now);
    const message = isSkipped
      ? `Stage ${stage.stageName} has no clusters`
      : `Stage ${stage.stageName} is done`;
    markEnd(
      pass,
      stage,
      'True',
      isSkipped ? 'StageUpdatingSkippedNoClusters' : 'StageUpdatingSucceeded',
      message,
    );
  }
  return { state: 'Succeeded', message: 'Every stage is done' };
}

function runStage(pass: Pass, spec: Stage, stage: StageStatus): Halt | undefined {
  return (
    runTasks(pass, spec, stage, 'before') ??
    updateClusters(pass, spec, stage) ??
    runTasks(pass, spec, stage, 'after')
  );
}

function failing(work: () => Halt | undefined): Halt | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof InputError) return { state: 'Failed', message: error.message };
    throw error;
  }
}

function markHalt(
  pass: Pass,
  holder: HasConditions,
  prefix: 'UpdateRun' | 'StageUpdating',
  { state, message }: Halt,
): void {
  const reason = prefix + (prefix === 'StageUpdating' && state === 'Progressing' ? 'Started' : state);
  if (state === 'Succeeded' || state === 'Failed')
    return markEnd(pass, holder, state === 'Succeeded' ? 'True' : 'False', reason, message);
  const status = state === 'Progressing' ? 'True' : state === 'Stopping' ? 'Unknown' : 'False';
  pass.mark(holder, 'Progressing', status, reason, message);
}

function markEnd(
  pass: Pass,
  holder: HasConditions,
  status: Condition['status'],
  reason: string,
  message: string,
): void {
  pass.mark(holder, 'Progressing', 'False', reason, message);
  pass.mark(holder, 'Succeeded', status, reason, message);
}

/** A copy of the status with every condition made current, so that a change of `state` invalidates nothing. */
function restamped({ metadata: { generation }, status = {} }: Run): RunStatus {
  const copy = <T extends HasConditions>(holder: T): T => ({
    ...holder,
    conditions: holder.conditions?.map((condition) => ({ ...condition, observedGeneration: generation })),
  });
  const copyStage = (stage: StageStatus): StageStatus => ({
    ...copy(stage),
    clusters: stage.clusters.map(copy),
    beforeStageTaskStatus: stage.beforeStageTaskStatus?.map(copy),
    afterStageTaskStatus: stage.afterStageTaskStatus?.map(copy),
  });
  return {
    ...copy(status),
    stagesStatus: status.stagesStatus?.map(copyStage),
    deletionStageStatus: status.deletionStageStatus && copyStage(status.deletionStageStatus),
  };
}
