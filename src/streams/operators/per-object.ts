import { filter, type OperatorFunction } from 'rxjs';
import type { Change } from '../collection/change.ts';
import { perGroup } from './per-group.ts';

/**
 * Runs a stateful operator on each object's changes apart. An object's stream ends after its removal, so a new
 * object of the same name starts afresh. It costs kilobytes an object: on large kinds use `changed`.
 */
export function perObject<T, R>(operator: OperatorFunction<Change<T>, R>): OperatorFunction<Change<T>, R> {
  return perGroup(
    ({ key }) => key,
    filter(({ after }) => after === undefined),
    operator,
  );
}
