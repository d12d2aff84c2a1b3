import type { Observable } from 'rxjs';
import { gone, keyOf, requeueAfter, type Events } from '../../../streams/index.ts';
import { emitAdmissionEvent, type Provider } from '../groups/index.ts';
import { renderSite, type Site } from './config/site.ts';
import type { HostEntry } from './plan/host-entries.ts';
import { planHost, type RoutesCache } from './plan/host.ts';
import type { HostOwnership } from './plan/ownership.ts';
import { ANY_HOST } from './model/host.ts';
import { verdictsOf, type Verdict } from './plan/verdicts.ts';
import { readHost, type HostInputs, type Fallbacks } from './reads/host.ts';
import { readOwnership, type OwnershipSources } from './reads/ownership.ts';
import type { HostSources } from './reads/targets.ts';
import type { ServedHost } from './served.ts';
import type { Supervisor } from './server/supervisor.ts';
import type { SharedConfig } from './shared-config.ts';

const RESOLVE_AGAIN_MS = 30_000;

/** A site with what it was made from. Later runs fall back on that only once NGINX has loaded the site. */
export interface PlannedSite extends Site, Fallbacks, Pick<SharedConfig, 'patches'> {
  readonly entries: readonly HostEntry[];
  readonly summary: ServedHost;
}

/** Hands a host's site to the supervisor. It does not wait for the reload, which many hosts share. */
export function reconcileHost(
  supervisor: Supervisor<PlannedSite>,
  sources: HostSources & OwnershipSources,
  config$: Observable<SharedConfig>,
  { listeners, hasCrypt }: Pick<HostInputs, 'listeners' | 'hasCrypt'>,
): Provider['deploy'] {
  const cache: RoutesCache = new WeakMap();
  return async (host, ingresses, { read, write, events }) => {
    const { settings, globals, inherited, patches, isUnsafe } = await read.value(config$);
    if (ingresses.length === 0 && host !== ANY_HOST) {
      await write.local(`remove host ${host}`, () => supervisor.put(host, undefined));
      return gone();
    }

    const ownershipOf = async (name: string): Promise<HostOwnership> => {
      const served = await supervisor.served(name);
      return readOwnership(read, sources, name, {
        ingresses: name === host ? ingresses : ((await read.get(sources.hosts.groups, name)) ?? []),
        previous: served?.entries,
        rejections: await read.get(supervisor.rejections, name),
        lastOwner: (served ?? supervisor.desired(name))?.summary.owner,
        settings,
        globals,
      });
    };
    const plan = await planHost(host, { globals, settings, ownershipOf, cache });
    const [last, rejections] = [await supervisor.served(host), await read.get(supervisor.rejections, host)];
    const inputs = { host, plan, settings, globals, listeners, hasCrypt, last, rejections };
    const { resolved, fallbacks, warnings, latestCertificate } = await readHost(read, sources, inputs);

    const { entries } = plan.ownership;
    const verdicts = verdictsOf(plan.ownership, [...plan.warnings, ...warnings]);
    const summary = summaryOf(plan.ownership, verdicts);
    const site = {
      ...renderSite(resolved, listeners, globals, inherited),
      ...fallbacks,
      entries,
      summary,
      patches,
    };
    const sourceIds = [...entries, ...plan.routes.map(({ entry }) => entry)].map(
      ({ parsed }) => parsed.fingerprint,
    );
    await write.local(`serve host ${host}`, () => {
      if (host === ANY_HOST) supervisor.configure(globals, isUnsafe);
      supervisor.put(host, site, [...sourceIds, latestCertificate?.name ?? '']);
    });
    await emitEvents(events, host, verdicts);
    return fallbacks.resolved.size > 0 ? requeueAfter(RESOLVE_AGAIN_MS) : undefined;
  };
}

function summaryOf({ host, namespace }: HostOwnership, verdicts: readonly Verdict[]): ServedHost {
  const ingresses = verdicts.map(({ entry: { ingress, parsed }, refusals }) => ({
    key: keyOf(ingress),
    uid: ingress.metadata.uid ?? '',
    hosts: parsed.hosts.length,
    isAccepted: refusals.length === 0,
  }));
  return { name: host, owner: namespace, ingresses };
}

/** The reasons are those of the NGINX Ingress Controller, so that alerts on them carry over. */
async function emitEvents(events: Events, host: string, verdicts: readonly Verdict[]): Promise<void> {
  for (const { entry, refusals, warnings } of verdicts) {
    const { ingress, parsed } = entry;
    const [error] = refusals;
    // An error in the Ingress itself is reported once, and not for each of its hosts.
    if ((parsed.routing === error || entry.isOverLimit) && host !== parsed.hosts[0]) continue;
    const messages = error
      ? refusals.map(({ message }) => message)
      : [...parsed.notes, ...warnings.map(({ message }) => message)];
    const refused = error ? (error.reason ?? 'Rejected') : 'AddedOrUpdatedWithWarning';
    const reasons = { refused, accepted: 'AddedOrUpdated', topic: `nginx ${host}` };
    await emitAdmissionEvent(events, { ingress, refusal: messages.sort().join('; ') || undefined }, reasons);
  }
}
