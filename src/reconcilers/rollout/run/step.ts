import { InputError, timestamp } from '../../../streams/index.ts';
import type { HasConditions } from '../model/conditions.ts';
import type { Run } from '../model/kinds.ts';
import type { RunStatus, Stage, StageStatus } from '../model/schemas.ts';
import { removeClusters, updateClusters } from './clusters.ts';
import { Planner, type Progress } from './planner.ts';
import type { Settings } from './settings.ts';
import type { ObservedState } from './state.ts';
import { runTasks } from './tasks.ts';
import { isDone, validate } from './validate.ts';

export type StepPlan = Pick<Planner, 'actions' | 'wakeAt' | 'needsLiveCheck'> & {
  readonly status: RunStatus;
};

/** Advances an initialized run as far as it can go now. Returns its next status, and the writes that follow. */
export function planStep(run: Run, observed: ObservedState, settings: Settings, now: number): StepPlan {
  const planner = new Planner(run, observed, settings, now);
  const status = copyStatus(run);
  const progress = catchInputError(() => {
    const stages = validate(planner);
    return run.spec.state === 'Run' || planner.isStopping ? runStages(planner, status, stages) : undefined;
  });
  if (progress) setProgress(planner, status, 'UpdateRun', progress);
  const { actions, wakeAt, needsLiveCheck } = planner;
  return progress?.state === 'Failed'
    ? { status, actions: [], wakeAt: undefined, needsLiveCheck: true }
    : { status, actions, wakeAt, needsLiveCheck };
}

export function allStages({ stagesStatus = [], deletionStageStatus }: RunStatus): StageStatus[] {
  return deletionStageStatus ? [...stagesStatus, deletionStageStatus] : stagesStatus;
}

function runStages(planner: Planner, status: RunStatus, specs: readonly Stage[]): Progress {
  for (const [position, stage] of allStages(status).entries()) {
    if (isDone(stage)) continue;
    const spec = specs[position];
    const isSkipped = spec !== undefined && stage.clusters.length === 0;
    const progress = isSkipped
      ? undefined
      : catchInputError(() => (spec ? runStage(planner, spec, stage) : removeClusters(planner, stage)));
    if (progress) {
      // A stage has no state of its own for being stuck.
      const whileStuck = { state: planner.isStopping ? 'Stopping' : 'Progressing', message: '' } as const;
      setProgress(planner, stage, 'StageUpdating', progress.state === 'Stuck' ? whileStuck : progress);
      return progress;
    }
    stage.startTime ??= timestamp(planner.now);
    stage.endTime = timestamp(planner.now);
    const end: Progress = isSkipped
      ? { state: 'SkippedNoClusters', message: `Stage ${stage.stageName} has no clusters` }
      : { state: 'Succeeded', message: `Stage ${stage.stageName} is done` };
    setProgress(planner, stage, 'StageUpdating', end);
  }
  return { state: 'Succeeded', message: 'Every stage is done' };
}

function runStage(planner: Planner, spec: Stage, stage: StageStatus): Progress | undefined {
  return (
    runTasks(planner, spec, stage, 'before') ??
    updateClusters(planner, spec, stage) ??
    runTasks(planner, spec, stage, 'after')
  );
}

function catchInputError(work: () => Progress | undefined): Progress | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof InputError) return { state: 'Failed', message: error.message };
    throw error;
  }
}

function setProgress(
  planner: Planner,
  target: HasConditions,
  prefix: 'UpdateRun' | 'StageUpdating',
  { state, message }: Progress,
): void {
  const reason = prefix + (prefix === 'StageUpdating' && state === 'Progressing' ? 'Started' : state);
  const status = state === 'Progressing' ? 'True' : state === 'Stopping' ? 'Unknown' : 'False';
  planner.setCondition(target, 'Progressing', status, reason, message);
  if (state === 'Succeeded' || state === 'SkippedNoClusters' || state === 'Failed')
    planner.setCondition(target, 'Succeeded', state === 'Failed' ? 'False' : 'True', reason, message);
}

/** A copy of the status with every condition at the current generation, so that editing `state` outdates none. */
function copyStatus({ metadata: { generation }, status = {} }: Run): RunStatus {
  const copy = <T extends HasConditions>(target: T): T => ({
    ...target,
    conditions: target.conditions?.map((condition) => ({ ...condition, observedGeneration: generation })),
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
