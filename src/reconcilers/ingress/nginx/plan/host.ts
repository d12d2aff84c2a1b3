import { InputError } from '../../../../streams/index.ts';
import type { Globals } from '../model/globals.ts';
import type { ExternalAuth, Url } from '../model/options.ts';
import type { Settings } from '../settings.ts';
import type { HostEntry } from './host-entries.ts';
import { MissingGrant } from './missing-grant.ts';
import { locationsOf } from './order.ts';
import { membersOf, namespaceOf, type HostOwnership, type Member } from './ownership.ts';
import type { Route, RouteWarning } from './route-table.ts';
import { routesOf, type HostRoutes } from './routes.ts';
import { checkRight, resolveUrl, type Neighbours, type ServedRoutes } from './subrequests.ts';
import { passesGuards, type Subrequest, type Target } from './targets.ts';

/** What a host is planned from. The section reads it from its watches, and `weir check` from lists or files. */
export interface PlanInputs {
  readonly globals: Globals;
  readonly settings: Pick<Settings, 'targetGrants'>;
  readonly ownershipOf: (host: string) => Promise<HostOwnership>;
  readonly cache: RoutesCache;
}

/** Thousands of hosts may ask one other for authentication, and must not each plan it again. */
export type RoutesCache = WeakMap<
  object,
  { readonly version: string; readonly globals: Globals; readonly routes: ServedRoutes }
>;

export interface HostPlan extends HostRoutes {
  readonly ownership: HostOwnership;
  /** The Ingress that gives the certificate, and the host that it gives it for. */
  readonly certificateFrom?: readonly [entry: HostEntry, host: string];
}

export async function planHost(host: string, inputs: PlanInputs): Promise<HostPlan> {
  const { globals, settings } = inputs;
  const ownership = await inputs.ownershipOf(host);
  const { aliased, sources } = await aliasedBy(ownership, inputs);
  const plan = routesOf(ownership, globals, aliased);
  const neighbours: Neighbours = {
    globals,
    targetGrants: settings.targetGrants,
    routesAt: (other = host) =>
      other === host
        ? Promise.resolve({ owner: plan.owner, locations: locationsOf(plan.routes) })
        : routesAt(other, inputs),
  };
  const warnings = [...plan.warnings];
  const routes = await withSubrequests(plan.routes, neighbours, warnings);
  // An alias with no certificate of its own shows that of the host which it stands for.
  const giver = [ownership, ...sources].find(
    ({ tls, namespace }) => tls && namespace === ownership.namespace,
  );
  return { ...plan, routes, warnings, ownership, certificateFrom: giver?.tls && [giver.tls, giver.host] };
}

/** An alias gets all that its namespace has on the other host, or it would be a way around the guards there. */
async function aliasedBy(
  ownership: HostOwnership,
  { ownershipOf }: PlanInputs,
): Promise<{ aliased: Member[]; sources: HostOwnership[] }> {
  const [aliased, sources, seen]: [Member[], HostOwnership[], Set<string>] = [[], [], new Set()];
  for (const { entry, isServed } of membersOf(ownership)) {
    const host = entry.parsed.aliases.get(ownership.host);
    const id = `${namespaceOf(entry)} ${host}`;
    if (!host || !isServed || seen.has(id)) continue;
    seen.add(id);
    const source = await ownershipOf(host);
    sources.push(source);
    aliased.push(...membersOf(source, namespaceOf(entry)));
  }
  return { aliased, sources };
}

async function routesAt(host: string, inputs: PlanInputs): Promise<ServedRoutes | undefined> {
  const { globals, cache } = inputs;
  const ownership = await inputs.ownershipOf(host);
  const [first] = ownership.entries;
  if (!first) return undefined;
  const { aliased } = await aliasedBy(ownership, inputs);
  const version = JSON.stringify([
    host,
    ownership.namespace,
    [...membersOf(ownership), ...aliased].map(({ entry, isServed }) => [
      entry.parsed.fingerprint,
      entry.active?.config.fingerprint,
      isServed,
    ]),
  ]);
  const known = cache.get(first.ingress);
  if (known?.version === version && known.globals === globals) return known.routes;
  const routes = {
    owner: ownership.namespace,
    locations: locationsOf(routesOf(ownership, globals, aliased).routes),
  };
  cache.set(first.ingress, { version, globals, routes });
  return routes;
}

/** A route whose `auth-url` cannot be used is blocked. One whose mirror cannot is served without it. */
async function withSubrequests(
  routes: readonly Route[],
  neighbours: Neighbours,
  warnings: RouteWarning[],
): Promise<Route[]> {
  const resolved = new Map<Url, Promise<Subrequest>>();

  async function resolve(entry: HostEntry, target: Target | undefined): Promise<Target | undefined> {
    if (!target || !passesGuards(target)) return target;
    const { auth, mirror } = target.options;
    async function attempt<T>(name: string, work: () => Promise<T> | T): Promise<T | false> {
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        warnings.push([entry, named(name, error)]);
        return false;
      }
    }
    const follow = (url: Url): Promise<Subrequest> =>
      resolved.getOrInsertComputed(url, () =>
        resolveUrl(url, neighbours, auth?.url === url ? auth.tls : undefined),
      );
    const isOwn = await attempt('Its sign-in path', () =>
      checkRight(
        neighbours.targetGrants,
        namespaceOf(entry),
        target.service,
        'a Service of another namespace',
      ),
    );
    const { url: authUrl } = auth ?? {};
    const { url: mirrorUrl } = mirror ?? {};
    const asked = authUrl && (await attempt('auth-url', () => follow(authUrl)));
    const copied = mirrorUrl && (await attempt('mirror-target', () => follow(mirrorUrl)));
    return isOwn === false || asked === false
      ? undefined
      : { ...target, auth: asked && withPoolOf(auth, asked), mirror: copied || undefined };
  }

  const result: Route[] = [];
  for (const route of routes) {
    const spellings = [];
    for (const each of route.spellings ?? [])
      spellings.push({ ...each, target: await resolve(route.entry, each.target) });
    result.push({ ...route, target: await resolve(route.entry, route.target), spellings });
  }
  return result;
}

function named(name: string, error: InputError): InputError {
  const message = `${name}: ${error.message}`;
  const reason = name === 'mirror-target' ? undefined : 'Rejected';
  return error instanceof MissingGrant
    ? new MissingGrant(message, error.needed, reason)
    : new InputError(message, { reason });
}

function withPoolOf(auth: ExternalAuth | undefined, { options, ...rest }: Subrequest): Subrequest {
  const { keepalive, keepaliveTimeout, keepaliveRequests } = { ...options, ...auth };
  return { ...rest, options: { ...options, keepalive, keepaliveTimeout, keepaliveRequests } };
}
