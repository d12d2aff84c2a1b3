import type { BalancerOptions } from '../manifests/balancer-options.ts';
import {
  allowedSources,
  forwardsOf,
  handlersOf,
  refTo,
  type Listener,
  type ActualState,
  type Model,
  type MutualAuth,
  type Permission,
  permissionsFor,
} from '../model.ts';
import { listenerName, balancerName, withKeyDigests, type Stack } from '../names.ts';
import type { Settings } from '../settings.ts';
import type { GroupMember } from './existing-rules.ts';
import { routingOn, type RoutingInputs } from './listeners.ts';

export interface PlanInputs {
  readonly stack: Stack;
  readonly settings: Settings;
  readonly actual: ActualState;
  /** The options that the load balancer has now. */
  readonly current: BalancerOptions;
}

const WHOLE_BALANCER =
  /^(scheme|ip-address-type|security-groups|manage-backend-security-group-rules|ssl-redirect|tags .*)$/;
const ONE_PORT = /^(?:listen-ports|ssl-policy|inbound-cidrs) (\d+)$/;

/** The model of a group whose accepted members agree with one another. */
export function compose(
  inputs: PlanInputs,
  routingInputs: Omit<RoutingInputs, 'options' | 'canKeep'>,
): Model {
  const { stack, settings, actual, current } = inputs;
  const accepted = routingInputs.members.filter(routingInputs.isAccepted);
  const refused = routingInputs.members.filter(
    (member) => member.wasServed && !routingInputs.isAccepted(member),
  );

  // A refused member's options may be unreadable, so options that no accepted member sets keep their values.
  const isPinned = (port: number): boolean =>
    accepted.length === 0 ||
    refused.some(
      ({ existingRules, ports }) =>
        (ports?.has(port) ?? true) || existingRules.some(({ listener }) => listener.port === port),
    );
  const pinned = [...current].filter(([name]) => {
    const port = ONE_PORT.exec(name)?.[1];
    return port
      ? isPinned(Number(port))
      : WHOLE_BALANCER.test(name) && (refused.length > 0 || accepted.length === 0);
  });
  const options = new Map([...pinned, ...accepted.flatMap(({ options }) => [...options])]);
  const list = (name: string): string[] | undefined => options.get(name)?.split(',').filter(Boolean);
  const under = (name: string): Record<string, string> =>
    Object.fromEntries(
      [...options].flatMap(([key, value]) =>
        key.startsWith(`${name} `) ? [[key.slice(name.length + 1), value]] : [],
      ),
    );

  const scheme = (options.get('scheme') ?? settings.defaultScheme) as Model['scheme'];
  const addressType = (options.get('ip-address-type') ?? 'ipv4') as Model['addressType'];
  const listeners = Object.entries(under('listen-ports')).map(([text, protocol]): Listener => {
    const listener = { port: Number(text), protocol: protocol as Listener['protocol'] };
    const routing = routingOn(listener, {
      ...routingInputs,
      options,
      canKeep: scheme === current.get('scheme'),
    });
    const attributes = under(`listener-attributes ${listenerName(listener)}`);
    if (protocol === 'HTTP') return { ...listener, ...routing, attributes, certificates: [] };
    // As upstream, only `off` switches it off, and a removed annotation does not.
    const mutualAuth =
      options.get(`mutual-authentication ${text}`) ?? current.get(`mutual-authentication ${text}`) ?? 'off';
    const found = actual.balancers[0]?.listeners.find(({ port }) => port === listener.port && isPinned(port));
    const asked = accepted.flatMap(({ ports, certificates }) =>
      ports?.has(listener.port) ? certificates : [],
    );
    const certificates = [...new Set([...(found?.certificates ?? []), ...asked])];
    return {
      ...listener,
      ...routing,
      attributes,
      certificates,
      mutualAuth: mutualAuth === 'off' ? undefined : (JSON.parse(mutualAuth) as MutualAuth),
      sslPolicy: options.get(`ssl-policy ${text}`) ?? settings.defaultSslPolicy,
    };
  });
  const inboundRulesOf = (listener: Listener): Permission[] =>
    permissionsFor(listener, allowedSources(addressType, list(`inbound-cidrs ${listener.port}`)));
  const used = forwardsOf(handlersOf(listeners));
  const targetGroups = accepted.flatMap((member) => member.targetGroups);
  const securityGroups = list('security-groups');
  const shield = options.get('shield-advanced-protection');

  return {
    name: options.get('load-balancer-name') ?? balancerName(stack, scheme),
    scheme,
    addressType,
    subnets: list('subnets'),
    securityGroups,
    inboundRules: securityGroups ? [] : listeners.flatMap(inboundRulesOf),
    usesBackendSg: !securityGroups || options.get('manage-backend-security-group-rules') === 'true',
    attributes: under('load-balancer-attributes'),
    tags: withKeyDigests({ ...under('tags'), ...settings.defaultTags }),
    webAcl: options.get('wafv2-acl-arn')?.replace(/^none$/, ''),
    shield: shield === undefined ? undefined : shield === 'true',
    listeners,
    targetGroups: targetGroups.filter(({ resource }) => used.delete(refTo(resource))),
  };
}

/** The options of a refused member that are already in effect, which the others may not change. */
export function optionsKeptBy(
  { options, existingRules }: GroupMember,
  current: BalancerOptions,
): BalancerOptions {
  return new Map([
    ...[...options].filter(([name, value]) => current.get(name) === value),
    ...existingRules.map(({ listener }) => [`listen-ports ${listener.port}`, listener.protocol] as const),
  ]);
}
