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

/** The description of the rules that upstream puts on targets' security groups. */
export const UPSTREAM_RULE = 'elbv2.k8s.aws/targetGroupBinding=shared';
/** Upstream's name for a Shield protection. One with any other name is someone else's. */
export const SHIELD_PROTECTION = 'managed by aws-load-balancer-controller';

export const BALANCER = 'LoadBalancer';
export const FRONTEND_SG = 'ManagedLBSecurityGroup';

/** What one load balancer is made for: an ingress group, or a Service. */
export interface Stack {
  readonly cluster: string;
  /** The group's name. An implicit group is called `namespace/ingress`, and a Service `namespace/service`. */
  readonly name: string;
  /** Set for a Service, whose load balancer is a network one. */
  readonly serviceUid?: string;
}

const SERVICE_TAG = { stack: 'service.k8s.aws/stack', resource: 'service.k8s.aws/resource' } as const;

export function isServiceStack({ serviceUid }: Stack): boolean {
  return serviceUid !== undefined;
}

/** Tells a Service from the implicit group of the same name. */
export function stackId(stack: Stack): string {
  return isServiceStack(stack) ? serviceStackId(stack.name) : stack.name;
}

export function serviceStackId(key: string): string {
  return `Service ${key}`;
}

export function tagKeysOf(stack: Stack): Readonly<Record<'stack' | 'resource', string>> {
  return isServiceStack(stack) ? SERVICE_TAG : TAG;
}

export function stackTags(stack: Stack, resource: string): Tags {
  const keys = tagKeysOf(stack);
  return { [TAG.cluster]: stack.cluster, [keys.stack]: stack.name, [keys.resource]: resource };
}

export function clusterIn(tags: Tags): string | undefined {
  return tags[TAG.cluster] ?? tags[TAG.olderCluster];
}

export function isInStack(tags: Tags, stack: Stack): boolean {
  return clusterIn(tags) === stack.cluster && tags[tagKeysOf(stack).stack] === stack.name;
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

export function balancerName({ cluster, name, serviceUid }: Stack, scheme: string): string {
  return namePrefix(name) + hash(cluster, serviceUid ?? name, scheme);
}

export function frontendSgName({ cluster, name, serviceUid }: Stack): string {
  const identity = serviceUid === undefined ? [name] : [...name.split('/').reverse(), serviceUid];
  return namePrefix(name) + hash(cluster, ...identity);
}

export function namePrefix(name: string): string {
  const parts = name.includes('/') ? name.split('/').map((part) => cut(part, 8)) : [cut(name, 17)];
  return `k8s-${parts.join('-')}-`;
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

/** Upstream's label on the namespaces whose pods get readiness gates. */
export const INJECT_LABEL = 'elbv2.k8s.aws/pod-readiness-gate-inject';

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
