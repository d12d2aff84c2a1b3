// A Service's ports, as listeners and target groups.
import * as z from 'zod';
import { InputError, keyOf, parse, textValue, type Service } from '../../../../streams/index.ts';
import { canonicalActions } from '../canonical.ts';
import { portNumber, type ExactAnnotations } from '../manifests/annotations.ts';
import { healthPortOf } from '../manifests/target-group.ts';
import { arns, attributes, health, names } from '../manifests/values.ts';
import {
  FIXED_LIMITS,
  refTo,
  type Attributes,
  type HealthCheck,
  type Listener,
  type Protocol,
  type TargetGroup,
  type TargetGroupShape,
} from '../model.ts';
import { listenerName, targetGroupName, type Tags } from '../names.ts';
import type { Settings } from '../settings.ts';
import { serviceTargetType } from './annotations.ts';

type ServicePort = NonNullable<NonNullable<Service['spec']>['ports']>[number];

export interface PortsContext {
  readonly service: Service;
  readonly annotations: ExactAnnotations;
  readonly settings: Settings;
  readonly tags: Tags;
}

export interface ParsedPort {
  readonly listener: Listener;
  readonly targetGroup: TargetGroup;
  /** The port of every target. Absent if the Service names it, as it can then differ between pods. */
  readonly targetPort?: number;
}

const alpnPolicies = textValue.choice(['None', 'HTTP1Only', 'HTTP2Only', 'HTTP2Optional', 'HTTP2Preferred']);

export function portsOf(context: PortsContext): ParsedPort[] {
  const { service, annotations, settings } = context;
  const ports = service.spec?.ports ?? [];
  const byNumber = Map.groupBy(ports, ({ port }) => port);
  if (byNumber.size === 0 || byNumber.size > FIXED_LIMITS.listeners)
    throw new InputError(`a load balancer needs from 1 to ${FIXED_LIMITS.listeners} ports`);
  const certificates = annotations.get('ssl-cert', arns) ?? [];
  const tlsPorts = annotations.get('ssl-ports', names)?.map((each) => each.toLowerCase());
  const isCalled = (text: string, { name, port }: ServicePort): boolean =>
    [name, String(port), '*'].includes(text);
  const unknown = tlsPorts?.find(
    (text) => !ports.some((each) => isCalled(text, each) && each.protocol !== 'UDP'),
  );
  if (unknown) throw annotations.invalid('ssl-ports', `the Service has no TCP port ${unknown}`);
  const alpnPolicy = annotations.get('alpn-policy', alpnPolicies);
  const reencrypts = annotations.values.get('backend-protocol')?.toLowerCase() === 'ssl';

  return Array.from(byNumber.values(), (same) => {
    const [first] = same as [ServicePort];
    const transport = transportOf(same);
    const isNamed = tlsPorts?.some((text) => text !== '*' && same.some((each) => isCalled(text, each)));
    if (isNamed && certificates.length > 0 && transport !== 'TCP')
      throw annotations.invalid('ssl-ports', `port ${first.port} takes UDP too, so it cannot have TLS`);
    const isTls =
      transport === 'TCP' &&
      certificates.length > 0 &&
      (tlsPorts?.some((text) => isCalled(text, first)) ?? true);
    const address = { port: first.port, protocol: isTls ? 'TLS' : transport } as const;
    const { targetGroup, targetPort } = targetGroupOf(
      first,
      isTls && reencrypts ? 'TLS' : transport,
      context,
    );
    const listener = {
      ...address,
      certificates: isTls ? certificates : [],
      sslPolicy: isTls
        ? (annotations.values.get('ssl-negotiation-policy') ?? settings.defaultSslPolicy)
        : undefined,
      alpnPolicy: isTls && alpnPolicy !== 'None' ? alpnPolicy : undefined,
      attributes: listenerAttributes(annotations, `listener-attributes.${listenerName(address)}`),
      actions: canonicalActions([{ Type: 'forward', TargetGroupArn: refTo(targetGroup.resource) }]),
      rules: [],
      tags: {},
    };
    return { listener, targetGroup, targetPort };
  });
}

/** The protocol of the entries that share a port number. */
function transportOf(entries: readonly ServicePort[]): Protocol {
  const [{ port, protocol = 'TCP', targetPort, nodePort }] = entries as [ServicePort];
  if (entries.some((each) => each.protocol === 'SCTP'))
    throw new InputError(`port ${port}: a Network Load Balancer does not take SCTP`);
  const differs = (other: ServicePort): boolean =>
    other.nodePort !== nodePort ||
    (typeof targetPort === 'number' &&
      typeof other.targetPort === 'number' &&
      other.targetPort !== targetPort);
  if (entries.some(differs))
    throw new InputError(
      `port ${port}: TCP and UDP share a listener, so they need the same targetPort and nodePort`,
    );
  return entries.length > 1 ? 'TCP_UDP' : (protocol as Protocol);
}

/** Its name has capitals, which `annotations.get` does not read. */
function listenerAttributes(annotations: ExactAnnotations, name: string): Attributes {
  try {
    return parse(attributes, new Map(annotations).get(name) ?? '');
  } catch (error) {
    throw error instanceof InputError ? annotations.invalid(name, error.message) : error;
  }
}

function targetGroupOf(
  { port, nodePort, targetPort: podPort = port }: ServicePort,
  protocol: Protocol,
  context: PortsContext,
): Omit<ParsedPort, 'listener'> {
  const { service, annotations, settings, tags } = context;
  const { namespace = '', name, uid = '' } = service.metadata;
  const shape: TargetGroupShape = {
    TargetType: serviceTargetType(service, settings),
    Protocol: protocol,
    IpAddressType: service.spec?.ipFamilies?.includes('IPv6') ? 'ipv6' : 'ipv4',
  };
  if (shape.TargetType === 'instance' && !nodePort)
    throw annotations.invalid(
      'nlb-target-type',
      `port ${port} has no node port: allocate one, or use ip targets`,
    );
  // The targets queue uses this annotation, but a mistake in it must refuse the Service.
  annotations.get('target-node-labels', textValue.pairs);
  const targetPort =
    shape.TargetType === 'instance' ? nodePort : typeof podPort === 'number' ? podPort : undefined;
  const check = healthCheckOf(shape, context);
  const identity = [settings.clusterName, uid, targetPort ?? 1, port, shape.TargetType, protocol];
  const targetGroup = {
    resource: `${keyOf(service)}:${port}`,
    name: targetGroupName(namespace, name, [
      ...identity,
      check.HealthCheckProtocol ?? '',
      check.HealthCheckIntervalSeconds ?? '',
    ]),
    port: targetPort ?? 1,
    shape,
    health: check,
    attributes: attributesOf(annotations, port),
    tags,
  };
  return { targetGroup, targetPort };
}

function attributesOf(annotations: ExactAnnotations, port: number): Attributes {
  const PROXY = 'proxy_protocol_v2.enabled';
  const ofPort = Object.entries(annotations.get(`target-group-attributes.${port}`, attributes) ?? {});
  const given = {
    ...annotations.get('target-group-attributes', attributes),
    ...Object.fromEntries(ofPort.filter(([, value]) => value)),
  };
  const proxied = annotations.get('proxy-protocol', z.literal('*', 'must be *'))
    ? [port]
    : annotations.get('proxy-protocol-per-target-group', textValue.list(z.array(portNumber)));
  // Unlike other attributes, this one goes back to its default when nothing sets it.
  return { ...given, [PROXY]: proxied ? String(proxied.includes(port)) : given[PROXY] || 'false' };
}

function healthCheckOf(
  shape: TargetGroupShape,
  { service: { spec = {} }, annotations }: PortsContext,
): HealthCheck {
  // With a Local policy, kube-proxy says on this port whether the node has a pod.
  const nodeCheck =
    shape.TargetType === 'instance' && spec.externalTrafficPolicy === 'Local'
      ? spec.healthCheckNodePort
      : undefined;
  const byDefault = nodeCheck
    ? ({ protocol: 'HTTP', port: String(nodeCheck), path: '/healthz', timeout: 6, threshold: 2 } as const)
    : ({ protocol: 'TCP', port: 'traffic-port', path: '/', timeout: 10, threshold: 3 } as const);
  const protocol =
    annotations.get('healthcheck-protocol', textValue.choice(['TCP', 'HTTP', 'HTTPS'])) ?? byDefault.protocol;
  const every = annotations.get('healthcheck-interval', health.interval) ?? 10;
  const within = annotations.get('healthcheck-timeout', health.timeout) ?? Math.min(byDefault.timeout, every);
  if (within > every)
    throw annotations.invalid('healthcheck-timeout', `${within} is above the interval of ${every}`);
  return {
    HealthCheckProtocol: protocol,
    HealthCheckPort: healthPortOf(annotations, shape, { spec }) ?? byDefault.port,
    HealthCheckIntervalSeconds: every,
    HealthCheckTimeoutSeconds: within,
    HealthyThresholdCount:
      annotations.get('healthcheck-healthy-threshold', health.threshold) ?? byDefault.threshold,
    UnhealthyThresholdCount:
      annotations.get('healthcheck-unhealthy-threshold', health.threshold) ?? byDefault.threshold,
    ...(protocol !== 'TCP' && {
      HealthCheckPath: annotations.values.get('healthcheck-path') ?? byDefault.path,
      Matcher: { HttpCode: annotations.get('healthcheck-success-codes', health.codes) ?? '200-399' },
    }),
  };
}
