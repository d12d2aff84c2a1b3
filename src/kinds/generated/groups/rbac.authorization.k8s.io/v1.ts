// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type ClusterRole = Builtin<k8s.V1ClusterRole>;
/** The built-in kind of `rbac.authorization.k8s.io/v1`, and the type of its objects. */
export const ClusterRole: Kind<ClusterRole> = /* @__PURE__ */ defineKind('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles', 'Cluster');

export type ClusterRoleBinding = Builtin<k8s.V1ClusterRoleBinding>;
/** The built-in kind of `rbac.authorization.k8s.io/v1`, and the type of its objects. */
export const ClusterRoleBinding: Kind<ClusterRoleBinding> = /* @__PURE__ */ defineKind('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', 'clusterrolebindings', 'Cluster');

export type Role = Builtin<k8s.V1Role>;
/** The built-in kind of `rbac.authorization.k8s.io/v1`, and the type of its objects. */
export const Role: Kind<Role> = /* @__PURE__ */ defineKind('rbac.authorization.k8s.io/v1', 'Role', 'roles', 'Namespaced');

export type RoleBinding = Builtin<k8s.V1RoleBinding>;
/** The built-in kind of `rbac.authorization.k8s.io/v1`, and the type of its objects. */
export const RoleBinding: Kind<RoleBinding> = /* @__PURE__ */ defineKind('rbac.authorization.k8s.io/v1', 'RoleBinding', 'rolebindings', 'Namespaced');
