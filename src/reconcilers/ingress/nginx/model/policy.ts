import { defineKind, type KubeObject } from '../../../../streams/index.ts';

/** The NGINX Ingress Controller's Policy, which `nginx.org/policies` names. */
export interface Policy extends KubeObject {
  readonly spec?: unknown;
}
export const Policy = defineKind<Policy>('k8s.nginx.org/v1', 'Policy', 'policies', 'Namespaced');
