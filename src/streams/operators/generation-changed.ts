import type { MonoTypeOperatorFunction } from 'rxjs';
import type { KubeObject } from '../objects/object.ts';
import type { Change } from '../collection/change.ts';
import { changed } from './changed.ts';

/** Passes additions, removals, spec edits and the start of a deletion; drops status and metadata edits. */
export function generationChanged<T extends KubeObject>(): MonoTypeOperatorFunction<Change<T>> {
  return changed<T>(({ metadata }) => [metadata.generation, metadata.deletionTimestamp]);
}
