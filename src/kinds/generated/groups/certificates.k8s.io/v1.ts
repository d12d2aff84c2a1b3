// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type CertificateSigningRequest = Builtin<k8s.V1CertificateSigningRequest>;
/** The built-in kind of `certificates.k8s.io/v1`, and the type of its objects. */
export const CertificateSigningRequest: Kind<CertificateSigningRequest> = /* @__PURE__ */ defineKind('certificates.k8s.io/v1', 'CertificateSigningRequest', 'certificatesigningrequests', 'Cluster');
