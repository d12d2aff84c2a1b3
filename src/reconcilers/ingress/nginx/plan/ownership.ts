import { InputError, keyOf } from '../../../../streams/index.ts';
import { includesNamespace, isGranted, ownerAmong, type Grant } from '../../groups/index.ts';
import { oldestFirst } from './age.ts';
import type { HostEntry } from './host-entries.ts';
import { MissingGrant } from './missing-grant.ts';
import { ANY_HOST } from '../model/host.ts';
import { tlsSecretFor } from './parse-ingress.ts';

/** Which Ingresses may add routes to a host. */
export interface HostOwnership {
  readonly host: string;
  /** Every Ingress that names it. */
  readonly entries: readonly HostEntry[];
  /** Absent while only minions name the host. A refused Ingress keeps its namespace's host. */
  readonly namespace?: string;
  readonly master?: HostEntry;
  /** In the order in which they win a path. The paths of those that are also `unserved` answer 503. */
  readonly members: readonly HostEntry[];
  /** Gives the certificate. It is the owner's, as TLS that does not work would stop every path of the host. */
  readonly tls?: HostEntry;
  /** Why an Ingress is not served on this host, even if it is valid. */
  readonly unserved: ReadonlyMap<HostEntry, InputError>;
}

export interface Sharing {
  readonly grants: readonly Grant[];
  readonly minionNamespaces: readonly string[];
}

export const namespaceOf = ({ ingress }: HostEntry): string => ingress.metadata.namespace ?? '';

/** `earlier` has the namespaces that are known to have had the host, the most trusted first. */
export function resolveHostOwner(
  host: string,
  entries: readonly HostEntry[],
  { grants, minionNamespaces }: Sharing,
  earlier: readonly string[] = [],
): HostOwnership {
  const byAge = entries.toSorted((a, b) => oldestFirst(a.ingress, b.ingress));
  // A mistyped role may be a minion's, so it must not take the host from a master.
  const candidates = byAge.filter(
    ({ role, isOverLimit }) => !isOverLimit && (role === 'plain' || role === 'master'),
  );
  const oldest = candidates.find(({ ingress }) => ingress.spec?.rules?.length) ?? candidates[0];
  const namespace = ownerAmong(byAge.map(namespaceOf), earlier) ?? (oldest && namespaceOf(oldest));
  const isOwn = (entry: HostEntry): boolean => namespaceOf(entry) === namespace;
  const asksForTls = ({ active, parsed }: HostEntry): boolean =>
    tlsSecretFor(active?.config ?? parsed, host) !== undefined;
  const master = byAge.find((entry) => isOwn(entry) && entry.role === 'master');
  const tls = candidates.find((entry) => isOwn(entry) && asksForTls(entry));
  const minionsFrom = [...minionNamespaces, ...(master?.active?.config.options.minionNamespaces ?? [])];

  const name = host === ANY_HOST ? 'Any other host' : `Host ${host}`;
  const [members, guests]: [HostEntry[], HostEntry[]] = [[], []];
  const unserved = new Map<HostEntry, InputError>();
  for (const entry of byAge) {
    const leaveOut = (message: string, reason = 'Rejected'): void =>
      void unserved.set(entry, new InputError(message, { reason }));
    const from = namespaceOf(entry);
    const isMinion = entry.role === 'minion' || !entry.role;

    if (!namespace || isOwn(entry) || (isMinion && master && includesNamespace(minionsFrom, from)))
      members.push(entry);
    else if (isGranted(grants, host, from)) guests.push(entry);
    else {
      const message =
        isMinion && master
          ? `Its master, ${keyOf(master.ingress)}, does not list ${from} in kube-weir.dev/minion-namespaces`
          : `${name} belongs to namespace ${namespace}, and the WeirConfig has no grant of it to ${from}`;
      unserved.set(
        entry,
        new MissingGrant(message, { field: 'grants', namespace: from, of: host }, 'Rejected'),
      );
      continue;
    }

    if (isMinion && !master) leaveOut(`${name} has no master`, 'NoIngressMasterFound');
    else if (isMinion && master && !master.active)
      leaveOut(`Its master, ${keyOf(master.ingress)}, is refused`, 'NoIngressMasterFound');
    else if (entry.role === 'master' && entry !== master)
      leaveOut(`${name} takes one master, from namespace ${namespace}`);
    else if (!tls && entry.role !== 'canary' && asksForTls(entry))
      leaveOut(`${name} takes its TLS from namespace ${namespace}, which gives it none`);
  }
  return { host, entries, namespace, master, members: [...members, ...guests], tls, unserved };
}

/** An Ingress that may add routes, with the host of the rules that it adds. For an alias, that is another. */
export interface Member {
  readonly entry: HostEntry;
  readonly ruleHost: string;
  readonly master?: HostEntry;
  readonly isServed: boolean;
}

/** `namespace` leaves out the Ingresses of others. */
export function membersOf({ host, master, members, unserved }: HostOwnership, namespace?: string): Member[] {
  return members
    .filter((entry) => namespace === undefined || namespaceOf(entry) === namespace)
    .map((entry) => ({
      entry,
      ruleHost: host,
      master: entry.role === 'minion' ? master : undefined,
      isServed: !unserved.has(entry),
    }));
}
