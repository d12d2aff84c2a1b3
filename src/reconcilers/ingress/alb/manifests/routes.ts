import { keyOf, InputError, type Ingress } from '../../../../streams/index.ts';
import { pathsOf, type Guards, type IngressPath } from '../../groups/index.ts';
import { canonicalActions } from '../canonical.ts';
import {
  NO_ACTION,
  NO_SERVICE,
  refTo,
  type Action,
  type Condition,
  type Handler,
  type TargetGroup,
  type Transform,
} from '../model.ts';
import { digest } from '../names.ts';
import { annotatedAction, type BackendAction } from './actions.ts';
import { AlbAnnotations } from './annotations.ts';
import { authOf, hasIdentityProvider } from './auth.ts';
import { conditionsOf, fallbackConditionsOf } from './conditions.ts';
import type { AwsLookups, ServiceView, KubeLookups } from './lookups.ts';
import { guardsOf, refuseUnimplemented } from './annotation-support.ts';
import { targetGroupOf, type TargetGroupContext } from './target-group.ts';
import { transformsOf } from './transforms.ts';

/** One path of an Ingress, or its default backend. All but `resolved` is known even if the path is bad. */
export interface Route {
  /** The value of its rules' route tag. */
  readonly id: string;
  /** How messages name it. */
  readonly label: string;
  /** Absent for the default backend. */
  readonly path?: IngressPath;
  /** Absent for the default backend. */
  readonly conditions?: readonly Condition[];
  readonly transforms?: readonly Transform[];
  readonly guards: Guards;
  /** Its redirect or fixed response, if it has one. */
  readonly response?: Action;
  readonly resolved?: ResolvedRoute;
  readonly error?: InputError;
}

export interface ResolvedRoute {
  readonly action: Action;
  readonly auth?: Handler;
  /** Whether `auth-type` is set for it, if only to `none`. */
  readonly hasAuthType: boolean;
  readonly targetGroups: readonly TargetGroup[];
  /** Why it answers 503. */
  readonly warning?: string;
}

export interface RouteContext extends TargetGroupContext {
  /** The Ingress's own, with its class's on top. */
  readonly annotations: AlbAnnotations;
  readonly kube: KubeLookups;
  readonly aws: AwsLookups;
}

/** The prefix of the ids of all an Ingress's routes. */
export function ownerId(ingress: Ingress): string {
  return digest(keyOf(ingress));
}

export function ownerOf(routeId = ''): string {
  return routeId.split(':')[0] ?? '';
}

const PRECEDENCE = ['Exact', 'Prefix', 'ImplementationSpecific'];

/** In the order of their rules. */
export async function routesOf(context: RouteContext): Promise<Route[]> {
  const { ingress } = context;
  const paths = pathsOf(ingress).sort(
    (a, b) =>
      a.entry - b.entry ||
      PRECEDENCE.indexOf(a.pathType) - PRECEDENCE.indexOf(b.pathType) ||
      (a.pathType === 'Prefix' ? b.path.length - a.path.length : 0),
  );
  const routes = paths.map((path) => routeOf(context, path.backend, path));
  if (ingress.spec?.defaultBackend) routes.push(routeOf(context, ingress.spec.defaultBackend));
  return Promise.all(routes);
}

async function routeOf(
  context: RouteContext,
  backend: IngressPath['backend'],
  path?: IngressPath,
): Promise<Route> {
  const { ingress, annotations, kube } = context;
  const name = backend.service?.name ?? '';
  // Paths that differ only in their conditions are told apart by the backend that carries those.
  const variant = annotations.values.has(`conditions.${name}`) ? name : '';
  const id = `${ownerId(ingress)}:${path ? digest(path.id + variant) : 'default'}`;
  const label = path ? `path ${path.host}${path.path}` : 'defaultBackend';
  const services = new Map<string, ServiceView | undefined>();
  const guards = (): Guards =>
    guardsOf(
      new AlbAnnotations(annotations, ...[...services.values()].map((each) => each?.annotations ?? [])),
      name,
    );
  let conditions: Condition[] | undefined;
  let response: Action | undefined;
  try {
    const backendAction = backendActionOf(annotations, backend);
    if ('action' in backendAction) [response] = canonicalActions([backendAction.action]);
    for (const { service } of 'destinations' in backendAction ? backendAction.destinations : [])
      if (service) services.set(service, await kube.service(`${ingress.metadata.namespace}/${service}`));
    conditions = path && conditionsOf(path, annotations);
    if (!path && variant)
      throw annotations.invalid(`conditions.${name}`, 'cannot apply to a default backend');
    const transforms = transformsOf(annotations, name);
    if (!path && transforms)
      throw annotations.invalid(`transforms.${name}`, 'cannot apply to a default backend');
    const resolved = await resolveRoute(context, backendAction, services);
    return { id, label, path, conditions, transforms, response, guards: guards(), resolved };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    error.message = `${label}: ${error.message}`;
    conditions ??= path && fallbackConditionsOf(path);
    return { id, label, path, conditions, response, guards: guards(), error };
  }
}

function backendActionOf(annotations: AlbAnnotations, { service }: IngressPath['backend']): BackendAction {
  if (!service) throw new InputError('only Service backends are supported');
  if (service.port?.name !== 'use-annotation')
    return { destinations: [{ service: service.name, port: service.port?.name || service.port?.number }] };
  return annotatedAction(annotations, service.name) ?? { action: NO_ACTION };
}

async function resolveRoute(
  context: RouteContext,
  backendAction: BackendAction,
  services: ReadonlyMap<string, ServiceView | undefined>,
): Promise<ResolvedRoute> {
  const destinations = 'destinations' in backendAction ? backendAction.destinations : [];
  const annotations = withServiceAuth(context.annotations, services, destinations.length);
  const auth = await authOf(annotations, context.ingress.metadata.namespace ?? '', context.kube);
  const hasAuthType = annotations.values.has('auth-type');
  const resolved = { auth, hasAuthType, targetGroups: [] as TargetGroup[] };
  if ('action' in backendAction) {
    const { action } = backendAction;
    return {
      ...resolved,
      action,
      warning: action === NO_ACTION ? 'its actions annotation is missing' : undefined,
    };
  }

  const TargetGroups = [];
  let warning: string | undefined;
  for (const { arn, name, service, port = '', weight: Weight } of destinations) {
    if (!service) {
      TargetGroups.push({ TargetGroupArn: await context.aws.targetGroup(arn ?? name ?? ''), Weight });
      continue;
    }
    const view = services.get(service);
    if (!view && destinations.length > 1) throw new InputError(`Service ${service} does not exist`);
    if (!view) return { ...resolved, action: NO_SERVICE, warning: `Service ${service} does not exist` };
    if (view.spec.type === 'ExternalName')
      warning = `Service ${service} is an ExternalName, which has no targets`;
    const group = targetGroupOf(context, { service, port }, view);
    resolved.targetGroups.push(group);
    TargetGroups.push({ TargetGroupArn: refTo(group.resource), Weight });
  }
  const TargetGroupStickinessConfig = {
    Enabled: !!backendAction.stickySeconds,
    DurationSeconds: backendAction.stickySeconds,
  };
  return {
    ...resolved,
    warning,
    action: { Type: 'forward', ForwardConfig: { TargetGroups, TargetGroupStickinessConfig } },
  };
}

/** A Service's own authentication counts when it is the only destination, and is never ignored. */
function withServiceAuth(
  annotations: AlbAnnotations,
  services: ReadonlyMap<string, ServiceView | undefined>,
  destinations: number,
): AlbAnnotations {
  const perService = [...services].map(
    ([name, view]) => [name, new AlbAnnotations(view?.annotations ?? [])] as const,
  );
  for (const [name, own] of perService) {
    refuseUnimplemented(own);
    const misplaced =
      guardsOf(own, '').find((guard) => !guard.startsWith('auth-')) ??
      own.values.keys().find((each) => each.startsWith('transforms.'));
    if (misplaced)
      throw annotations.invalid(
        misplaced.split('=')[0] ?? '',
        `has no effect on Service ${name}: move it to the Ingress`,
      );
    const type = (own.values.get('auth-type') ?? annotations.values.get('auth-type'))?.toLowerCase();
    if (hasIdentityProvider(own) && !type)
      throw new InputError(`Service ${name} names an identity provider, but no auth-type`);
    const asksMore = guardsOf(own, '').some((guard) => !guardsOf(annotations, '').includes(guard));
    if (destinations > 1 && type !== 'none' && asksMore)
      throw new InputError(
        `Service ${name} asks for authentication, which a weighted forward takes only from the Ingress`,
      );
  }
  return destinations === 1 ? new AlbAnnotations(annotations, perService[0]?.[1] ?? []) : annotations;
}
