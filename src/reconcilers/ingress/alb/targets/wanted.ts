import {
  keyFor,
  labelMatcher,
  textValue,
  type Labels,
  type Pod,
  type Reader,
} from '../../../../streams/index.ts';
import { endpointsOf } from '../../groups/index.ts';
import { AlbAnnotations } from '../manifests/annotations.ts';
import { serviceView, type ServiceView } from '../manifests/lookups.ts';
import { transportsOf } from '../model.ts';
import { isServiceStack } from '../names.ts';
import type { Watches } from '../watches.ts';
import { serviceKeyOf, type Binding } from './bindings.ts';
import type { TargetHost } from './interfaces.ts';
import { asInstance, instanceOf, nodeTargets, podTargets, readinessOf, type Target } from './plan.ts';

/** One port of a Service, as the targets of a target group. */
export interface TargetSource {
  readonly namespace?: string;
  readonly service: string;
  readonly port: { readonly name?: string; readonly nodePort?: number };
  readonly shape: { readonly TargetType?: string; readonly IpAddressType?: string };
  readonly selectsNode: (labels?: Labels) => boolean;
}

/** A port by its number or name. Where TCP and UDP share a number, the target group's protocol decides. */
export function servicePortFor(
  service: ServiceView | undefined,
  asked: number | string,
  groupProtocol: string | undefined,
): TargetSource['port'] | undefined {
  const ports =
    service?.spec.ports?.filter(({ port, name }) => [String(port), name].includes(String(asked))) ?? [];
  return (
    ports.find(({ protocol = 'TCP' }) => transportsOf(groupProtocol).includes(protocol.toLowerCase())) ??
    ports[0]
  );
}

/** The targets that a binding's target group should have. */
export async function boundTargets(
  binding: Binding,
  watches: Watches,
  read: Reader,
  isRegistered: (target: Target) => boolean = () => false,
): Promise<Target[]> {
  const service = await read.get(watches.services, serviceKeyOf(binding), serviceView);
  const port = servicePortFor(service, binding.port, binding.shape.Protocol);
  if (!service || !port) return [];
  const overrides = isServiceStack(binding.stack) ? [] : service.annotations;
  const annotations = new AlbAnnotations([['target-node-labels', binding.nodeLabels]], overrides);
  const matchLabels = textValue.pairs.safeParse(annotations.values.get('target-node-labels') ?? '').data;
  const { namespace } = binding.owner.metadata;
  const source = { ...binding, namespace, port, selectsNode: labelMatcher({ matchLabels }) };
  const targets = await targetsOf(source, watches, read);
  // Labels that cannot be read refuse the owner. Meanwhile no node is added, and lost ones still go.
  return matchLabels || binding.shape.TargetType === 'ip' ? targets : targets.filter(isRegistered);
}

export async function targetsOf(source: TargetSource, watches: Watches, read: Reader): Promise<Target[]> {
  const { namespace, service, port, shape } = source;
  if (shape.TargetType === 'instance')
    return port.nodePort
      ? nodeTargets(
          await read.all(watches.nodes, (node) => asInstance(node, source.selectsNode)),
          port.nodePort,
        )
      : [];
  const endpoints = await endpointsOf(read, watches, keyFor({ namespace, name: service }), port);
  const candidates = endpoints
    .filter(({ pod, addressType }) => pod && addressType.toLowerCase() === (shape.IpAddressType ?? 'ipv4'))
    .map(async (endpoint) => ({
      endpoint,
      pod: await read.get(watches.pods, keyFor({ namespace, name: endpoint.pod ?? '' }), withoutVersion),
      nodeReadiness: endpoint.isReady
        ? undefined
        : await read.get(watches.nodes, endpoint.node ?? '', readinessOf),
    }));
  return podTargets(await Promise.all(candidates));
}

function withoutVersion(pod: Pod): Pod {
  return { ...pod, metadata: { ...pod.metadata, resourceVersion: undefined } };
}

export function hostsOf(
  targets: readonly Target[],
  targetType: string,
  { nodes }: Watches,
  read: Reader,
): Promise<TargetHost[]> {
  const hosts = targets.map(async ({ id, node = '' }) =>
    targetType === 'instance'
      ? { instance: id }
      : { address: id, instance: await read.get(nodes, node, instanceOf) },
  );
  return Promise.all(hosts);
}
