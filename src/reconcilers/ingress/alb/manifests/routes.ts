import { keyOf, InputError, type Ingress } from '../../../../streams/index.ts';
import { pathsOf, type Guards, type IngressPath } from '../../groups/index.ts';
import { canonicalActions } from '../canonical.ts';
import {
  fixedResponse,
  refTo,
  type Action,
  type Condition,
  type Handling,
  type TargetGroup,
} from '../model.ts';
import { digest } from '../names.ts';
import { annotatedIntent, type Intent } from './actions.ts';
import { AlbAnnotations } from './annotations.ts';
import { authOf, namesProvider } from './auth.ts';
import { conditionsOf, widestConditionsOf } from './conditions.ts';
import type { Lookups, ServiceView, Sources } from './sources.ts';
import { guardsOf, refuseUnimplemented } from './support.ts';
import { targetGroupOf, type Owner } from './target-group.ts';

/** One path of an Ingress, or its default backend. All but `served` is known even if the path is bad. */
export interface Route {
  /** The value of its rules' route tag. */
  readonly id: string;
  /** Absent for the default backend. */
  readonly conditions?: readonly Condition[];
  readonly guards: Guards;
  /** Its redirect or fixed response, if it has one. */
  readonly answer?: Action;
  readonly served?: Served;
  readonly fault?: InputError;
}

export interface Served {
  readonly action: Action;
  readonly auth?: Handling;
  /** Whether `auth-type` is set for it, if only to `none`. */
  readonly statesAuth: boolean;
  readonly targetGroups: readonly TargetGroup[];
}

export interface RouteContext extends Owner {
  /** The Ingress's own, with its class's on top. */
  readonly annotations: AlbAnnotations;
  readonly sources: Sources;
  readonly lookups: Lookups;
}

/** What the ids of all an Ingress's routes begin with. */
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
  const { ingress, annotations, sources } = context;
  const name = backend.service?.name ?? '';
  // Paths that differ only in their conditions are told apart by the backend that carries those.
  const variant = annotations.values.has(`conditions.${name}`) ? name : '';
  const id = `${ownerId(ingress)}:${path ? digest(path.id + variant) : 'default'}`;
  const services = new Map<string, ServiceView | undefined>();
  const guards = (): Guards =>
    guardsOf(
      new AlbAnnotations(annotations, ...[...services.values()].map((each) => each?.annotations ?? [])),
      name,
    );
  let conditions: Condition[] | undefined;
  let answer: Action | undefined;
  try {
    const intent = intentOf(annotations, backend);
    if ('action' in intent) [answer] = canonicalActions([intent.action]);
    for (const { service } of 'destinations' in intent ? intent.destinations : [])
      if (service) services.set(service, await sources.service(`${ingress.metadata.namespace}/${service}`));
    conditions = path && conditionsOf(path, annotations);
    if (!path && variant)
      throw annotations.invalid(`conditions.${name}`, 'cannot apply to a default backend');
    return { id, conditions, answer, guards: guards(), served: await serve(context, intent, services) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    error.message = `${path ? `path ${path.host}${path.path}` : 'defaultBackend'}: ${error.message}`;
    conditions ??= path && widestConditionsOf(path);
    return { id, conditions, answer, guards: guards(), fault: error };
  }
}

function intentOf(annotations: AlbAnnotations, { service }: IngressPath['backend']): Intent {
  if (!service) throw new InputError('only Service backends are supported');
  if (service.port?.name !== 'use-annotation')
    return { destinations: [{ service: service.name, port: service.port?.name || service.port?.number }] };
  return (
    annotatedIntent(annotations, service.name) ?? {
      action: fixedResponse('503', 'Backend action does not exist'),
    }
  );
}

async function serve(
  context: RouteContext,
  intent: Intent,
  services: ReadonlyMap<string, ServiceView | undefined>,
): Promise<Served> {
  const destinations = 'destinations' in intent ? intent.destinations : [];
  const annotations = withServiceAuth(context.annotations, services, destinations.length);
  const auth = await authOf(annotations, context.ingress.metadata.namespace ?? '', context.sources);
  const served = { auth, statesAuth: annotations.values.has('auth-type'), targetGroups: [] as TargetGroup[] };
  if ('action' in intent) return { ...served, action: intent.action };

  const TargetGroups = [];
  for (const { arn, name, service, port = '', weight: Weight } of destinations) {
    if (!service) {
      TargetGroups.push({ TargetGroupArn: arn ?? (await context.lookups.targetGroup(name ?? '')), Weight });
      continue;
    }
    const view = services.get(service);
    if (!view && destinations.length > 1) throw new InputError(`Service ${service} does not exist`);
    if (!view) return { ...served, action: fixedResponse('503', 'Backend service does not exist') };
    const group = targetGroupOf(context, { service, port }, view);
    served.targetGroups.push(group);
    TargetGroups.push({ TargetGroupArn: refTo(group.resource), Weight });
  }
  const TargetGroupStickinessConfig = {
    Enabled: !!intent.stickySeconds,
    DurationSeconds: intent.stickySeconds,
  };
  return {
    ...served,
    action: { Type: 'forward', ForwardConfig: { TargetGroups, TargetGroupStickinessConfig } },
  };
}

/** A Service's own authentication counts when it is the only destination, and is never ignored. */
function withServiceAuth(
  annotations: AlbAnnotations,
  services: ReadonlyMap<string, ServiceView | undefined>,
  destinations: number,
): AlbAnnotations {
  const owns = [...services].map(
    ([name, view]) => [name, new AlbAnnotations(view?.annotations ?? [])] as const,
  );
  for (const [name, own] of owns) {
    refuseUnimplemented(own);
    const misplaced = guardsOf(own, '').find((guard) => !guard.startsWith('auth-'));
    if (misplaced)
      throw annotations.invalid(
        misplaced.split('=')[0] ?? '',
        `has no effect on Service ${name}: move it to the Ingress`,
      );
    const type = (own.values.get('auth-type') ?? annotations.values.get('auth-type'))?.toLowerCase();
    if (namesProvider(own) && !type)
      throw new InputError(`Service ${name} names an identity provider, but no auth-type`);
    const asksMore = guardsOf(own, '').some((guard) => !guardsOf(annotations, '').includes(guard));
    if (destinations > 1 && type !== 'none' && asksMore)
      throw new InputError(
        `Service ${name} asks for authentication, which a weighted forward takes only from the Ingress`,
      );
  }
  return destinations === 1 ? new AlbAnnotations(annotations, owns[0]?.[1] ?? []) : annotations;
}
