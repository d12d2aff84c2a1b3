import type { Placement } from './kinds.ts';
import type { ApplyStrategy, PlacementPolicy } from './schemas.ts';

/** The policy as a snapshot holds it. A change to the number of clusters alone makes no new snapshot. */
export function withoutCount(policy: PlacementPolicy | undefined): PlacementPolicy | undefined {
  return policy && { ...policy, numberOfClusters: undefined };
}

/** With KubeFleet's defaults filled in, so that two spellings of one strategy compare equal. */
export function withApplyDefaults(strategy: ApplyStrategy | undefined = {}): ApplyStrategy {
  return {
    type: 'ClientSideApply',
    comparisonOption: 'PartialComparison',
    whenToApply: 'Always',
    whenToTakeOver: 'Always',
    ...strategy,
    allowCoOwnership: strategy.allowCoOwnership || undefined,
    serverSideApplyConfig:
      strategy.type === 'ServerSideApply'
        ? { force: strategy.serverSideApplyConfig?.force ?? false }
        : undefined,
  };
}

export function isRolling({ spec }: Placement): boolean {
  return spec.strategy?.type !== 'External';
}

export function isReportDiff(strategy: ApplyStrategy | undefined): boolean {
  return strategy?.type === 'ReportDiff';
}

export function historyLimit({ spec }: Placement): number {
  return spec.revisionHistoryLimit ?? 10;
}
