import type * as k8s from '@kubernetes/client-node';
import { defineKind, type Kind } from './kind.ts';
import type { KubeObject } from './object.ts';

/** A generated model as it is on the wire, where times are strings, and `_from` and `_default` have no underscore. */
type Wire<T> = T extends Date
  ? string
  : T extends readonly (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [K in keyof T as K extends `_${infer Name}` ? Name : K]: Wire<T[K]> }
      : T;

/** The object type for one of `@kubernetes/client-node`'s models, to pass to `defineKind`. */
export type Builtin<T> = Wire<Omit<T, 'metadata'>> & KubeObject;

export type ConfigMap = Builtin<k8s.V1ConfigMap>;
/** The built-in kind, and the type of its objects. */
export const ConfigMap: Kind<ConfigMap> = defineKind('v1', 'ConfigMap', 'configmaps', 'Namespaced');

export type Event = Builtin<k8s.CoreV1Event>;
/** The built-in kind, and the type of its objects. */
export const Event: Kind<Event> = defineKind('v1', 'Event', 'events', 'Namespaced');

export type Namespace = Builtin<k8s.V1Namespace>;
/** The built-in kind, and the type of its objects. */
export const Namespace: Kind<Namespace> = defineKind('v1', 'Namespace', 'namespaces', 'Cluster');

export type Node = Builtin<k8s.V1Node>;
/** The built-in kind, and the type of its objects. */
export const Node: Kind<Node> = defineKind('v1', 'Node', 'nodes', 'Cluster');

export type Pod = Builtin<k8s.V1Pod>;
/** The built-in kind, and the type of its objects. */
export const Pod: Kind<Pod> = defineKind('v1', 'Pod', 'pods', 'Namespaced');

export type Secret = Builtin<k8s.V1Secret>;
/** The built-in kind, and the type of its objects. */
export const Secret: Kind<Secret> = defineKind('v1', 'Secret', 'secrets', 'Namespaced');

export type Service = Builtin<k8s.V1Service>;
/** The built-in kind, and the type of its objects. */
export const Service: Kind<Service> = defineKind('v1', 'Service', 'services', 'Namespaced');

export type Deployment = Builtin<k8s.V1Deployment>;
/** The built-in kind, and the type of its objects. */
export const Deployment: Kind<Deployment> = defineKind('apps/v1', 'Deployment', 'deployments', 'Namespaced');

export type Lease = Builtin<k8s.V1Lease>;
/** The built-in kind, and the type of its objects. */
export const Lease: Kind<Lease> = defineKind('coordination.k8s.io/v1', 'Lease', 'leases', 'Namespaced');

export type EndpointSlice = Builtin<k8s.V1EndpointSlice>;
/** The built-in kind, and the type of its objects. */
export const EndpointSlice: Kind<EndpointSlice> = defineKind(
  'discovery.k8s.io/v1',
  'EndpointSlice',
  'endpointslices',
  'Namespaced',
);

export type Ingress = Builtin<k8s.V1Ingress>;
/** The built-in kind, and the type of its objects. */
export const Ingress: Kind<Ingress> = defineKind(
  'networking.k8s.io/v1',
  'Ingress',
  'ingresses',
  'Namespaced',
);

export type IngressClass = Builtin<k8s.V1IngressClass>;
/** The built-in kind, and the type of its objects. */
export const IngressClass: Kind<IngressClass> = defineKind(
  'networking.k8s.io/v1',
  'IngressClass',
  'ingressclasses',
  'Cluster',
);

export type CustomResourceDefinition = Builtin<k8s.V1CustomResourceDefinition>;
/** The built-in kind, and the type of its objects. */
export const CustomResourceDefinition: Kind<CustomResourceDefinition> = defineKind(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  'Cluster',
);
