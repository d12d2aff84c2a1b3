// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type LocalSubjectAccessReview = Builtin<k8s.V1LocalSubjectAccessReview>;
/** The built-in kind of `authorization.k8s.io/v1`, and the type of its objects. */
export const LocalSubjectAccessReview: Kind<LocalSubjectAccessReview> = /* @__PURE__ */ defineKind('authorization.k8s.io/v1', 'LocalSubjectAccessReview', 'localsubjectaccessreviews', 'Namespaced');

export type SelfSubjectAccessReview = Builtin<k8s.V1SelfSubjectAccessReview>;
/** The built-in kind of `authorization.k8s.io/v1`, and the type of its objects. */
export const SelfSubjectAccessReview: Kind<SelfSubjectAccessReview> = /* @__PURE__ */ defineKind('authorization.k8s.io/v1', 'SelfSubjectAccessReview', 'selfsubjectaccessreviews', 'Cluster');

export type SelfSubjectRulesReview = Builtin<k8s.V1SelfSubjectRulesReview>;
/** The built-in kind of `authorization.k8s.io/v1`, and the type of its objects. */
export const SelfSubjectRulesReview: Kind<SelfSubjectRulesReview> = /* @__PURE__ */ defineKind('authorization.k8s.io/v1', 'SelfSubjectRulesReview', 'selfsubjectrulesreviews', 'Cluster');

export type SubjectAccessReview = Builtin<k8s.V1SubjectAccessReview>;
/** The built-in kind of `authorization.k8s.io/v1`, and the type of its objects. */
export const SubjectAccessReview: Kind<SubjectAccessReview> = /* @__PURE__ */ defineKind('authorization.k8s.io/v1', 'SubjectAccessReview', 'subjectaccessreviews', 'Cluster');
