import { createHash } from 'node:crypto';

export type Tags = Readonly<Record<string, string>>;

/** The first five are upstream's, so that its resources are adopted in place. */
export const TAG = {
  cluster: 'elbv2.k8s.aws/cluster',
  olderCluster: 'ingress.k8s.aws/cluster',
  stack: 'ingress.k8s.aws/stack',
  resource: 'ingress.k8s.aws/resource',
  shared: 'elbv2.k8s.aws/resource',
  /** On a rule or listener: `<Ingress>:<path>`, as digests. */
  route: 'kube-weir.dev/route',
  /** On a rule or listener: a digest of each protection that it was built with. */
  guards: 'kube-weir.dev/guards',
  /** On a rule or listener: a keyed digest of the OIDC client secret, which AWS never returns. */
  secret: 'kube-weir.dev/oidc',
  /** A digest of each tag key that came from a manifest, so that those can be removed and foreign ones stay. */
  declared: 'kube-weir.dev/tags',
} as const;

export const BALANCER = 'LoadBalancer';
export const FRONTEND_SG = 'ManagedLBSecurityGroup';

/** One ingress group in one cluster. An implicit group is called `namespace/ingress`. */
export interface Stack {
  readonly cluster: string;
  readonly group: string;
}

export function stackTags({ cluster, group }: Stack, resource: string): Tags {
  return { [TAG.cluster]: cluster, [TAG.stack]: group, [TAG.resource]: resource };
}

export function clusterIn(tags: Tags): string | undefined {
  return tags[TAG.cluster] ?? tags[TAG.olderCluster];
}

export function isInStack(tags: Tags, { cluster, group }: Stack): boolean {
  return clusterIn(tags) === cluster && tags[TAG.stack] === group;
}

export function withKeyDigests(tags: Tags): Tags {
  const keys = Object.keys(tags).sort();
  return keys.length > 0 ? { ...tags, [TAG.declared]: keys.map(keyDigest).join(' ') } : {};
}

export function isFromManifest(key: string, tags: Tags): boolean {
  return tags[TAG.declared]?.split(' ').includes(keyDigest(key)) ?? false;
}

function keyDigest(key: string): string {
  return digest(key).slice(0, 4);
}

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 12);
}

/** With a scheme, the load balancer's name; without, its security group's. */
export function stackName({ cluster, group }: Stack, scheme = ''): string {
  const parts = group.includes('/') ? group.split('/').map((part) => cut(part, 8)) : [cut(group, 17)];
  return ['k8s', ...parts, hash(cluster, group, scheme)].join('-');
}

export function targetGroupName(namespace: string, service: string, identity: (string | number)[]): string {
  return targetGroupPrefix(namespace, service) + hash(...identity);
}

export function targetGroupPrefix(namespace: string, service: string): string {
  return `k8s-${cut(namespace, 8)}-${cut(service, 8)}-`;
}

/** For when a name is taken by the resource that is being replaced. */
export function nextName(name: string): string {
  return name.slice(0, -10) + hash(name);
}

/** As `listener-attributes` names it: `HTTPS-443`. */
export function listenerName({ protocol, port }: { protocol?: string; port?: number }): string {
  return `${protocol}-${port}`;
}

export function backendSgName(cluster: string): string {
  return `k8s-traffic-${cut(cluster, 232)}-${hash(cluster)}`;
}

function cut(text: string, length: number): string {
  return text.replace(/[^A-Za-z0-9]/g, '').slice(0, length);
}

function hash(...parts: (string | number)[]): string {
  return createHash('sha256').update(parts.join('')).digest('hex').slice(0, 10);
}

/** Upstream's finalizer on a Service that has an NLB. */
export const SERVICE_FINALIZER = 'service.k8s.aws/resources';
const EXPLICIT = 'group.ingress.k8s.aws/';
const IMPLICIT = 'ingress.k8s.aws/resources';

export function finalizerOf(group: string): string {
  return group.includes('/') ? IMPLICIT : EXPLICIT + group;
}

export function groupsInFinalizers(key: string, finalizers: readonly string[] = []): string[] {
  return finalizers.flatMap((name) =>
    name === IMPLICIT ? key : name.startsWith(EXPLICIT) ? name.slice(EXPLICIT.length) : [],
  );
}
