// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';
export { Deployment } from '../../../../streams/objects/builtin-kinds.ts';

export type ControllerRevision = Builtin<k8s.V1ControllerRevision>;
/** The built-in kind of `apps/v1`, and the type of its objects. */
export const ControllerRevision: Kind<ControllerRevision> = /* @__PURE__ */ defineKind('apps/v1', 'ControllerRevision', 'controllerrevisions', 'Namespaced');

export type DaemonSet = Builtin<k8s.V1DaemonSet>;
/** The built-in kind of `apps/v1`, and the type of its objects. */
export const DaemonSet: Kind<DaemonSet> = /* @__PURE__ */ defineKind('apps/v1', 'DaemonSet', 'daemonsets', 'Namespaced');

export type ReplicaSet = Builtin<k8s.V1ReplicaSet>;
/** The built-in kind of `apps/v1`, and the type of its objects. */
export const ReplicaSet: Kind<ReplicaSet> = /* @__PURE__ */ defineKind('apps/v1', 'ReplicaSet', 'replicasets', 'Namespaced');

export type StatefulSet = Builtin<k8s.V1StatefulSet>;
/** The built-in kind of `apps/v1`, and the type of its objects. */
export const StatefulSet: Kind<StatefulSet> = /* @__PURE__ */ defineKind('apps/v1', 'StatefulSet', 'statefulsets', 'Namespaced');
