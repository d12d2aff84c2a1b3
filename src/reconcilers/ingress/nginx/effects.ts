import type { Observable } from 'rxjs';
import { gone, requeueAfter, type Events } from '../../../streams/index.ts';
import { emitAdmissionEvent, type Provider } from '../groups/index.ts';
import { renderSite, type Listeners, type Site } from './config/site.ts';
import { hostEntriesOf, type HostEntry } from './plan/host-entries.ts';
import { resolveHostOwner, type HostOwnership } from './plan/ownership.ts';
import { ANY_HOST, cachedParser } from './plan/parse-ingress.ts';
import { routesOf, type RouteWarning } from './plan/routes.ts';
import { readHost, type Fallbacks, type HostSources } from './reads/host.ts';
import type { Supervisor } from './server/supervisor.ts';
import type { SharedConfig } from './shared-config.ts';

const RESOLVE_AGAIN_MS = 30_000;

/** A site with what it was made from. Later runs fall back on that only once NGINX has loaded the site. */
export interface PlannedSite extends Site, Fallbacks {
  readonly entries: readonly HostEntry[];
}

/** Hands a host's site to the supervisor. It does not wait for the reload, which many hosts share. */
export function reconcileHost(
  supervisor: Supervisor<PlannedSite>,
  sources: HostSources,
  config$: Observable<SharedConfig>,
  listeners: Listeners,
): Provider['deploy'] {
  const parse = cachedParser();
  return async (host, ingresses, { read, write, events }) => {
    const { settings, globals, isUnsafe } = await read.value(config$);
    if (ingresses.length === 0 && host !== ANY_HOST) {
      await write.local(`remove host ${host}`, () => supervisor.put(host, undefined));
      return gone();
    }

    const last = await supervisor.served(host);
    const rejections = await read.get(supervisor.rejections, host);
    const entries = hostEntriesOf(host, ingresses, parse, { previous: last?.entries, rejections });
    const ownership = resolveHostOwner(host, entries, settings.minionNamespaces);
    const plan = routesOf(host, ownership, globals);
    const inputs = { host, owner: ownership.owner, plan, settings, globals, last, rejections };
    const { resolved, fallbacks, warnings, latestCertificate } = await readHost(read, sources, inputs);

    const site = { ...renderSite(resolved, listeners, globals), ...fallbacks, entries };
    const sourceIds = [...entries.map(({ parsed }) => parsed.fingerprint), latestCertificate?.name ?? ''];
    await write.local(`serve host ${host}`, () => {
      if (host === ANY_HOST) supervisor.configure(globals, isUnsafe);
      supervisor.put(host, site, sourceIds);
    });
    await emitEvents(events, host, entries, ownership, [...plan.warnings, ...warnings]);
    return fallbacks.resolved.size > 0 ? requeueAfter(RESOLVE_AGAIN_MS) : undefined;
  };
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
    if (parsed.routing === error && host !== parsed.firstHost) continue;
    const messages = new Set(parsed.ignored.map((name) => `${name} has no effect`));
    for (const [, { message }] of warningsOf.get(entry) ?? []) messages.add(message);
    const refusal = error?.message ?? ([...messages].sort().join('; ') || undefined);
    const refused = error ? (error.reason ?? 'Rejected') : 'AddedOrUpdatedWithWarning';
    const reasons = { refused, accepted: 'AddedOrUpdated', topic: `nginx ${host}` };
    await emitAdmissionEvent(events, { ingress, refusal }, reasons);
  }
}
