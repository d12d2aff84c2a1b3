import { listenersWithAttributes } from '../manifests/listener-options.ts';
import { includes } from '../matching.ts';
import type { Listener } from '../model.ts';
import { listenerName, TAG } from '../names.ts';
import type { GroupMember } from './existing-rules.ts';

/** The ids of the routes that some request can reach. */
export function reachableRoutes(listeners: readonly Listener[]): Set<string | undefined> {
  const handlers = listeners.flatMap((listener) => [
    listener,
    ...listener.rules.filter((rule, at, all) => !all.slice(0, at).some((earlier) => includes(earlier, rule))),
  ]);
  return new Set(handlers.map(({ tags }) => tags[TAG.route]));
}

/** Names the routes of an accepted member that get no requests. */
export function unreachableWarnings(
  { routes }: GroupMember,
  reachable: ReadonlySet<string | undefined>,
): string[] {
  // A redirect to HTTPS has no rule where `ssl-redirect` already does its work.
  return routes
    .filter(({ id, response }) => !reachable.has(id) && response?.RedirectConfig?.Protocol !== 'HTTPS')
    .map(
      ({ label }) =>
        `${label} gets no requests: an earlier rule or ssl-redirect takes them all, or it would redirect to itself`,
    );
}

export function listenerWarnings({ options }: GroupMember, listeners: readonly Listener[]): string[] {
  return listenersWithAttributes(options)
    .filter((name) => !listeners.some((each) => listenerName(each) === name))
    .map((name) => `listener-attributes.${name} has no effect: the group has no such listener`);
}
