// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';
import type { WireNames } from '../../../model.ts';

export type DeviceClass = Builtin<k8s.V1DeviceClass>;
/** The built-in kind of `resource.k8s.io/v1`, and the type of its objects. */
export const DeviceClass: Kind<DeviceClass> = /* @__PURE__ */ defineKind('resource.k8s.io/v1', 'DeviceClass', 'deviceclasses', 'Cluster');

export type ResourceClaim = Builtin<k8s.ResourceV1ResourceClaim>;
/** The built-in kind of `resource.k8s.io/v1`, and the type of its objects. */
export const ResourceClaim: Kind<ResourceClaim> = /* @__PURE__ */ defineKind('resource.k8s.io/v1', 'ResourceClaim', 'resourceclaims', 'Namespaced');

export type ResourceClaimTemplate = Builtin<k8s.V1ResourceClaimTemplate>;
/** The built-in kind of `resource.k8s.io/v1`, and the type of its objects. */
export const ResourceClaimTemplate: Kind<ResourceClaimTemplate> = /* @__PURE__ */ defineKind('resource.k8s.io/v1', 'ResourceClaimTemplate', 'resourceclaimtemplates', 'Namespaced');

export type ResourceSlice = Builtin<WireNames<k8s.V1ResourceSlice>>;
/** The built-in kind of `resource.k8s.io/v1`, and the type of its objects. */
export const ResourceSlice: Kind<ResourceSlice> = /* @__PURE__ */ defineKind('resource.k8s.io/v1', 'ResourceSlice', 'resourceslices', 'Cluster');
