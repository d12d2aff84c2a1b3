import { keyOf, type Collection, type Ingress, type Reader } from '../../../../streams/index.ts';
import { readOwners, type Records } from '../../groups/index.ts';
import type { Policies } from '../dialects/policies.ts';
import type { Policy } from '../model/policy.ts';
import { limitsKey, type Hosts } from '../hosts.ts';
import type { Globals } from '../model/globals.ts';
import { hostEntriesOf, type HostHistory } from '../plan/host-entries.ts';
import { resolveHostOwner, type HostOwnership } from '../plan/ownership.ts';
import type { Settings } from '../settings.ts';

export interface OwnershipSources {
  readonly hosts: Hosts;
  readonly records: Records;
  /** Only watched once an Ingress names one. */
  readonly policies: Collection<Policy>;
}

export interface OwnershipInputs extends Pick<HostHistory, 'previous' | 'rejections'> {
  readonly ingresses: readonly Ingress[];
  readonly settings: Settings;
  readonly globals: Globals;
  /** As far as this replica knows. */
  readonly lastOwner: string | undefined;
}

/** Who owns a host, and how each Ingress that names it stands. */
export async function readOwnership(
  read: Reader,
  sources: OwnershipSources,
  host: string,
  inputs: OwnershipInputs,
): Promise<HostOwnership> {
  const { ingresses, settings, lastOwner, ...history } = inputs;
  const { parse } = sources.hosts;
  const byNamespace = Map.groupBy(ingresses, ({ metadata }) => metadata.namespace ?? '');

  const overLimit = new Map<string, string>();
  for (const [namespace, members] of byNamespace) {
    const keys = members.map(keyOf);
    const reasons = await read.get(
      sources.hosts.overLimit,
      limitsKey(namespace, settings.namespaceLimits),
      (all) => keys.map((key) => all.get(key)),
    );
    for (const [position, key] of keys.entries())
      if (reasons?.[position]) overLimit.set(key, reasons[position]);
  }

  const policies = new Map<Ingress, Policies>();
  for (const ingress of ingresses) {
    const names = parse(ingress).options.policies;
    if (names) policies.set(ingress, await readPolicies(read, sources.policies, names));
  }

  const entries = hostEntriesOf(host, ingresses, (each) => parse(each, policies.get(each)), {
    ...history,
    overLimit,
  });
  // The record matters only when namespaces compete, so no other host waits for it.
  const recorded = byNamespace.size > 1 ? await readOwners(read, sources.records, host) : [];
  return resolveHostOwner(host, entries, settings, [...recorded, ...(lastOwner ? [lastOwner] : [])]);
}

async function readPolicies(
  read: Reader,
  policies: Collection<Policy>,
  keys: readonly string[],
): Promise<Policies> {
  const found = new Map<string, unknown>();
  for (const key of keys) {
    // A Policy that may not be read counts as missing. A failed run would hold up NGINX's start, and so every host.
    const spec = await read.get(policies, key, (policy) => policy.spec ?? {}).catch(() => undefined);
    if (spec) found.set(key, spec);
  }
  return found;
}
