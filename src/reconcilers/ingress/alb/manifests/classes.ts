import {
  defineIndex,
  InputError,
  isDeleting,
  keyOf,
  type Ingress,
  type IngressClass,
} from '../../../../streams/index.ts';
import { groupsHeldBy } from '../names.ts';
import { annotationsOf, PREFIX } from './annotations.ts';
import { IngressClassParams, type Params } from './params.ts';

const CONTROLLER = 'ingress.k8s.aws/alb';
export const CLASS_ANNOTATION = 'kubernetes.io/ingress.class';
const DEFAULT = 'ingressclass.kubernetes.io/is-default-class';

/** The classes that an Ingress may mean, and the parameters of those. */
export interface Catalog {
  readonly classes: readonly Pick<IngressClass, 'spec'>[];
  readonly params?: Params;
}

/** Where an Ingress belongs. With a `fault` that is not known, and it stays where its finalizers say. */
export type Placement =
  | { readonly type: 'assigned'; readonly group: string; readonly params: Params }
  | { readonly type: 'foreign' }
  | { readonly type: 'invalid'; readonly fault: InputError; readonly isOurs: boolean };

/** Files a class under its name, and the default class also under the empty name. */
export const byClassName = defineIndex<IngressClass>('class name', ({ metadata }) =>
  metadata.annotations?.[DEFAULT] === 'true' ? [metadata.name, ''] : [metadata.name],
);

export function paramsNameOf({ spec }: Pick<IngressClass, 'spec'> = {}): string | undefined {
  const { apiGroup, kind, name } = spec?.parameters ?? {};
  const isOurs = spec?.controller === CONTROLLER;
  return isOurs && apiGroup === IngressClassParams.group && kind === IngressClassParams.kind
    ? name
    : undefined;
}

export function placementOf(ingress: Ingress, { classes, params }: Catalog, ourClass: string): Placement {
  const invalid = (why: string, isOurs = true): Placement => ({
    type: 'invalid',
    fault: new InputError(why),
    isOurs,
  });
  const annotated = ingress.metadata.annotations?.[CLASS_ANNOTATION]?.trim();
  const name = annotated || ingress.spec?.ingressClassName;
  const spec = classes[0]?.spec;

  if (annotated !== ourClass) {
    if (classes.length > 1)
      return invalid(
        'more than one IngressClass is the default',
        classes.some((each) => each.spec?.controller === CONTROLLER),
      );
    if (!spec)
      return invalid(name ? `IngressClass ${name} does not exist` : 'it has no class', name === ourClass);
    if (spec.controller !== CONTROLLER) return { type: 'foreign' };
    if (annotated)
      return invalid(`${CLASS_ANNOTATION} is ${annotated}, and ingressClass is ${ourClass}`, false);
  }
  if (spec?.controller === CONTROLLER && spec.parameters && !params)
    return invalid(
      `the parameters of its class are not an IngressClassParams that exists: ${spec.parameters.name}`,
    );

  // The annotation skips a class's parameters, as it does upstream, but is no way round its namespaces.
  const applying = annotated ? { namespaceSelector: params?.namespaceSelector } : (params ?? {});
  const group = applying.group?.name ?? annotationsOf(ingress).values.get('group.name');
  if (group !== undefined && !/^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$/.test(group)) {
    const source = applying.group ? 'IngressClassParams group.name' : `${PREFIX}group.name`;
    return invalid(
      `${source}: must be at most 63 of a-z, 0-9, "-" and ".", with a letter or digit at each end`,
    );
  }
  return { type: 'assigned', group: group ?? keyOf(ingress), params: applying };
}

/** The group that it is in and those that it has yet to leave. One that has neither is told so under its own name. */
export function groupsOf(ingress: Ingress, placement: Placement): string[] {
  const groups = new Set(groupsHeldBy(keyOf(ingress), ingress.metadata.finalizers));
  if (isDeleting(ingress)) return [...groups];
  if (placement.type === 'assigned') groups.add(placement.group);
  else if (placement.type === 'invalid' && placement.isOurs && groups.size === 0) groups.add(keyOf(ingress));
  return [...groups].sort();
}
