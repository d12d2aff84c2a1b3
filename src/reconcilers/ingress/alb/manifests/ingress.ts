import {
  isDeleting,
  labelMatcher,
  selectsEverything,
  hasFinalizer,
  InputError,
  textValue,
  type Ingress,
} from '../../../../streams/index.ts';
import { classNameOf } from '../../class.ts';
import type { TargetGroup } from '../model.ts';
import { finalizerOf, type Stack } from '../names.ts';
import type { Settings } from '../settings.ts';
import { AlbAnnotations, annotationsOf } from './annotations.ts';
import { hasIdentityProvider } from './auth.ts';
import { balancerRequestOf, type BalancerRequest } from './balancer-options.ts';
import { paramsNameOf, assignmentOf, type GroupAssignment } from './classes.ts';
import { asAnnotations, ignoredParams, type Params } from './params.ts';
import { ownerId, routesOf, type Route } from './routes.ts';
import type { AwsLookups, KubeLookups } from './lookups.ts';
import { ignoredAnnotations, refuseUnimplemented } from './annotation-support.ts';
import { warningsOf } from './warnings.ts';

/** Whether an Ingress is in a group. One with an `error` stays a member only if it has the group's finalizer. */
export type Membership = { readonly ingress: Ingress } & (
  | {
      readonly type: 'member';
      readonly params: Params;
      readonly error?: InputError;
      readonly isForbidden?: boolean;
    }
  | { readonly type: 'excluded'; readonly error: InputError }
  | { readonly type: 'leaving' }
);

/** All that one Ingress asks of its group, as plain data. */
export interface ParsedIngress extends Omit<BalancerRequest, 'errors'> {
  readonly ingress: Ingress;
  /** Absent if it cannot be read. */
  readonly order?: number;
  readonly routes: readonly Route[];
  /** Of the routes that are valid. */
  readonly targetGroups: readonly TargetGroup[];
  /** Its namespace may not use its class. */
  readonly isForbidden: boolean;
  readonly ignored: readonly string[];
  /** What is deployed, but cannot work as it is written. */
  readonly warnings: readonly string[];
  readonly error?: InputError;
}

export async function readAssignment(
  ingress: Ingress,
  kube: KubeLookups,
  ourClass: string,
): Promise<GroupAssignment> {
  const classes = await kube.classes(classNameOf(ingress) ?? '');
  const paramsName = paramsNameOf(classes[0]);
  const params = paramsName === undefined ? undefined : await kube.params(paramsName);
  return assignmentOf(ingress, { classes, params }, ourClass);
}

export async function membershipOf(
  ingress: Ingress,
  group: string,
  kube: KubeLookups,
  ourClass: string,
): Promise<Membership> {
  if (isDeleting(ingress)) return { ingress, type: 'leaving' };
  const assignment = await readAssignment(ingress, kube, ourClass);
  const unassigned = (error: InputError, isForbidden = false): Membership =>
    hasFinalizer(ingress, finalizerOf(group))
      ? { ingress, type: 'member', params: {}, error, isForbidden }
      : { ingress, type: 'excluded', error };

  if (assignment.type === 'invalid') return unassigned(assignment.error);
  if (assignment.type === 'foreign') return { ingress, type: 'leaving' };
  const { namespace = '' } = ingress.metadata;
  const selector = assignment.params.namespaceSelector;
  if (!selectsEverything(selector) && !(await kube.namespaceHas(namespace, labelMatcher(selector)))) {
    const why = `the namespaceSelector of its class does not select namespace ${namespace}`;
    return unassigned(new InputError(why), true);
  }
  return assignment.group === group
    ? { ingress, type: 'member', params: assignment.params }
    : { ingress, type: 'leaving' };
}

const groupOrder = textValue.integer(-1000, 1000);

export async function parseIngress(
  { ingress, params, error: classError, isForbidden = false }: Membership & { type: 'member' },
  context: { stack: Stack; settings: Settings; kube: KubeLookups; aws: AwsLookups },
): Promise<ParsedIngress> {
  const overrides = asAnnotations(params);
  // If the class's parameters cannot be read, skip every annotation that they might have overridden.
  const own = [...annotationsOf(ingress)].filter(([name]) => !(classError && Object.hasOwn(overrides, name)));
  const annotations = new AlbAnnotations(own, Object.entries(overrides));
  const { errors, ...request } = await balancerRequestOf(ingress, annotations, params, context.aws);
  const routes = await routesOf({ ...context, ingress, params, annotations });

  const options = new Map(request.options);
  const targetGroups = routes.flatMap(({ resolved }) => resolved?.targetGroups ?? []);
  // Ingress a-b with Service c, and Ingress a with Service b-c, get the same resource tag, so they must conflict.
  for (const { resource } of targetGroups) options.set(`target group ${resource}`, ownerId(ingress));
  if (routes.some(({ conditions }) => !conditions))
    for (const port of request.ports?.keys() ?? []) options.set(`defaultBackend ${port}`, ownerId(ingress));
  const parsed = {
    ...request,
    ingress,
    options,
    routes,
    targetGroups,
    isForbidden,
    // Without the class's parameters, the default port is only a guess.
    ports: classError && !annotations.values.has('listen-ports') ? undefined : request.ports,
    order: groupOrder.safeParse(annotations.values.get('group.order') ?? '0').data,
    ignored: [...ignoredAnnotations(annotations), ...ignoredParams(params)],
    warnings: warningsOf({ ingress, routes, ports: request.ports }, annotations),
  };
  try {
    if (classError) throw classError;
    refuseUnimplemented(annotations);
    annotations.get('group.order', groupOrder);
    const error = errors[0] ?? routes.find((route) => route.error)?.error;
    if (error) throw error;
    checkAuth(parsed, annotations);
    return parsed;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ...parsed, error };
  }
}

function checkAuth({ routes, ports }: ParsedIngress, annotations: AlbAnnotations): void {
  const lacksAuthType = routes.length > 0 && !routes.some(({ resolved }) => resolved?.hasAuthType);
  if (lacksAuthType && hasIdentityProvider(annotations))
    throw annotations.invalid('auth-type', 'is needed beside an identity provider: set it, if only to none');
  if (routes.some(({ resolved }) => resolved?.auth) && !new Set(ports?.values()).has('HTTPS'))
    throw annotations.invalid(
      annotations.values.has('jwt-validation') ? 'jwt-validation' : 'auth-type',
      'authentication needs an HTTPS port in listen-ports',
    );
}
