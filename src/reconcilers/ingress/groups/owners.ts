import { hash } from 'node:crypto';
import { defineIndex, type Lease, type Reader, type Writer } from '../../../streams/index.ts';
import { recordIn, writeRecord, type Records } from './records.ts';

const OWNER_PREFIX = 'owner.';

/** A group stays with a namespace that had it, for as long as that namespace names it. */
export function ownerAmong(naming: readonly string[], earlier: readonly string[]): string | undefined {
  return earlier.find((namespace) => naming.includes(namespace));
}

/** Groups are stored as digests, so that thousands of long names fit in one record. */
const digestOf = (group: string): string => hash('sha256', group, 'base64url').slice(0, 14);

/** The namespace whose groups a record lists, if it is such a record. Each has its own, so that none can fill another's. */
export function ownerIn(
  { prefix }: Pick<Records, 'prefix'>,
  { metadata: { name } }: Lease,
): string | undefined {
  const start = `${prefix}.${OWNER_PREFIX}`;
  return name.startsWith(start) ? name.slice(start.length) : undefined;
}

const byDigest = defineIndex<Lease>('group digest', (lease) => recordIn(lease)?.split(' ') ?? []);

/** The namespaces on record for a group: one, or two while it changes hands. */
export async function readOwners(read: Reader, records: Records, group: string): Promise<string[]> {
  const owners = await read.list(records.leases, byDigest, digestOf(group), (lease) =>
    ownerIn(records, lease),
  );
  return owners.filter((owner) => owner !== undefined);
}

export function writeOwner(
  context: { readonly read: Reader; readonly write: Writer },
  records: Records,
  namespace: string,
  groups: readonly string[],
): Promise<void> {
  return writeRecord(context, records, OWNER_PREFIX + namespace, groups.map(digestOf).sort().join(' '));
}
