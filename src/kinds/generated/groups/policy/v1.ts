// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type PodDisruptionBudget = Builtin<k8s.V1PodDisruptionBudget>;
/** The built-in kind of `policy/v1`, and the type of its objects. */
export const PodDisruptionBudget: Kind<PodDisruptionBudget> = /* @__PURE__ */ defineKind('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets', 'Namespaced');
