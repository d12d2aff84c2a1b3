import { CustomResourceDefinition, Secret } from '../objects/builtin-kinds.ts';
import { resourceOf } from '../objects/kind.ts';
import type { KubeObject } from '../objects/object.ts';
import {
  certificateSecretName,
  clusterWideName,
  configurationsFor,
  OPERATOR_LABEL,
  serviceName,
  WEBHOOK_PORT,
  type Installation,
  type Webhooks,
} from '../webhooks/registration.ts';
import { crdsOf } from './crds.ts';
import { rulesOf, webhooksOf, type Program } from './program.ts';
import { allow, compactRules, type Rule } from './rbac.ts';

/** What `manifestsOf` needs to know. */
export interface ManifestOptions {
  readonly image: string;
  readonly namespace: string;
  /** It handles only its own namespace, and gets a Role in place of a ClusterRole. */
  readonly namespaced?: boolean;
  /** A TLS Secret to mount for the webhooks. Whatever issues it must also fill in the CA bundles. */
  readonly webhookCertSecret?: string;
}

const CERT_DIR = '/etc/webhook-tls';

/** Every object that a program needs to run, in the order to apply them. A config resource is not among them. */
export function manifestsOf(program: Program, options: ManifestOptions): KubeObject[] {
  const { name } = program;
  const { namespace, namespaced } = options;
  const installation = { name, namespace, onlyNamespace: namespaced ? namespace : undefined };
  const webhooks = webhooksOf(program);
  const hasWebhooks = webhooks.admission.length + webhooks.converted.length > 0;
  const labels = { 'app.kubernetes.io/name': name, [OPERATOR_LABEL]: name };
  const object = (apiVersion: string, kind: string, fields: object, objectName = name): KubeObject => ({
    apiVersion,
    kind,
    metadata: { name: objectName, namespace: kind.startsWith('Cluster') ? undefined : namespace, labels },
    ...fields,
  });
  const role = (kind: 'Role' | 'ClusterRole', rules: readonly Rule[], roleName: string): KubeObject[] => {
    const apiGroup = 'rbac.authorization.k8s.io';
    const binding = {
      roleRef: { apiGroup, kind, name: roleName },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    };
    return rules.length === 0
      ? []
      : [
          object(`${apiGroup}/v1`, kind, { rules: compactRules(rules) }, roleName),
          object(`${apiGroup}/v1`, `${kind}Binding`, binding, roleName),
        ];
  };

  const own = rulesOf(
    program,
    program.reconcilers.map(({ section }) => section),
  );
  const forCertificate =
    hasWebhooks && !options.webhookCertSecret
      ? certificateRules(webhooks, installation)
      : { cluster: [], namespace: [] };
  if (namespaced) checkNamespaced(program, webhooks);
  const service = { selector: labels, ports: [{ name: 'webhook', port: WEBHOOK_PORT }] };
  return [
    ...(namespaced ? [] : [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }]),
    ...crdsOf(program, undefined, { namespace, isNamespaced: namespaced }),
    object('v1', 'ServiceAccount', {}),
    ...role(
      'ClusterRole',
      [...(namespaced ? [] : own.cluster), ...forCertificate.cluster],
      clusterWideName(installation),
    ),
    ...role(
      'Role',
      [...(namespaced ? own.cluster : []), ...own.namespace, ...forCertificate.namespace],
      name,
    ),
    ...(hasWebhooks ? [object('v1', 'Service', { spec: service }, serviceName(installation))] : []),
    object('apps/v1', 'Deployment', {
      spec: {
        replicas: 2,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: podSpec(name, options, hasWebhooks, labels) },
      },
    }),
    object('policy/v1', 'PodDisruptionBudget', {
      spec: {
        maxUnavailable: 1,
        unhealthyPodEvictionPolicy: 'AlwaysAllow',
        selector: { matchLabels: labels },
      },
    }),
    ...configurationsFor(webhooks, installation).map(({ object }) => object),
  ];
}

/** Each is for objects of one name, but for `create`, which RBAC cannot limit so. */
function certificateRules(
  webhooks: Webhooks,
  installation: Installation,
): Record<'cluster' | 'namespace', Rule[]> {
  const named = (rules: Rule[], name: string): Rule[] =>
    compactRules(rules).map((rule) => ({ ...rule, resourceNames: [name] }));
  return {
    cluster: [
      ...configurationsFor(webhooks, installation).flatMap(({ kind, object }) =>
        named(allow(['read', 'patch'], kind), object.metadata.name),
      ),
      ...webhooks.converted.flatMap((kind) =>
        named(allow(['read', 'patch'], CustomResourceDefinition), resourceOf(kind)),
      ),
    ],
    namespace: [
      ...allow(['create'], Secret),
      ...named(allow(['read', 'patch'], Secret), certificateSecretName(installation)),
    ],
  };
}

function checkNamespaced({ reconcilers }: Program, { admission }: Webhooks): void {
  const resources = [
    ...reconcilers.flatMap(({ rules }) =>
      rules.flatMap((rule) => (rule.isClusterScoped ? rule.resources : [])),
    ),
    ...admission.flatMap(({ kind }) => (kind.namespaced ? [] : kind.plural)),
  ];
  if (resources.length > 0)
    throw new Error(
      `--namespaced cannot work, because the program needs ${[...new Set(resources)].join(', ')}, which are in no namespace`,
    );
}

function podSpec(
  name: string,
  { image, namespace, namespaced, webhookCertSecret }: ManifestOptions,
  hasWebhooks: boolean,
  matchLabels: object,
): object {
  const isMounted = hasWebhooks && webhookCertSecret !== undefined;
  const fromField = (variable: string, fieldPath: string): object => ({
    name: variable,
    valueFrom: { fieldRef: { fieldPath } },
  });
  const container = {
    name,
    image,
    args: [
      'run',
      ...(namespaced ? [`--only-namespace=${namespace}`] : []),
      ...(hasWebhooks ? [`--webhook-address=:${WEBHOOK_PORT}`] : []),
      ...(isMounted ? [`--webhook-cert-dir=${CERT_DIR}`] : []),
    ],
    env: [fromField('POD_NAME', 'metadata.name'), fromField('POD_NAMESPACE', 'metadata.namespace')],
    ports: [
      { name: 'metrics', containerPort: 8080 },
      ...(hasWebhooks ? [{ name: 'webhook', containerPort: WEBHOOK_PORT }] : []),
    ],
    livenessProbe: { httpGet: { path: '/healthz', port: 'metrics' }, timeoutSeconds: 5 },
    readinessProbe: { httpGet: { path: '/readyz', port: 'metrics' }, periodSeconds: 2, timeoutSeconds: 5 },
    resources: { requests: { cpu: '50m', memory: '128Mi' }, limits: { memory: '512Mi' } },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
    volumeMounts: isMounted ? [{ name: 'webhook-tls', mountPath: CERT_DIR, readOnly: true }] : undefined,
  };
  return {
    serviceAccountName: name,
    // Runs get 20 s to finish, and webhooks are served for up to 15 s more.
    terminationGracePeriodSeconds: hasWebhooks ? 45 : 30,
    securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [container],
    volumes: isMounted ? [{ name: 'webhook-tls', secret: { secretName: webhookCertSecret } }] : undefined,
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: 'kubernetes.io/hostname',
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels },
      },
    ],
  };
}
