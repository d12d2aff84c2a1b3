import {
  keyFor,
  Lease,
  withMetadata,
  type Cluster,
  type Collection,
  type Reader,
  type Writer,
} from '../../../streams/index.ts';

const RECORD = 'kube-weir.dev/record';

/**
 * What a provider must remember across replicas and restarts. Each record is text on a Lease in the process's own
 * namespace: no tenant can write there, and the process needs no further rights.
 */
export interface Records {
  readonly namespace: string;
  /** Starts the name of each Lease, and is the value of its label. */
  readonly prefix: string;
  readonly leases: Collection<Lease>;
}

export function watchRecords(cluster: Cluster, namespace: string, prefix: string): Records {
  const selector = { matchLabels: { [RECORD]: prefix } };
  return { namespace, prefix, leases: cluster.watch(Lease, { namespace, selector }) };
}

export function recordKey({ namespace, prefix }: Records, name: string): string {
  return keyFor({ namespace, name: `${prefix}.${name}` });
}

export function recordIn(lease: Lease | undefined): string | undefined {
  return lease?.metadata.annotations?.[RECORD];
}

export async function writeRecord(
  { read, write }: { readonly read: Reader; readonly write: Writer },
  records: Records,
  name: string,
  text: string,
): Promise<void> {
  const { namespace, prefix, leases } = records;
  const lease = await read.get(leases, recordKey(records, name));
  const annotations = { [RECORD]: text };
  if (lease) await write.update(Lease, lease, withMetadata(lease, { annotations }));
  else if (text)
    await write.create(Lease, {
      metadata: { namespace, name: `${prefix}.${name}`, labels: { [RECORD]: prefix }, annotations },
    });
}
