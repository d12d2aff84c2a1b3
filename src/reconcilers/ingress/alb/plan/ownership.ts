// Rules match in order, so any member can take another's requests. A group therefore belongs to its namespaces.
import { hasFinalizer, InputError, type Ingress } from '../../../../streams/index.ts';
import { classNameOf } from '../../class.ts';
import { isGranted, type Grant } from '../../groups/grants.ts';
import type { Membership } from '../manifests/ingress.ts';
import { publishedHostname } from '../manifests/record.ts';
import { ownerId, ownerOf } from '../manifests/routes.ts';
import { handlersOf, type ActualBalancer } from '../model.ts';
import { finalizerOf, TAG } from '../names.ts';

/** Excludes the members whose namespace neither is in the group already nor has a grant. */
export function withGrantsChecked(
  memberships: readonly Membership[],
  group: string,
  balancers: readonly ActualBalancer[],
  grants: readonly Grant[],
): Membership[] {
  const owners = ownersAmong(memberships, group, balancers);
  const namespaces = new Set(owners.map(({ metadata }) => metadata.namespace));
  const classes = new Set(owners.map(classNameOf));
  return memberships.map((membership) => {
    const { ingress } = membership;
    const { namespace = '' } = ingress.metadata;
    if (membership.type !== 'member' || namespaces.has(namespace) || isGranted(grants, group, namespace))
      return membership;
    // A selector grants the groups of its own class, and not any that an annotation may name.
    const { namespaceSelector, group: classGroup } = membership.params;
    if (namespaceSelector && (classGroup || classes.has(classNameOf(ingress)))) return membership;
    const grant = `{ groups: [${group}], namespaces: [${namespace}] }`;
    const why = `group ${group} belongs to another namespace: to let this one join, add ${grant} to alb.grants`;
    return { ingress, type: 'excluded', error: new InputError(why) };
  });
}

/** The evidence is in AWS and in status, because the author of an Ingress can write its finalizers. */
function ownersAmong(
  memberships: readonly Membership[],
  group: string,
  balancers: readonly ActualBalancer[],
): Ingress[] {
  const handlers = handlersOf(balancers.flatMap(({ listeners }) => listeners));
  const withRules = new Set(handlers.map(({ tags }) => ownerOf(tags[TAG.route])));
  const served = memberships
    .map(({ ingress }) => ingress)
    .filter(
      (each) =>
        withRules.has(ownerId(each)) ||
        balancers.some(({ hostname }) => hostname === publishedHostname(each)),
    );
  if (served.length > 0) return served;

  // With no load balancer to go by, the first to join owns the group, along with those that shared its address.
  const members = memberships.flatMap(({ type, ingress }) => (type === 'member' ? ingress : []));
  const rankOf = (ingress: Ingress): string =>
    `${!hasFinalizer(ingress, finalizerOf(group))} ${ingress.metadata.creationTimestamp}`;
  const [first] = members.toSorted((a, b) => rankOf(a).localeCompare(rankOf(b)));
  const address = first && publishedHostname(first);
  return members.filter((each) => each === first || (address && publishedHostname(each) === address));
}
