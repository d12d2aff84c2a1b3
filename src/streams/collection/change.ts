import { reportCallbackError } from '../callback-error.ts';
import type { Cause, ChangeCause } from '../cause.ts';
import { own, sameData } from '../objects/json.ts';
import type { KubeObject } from '../objects/object.ts';

/** One key's change. No `before`: added. No `after`: removed, which may only mean that it left the selection. */
export interface Change<T = KubeObject> {
  readonly kind: string;
  readonly key: string;
  readonly before?: T;
  readonly after?: T;
  /** Set on the values that were already there when the subscriber came. */
  readonly initial?: boolean;
  /** Set when it was found by a new list, selection or grouping, and not seen as it happened. */
  readonly backlog?: boolean;
  /** In a derived collection: the changes of its source that led to this one. */
  readonly causes?: readonly Cause[];
}

export function causesOf(change: Change<unknown>): readonly Cause[] {
  return change.causes ?? [ownCause(change)];
}

/** Whether it adds, removes, or edits what `project` sees. A throw is reported, and counts as a difference. */
export function changesProjection<T>(change: Change<T>, project: (value: T) => unknown): boolean {
  const { before, after } = change;
  try {
    return before === undefined || after === undefined || !sameData(project(before), project(after));
  } catch (error) {
    reportCallbackError('a projection', change, error);
    return true;
  }
}

function ownCause({ kind, key, before, after, initial }: Change<unknown>): ChangeCause {
  if (initial || after === undefined) return { type: initial ? 'found' : 'removed', kind, key };
  const version = own(own(after, 'metadata'), 'resourceVersion');
  return {
    type: before === undefined ? 'added' : 'changed',
    kind,
    key,
    versions: typeof version === 'string' ? [version] : undefined,
  };
}
