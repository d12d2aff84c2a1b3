// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type FlowSchema = Builtin<k8s.V1FlowSchema>;
/** The built-in kind of `flowcontrol.apiserver.k8s.io/v1`, and the type of its objects. */
export const FlowSchema: Kind<FlowSchema> = /* @__PURE__ */ defineKind('flowcontrol.apiserver.k8s.io/v1', 'FlowSchema', 'flowschemas', 'Cluster');

export type PriorityLevelConfiguration = Builtin<k8s.V1PriorityLevelConfiguration>;
/** The built-in kind of `flowcontrol.apiserver.k8s.io/v1`, and the type of its objects. */
export const PriorityLevelConfiguration: Kind<PriorityLevelConfiguration> = /* @__PURE__ */ defineKind('flowcontrol.apiserver.k8s.io/v1', 'PriorityLevelConfiguration', 'prioritylevelconfigurations', 'Cluster');
