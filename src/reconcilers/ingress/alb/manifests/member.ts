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
import { finalizerOf, type Stack } from '../names.ts';
import type { Settings } from '../settings.ts';
import { AlbAnnotations, annotationsOf } from './annotations.ts';
import { namesProvider } from './auth.ts';
import { demandsOf, type Demands } from './claims.ts';
import { paramsNameOf, placementOf, type Placement } from './classes.ts';
import { asAnnotations, ignoredParams, type Params } from './params.ts';
import { ownerId, routesOf, type Route } from './routes.ts';
import type { Lookups, Sources } from './sources.ts';
import { ignoredAnnotations, refuseUnimplemented } from './support.ts';

/** How an Ingress stands to a group. A member with a `fault` is there only because its finalizer says so. */
export type Standing = { readonly ingress: Ingress } & (
  | {
      readonly type: 'member';
      readonly params: Params;
      readonly fault?: InputError;
      readonly isBarred?: boolean;
    }
  | { readonly type: 'outsider'; readonly fault: InputError }
  | { readonly type: 'leaver' }
);

/** All that one Ingress asks of its group, as plain data. */
export interface Member extends Omit<Demands, 'faults'> {
  readonly ingress: Ingress;
  /** Absent if it cannot be read. */
  readonly order?: number;
  readonly routes: readonly Route[];
  /** Its namespace may not use its class. */
  readonly isBarred: boolean;
  readonly ignored: readonly string[];
  readonly fault?: InputError;
}

export async function readPlacement(
  ingress: Ingress,
  sources: Sources,
  ourClass: string,
): Promise<Placement> {
  const classes = await sources.classes(classNameOf(ingress) ?? '');
  const paramsName = paramsNameOf(classes[0]);
  const params = paramsName === undefined ? undefined : await sources.params(paramsName);
  return placementOf(ingress, { classes, params }, ourClass);
}

export async function standingOf(
  ingress: Ingress,
  group: string,
  sources: Sources,
  ourClass: string,
): Promise<Standing> {
  if (isDeleting(ingress)) return { ingress, type: 'leaver' };
  const placement = await readPlacement(ingress, sources, ourClass);
  const unplaced = (fault: InputError, isBarred = false): Standing =>
    hasFinalizer(ingress, finalizerOf(group))
      ? { ingress, type: 'member', params: {}, fault, isBarred }
      : { ingress, type: 'outsider', fault };

  if (placement.type === 'invalid') return unplaced(placement.fault);
  if (placement.type === 'foreign') return { ingress, type: 'leaver' };
  const { namespace = '' } = ingress.metadata;
  const selector = placement.params.namespaceSelector;
  if (!selectsEverything(selector) && !(await sources.namespaceHas(namespace, labelMatcher(selector)))) {
    const why = `the namespaceSelector of its class does not select namespace ${namespace}`;
    return unplaced(new InputError(why), true);
  }
  return placement.group === group
    ? { ingress, type: 'member', params: placement.params }
    : { ingress, type: 'leaver' };
}

const groupOrder = textValue.integer(-1000, 1000);

export async function readMember(
  { ingress, params, fault: misplaced, isBarred = false }: Standing & { type: 'member' },
  context: { stack: Stack; settings: Settings; sources: Sources; lookups: Lookups },
): Promise<Member> {
  const overrides = asAnnotations(params);
  // Parameters that cannot be read may override any of their annotations, so those do not count.
  const own = [...annotationsOf(ingress)].filter(([name]) => !(misplaced && Object.hasOwn(overrides, name)));
  const annotations = new AlbAnnotations(own, Object.entries(overrides));
  const { faults, ...demands } = await demandsOf(ingress, annotations, params, context.lookups);
  const routes = await routesOf({ ...context, ingress, params, annotations });

  const claims = new Map(demands.claims);
  for (const { conditions, served } of routes) {
    if (!conditions)
      for (const port of demands.ports?.keys() ?? []) claims.set(`defaultBackend ${port}`, ownerId(ingress));
    // Ingress a-b with Service c, and Ingress a with Service b-c, would be given the same one.
    for (const { resource } of served?.targetGroups ?? [])
      claims.set(`target group ${resource}`, ownerId(ingress));
  }
  const member = {
    ...demands,
    ingress,
    claims,
    routes,
    isBarred,
    // Without the class's parameters, the default port is only a guess.
    ports: misplaced && !annotations.values.has('listen-ports') ? undefined : demands.ports,
    order: groupOrder.safeParse(annotations.values.get('group.order') ?? '0').data,
    ignored: [...ignoredAnnotations(annotations), ...ignoredParams(params)],
  };
  try {
    if (misplaced) throw misplaced;
    refuseUnimplemented(annotations);
    annotations.get('group.order', groupOrder);
    const fault = faults[0] ?? routes.find((route) => route.fault)?.fault;
    if (fault) throw fault;
    checkAuth(member, annotations);
    return member;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ...member, fault: error };
  }
}

function checkAuth({ routes, ports }: Member, annotations: AlbAnnotations): void {
  if (namesProvider(annotations) && routes.length > 0 && !routes.some(({ served }) => served?.statesAuth))
    throw annotations.invalid('auth-type', 'is needed beside an identity provider: set it, if only to none');
  if (routes.some(({ served }) => served?.auth) && ![...(ports?.values() ?? [])].includes('HTTPS'))
    throw annotations.invalid('auth-type', 'authentication needs an HTTPS port in listen-ports');
}
