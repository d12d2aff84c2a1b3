// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type RuntimeClass = Builtin<k8s.V1RuntimeClass>;
/** The built-in kind of `node.k8s.io/v1`, and the type of its objects. */
export const RuntimeClass: Kind<RuntimeClass> = /* @__PURE__ */ defineKind('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses', 'Cluster');
