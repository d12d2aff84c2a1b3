// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type PriorityClass = Builtin<k8s.V1PriorityClass>;
/** The built-in kind of `scheduling.k8s.io/v1`, and the type of its objects. */
export const PriorityClass: Kind<PriorityClass> = /* @__PURE__ */ defineKind('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses', 'Cluster');
