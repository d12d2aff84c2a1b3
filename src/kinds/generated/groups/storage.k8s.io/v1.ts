// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type CSIDriver = Builtin<k8s.V1CSIDriver>;
/** The built-in kind of `storage.k8s.io/v1`, and the type of its objects. */
export const CSIDriver: Kind<CSIDriver> = /* @__PURE__ */ defineKind('storage.k8s.io/v1', 'CSIDriver', 'csidrivers', 'Cluster');

export type CSINode = Builtin<k8s.V1CSINode>;
/** The built-in kind of `storage.k8s.io/v1`, and the type of its objects. */
export const CSINode: Kind<CSINode> = /* @__PURE__ */ defineKind('storage.k8s.io/v1', 'CSINode', 'csinodes', 'Cluster');

export type CSIStorageCapacity = Builtin<k8s.V1CSIStorageCapacity>;
/** The built-in kind of `storage.k8s.io/v1`, and the type of its objects. */
export const CSIStorageCapacity: Kind<CSIStorageCapacity> = /* @__PURE__ */ defineKind('storage.k8s.io/v1', 'CSIStorageCapacity', 'csistoragecapacities', 'Namespaced');

export type StorageClass = Builtin<k8s.V1StorageClass>;
/** The built-in kind of `storage.k8s.io/v1`, and the type of its objects. */
export const StorageClass: Kind<StorageClass> = /* @__PURE__ */ defineKind('storage.k8s.io/v1', 'StorageClass', 'storageclasses', 'Cluster');

export type VolumeAttachment = Builtin<k8s.V1VolumeAttachment>;
/** The built-in kind of `storage.k8s.io/v1`, and the type of its objects. */
export const VolumeAttachment: Kind<VolumeAttachment> = /* @__PURE__ */ defineKind('storage.k8s.io/v1', 'VolumeAttachment', 'volumeattachments', 'Cluster');

export type VolumeAttributesClass = Builtin<k8s.V1VolumeAttributesClass>;
/** The built-in kind of `storage.k8s.io/v1`, and the type of its objects. */
export const VolumeAttributesClass: Kind<VolumeAttributesClass> = /* @__PURE__ */ defineKind('storage.k8s.io/v1', 'VolumeAttributesClass', 'volumeattributesclasses', 'Cluster');
