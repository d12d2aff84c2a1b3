import type { KubeObject } from './object.ts';

/** Where a kind is served, and the types of its objects as they are read and as they may be written. */
export interface Kind<T extends KubeObject = KubeObject, Input extends KubeObject = KubeObject> {
  /** Empty for the core group. */
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** @internal Carries the type. Never set. */
  readonly object?: T;
  /** @internal */
  readonly input?: Input;
}

/** The type of a kind's objects, as in `ObjectOf<typeof Guest>`. */
export type ObjectOf<K> = K extends Kind<infer T> ? T : never;

/** A kind whose CRD is not yours, or a built-in one. `T` is the type of its objects, and is not checked. */
export function defineKind<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  plural: string,
  scope: 'Namespaced' | 'Cluster',
): Kind<T> {
  return { ...splitApiVersion(apiVersion), kind, plural, namespaced: scope === 'Namespaced' };
}

/** The group and version in an `apiVersion`. */
export function splitApiVersion(apiVersion: string): Pick<Kind, 'group' | 'version'> {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

/** Such as `apps/v1`, or `v1` for the core group. */
export function apiVersionOf({ group, version }: Pick<Kind, 'group' | 'version'>): string {
  return group ? `${group}/${version}` : version;
}

/** The name that kubectl, RBAC messages and CRDs use: `ingresses.networking.k8s.io`. */
export function resourceOf({ group, plural }: Kind): string {
  return group ? `${plural}.${group}` : plural;
}

/** What may be written of a kind: `Input` if it has one of its own, which may leave defaults out. */
export type Writable<T extends KubeObject, Input extends KubeObject> = NoInfer<
  KubeObject extends Input ? T : Input
>;
