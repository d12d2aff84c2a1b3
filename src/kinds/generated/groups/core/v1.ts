// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';
import type { WireNames } from '../../../model.ts';
export { ConfigMap, Event, Namespace, Node, Pod, Secret, Service } from '../../../../streams/objects/builtin-kinds.ts';

export type Binding = Builtin<k8s.V1Binding>;
/** The built-in kind of `v1`, and the type of its objects. */
export const Binding: Kind<Binding> = /* @__PURE__ */ defineKind('v1', 'Binding', 'bindings', 'Namespaced');

export type ComponentStatus = Builtin<k8s.V1ComponentStatus>;
/** The built-in kind of `v1`, and the type of its objects. */
export const ComponentStatus: Kind<ComponentStatus> = /* @__PURE__ */ defineKind('v1', 'ComponentStatus', 'componentstatuses', 'Cluster');

export type Endpoints = Builtin<k8s.V1Endpoints>;
/** The built-in kind of `v1`, and the type of its objects. */
export const Endpoints: Kind<Endpoints> = /* @__PURE__ */ defineKind('v1', 'Endpoints', 'endpoints', 'Namespaced');

export type LimitRange = Builtin<WireNames<k8s.V1LimitRange>>;
/** The built-in kind of `v1`, and the type of its objects. */
export const LimitRange: Kind<LimitRange> = /* @__PURE__ */ defineKind('v1', 'LimitRange', 'limitranges', 'Namespaced');

export type PersistentVolume = Builtin<k8s.V1PersistentVolume>;
/** The built-in kind of `v1`, and the type of its objects. */
export const PersistentVolume: Kind<PersistentVolume> = /* @__PURE__ */ defineKind('v1', 'PersistentVolume', 'persistentvolumes', 'Cluster');

export type PersistentVolumeClaim = Builtin<k8s.V1PersistentVolumeClaim>;
/** The built-in kind of `v1`, and the type of its objects. */
export const PersistentVolumeClaim: Kind<PersistentVolumeClaim> = /* @__PURE__ */ defineKind('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims', 'Namespaced');

export type PodTemplate = Builtin<k8s.V1PodTemplate>;
/** The built-in kind of `v1`, and the type of its objects. */
export const PodTemplate: Kind<PodTemplate> = /* @__PURE__ */ defineKind('v1', 'PodTemplate', 'podtemplates', 'Namespaced');

export type ReplicationController = Builtin<k8s.V1ReplicationController>;
/** The built-in kind of `v1`, and the type of its objects. */
export const ReplicationController: Kind<ReplicationController> = /* @__PURE__ */ defineKind('v1', 'ReplicationController', 'replicationcontrollers', 'Namespaced');

export type ResourceQuota = Builtin<k8s.V1ResourceQuota>;
/** The built-in kind of `v1`, and the type of its objects. */
export const ResourceQuota: Kind<ResourceQuota> = /* @__PURE__ */ defineKind('v1', 'ResourceQuota', 'resourcequotas', 'Namespaced');

export type ServiceAccount = Builtin<k8s.V1ServiceAccount>;
/** The built-in kind of `v1`, and the type of its objects. */
export const ServiceAccount: Kind<ServiceAccount> = /* @__PURE__ */ defineKind('v1', 'ServiceAccount', 'serviceaccounts', 'Namespaced');
