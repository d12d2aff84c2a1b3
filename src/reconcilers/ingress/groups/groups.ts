import { filter, type MonoTypeOperatorFunction, type Observable } from 'rxjs';
import {
  derive,
  sameData,
  type Change,
  type Collection,
  type Index,
  type Ingress,
} from '../../../streams/index.ts';

/** Each group's Ingresses, in the byte order of `namespace/name`. */
export type IngressGroups = Collection<readonly Ingress[]>;

/**
 * `grouping$` gives the groups that an Ingress is in, or has yet to leave. Emit again when the rule changes, as it
 * may with a class: only the groups whose members move change.
 */
export function groupIngresses(
  ingresses: Collection<Ingress>,
  grouping$: Observable<Index<Ingress>>,
): IngressGroups {
  return derive(ingresses, grouping$, (members) => members);
}

/** Drops the changes of a group in which only status, or annotations that cannot matter, were edited. */
export function routingChanged(
  isRelevant: (annotation: string) => boolean,
): MonoTypeOperatorFunction<Change<readonly Ingress[]>> {
  const routingOf = ({ metadata, spec }: Ingress): unknown => [
    metadata.uid,
    spec,
    metadata.deletionTimestamp,
    Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([name]) => isRelevant(name))),
  ];
  // Not `changed`, which would project every member of a large group for an edit of one.
  const differs = (a: Ingress, b: Ingress | undefined): boolean =>
    a !== b && (!b || !sameData(routingOf(a), routingOf(b)));
  return filter(
    ({ before, after }) =>
      !after ||
      before?.length !== after.length ||
      after.some((each, position) => differs(each, before[position])),
  );
}
