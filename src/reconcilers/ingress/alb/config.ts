import { defineKind, type Kind, type KubeObject } from '../../../streams/index.ts';

export interface WeirConfig extends KubeObject {
  readonly spec?: { readonly alb?: unknown };
}

/** For `weir check`, which reads the section as it is written. */
export const WeirConfig: Kind<WeirConfig> = defineKind(
  'kube-weir.dev/v1alpha1',
  'WeirConfig',
  'weirconfigs',
  'Cluster',
);
