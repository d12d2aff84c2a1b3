import { withCondition } from '../objects/conditions.ts';
import type { Config, ConfigStatus } from './program.ts';
import type { SectionReport } from './supervise.ts';

export function configStatus(
  config: Config,
  reports: readonly SectionReport[],
  nowMs: number,
): ConfigStatus | undefined {
  const observedGeneration = config.metadata.generation;
  const reconcilers = reports.map(({ status }) => status);
  // A restart passes through Starting, which must not cause a status write.
  const isRestart =
    config.status?.observedGeneration === observedGeneration &&
    reconcilers.some(({ state }) => state === 'Starting');
  if (isRestart) return config.status;

  const unready = reconcilers.filter(({ state }) => state !== 'Running' && state !== 'Off');
  const running = reconcilers.filter(({ state }) => state === 'Running').map(({ name }) => name);
  const ready = unready[0]
    ? {
        status: 'False' as const,
        reason: unready[0].state,
        message: unready.map(({ name, state, message }) => `${name}: ${message ?? state}`).join('; '),
      }
    : { status: 'True' as const, reason: 'Running', message: `Running: ${running.join(', ') || 'nothing'}` };
  return {
    observedGeneration,
    conditions: withCondition(
      config.status?.conditions,
      { type: 'Ready', observedGeneration, ...ready },
      nowMs,
    ),
    reconcilers,
    lastGood: Object.fromEntries(reports.map(({ status, lastGood }) => [status.name, lastGood])),
  };
}
