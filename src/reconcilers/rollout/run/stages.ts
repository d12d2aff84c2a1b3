import { durationSchema, InputError, labelMatcher, parse } from '../../../streams/index.ts';
import type { MemberInfo } from '../model/members.ts';
import { stagesSchema, type Stage } from '../model/schemas.ts';
import { compareText, listNames } from '../model/text.ts';
import type { Fleet } from './state.ts';

export const DELETION_STAGE = 'kubernetes-fleet.io/deleteStage';

/** A strategy's stages, or an `InputError` that says what is wrong with them. */
export function parseStages(strategy: unknown): Stage[] {
  const { stages } = parse(stagesSchema, strategy);
  for (const stage of stages) {
    const isFirst = stages.find(({ name }) => name === stage.name) === stage;
    const why = isFirst ? whyInvalid(stage) : 'is named twice';
    if (why) throw new InputError(`the stage ${stage.name} ${why}`);
  }
  return stages;
}

function whyInvalid(stage: Stage): string | undefined {
  const { beforeStageTasks: before = [], afterStageTasks: after = [] } = stage;
  // Ignoring a misspelt task list would skip its approval.
  const unknown = Object.keys(stage).find((field) => !(field in stagesSchema.shape.stages.element.shape));
  if (unknown) return `has the unknown field ${unknown}`;
  if (before.some(({ type }) => type !== 'Approval')) return 'may only have an Approval before it';
  if (new Set(after.map(({ type }) => type)).size < after.length) return 'has two tasks of one type';
  if ([...before, ...after].some(({ type, waitTime }) => type === 'Approval' && waitTime !== undefined))
    return 'has an Approval with a waitTime';
  if (after.some(({ type }) => type === 'TimedWait') && waitMs(stage) === 0)
    return 'has a TimedWait that needs a waitTime above zero';
  return waitMs(stage) > MAX_WAIT_MS ? 'has a waitTime of more than ten years' : undefined;
}

const MAX_WAIT_MS = 10 * 365 * 24 * 3_600_000;

export function waitMs({ afterStageTasks }: Stage): number {
  return parse(durationSchema, afterStageTasks?.find(({ type }) => type === 'TimedWait')?.waitTime ?? '0s');
}

export function maxConcurrencyOf({ maxConcurrency = 1 }: Stage, clusterCount: number): number {
  if (typeof maxConcurrency === 'number') return maxConcurrency;
  return Math.max(1, Math.floor((clusterCount * Number.parseInt(maxConcurrency)) / 100));
}

/** The names of each stage's clusters, in order. Every selected cluster must be in exactly one stage. */
export function clustersByStage(stages: readonly Stage[], { selected, members }: Fleet): string[][] {
  const names = [...selected.keys()].sort();
  const candidates = names.flatMap((name) => members.get(name) ?? []);
  const stageOf = new Map<string, string>();

  const lists = stages.map((stage) => {
    const matches = stage.labelSelector && labelMatcher(stage.labelSelector);
    const ranked = candidates
      .filter(({ labels }) => matches?.(labels))
      .map((member) => ({ name: member.name, rank: rankOf(member, stage) }));
    for (const { name } of ranked) {
      const other = stageOf.get(name);
      if (other) throw new InputError(`the cluster ${name} is in two stages, ${other} and ${stage.name}`);
      stageOf.set(name, stage.name);
    }
    return ranked.sort((a, b) => a.rank - b.rank || compareText(a.name, b.name)).map(({ name }) => name);
  });

  const unassigned = names.filter((name) => !stageOf.has(name));
  if (unassigned.length > 0) throw new InputError(`these clusters are in no stage: ${listNames(unassigned)}`);
  return lists;
}

function rankOf({ name, labels }: MemberInfo, { sortingLabelKey: key, name: stage }: Stage): number {
  if (!key) return 0;
  if (!/^\d+$/.test(labels[key] ?? ''))
    throw new InputError(
      `the cluster ${name} needs an integer in its label ${key}, which orders the stage ${stage}`,
    );
  return Number(labels[key]);
}
