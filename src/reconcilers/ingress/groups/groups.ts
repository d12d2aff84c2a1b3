import type { Observable } from 'rxjs';
import { derive, sameData, type Collection, type Index, type Ingress } from '../../../streams/index.ts';

/** Each group's Ingresses, in the byte order of `namespace/name`. */
export type IngressGroups = Collection<readonly Ingress[]>;

/**
 * `grouping$` gives the groups that an Ingress is in, or is still being removed from. When it emits a new index, as
 * after an edit of an IngressClass, only the groups that gain or lose an Ingress change.
 */
export function groupIngresses(
  ingresses: Collection<Ingress>,
  grouping$: Observable<Index<Ingress>>,
): IngressGroups {
  return derive(ingresses, grouping$, (members) => members);
}

/** Whether two versions of a group differ only in status, or in annotations that are not relevant. */
export function sameRouting(
  before: readonly Ingress[] | undefined,
  after: readonly Ingress[],
  isRelevant: (annotation: string) => boolean,
): boolean {
  const routingOf = ({ metadata, spec }: Ingress): unknown => [
    metadata.uid,
    spec,
    metadata.deletionTimestamp,
    Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([name]) => isRelevant(name))),
  ];
  // Comparing identity first saves projecting every Ingress of a large group for an edit of one.
  const isSame = (a: Ingress, b: Ingress | undefined): boolean =>
    a === b || (!!b && sameData(routingOf(a), routingOf(b)));
  return before?.length === after.length && after.every((each, position) => isSame(each, before[position]));
}
