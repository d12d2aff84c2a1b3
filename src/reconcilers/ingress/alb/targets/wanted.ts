import { keyFor, type Labels, type Pod, type Reader } from '../../../../streams/index.ts';
import { endpointsOf } from '../../groups/index.ts';
import type { Watches } from '../watches.ts';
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
