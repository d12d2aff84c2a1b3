import type { InputError } from '../../../../streams/index.ts';
import type { HostEntry } from './host-entries.ts';
import type { HostOwnership } from './ownership.ts';
import type { RouteWarning } from './route-table.ts';

/** How one Ingress fares on one host. */
export interface Verdict {
  readonly entry: HostEntry;
  /** Why it is not served as it asks. */
  readonly refusals: readonly InputError[];
  readonly warnings: readonly InputError[];
}

export function verdictsOf({ entries, unserved }: HostOwnership, all: readonly RouteWarning[]): Verdict[] {
  const byEntry = Map.groupBy(all, ([entry]) => entry);
  return entries.map((entry) => {
    const own = [...new Map(byEntry.get(entry)?.map(([, error]) => [error.message, error])).values()];
    const error = entry.error ?? unserved.get(entry);
    return {
      entry,
      refusals: error ? [error] : own.filter(({ reason }) => reason === 'Rejected'),
      warnings: own.filter(({ reason }) => reason !== 'Rejected'),
    };
  });
}
