import type * as k8s from '@kubernetes/client-node';
import type { ClientConfig } from '../crd/crd.ts';
import { isCustomKind, type CustomKind } from '../crd/custom-kind.ts';
import type { Builtin } from '../objects/builtin-kinds.ts';
import { apiVersionOf, defineKind, resourceOf, type Kind } from '../objects/kind.ts';
import type { LabelSelector } from '../objects/selector.ts';
import type { Webhook } from './webhook.ts';

export type WebhookConfiguration = Builtin<k8s.V1MutatingWebhookConfiguration>;

const configurationKind = (type: string): Kind<WebhookConfiguration> =>
  defineKind(
    'admissionregistration.k8s.io/v1',
    `${type}WebhookConfiguration`,
    `${type.toLowerCase()}webhookconfigurations`,
    'Cluster',
  );

export const CONFIGURATION_KINDS = {
  mutating: configurationKind('Mutating'),
  validating: configurationKind('Validating'),
};
export const WEBHOOK_PORT = 9443;

/** A webhook with its place on the server. */
export interface RoutedWebhook extends Webhook {
  readonly path: string;
  readonly section: string;
}

/** All that a program answers the API server. */
export interface Webhooks {
  readonly admission: readonly RoutedWebhook[];
  readonly converted: readonly CustomKind[];
}

/** Where a program runs, and so how the API server reaches it. */
export interface Installation {
  readonly name: string;
  readonly namespace: string;
  /** It handles only objects in this namespace. */
  readonly onlyNamespace?: string;
  /** Outside the cluster: its origin. Absent: its Service. */
  readonly url?: string;
}

export function serviceName({ name }: Pick<Installation, 'name'>): string {
  return `${name}-webhook`;
}

export function certificateSecretName({ name }: Pick<Installation, 'name'>): string {
  return `${name}-webhook-tls`;
}

/** The name of cluster-scoped objects, which installs in other namespaces must not share. */
export function clusterWideName({ name, namespace }: Installation): string {
  return `${name}-${namespace}`;
}

export function conversionPath(kind: Kind): string {
  return `/convert/${resourceOf(kind)}`;
}

export function clientConfigFor(installation: Installation, path: string): ClientConfig {
  const { url, namespace } = installation;
  return url
    ? { url: url + path }
    : { service: { name: serviceName(installation), namespace, port: WEBHOOK_PORT, path } };
}

/** The configuration objects that the webhooks need, without their CA bundles. */
export function configurationsFor(
  { admission }: Webhooks,
  installation: Installation,
): { kind: Kind<WebhookConfiguration>; object: WebhookConfiguration }[] {
  return Array.from(
    Map.groupBy(admission, ({ type }) => CONFIGURATION_KINDS[type]),
    ([kind, webhooks]) => ({
      kind,
      object: {
        apiVersion: apiVersionOf(kind),
        kind: kind.kind,
        metadata: { name: clusterWideName(installation) },
        webhooks: webhooks.map((webhook) => entryFor(webhook, installation)),
      },
    }),
  );
}

function entryFor(
  webhook: RoutedWebhook,
  installation: Installation,
): NonNullable<WebhookConfiguration['webhooks']>[number] {
  const {
    kind,
    path,
    operations = ['CREATE', 'UPDATE'],
    failurePolicy = 'Fail',
    timeoutSeconds = 10,
  } = webhook;
  const { name, namespace, url } = installation;
  // The program itself must be able to start and to publish its certificate while no replica answers.
  const isOwnUser = {
    name: 'not-the-operator',
    expression: `request.userInfo.username != "system:serviceaccount:${namespace}:${name}"`,
  };
  const hasLabel = (label: string): string =>
    `(${label} != null && has(${label}.metadata.labels) && "${OPERATOR_LABEL}" in ${label}.metadata.labels)`;
  const isOwnPart = {
    name: 'not-part-of-the-operator',
    expression: `!(request.namespace == "${namespace}" && (${hasLabel('object')} || ${hasLabel('oldObject')} || request.userInfo.username == "system:serviceaccount:${namespace}:${name}"))`,
  };
  const isForeign = !isCustomKind(kind) && !url;
  return {
    name: `${path.split('/').slice(2).reverse().join('.')}.${name}`.toLowerCase(),
    clientConfig: clientConfigFor(installation, path),
    rules: [
      {
        apiGroups: [kind.group],
        apiVersions: [kind.version],
        resources: [kind.plural],
        operations: [...operations],
      },
    ],
    failurePolicy,
    timeoutSeconds,
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    objectSelector: webhook.selector,
    namespaceSelector: namespacesFor(webhook, installation),
    matchConditions:
      isForeign && !kind.namespaced
        ? [isOwnUser]
        : isForeign && installation.onlyNamespace === namespace
          ? [isOwnPart]
          : undefined,
  };
}

/** The label on every object that `manifests` prints, and on its pods. */
export const OPERATOR_LABEL = 'kube-weir.dev/operator';

/** A webhook on a built-in kind leaves out kube-system and its own namespace, where it could block its own pods. */
function namespacesFor(
  { kind, namespaceSelector }: Webhook,
  { namespace, onlyNamespace, url }: Installation,
): LabelSelector | undefined {
  const key = 'kubernetes.io/metadata.name';
  const spared = isCustomKind(kind) ? [] : ['kube-system', ...(url ? [] : [namespace])];
  if (!onlyNamespace && spared.length === 0) return namespaceSelector;
  const requirement = onlyNamespace
    ? { key, operator: 'In' as const, values: [onlyNamespace] }
    : { key, operator: 'NotIn' as const, values: spared };
  return {
    ...namespaceSelector,
    matchExpressions: [...(namespaceSelector?.matchExpressions ?? []), requirement],
  };
}
