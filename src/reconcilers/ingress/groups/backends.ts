import {
  defineIndex,
  EndpointSlice,
  keyFor,
  Service,
  withoutStatus,
  type Cluster,
  type Collection,
  type Reader,
} from '../../../streams/index.ts';

type ServicePort = NonNullable<NonNullable<Service['spec']>['ports']>[number];

/** Name both in a provider's `inputs`. Read a Service with a projection of the fields that the provider uses. */
export interface Backends {
  readonly services: Collection<Service>;
  readonly slices: Collection<EndpointSlice>;
}

export interface Endpoint {
  readonly address: string;
  readonly port: number;
  readonly addressType: string;
  readonly isReady: boolean;
  readonly isTerminating: boolean;
  /** Ready, or it would be if it were not terminating. */
  readonly isServing?: boolean;
  /** The name of the Pod behind it, in the Service's namespace. */
  readonly pod?: string;
  readonly node?: string;
}

const SERVICE_NAME = 'kubernetes.io/service-name';

const byService = defineIndex<EndpointSlice>('service', ({ metadata: { namespace, labels } }) => {
  const name = labels?.[SERVICE_NAME];
  return name ? [keyFor({ namespace, name })] : [];
});

/** Providers in one process share these watches. */
export function watchBackends(cluster: Cluster): Backends {
  return {
    services: cluster.watch(Service, { project: withoutStatus<Service> }),
    slices: cluster.watch(EndpointSlice),
  };
}

/** The port that an Ingress backend names, by number or by name. */
export function findServicePort(
  { spec }: Pick<Service, 'spec'>,
  wanted: number | string,
): ServicePort | undefined {
  return spec?.ports?.find(
    ({ port, name, protocol = 'TCP' }) => protocol === 'TCP' && (port === wanted || name === wanted),
  );
}

/**
 * The endpoints behind one port of a Service, ready or not, each once and in a stable order. Only a change to
 * what this returns wakes the reader.
 */
export async function endpointsOf(
  read: Reader,
  { slices }: Backends,
  serviceKey: string,
  { name = '' }: Pick<ServicePort, 'name'>,
): Promise<Endpoint[]> {
  const found = await read.list(slices, byService, serviceKey, (slice) => endpointsIn(slice, name));
  // An endpoint that moves between slices is in both for a while. The ready copy wins.
  const readyLast = found.flat().sort((a, b) => Number(a.isReady) - Number(b.isReady));
  const unique = new Map(readyLast.map((each) => [`${each.address} ${each.port}`, each]));
  return [...unique].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each);
}

function endpointsIn({ addressType, ports, endpoints }: EndpointSlice, portName: string): Endpoint[] {
  const port = ports?.find(({ name }) => (name ?? '') === portName)?.port;
  if (!port || addressType === 'FQDN') return [];
  return (endpoints ?? []).flatMap(({ addresses, conditions, targetRef, nodeName }) =>
    addresses.slice(0, 1).map((address) => ({
      address,
      port,
      addressType,
      isReady: conditions?.ready ?? true,
      isTerminating: conditions?.terminating ?? false,
      isServing: conditions?.serving ?? conditions?.ready ?? true,
      pod: targetRef?.kind === 'Pod' ? targetRef.name : undefined,
      node: nodeName,
    })),
  );
}
