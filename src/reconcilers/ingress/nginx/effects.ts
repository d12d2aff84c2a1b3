import type { Observable } from 'rxjs';
import { gone, keyOf, requeueAfter, type Events, type Ingress, type Reader } from '../../../streams/index.ts';
import { emitAdmissionEvent, readOwners, type Provider, type Records } from '../groups/index.ts';
import { renderSite, type Listeners, type Site } from './config/site.ts';
import { limitsKey, type Hosts } from './hosts.ts';
import { hostEntriesOf, type HostEntry } from './plan/host-entries.ts';
import { resolveHostOwner, type HostOwnership } from './plan/ownership.ts';
import { ANY_HOST } from './plan/parse-ingress.ts';
import type { RouteWarning } from './plan/route-table.ts';
import { routesOf } from './plan/routes.ts';
import { readHost, type Fallbacks, type HostSources } from './reads/host.ts';
import type { ServedHost } from './served.ts';
import type { Supervisor } from './server/supervisor.ts';
import type { Settings } from './settings.ts';
import type { SharedConfig } from './shared-config.ts';

const RESOLVE_AGAIN_MS = 30_000;

/** A site with what it was made from. Later runs fall back on that only once NGINX has loaded the site. */
export interface PlannedSite extends Site, Fallbacks {
  readonly entries: readonly HostEntry[];
  readonly summary: ServedHost;
}

interface Sources extends HostSources {
  readonly hosts: Hosts;
  readonly records: Records;
}

/** Hands a host's site to the supervisor. It does not wait for the reload, which many hosts share. */
export function reconcileHost(
  supervisor: Supervisor<PlannedSite>,
  sources: Sources,
  config$: Observable<SharedConfig>,
  listeners: Listeners,
): Provider['deploy'] {
  return async (host, ingresses, { read, write, events }) => {
    const { settings, globals, isUnsafe } = await read.value(config$);
    if (ingresses.length === 0 && host !== ANY_HOST) {
      await write.local(`remove host ${host}`, () => supervisor.put(host, undefined));
      return gone();
    }

    const last = await supervisor.served(host);
    const rejections = await read.get(supervisor.rejections, host);
    const overLimit = await readOverLimit(read, sources.hosts, ingresses, settings);
    const entries = hostEntriesOf(host, ingresses, sources.hosts.parse, {
      previous: last?.entries,
      rejections,
      overLimit,
    });
    // The record matters only when namespaces compete, so no other host waits for it.
    const recorded = byNamespace(ingresses).size > 1 ? await readOwners(read, sources.records, host) : [];
    const lastOwner = (last ?? supervisor.desired(host))?.summary.owner;
    const ownership = resolveHostOwner(host, entries, settings, [
      ...recorded,
      ...(lastOwner ? [lastOwner] : []),
    ]);
    const plan = routesOf(host, ownership, globals);
    const inputs = { host, tls: ownership.tls, plan, settings, globals, last, rejections };
    const { resolved, fallbacks, warnings, latestCertificate } = await readHost(read, sources, inputs);

    const site = {
      ...renderSite(resolved, listeners, globals),
      ...fallbacks,
      entries,
      summary: summaryOf(host, entries, ownership),
    };
    const sourceIds = [...entries.map(({ parsed }) => parsed.fingerprint), latestCertificate?.name ?? ''];
    await write.local(`serve host ${host}`, () => {
      if (host === ANY_HOST) supervisor.configure(globals, isUnsafe);
      supervisor.put(host, site, sourceIds);
    });
    await emitEvents(events, host, entries, ownership, [...plan.warnings, ...warnings]);
    return fallbacks.resolved.size > 0 ? requeueAfter(RESOLVE_AGAIN_MS) : undefined;
  };
}

function byNamespace(ingresses: readonly Ingress[]): Map<string, Ingress[]> {
  return Map.groupBy(ingresses, ({ metadata }) => metadata.namespace ?? '');
}

async function readOverLimit(
  read: Reader,
  { overLimit }: Hosts,
  ingresses: readonly Ingress[],
  { namespaceLimits }: Settings,
): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  for (const [namespace, members] of byNamespace(ingresses)) {
    const keys = members.map(keyOf);
    const reasons = await read.get(overLimit, limitsKey(namespace, namespaceLimits), (all) =>
      keys.map((key) => all.get(key)),
    );
    for (const [position, key] of keys.entries()) if (reasons?.[position]) found.set(key, reasons[position]);
  }
  return found;
}

function summaryOf(
  name: string,
  entries: readonly HostEntry[],
  { namespace, unserved }: HostOwnership,
): ServedHost {
  const ingresses = entries.map((entry) => ({
    key: keyOf(entry.ingress),
    uid: entry.ingress.metadata.uid ?? '',
    hosts: entry.parsed.hostCount,
    isAccepted: !entry.error && !unserved.has(entry),
  }));
  return { name, owner: namespace, ingresses };
}

/** The reasons are those of the NGINX Ingress Controller, so that alerts on them carry over. */
async function emitEvents(
  events: Events,
  host: string,
  entries: readonly HostEntry[],
  { unserved }: HostOwnership,
  warnings: readonly RouteWarning[],
): Promise<void> {
  const warningsOf = Map.groupBy(warnings, ([entry]) => entry);
  for (const entry of entries) {
    const { ingress, parsed, error = unserved.get(entry) } = entry;
    // An error in the Ingress itself is reported once, and not for each of its hosts.
    if ((parsed.routing === error || entry.isOverLimit) && host !== parsed.firstHost) continue;
    const messages = new Set(parsed.ignored.map((name) => `${name} has no effect`));
    for (const [, { message }] of warningsOf.get(entry) ?? []) messages.add(message);
    const refusal = error?.message ?? ([...messages].sort().join('; ') || undefined);
    const refused = error ? (error.reason ?? 'Rejected') : 'AddedOrUpdatedWithWarning';
    const reasons = { refused, accepted: 'AddedOrUpdated', topic: `nginx ${host}` };
    await emitAdmissionEvent(events, { ingress, refusal }, reasons);
  }
}
