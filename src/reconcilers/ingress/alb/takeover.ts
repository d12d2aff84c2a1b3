// What would break in the cluster if upstream's controller were stopped and uninstalled now.
import type { V1MutatingWebhookConfiguration } from '@kubernetes/client-node';
import { firstValueFrom } from 'rxjs';
import {
  defineKind,
  hasCode,
  IngressClass,
  keyOf,
  Namespace,
  Service,
  type Builtin,
  type Cluster,
  type Kind,
  type KubeObject,
  type Notice,
} from '../../../streams/index.ts';
import { CONTROLLER } from './manifests/classes.ts';
import { IngressClassParams } from './manifests/params.ts';
import { SERVICE_FINALIZER } from './names.ts';
import { BOUND_TO, hasStackKey, TargetGroupBinding } from './target-group-bindings/kind.ts';

type WebhookConfiguration = Builtin<V1MutatingWebhookConfiguration>;

const WEBHOOK_KINDS = ['Mutating', 'Validating'].map((type) =>
  defineKind<WebhookConfiguration>(
    'admissionregistration.k8s.io/v1',
    `${type}WebhookConfiguration`,
    `${type.toLowerCase()}webhookconfigurations`,
    'Cluster',
  ),
);
const GatewayClass = defineKind<KubeObject & { spec?: { controllerName?: string } }>(
  'gateway.networking.k8s.io/v1',
  'GatewayClass',
  'gatewayclasses',
  'Cluster',
);
const NO_CONTROLLER = 'would be left with no controller: keep upstream running for it';

export async function checkTakeover(cluster: Cluster): Promise<Notice[]> {
  const notices: Notice[] = [];
  const add = (kind: Kind, object: KubeObject, text: string, isProblem = true): void =>
    void notices.push({ message: `${kind.kind} ${keyOf(object)} ${text}`, isProblem });
  const list = <T extends KubeObject>(kind: Kind<T>): Promise<T[]> =>
    firstValueFrom(cluster.list(kind)).catch((error: unknown) => {
      if (!hasCode(error, 403, 404)) throw error;
      if (hasCode(error, 403))
        notices.push({
          message: `you may not list ${kind.plural}, so they were not checked`,
          isProblem: false,
        });
      return [];
    });

  for (const kind of WEBHOOK_KINDS)
    for (const each of await list(kind))
      if (
        each.webhooks?.some(
          ({ name, failurePolicy }) => name.endsWith('.elbv2.k8s.aws') && failurePolicy !== 'Ignore',
        )
      )
        add(kind, each, 'refuses requests while upstream is down: delete it before you stop upstream');

  const uninstalled = "is deleted when upstream's chart is uninstalled: take it out of the release first";
  for (const each of await list(IngressClass))
    if (each.spec?.controller === CONTROLLER && isInUpstreamChart(each)) add(IngressClass, each, uninstalled);
  for (const each of await list(IngressClassParams))
    if (isInUpstreamChart(each)) add(IngressClassParams, each, uninstalled);

  for (const each of await list(Service)) if (isUpstreamService(each)) add(Service, each, NO_CONTROLLER);
  for (const each of await list(TargetGroupBinding))
    if (each.spec?.multiClusterTargetGroup || each.spec?.iamRoleArnToAssume)
      add(TargetGroupBinding, each, NO_CONTROLLER);
    else if (!hasStackKey(each.metadata.labels) && !each.metadata.annotations?.[BOUND_TO])
      add(
        TargetGroupBinding,
        each,
        'would be left with no controller, unless alb.targetGroupBindings names it',
      );
  for (const each of await list(GatewayClass))
    if (each.spec?.controllerName?.startsWith('gateway.k8s.aws/')) add(GatewayClass, each, NO_CONTROLLER);
  for (const each of await list(Namespace))
    if (each.metadata.labels?.['elbv2.k8s.aws/pod-readiness-gate-inject'] === 'enabled')
      add(Namespace, each, 'gets no readiness gates without upstream: put them in its pod templates', false);
  return notices;
}

function isInUpstreamChart({ metadata: { labels, annotations } }: KubeObject): boolean {
  return (
    !!annotations?.['meta.helm.sh/release-name'] &&
    !!labels?.['helm.sh/chart']?.startsWith('aws-load-balancer-controller')
  );
}

function isUpstreamService({ metadata: { annotations, finalizers }, spec }: Service): boolean {
  const type = annotations?.['service.beta.kubernetes.io/aws-load-balancer-type'] ?? '';
  return (
    !!finalizers?.includes(SERVICE_FINALIZER) ||
    spec?.loadBalancerClass === 'service.k8s.aws/nlb' ||
    (!spec?.loadBalancerClass && ['external', 'nlb-ip'].includes(type))
  );
}
