import { InputError, keyOf } from '../../../../streams/index.ts';
import type { HostEntry } from './host-entries.ts';
import { ANY_HOST } from './parse-ingress.ts';

/** Which Ingresses may add routes to a host. */
export interface HostOwnership {
  /** A refused Ingress keeps its host, or its requests would go to the next oldest Ingress. */
  readonly owner?: HostEntry;
  /** Oldest first. If the host has no owner, their paths answer 503. */
  readonly minions: readonly HostEntry[];
  /** An Ingress with only a `defaultBackend`, which gets the requests that match none of the owner's host-less rules. */
  readonly fallback?: HostEntry;
  /** Why an Ingress is not served on this host, even if it is valid. */
  readonly unserved: ReadonlyMap<HostEntry, InputError>;
}

export function resolveHostOwner(
  host: string,
  entries: readonly HostEntry[],
  minionNamespaces: readonly string[],
): HostOwnership {
  const byAge = entries.toSorted(oldestFirst);
  const hasRules = ({ ingress }: HostEntry): boolean => !!ingress.spec?.rules?.length;
  const candidates = byAge.filter(({ role }) => role === 'plain' || role === 'master');
  // A mistyped role may be a minion's, so it must not take the host from a master.
  const owner = candidates.find(hasRules) ?? candidates[0] ?? byAge.find(({ role }) => !role);
  const fallback = owner && hasRules(owner) ? candidates.find((entry) => !hasRules(entry)) : undefined;

  const name = host === ANY_HOST ? 'Any other host' : `Host ${host}`;
  const allowed = new Set([
    owner?.ingress.metadata.namespace,
    ...minionNamespaces,
    ...(owner?.active?.config.annotations['kube-weir.dev/minion-namespaces'] ?? []),
  ]);
  const minions: HostEntry[] = [];
  const unserved = new Map<HostEntry, InputError>();
  for (const entry of byAge) {
    if (entry === owner || entry === fallback) continue;
    const { namespace } = entry.ingress.metadata;
    const leaveOut = (reason: string, message: string): void =>
      void unserved.set(entry, new InputError(message, { reason }));
    if (owner && entry.role && entry.role !== 'minion') {
      const winner = hasRules(entry) ? owner : (fallback ?? owner);
      leaveOut('Rejected', `${name} belongs to Ingress ${keyOf(winner.ingress)}`);
    } else if (owner?.role !== 'master') {
      leaveOut('NoIngressMasterFound', `${name} has no master`);
      if (!owner) minions.push(entry);
    } else if (!owner.active) {
      leaveOut('NoIngressMasterFound', `Its master, ${keyOf(owner.ingress)}, is refused`);
    } else if (allowed.has(namespace) || allowed.has('*')) {
      minions.push(entry);
    } else {
      leaveOut(
        'Rejected',
        `Its master, ${keyOf(owner.ingress)}, does not list ${namespace} in kube-weir.dev/minion-namespaces`,
      );
    }
  }
  return { owner, minions, fallback, unserved };
}

/** The NGINX Ingress Controller's order, so that a takeover moves no host: by age, and on a tie the greater uid. */
function oldestFirst(
  { ingress: { metadata: a } }: HostEntry,
  { ingress: { metadata: b } }: HostEntry,
): number {
  if (a.creationTimestamp === b.creationTimestamp) return (a.uid ?? '') > (b.uid ?? '') ? -1 : 1;
  return (a.creationTimestamp ?? '') < (b.creationTimestamp ?? '') ? -1 : 1;
}
