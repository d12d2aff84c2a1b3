// What would break in the cluster if upstream's controller were stopped and uninstalled now.
import type { V1MutatingWebhookConfiguration } from '@kubernetes/client-node';
import { firstValueFrom } from 'rxjs';
import {
  defineKind,
  hasCode,
  hasFinalizer,
  InputError,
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
import { WeirConfig } from './config.ts';
import { CONTROLLER } from './manifests/classes.ts';
import { IngressClassParams } from './manifests/params.ts';
import { INJECT_LABEL, SERVICE_FINALIZER } from './names.ts';
import { asksForBalancer, hasForeignClass } from './services/annotations.ts';
import { parseService } from './services/manifest.ts';
import { placeholderSettings, settingsSchema, type Settings } from './settings.ts';
import { isAllowed } from './target-group-bindings/claims.ts';
import { hasStackKey, TargetGroupBinding } from './target-group-bindings/kind.ts';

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

  const sections = (await list(WeirConfig)).flatMap(
    ({ spec }) => settingsSchema.safeParse(spec?.alb).data ?? [],
  );
  for (const each of await list(Service)) {
    if (!asksForBalancer(each)) {
      if (hasForeignClass(each) && hasFinalizer(each, SERVICE_FINALIZER)) add(Service, each, NO_CONTROLLER);
      continue;
    }
    const section = sections.find(({ services }) => services);
    if (!section) add(Service, each, 'would be left with no controller, unless alb.services is true');
    for (const [text, isProblem] of findingsIn(each, section ?? placeholderSettings()))
      add(Service, each, text, isProblem);
  }
  for (const each of await list(TargetGroupBinding))
    if (each.spec?.multiClusterTargetGroup || each.spec?.iamRoleArnToAssume)
      add(TargetGroupBinding, each, NO_CONTROLLER);
    else if (
      !hasStackKey(each.metadata.labels) &&
      !sections.some(({ targetGroupBindings }) => isAllowed(targetGroupBindings, each))
    )
      add(
        TargetGroupBinding,
        each,
        'would be left with no controller, unless alb.targetGroupBindings names it',
      );
  for (const each of await list(GatewayClass))
    if (each.spec?.controllerName?.startsWith('gateway.k8s.aws/')) add(GatewayClass, each, NO_CONTROLLER);
  for (const each of await list(Namespace))
    if (
      each.metadata.labels?.[INJECT_LABEL] === 'enabled' &&
      !sections.some(({ injectReadinessGates }) => injectReadinessGates)
    )
      add(
        Namespace,
        each,
        'gets no readiness gates without upstream, unless alb.injectReadinessGates is true',
        false,
      );
  return notices;
}

function isInUpstreamChart({ metadata: { labels, annotations } }: KubeObject): boolean {
  return (
    !!annotations?.['meta.helm.sh/release-name'] &&
    !!labels?.['helm.sh/chart']?.startsWith('aws-load-balancer-controller')
  );
}

function findingsIn(service: Service, settings: Settings): (readonly [text: string, isProblem: boolean])[] {
  try {
    const { ignored, warnings } = parseService(service, settings);
    const notes = [...ignored.map((name) => `${name} is not implemented, and has no effect`), ...warnings];
    return notes.map((note) => [`differs: ${note}`, false]);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return [[`would be refused: ${error.message}`, true]];
  }
}
