// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type HorizontalPodAutoscaler = Builtin<k8s.V1HorizontalPodAutoscaler>;
/** The built-in kind of `autoscaling/v1`, and the type of its objects. */
export const HorizontalPodAutoscaler: Kind<HorizontalPodAutoscaler> = /* @__PURE__ */ defineKind('autoscaling/v1', 'HorizontalPodAutoscaler', 'horizontalpodautoscalers', 'Namespaced');
