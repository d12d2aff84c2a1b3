import {
  defineIndex,
  InputError,
  isDeleting,
  keyOf,
  type Ingress,
  type IngressClass,
} from '../../../../streams/index.ts';
import { groupsInFinalizers } from '../names.ts';
import { annotationsOf, PREFIX } from './annotations.ts';
import { IngressClassParams, type Params } from './params.ts';
import { CLASS_ANNOTATION, fieldsOf, HOW_TO_RELEASE, isEdited, recordOf } from './record.ts';

export const CONTROLLER = 'ingress.k8s.aws/alb';
const DEFAULT = 'ingressclass.kubernetes.io/is-default-class';

/** The classes that match an Ingress (several only if several are the default), and the first one's parameters. */
export interface MatchingClasses {
  readonly classes: readonly Pick<IngressClass, 'spec'>[];
  readonly params?: Params;
}

/** The group that an Ingress belongs in. If `invalid`, it stays in the groups that its finalizers name. */
export type GroupAssignment =
  | { readonly type: 'assigned'; readonly group: string; readonly params: Params }
  | { readonly type: 'foreign' }
  | { readonly type: 'invalid'; readonly error: InputError; readonly isOurs: boolean };

/** Finds a class by its name, and the default class also by the empty name. */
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

/** An Ingress that is in a group leaves it only by an edit of its own. */
export function assignmentOf(ingress: Ingress, matching: MatchingClasses, ourClass: string): GroupAssignment {
  const asked = assignmentByClass(ingress, matching, ourClass);
  const joined = groupsInFinalizers(keyOf(ingress), ingress.metadata.finalizers);
  if (asked.type === 'invalid' || joined.length === 0) return asked;
  const group = asked.type === 'assigned' ? asked.group : undefined;
  const mayGo = group
    ? joined.includes(group) ||
      isEdited(ingress, 'group') ||
      (!recordOf(ingress) && fieldsOf(ingress).group === group)
    : isEdited(ingress);
  if (mayGo) return asked;
  const change = group
    ? `its class now puts it in group ${group}`
    : `its class now has the controller ${matching.classes[0]?.spec?.controller}`;
  const why = `${change}. It stays in group ${joined.join()} until you put the class right, or ${HOW_TO_RELEASE}`;
  return { type: 'invalid', error: new InputError(why), isOurs: true };
}

function assignmentByClass(
  ingress: Ingress,
  { classes, params }: MatchingClasses,
  ourClass: string,
): GroupAssignment {
  const invalid = (why: string, isOurs = true): GroupAssignment => ({
    type: 'invalid',
    error: new InputError(why),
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

  // The class annotation skips the class's parameters, as it does upstream, except for `namespaceSelector`.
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

/** Its group, and those that it has yet to leave. An invalid Ingress with none gets its own, so that it gets an Event. */
export function groupsOf(ingress: Ingress, assignment: GroupAssignment): string[] {
  const groups = new Set(groupsInFinalizers(keyOf(ingress), ingress.metadata.finalizers));
  if (isDeleting(ingress)) return [...groups];
  if (assignment.type === 'assigned') groups.add(assignment.group);
  else if (assignment.type === 'invalid' && assignment.isOurs && groups.size === 0)
    groups.add(keyOf(ingress));
  return [...groups].sort();
}
