import type { Bucket } from '../streams/host/inspect/protocol.ts';

/** The part of time that the lanes show, and how many marbles fit side by side. */
export interface Scale {
  readonly now: number;
  readonly windowMs: number;
  readonly cells: number;
}

export interface Marble extends Bucket {
  /** Stays the same while the marble moves. */
  readonly cell: number;
  /** From 0 on the left to 1 on the right. */
  readonly position: number;
}

/** Merges the buckets that would overlap. Cells are fixed in time, so a marble keeps its members as it moves. */
export function marblesOf(buckets: readonly Bucket[], { now, windowMs, cells }: Scale): Marble[] {
  const cellMs = windowMs / cells;
  const byCell = Map.groupBy(buckets, ({ at }) => Math.floor(at / cellMs));
  return Array.from(byCell, ([cell, members]): Marble => {
    const sum = (field: 'count' | 'failed' | 'idle'): number =>
      members.reduce((total, each) => total + each[field], 0);
    const failedFirst = members.toSorted((a, b) => Math.sign(b.failed) - Math.sign(a.failed));
    return {
      cell,
      position: 1 - (now - cell * cellMs) / windowMs,
      at: members[0]?.at ?? now,
      count: sum('count'),
      failed: sum('failed'),
      idle: sum('idle'),
      keys: [...new Set(failedFirst.flatMap(({ keys }) => keys))],
    };
  }).filter(({ position }) => position >= 0);
}
