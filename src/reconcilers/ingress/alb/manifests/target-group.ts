import { keyOf, InputError, textValue, type Ingress } from '../../../../streams/index.ts';
import { findServicePort } from '../../groups/index.ts';
import type { HealthCheck, TargetGroup, TargetGroupShape } from '../model.ts';
import { targetGroupName, withKeyDigests, type Stack } from '../names.ts';
import { TARGET_TYPES, type Settings } from '../settings.ts';
import { AlbAnnotations, annotationsOf, portNumber, type ExactAnnotations } from './annotations.ts';
import { tagsOf } from './balancer-options.ts';
import type { Params } from './params.ts';
import type { ServiceView } from './lookups.ts';
import { attributes, health } from './values.ts';

/** A Service and its port, as the Ingress wrote them. */
export interface Backend {
  readonly service: string;
  readonly port: string | number;
}

export interface TargetGroupContext {
  readonly stack: Stack;
  readonly ingress: Ingress;
  readonly params: Params;
  readonly settings: Pick<Settings, 'defaultTargetType' | 'defaultTags'>;
}

const targetType = textValue.choice(TARGET_TYPES);
const protocol = textValue.choice(['HTTP', 'HTTPS']);
const protocolVersion = textValue.choice(['HTTP1', 'HTTP2', 'GRPC']);
const { interval, timeout, threshold } = health;

/** Parses the Service and port out of a target group's resource tag, if that belongs to this Ingress. */
export function backendIn(resource: string, ingress: Ingress): Backend | undefined {
  const prefix = `${keyOf(ingress)}-`;
  const [service, port] = resource.startsWith(prefix) ? resource.slice(prefix.length).split(':') : [];
  return service && port ? { service, port: /^\d+$/.test(port) ? Number(port) : port } : undefined;
}

export function targetGroupOf(
  { stack, ingress, params, settings }: TargetGroupContext,
  backend: Backend,
  service: ServiceView,
): TargetGroup {
  const layers = [annotationsOf(ingress), new AlbAnnotations(service.annotations)];
  const annotations = new AlbAnnotations(...layers);
  const servicePort = findServicePort(service, backend.port);
  if (!servicePort) throw new InputError(`Service ${backend.service} has no TCP port ${backend.port}`);

  const shape: Required<TargetGroupShape> = {
    TargetType: targetTypeOf({ ingress, params, settings }, service),
    Protocol: annotations.get('backend-protocol', protocol) ?? 'HTTP',
    ProtocolVersion: annotations.get('backend-protocol-version', protocolVersion) ?? 'HTTP1',
    IpAddressType: service.spec.ipFamilies?.includes('IPv6') ? 'ipv6' : 'ipv4',
  };
  const { nodePort, targetPort } = servicePort;
  const port = shape.TargetType === 'instance' ? nodePort : typeof targetPort === 'number' ? targetPort : 1;
  if (!port)
    throw new InputError(
      `Service ${backend.service} has no node port: make it a NodePort, or set target-type to ip`,
    );
  // The targets queue uses this annotation, but a mistake in it must refuse the Ingress.
  annotations.get('target-node-labels', textValue.pairs);

  const { namespace = '', name } = ingress.metadata;
  const identity = [stack.cluster, stack.name, namespace, name, service.uid, backend.port, port];
  return {
    resource: `${keyOf(ingress)}-${backend.service}:${backend.port}`,
    name: targetGroupName(namespace, backend.service, [
      ...identity,
      shape.TargetType,
      shape.Protocol,
      shape.ProtocolVersion,
    ]),
    port,
    shape,
    health: healthCheckOf(annotations, shape, service),
    attributes: annotations.get('target-group-attributes', attributes) ?? {},
    tags: withKeyDigests({ ...tagsOf(layers, params), ...settings.defaultTags }),
  };
}

export function targetTypeOf(
  { ingress, params, settings }: Omit<TargetGroupContext, 'stack'>,
  service: ServiceView,
): TargetGroupShape['TargetType'] {
  const annotations = new AlbAnnotations(
    annotationsOf(ingress),
    service.annotations,
    params.targetType ? [['target-type', params.targetType]] : [],
  );
  return annotations.get('target-type', targetType) ?? settings.defaultTargetType;
}

function healthCheckOf(
  annotations: AlbAnnotations,
  shape: TargetGroupShape,
  service: ServiceView,
): HealthCheck {
  const isGrpc = shape.ProtocolVersion === 'GRPC';
  const codes = annotations.get('success-codes', health.codes);
  const every = annotations.get('healthcheck-interval-seconds', interval) ?? 15;
  const within = annotations.get('healthcheck-timeout-seconds', timeout) ?? 5;
  if (within >= every)
    throw annotations.invalid(
      'healthcheck-timeout-seconds',
      `${within} is not below the interval of ${every}`,
    );
  return {
    HealthCheckProtocol: annotations.get('healthcheck-protocol', protocol) ?? shape.Protocol,
    HealthCheckPort: healthPortOf(annotations, shape, service) ?? 'traffic-port',
    HealthCheckPath: annotations.values.get('healthcheck-path') ?? (isGrpc ? '/AWS.ALB/healthcheck' : '/'),
    HealthCheckIntervalSeconds: every,
    HealthCheckTimeoutSeconds: within,
    HealthyThresholdCount: annotations.get('healthy-threshold-count', threshold) ?? 2,
    UnhealthyThresholdCount: annotations.get('unhealthy-threshold-count', threshold) ?? 2,
    Matcher: isGrpc ? { GrpcCode: codes ?? '12' } : { HttpCode: codes ?? '200' },
  };
}

/** What `healthcheck-port` says, if it is set. */
export function healthPortOf(
  annotations: ExactAnnotations,
  { TargetType }: Pick<TargetGroupShape, 'TargetType'>,
  service: Pick<ServiceView, 'spec'>,
): string | undefined {
  const text = annotations.values.get('healthcheck-port')?.toLowerCase();
  if (!text || text === 'traffic-port') return text;
  if (/^\d+$/.test(text)) return String(annotations.get('healthcheck-port', portNumber));
  const named = findServicePort(service, text);
  const port = TargetType === 'instance' ? named?.nodePort : named?.targetPort;
  if (typeof port !== 'number')
    throw annotations.invalid('healthcheck-port', `the Service has no port ${text} that leads to a number`);
  return String(port);
}
