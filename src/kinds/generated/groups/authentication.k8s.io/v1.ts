// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type SelfSubjectReview = Builtin<k8s.V1SelfSubjectReview>;
/** The built-in kind of `authentication.k8s.io/v1`, and the type of its objects. */
export const SelfSubjectReview: Kind<SelfSubjectReview> = /* @__PURE__ */ defineKind('authentication.k8s.io/v1', 'SelfSubjectReview', 'selfsubjectreviews', 'Cluster');

export type TokenReview = Builtin<k8s.V1TokenReview>;
/** The built-in kind of `authentication.k8s.io/v1`, and the type of its objects. */
export const TokenReview: Kind<TokenReview> = /* @__PURE__ */ defineKind('authentication.k8s.io/v1', 'TokenReview', 'tokenreviews', 'Cluster');
