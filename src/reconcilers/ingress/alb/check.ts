import { firstValueFrom } from 'rxjs';
import { Ingress, isDeleting, keyOf, type Cluster } from '../../../streams/index.ts';
import type { Finding } from '../finding.ts';
import { groupsOf } from './manifests/classes.ts';
import { parseIngress, readAssignment, membershipOf, type ParsedIngress } from './manifests/ingress.ts';
import { liveLookups } from './manifests/live-lookups.ts';
import type { AwsLookups } from './manifests/lookups.ts';
import { planGroup } from './plan/group.ts';
import { withGrantsChecked } from './plan/ownership.ts';
import { placeholderSettings } from './settings.ts';

/** Assumes that every AWS resource which a manifest names exists. */
const ASSUME_FOUND: AwsLookups = {
  subnets: (names) => Promise.resolve([...names]),
  taggedSubnets: (tags) => Promise.resolve([JSON.stringify(tags)]),
  securityGroups: (names) => Promise.resolve([...names]),
  certificates: (hosts) => Promise.resolve(hosts.length > 0 ? ['discovered'] : []),
  trustStore: (name) => Promise.resolve(name),
  webAcl: (name) => Promise.resolve(name),
  targetGroup: (name) => Promise.resolve(name),
};

/** The Ingresses that default settings would refuse, or route differently from upstream. It does not call AWS. */
export async function checkAlb(cluster: Cluster): Promise<Finding[]> {
  const settings = placeholderSettings();
  const kube = liveLookups({
    get: (kind, name) => firstValueFrom(cluster.get(kind, name)),
    list: (kind) => firstValueFrom(cluster.list(kind)),
  });
  const groups = new Map<string, Ingress[]>();
  for (const ingress of await firstValueFrom(cluster.list(Ingress))) {
    if (isDeleting(ingress)) continue;
    for (const group of groupsOf(ingress, await readAssignment(ingress, kube, settings.ingressClass)))
      groups.getOrInsert(group, []).push(ingress);
  }

  const findings: Finding[] = [];
  const add = (ingress: Ingress, verdict: Finding['verdict'], message: string): unknown =>
    findings.push({ ingress: keyOf(ingress), verdict, message });
  for (const [group, ingresses] of groups) {
    const stack = { cluster: settings.clusterName, name: group };
    const memberships = [];
    for (const ingress of ingresses)
      memberships.push(await membershipOf(ingress, group, kube, settings.ingressClass));
    const parsed = [];
    for (const membership of withGrantsChecked(memberships, group, [], settings.grants)) {
      if (membership.type === 'excluded') add(membership.ingress, 'refused', membership.error.message);
      if (membership.type === 'member')
        parsed.push(await parseIngress(membership, { stack, settings, kube, aws: ASSUME_FOUND }));
    }
    const actual = { balancers: [], targetGroups: [], allBalancers: [] };
    const { members } = planGroup(parsed, { stack, settings, actual, current: new Map() });
    const redirects = members.some(({ error, options }) => !error && options.has('ssl-redirect'));
    for (const member of members) {
      if (member.error) add(member.ingress, 'refused', member.error.message);
      else for (const message of differencesOf(member, redirects)) add(member.ingress, 'differs', message);
    }
  }
  return findings;
}

function differencesOf({ ports, routes, ignored, warnings }: ParsedIngress, redirects: boolean): string[] {
  const isOpenUpstream =
    !redirects &&
    ports?.values().some((protocol) => protocol === 'HTTP') &&
    routes.some(({ resolved }) => resolved?.auth) &&
    !routes.some(({ response, resolved }) => resolved && response?.RedirectConfig?.Protocol === 'HTTPS');
  const redirected =
    'over HTTP, its authenticated paths redirect to HTTPS instead of being served without authentication';
  const unimplemented = ignored.map((name) => `${name} is not implemented, and has no effect`);
  return [...(isOpenUpstream ? [redirected] : []), ...unimplemented, ...warnings];
}
