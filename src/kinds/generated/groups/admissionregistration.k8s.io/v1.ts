// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type MutatingWebhookConfiguration = Builtin<k8s.V1MutatingWebhookConfiguration>;
/** The built-in kind of `admissionregistration.k8s.io/v1`, and the type of its objects. */
export const MutatingWebhookConfiguration: Kind<MutatingWebhookConfiguration> = /* @__PURE__ */ defineKind('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'mutatingwebhookconfigurations', 'Cluster');

export type ValidatingAdmissionPolicy = Builtin<k8s.V1ValidatingAdmissionPolicy>;
/** The built-in kind of `admissionregistration.k8s.io/v1`, and the type of its objects. */
export const ValidatingAdmissionPolicy: Kind<ValidatingAdmissionPolicy> = /* @__PURE__ */ defineKind('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy', 'validatingadmissionpolicies', 'Cluster');

export type ValidatingAdmissionPolicyBinding = Builtin<k8s.V1ValidatingAdmissionPolicyBinding>;
/** The built-in kind of `admissionregistration.k8s.io/v1`, and the type of its objects. */
export const ValidatingAdmissionPolicyBinding: Kind<ValidatingAdmissionPolicyBinding> = /* @__PURE__ */ defineKind('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicyBinding', 'validatingadmissionpolicybindings', 'Cluster');

export type ValidatingWebhookConfiguration = Builtin<k8s.V1ValidatingWebhookConfiguration>;
/** The built-in kind of `admissionregistration.k8s.io/v1`, and the type of its objects. */
export const ValidatingWebhookConfiguration: Kind<ValidatingWebhookConfiguration> = /* @__PURE__ */ defineKind('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'validatingwebhookconfigurations', 'Cluster');
