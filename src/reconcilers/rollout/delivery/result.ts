import type { Manifest } from '../snapshots/manifest.ts';
import type { Availability } from './availability.ts';
import type { EnvelopeName } from './content.ts';
import type { Difference } from './differences.ts';

/** What became of one manifest on a member. */
export interface ObjectState extends Availability {
  /** The member's object differs and was not written: `drifted` since Weir applied it, or `diffed` otherwise. */
  readonly held?: {
    readonly as: 'drifted' | 'diffed';
    readonly differences: Difference[];
    readonly generation?: number;
  };
  /** Why it could not be applied or compared. The manifests after it were not tried. */
  readonly error?: Error;
}

export interface ObjectResult extends ObjectState {
  readonly manifest: Manifest;
  readonly envelope?: EnvelopeName;
}

export function errorIn(results: readonly ObjectResult[]): Error | undefined {
  return results.at(-1)?.error;
}
