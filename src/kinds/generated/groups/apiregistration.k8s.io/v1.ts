// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type APIService = Builtin<k8s.V1APIService>;
/** The built-in kind of `apiregistration.k8s.io/v1`, and the type of its objects. */
export const APIService: Kind<APIService> = /* @__PURE__ */ defineKind('apiregistration.k8s.io/v1', 'APIService', 'apiservices', 'Cluster');
