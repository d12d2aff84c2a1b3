import { NEVER, startWith } from 'rxjs';
import { sharedCollection, type Collection } from './collection.ts';
import { Store } from './store.ts';

/** A collection that this process fills itself. */
export interface LocalCollection<T> extends Collection<T> {
  /** Sets keys in one batch, and removes those given as undefined. A structurally equal value emits nothing. */
  edit(edits: Iterable<readonly [key: string, value: T | undefined]>): void;
}

/**
 * An empty collection in memory, through which one queue hands its results to another, or a local server tells
 * runs of its state. It is synced from the start, and keeps its values while nothing subscribes.
 */
export function localCollection<T>(kind: string): LocalCollection<T> {
  const store = new Store<T>(kind);
  return {
    ...sharedCollection(kind, NEVER.pipe(startWith({ view: store }))),
    edit: (edits) => store.edit(edits),
  };
}
