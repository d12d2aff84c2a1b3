import { firstValueFrom } from 'rxjs';
import {
  Ingress,
  IngressClass,
  isDeleting,
  keyOf,
  nameFromKey,
  Namespace,
  Secret,
  Service,
  type Cluster,
  type Kind,
  type KubeObject,
} from '../../../streams/index.ts';
import type { Finding } from '../finding.ts';
import { byClassName, groupsOf } from './manifests/classes.ts';
import { readMember, readPlacement, standingOf, type Member } from './manifests/member.ts';
import { IngressClassParams } from './manifests/params.ts';
import { secretView, serviceView, type Lookups, type Sources } from './manifests/sources.ts';
import { planGroup } from './plan/group.ts';
import { settingsSchema } from './settings.ts';

/** Whatever a manifest names in AWS is taken to be there. */
const TRUSTING: Lookups = {
  subnets: (names) => Promise.resolve([...names]),
  taggedSubnets: (tags) => Promise.resolve([JSON.stringify(tags)]),
  securityGroups: (names) => Promise.resolve([...names]),
  certificates: (hosts) => Promise.resolve(hosts.length > 0 ? ['discovered'] : []),
  targetGroup: (name) => Promise.resolve(name),
};

/** The Ingresses that Weir, with default settings, would refuse or route differently from upstream. It reads only Kubernetes. */
export async function checkAlb(cluster: Cluster): Promise<Finding[]> {
  const settings = settingsSchema.parse({ clusterName: 'check', vpcId: 'vpc-0' });
  const sources = await liveSources(cluster);
  const groups = new Map<string, Ingress[]>();
  for (const ingress of await firstValueFrom(cluster.list(Ingress))) {
    if (isDeleting(ingress)) continue;
    for (const group of groupsOf(ingress, await readPlacement(ingress, sources, settings.ingressClass)))
      groups.getOrInsert(group, []).push(ingress);
  }

  const findings: Finding[] = [];
  const add = (ingress: Ingress, verdict: Finding['verdict'], message: string): unknown =>
    findings.push({ ingress: keyOf(ingress), verdict, message });
  for (const [group, ingresses] of groups) {
    const stack = { cluster: settings.clusterName, group };
    const members = [];
    for (const ingress of ingresses) {
      const standing = await standingOf(ingress, group, sources, settings.ingressClass);
      if (standing.type === 'outsider') add(ingress, 'refused', standing.fault.message);
      if (standing.type === 'member')
        members.push(await readMember(standing, { stack, settings, sources, lookups: TRUSTING }));
    }
    const live = { balancers: [], targetGroups: [], takenNames: [] };
    const { tenants } = planGroup(members, { stack, settings, live, met: new Map() });
    const redirects = tenants.some(({ fault, claims }) => !fault && claims.has('ssl-redirect'));
    for (const tenant of tenants) {
      if (tenant.fault) add(tenant.ingress, 'refused', tenant.fault.message);
      else for (const message of differencesOf(tenant, redirects)) add(tenant.ingress, 'differs', message);
    }
  }
  return findings;
}

function differencesOf({ ports, routes, ignored }: Member, redirects: boolean): string[] {
  const isOpenUpstream =
    !redirects &&
    ports?.values().some((protocol) => protocol === 'HTTP') &&
    routes.some(({ served }) => served?.auth) &&
    !routes.some(({ answer, served }) => served && answer?.RedirectConfig?.Protocol === 'HTTPS');
  const redirected =
    'over HTTP, its authenticated paths redirect to HTTPS instead of being served without authentication';
  const unimplemented = ignored.map((name) => `${name} is not implemented, and has no effect`);
  return isOpenUpstream ? [redirected, ...unimplemented] : unimplemented;
}

async function liveSources(cluster: Cluster): Promise<Sources> {
  const classes = await firstValueFrom(cluster.list(IngressClass));
  const asked = new Map<string, Promise<unknown>>();
  const get = <T extends KubeObject, P>(
    kind: Kind<T>,
    key: string,
    project: (object: T) => P,
  ): Promise<P | undefined> => {
    const fetch = (): Promise<P | undefined> =>
      firstValueFrom(cluster.get(kind, nameFromKey(key))).then((found) => found && project(found));
    return asked.getOrInsertComputed(`${kind.kind} ${key}`, fetch) as Promise<P | undefined>;
  };
  return {
    classes: (name) => Promise.resolve(classes.filter((each) => byClassName(each).includes(name))),
    params: (name) => get(IngressClassParams, name, ({ spec }) => spec ?? {}),
    namespaceHas: async (name, matches) =>
      matches(await get(Namespace, name, ({ metadata }) => metadata.labels)),
    service: (key) => get(Service, key, serviceView),
    secret: (key) => get(Secret, key, secretView),
  };
}
