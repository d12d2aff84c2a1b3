import { isTransient } from '../api/api-error.ts';
import { asError, InputError } from '../errors.ts';
import type { Kind } from '../objects/kind.ts';
import type { KubeObject } from '../objects/object.ts';
import type { Collection } from '../collection/collection.ts';
import type { Context, Reconcile } from './context.ts';
import { gone, type Outcome } from './work.ts';

/** One run for one object. */
export type ReconcileObject<T> = (object: T, context: Context) => Promise<Outcome | void>;

/**
 * For keys that name objects: hands over the current object, and forgets a key whose object has left. Which of
 * the object's own changes wake it is the pipeline's choice.
 */
export function eachObject<T>(collection: Collection<T>, run: ReconcileObject<T>): Reconcile {
  return async (key, context) => {
    const object = (await context.read.untracked(collection)).get(key);
    return object !== undefined ? run(object, context) : gone();
  };
}

/** Shows a failure on the object that caused it, as one Warning, and its end as one Normal Event. */
export function reportingFailures<T extends KubeObject>(
  kind: Kind,
  run: ReconcileObject<T>,
): ReconcileObject<T> {
  return async (object, context) => {
    try {
      const outcome = await run(object, context);
      await context.events.recovered(kind, object, {
        reason: 'Reconciled',
        message: 'The earlier failure is over',
      });
      return outcome;
    } catch (error) {
      const note = {
        reason: (error instanceof InputError && error.reason) || 'ReconcileFailed',
        message: asError(error).message,
      };
      if (!isTransient(error)) await context.events.failing(kind, object, note);
      throw error;
    }
  };
}
