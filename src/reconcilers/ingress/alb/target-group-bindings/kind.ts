import { defineKind, type Kind, type KubeObject, type LabelSelector } from '../../../../streams/index.ts';

export interface NetworkingRule {
  readonly from?: readonly {
    readonly ipBlock?: { readonly cidr: string };
    readonly securityGroup?: { readonly groupID: string };
  }[];
  readonly ports?: readonly { readonly protocol?: string; readonly port?: number | string }[];
}

export interface TargetGroupBinding extends KubeObject {
  readonly spec?: {
    readonly targetGroupARN?: string;
    readonly targetGroupName?: string;
    readonly targetType?: string;
    readonly serviceRef: { readonly name: string; readonly port: number | string };
    readonly nodeSelector?: LabelSelector;
    readonly networking?: { readonly ingress?: readonly NetworkingRule[] };
    readonly multiClusterTargetGroup?: boolean;
    readonly iamRoleArnToAssume?: string;
  };
  readonly status?: { readonly observedGeneration?: number };
}

/** Its CRD is upstream's. */
export const TargetGroupBinding: Kind<TargetGroupBinding> = defineKind(
  'elbv2.k8s.aws/v1beta1',
  'TargetGroupBinding',
  'targetgroupbindings',
  'Namespaced',
);

export const FINALIZER = 'elbv2.k8s.aws/resources';
/** The ARN of the target group that Weir fills for it, so that an edit of the spec empties the old one. */
export const BOUND_TO = 'kube-weir.dev/target-group';
/** The type of that target group. The spec need not name it, and only `ip` targets can open a pod's gate. */
export const BOUND_TYPE = 'kube-weir.dev/target-type';

export function hasPodTargets({ metadata, spec }: TargetGroupBinding): boolean {
  return (metadata.annotations?.[BOUND_TYPE] ?? spec?.targetType) !== 'instance';
}

/** Whether upstream made it for an Ingress, a Service or a Gateway. It also tells their target groups by their tags. */
export function hasStackKey(labels: Readonly<Record<string, string>> = {}): boolean {
  return Object.keys(labels).some((key) => /^(ingress|service|gateway)\.k8s\.aws[./].*stack/.test(key));
}

/** The ARN or the name of its target group. */
export function referenceOf({ spec }: TargetGroupBinding): string {
  return spec?.targetGroupARN?.trim() || (spec?.targetGroupName?.trim() ?? '');
}

/** A target group's name, which is unique in a region of an account. */
export function nameIn(reference: string): string {
  return reference.split('/')[1] ?? reference;
}
