// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';
import type { WireNames } from '../../../model.ts';
export { Ingress, IngressClass } from '../../../../streams/objects/builtin-kinds.ts';

export type IPAddress = Builtin<k8s.V1IPAddress>;
/** The built-in kind of `networking.k8s.io/v1`, and the type of its objects. */
export const IPAddress: Kind<IPAddress> = /* @__PURE__ */ defineKind('networking.k8s.io/v1', 'IPAddress', 'ipaddresses', 'Cluster');

export type NetworkPolicy = Builtin<WireNames<k8s.V1NetworkPolicy>>;
/** The built-in kind of `networking.k8s.io/v1`, and the type of its objects. */
export const NetworkPolicy: Kind<NetworkPolicy> = /* @__PURE__ */ defineKind('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies', 'Namespaced');

export type ServiceCIDR = Builtin<k8s.V1ServiceCIDR>;
/** The built-in kind of `networking.k8s.io/v1`, and the type of its objects. */
export const ServiceCIDR: Kind<ServiceCIDR> = /* @__PURE__ */ defineKind('networking.k8s.io/v1', 'ServiceCIDR', 'servicecidrs', 'Cluster');
