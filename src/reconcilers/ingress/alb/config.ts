import { defineKind, type Kind, type KubeObject } from '../../../streams/index.ts';

interface Sections {
  readonly alb?: { readonly injectReadinessGates?: unknown; readonly dryRun?: unknown };
}

export interface WeirConfig extends KubeObject {
  readonly spec?: Sections;
  /** A section runs on these while its spec is invalid. */
  readonly status?: { readonly lastGood?: Sections };
}

/** For what the host does not hand over: the section as it is written, to a check or to a webhook. */
export const WeirConfig: Kind<WeirConfig> = defineKind(
  'kube-weir.dev/v1alpha1',
  'WeirConfig',
  'weirconfigs',
  'Cluster',
);
