import { parseYamlDocuments } from '../../src/streams/index.ts';

/** One object of each built-in kind that can be placed, as a user would write it. Each version edits them all. */
export function builtinObjects(namespace, version) {
  const pod = (app, more = '') =>
    `{ metadata: { labels: { app: ${app} } }, spec: { ${more} containers: [{ name: main, image: 'app:${version}', env: [{ name: LEVEL, value: info }], resources: { requests: { cpu: 0.1 } } }] } }`;
  const workload = (app, more = '') =>
    `spec: { ${more} selector: { matchLabels: { app: ${app} } }, template: ${pod(app)} }`;
  const once = pod('once', 'restartPolicy: Never,');
  const rules = `rules: [{ apiGroups: [''], resources: [pods], verbs: [${version === 1 ? 'get' : 'list'}] }]`;
  const binding = (kind) =>
    `roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ${kind}, name: reader${version} }, subjects: [{ kind: User, name: ada }]`;
  const webhooks = `webhooks: [{ name: none.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: ${version}, clientConfig: { service: { name: web, namespace: ${namespace} } } }]`;
  const claim = (count) =>
    `{ devices: { requests: [{ name: gpu, exactly: { deviceClassName: web, count: ${count} } }] } }`;
  // For the kinds whose spec can neither change nor be replaced.
  const edited = `labels: { version: '${version}' },`;
  const namespaced = [
    ['v1 ConfigMap', `immutable: true, data: { version: '${version}' }`],
    ['v1 Secret', `stringData: { password: hush${version} }`],
    [
      'v1 Secret token',
      `type: kubernetes.io/service-account-token`,
      `annotations: { kubernetes.io/service-account.name: web }, ${edited}`,
    ],
    ['v1 ServiceAccount', `imagePullSecrets: [{ name: registry${version} }]`],
    ['v1 ServiceAccount default', `imagePullSecrets: [{ name: registry${version} }]`],
    [
      'v1 Service',
      `spec: { type: NodePort, selector: { app: web }, ports: [{ name: a, port: 80, nodePort: 30080, targetPort: 808${version} }, { name: b, port: 81 }] }`,
    ],
    ['v1 Service outside', `spec: { clusterIP: None, ports: [{ port: 543${version} }] }`],
    ['v1 Endpoints outside', `subsets: [{ addresses: [{ ip: 192.0.2.${version} }] }]`],
    [
      'discovery.k8s.io/v1 EndpointSlice',
      `addressType: IPv4, endpoints: [{ addresses: [192.0.2.${version}] }]`,
    ],
    ['v1 LimitRange', `spec: { limits: [{ type: Container, max: { memory: ${version}Gi } }] }`],
    ['v1 ResourceQuota', `spec: { hard: { count/widgets.example.com: '${version}' } }`],
    [
      'v1 PersistentVolumeClaim',
      `spec: { storageClassName: '', accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }`,
      edited,
    ],
    ['v1 PodTemplate', `template: ${pod('template')}`],
    ['v1 ReplicationController', `spec: { selector: { app: rc }, template: ${pod('rc')} }`],
    ['apps/v1 Deployment', workload('web')],
    ['apps/v1 ReplicaSet bare', workload('bare')],
    ['apps/v1 StatefulSet', workload('set', 'serviceName: outside,')],
    ['apps/v1 DaemonSet', workload('daemon')],
    ['apps/v1 ControllerRevision', `revision: ${version}, data: { a: b }`],
    [
      'autoscaling/v2 HorizontalPodAutoscaler',
      `spec: { scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }, maxReplicas: 1${version} }`,
    ],
    ['batch/v1 Job', `spec: { ttlSecondsAfterFinished: 600, template: ${once} }`],
    [
      'batch/v1 CronJob',
      `spec: { schedule: '0 ${version} * * *', jobTemplate: { spec: { template: ${once} } } }`,
    ],
    [
      'policy/v1 PodDisruptionBudget',
      `spec: { maxUnavailable: ${version}, selector: { matchLabels: { app: web } } }`,
    ],
    [
      'networking.k8s.io/v1 Ingress',
      `spec: { defaultBackend: { service: { name: web, port: { number: 8${version} } } } }`,
    ],
    [
      'networking.k8s.io/v1 NetworkPolicy',
      `spec: { podSelector: {}, ingress: [{ ports: [{ port: 8${version} }] }] }`,
    ],
    ['rbac.authorization.k8s.io/v1 Role', rules],
    ['rbac.authorization.k8s.io/v1 RoleBinding', binding('Role')],
    ['storage.k8s.io/v1 CSIStorageCapacity', `storageClassName: web, capacity: ${version}Gi`],
    ['resource.k8s.io/v1 ResourceClaim', `spec: ${claim(1)}`, edited],
    ['resource.k8s.io/v1 ResourceClaimTemplate', `spec: { spec: ${claim(version)} }`],
  ];
  const clusterScoped = [
    [`v1 Namespace ${namespace}`, '', edited],
    [
      'v1 PersistentVolume',
      `spec: { accessModes: [ReadWriteOnce], capacity: { storage: ${version}Gi }, hostPath: { path: /data } }`,
    ],
    ['rbac.authorization.k8s.io/v1 ClusterRole', rules],
    ['rbac.authorization.k8s.io/v1 ClusterRoleBinding', binding('ClusterRole')],
    ['scheduling.k8s.io/v1 PriorityClass', `value: ${version}`],
    ['storage.k8s.io/v1 StorageClass', `provisioner: example.com/disk, parameters: { tier: '${version}' }`],
    ['storage.k8s.io/v1 CSIDriver', `spec: { attachRequired: ${version === 1} }`],
    ['node.k8s.io/v1 RuntimeClass', `handler: runc${version}`],
    ['networking.k8s.io/v1 IngressClass', `spec: { controller: example.com/v${version} }`],
    ['admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration', webhooks],
    ['admissionregistration.k8s.io/v1 MutatingWebhookConfiguration', webhooks],
    [
      'admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy',
      `spec: { matchConstraints: { resourceRules: [{ apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets] }] }, validations: [{ expression: '${version} > 0' }] }`,
    ],
    [
      'admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding',
      `spec: { policyName: web, validationActions: [${version === 1 ? 'Warn' : 'Audit'}] }`,
    ],
    [
      'flowcontrol.apiserver.k8s.io/v1 FlowSchema',
      `spec: { matchingPrecedence: 900${version}, priorityLevelConfiguration: { name: web } }`,
    ],
    [
      'flowcontrol.apiserver.k8s.io/v1 PriorityLevelConfiguration',
      `spec: { type: Limited, limited: { nominalConcurrencyShares: ${version}, limitResponse: { type: Queue, queuing: { queues: 8, handSize: 2 } } } }`,
    ],
    [
      'apiregistration.k8s.io/v1 APIService v1beta2.custom.metrics.k8s.io',
      `spec: { group: custom.metrics.k8s.io, version: v1beta2, groupPriorityMinimum: 100, versionPriority: ${version}, insecureSkipTLSVerify: true, service: { name: absent, namespace: ${namespace} } }`,
    ],
    [
      'apiextensions.k8s.io/v1 CustomResourceDefinition widgets.example.com',
      `spec: { group: example.com, scope: Cluster, names: { kind: Widget, plural: widgets, shortNames: [w${version}] }, versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }] }`,
    ],
    [
      'storage.k8s.io/v1 VolumeAttributesClass',
      `driverName: disk.example.com, parameters: { iops: '500' }`,
      edited,
    ],
    ['networking.k8s.io/v1 ServiceCIDR', `spec: { cidrs: [198.51.100.0/24] }`, edited],
    [
      'resource.k8s.io/v1 DeviceClass',
      `spec: { selectors: [{ cel: { expression: 'device.driver == "gpu${version}.example.com"' } }] }`,
    ],
  ];
  const parse = (rows, scope) =>
    rows.map(([id, fields, metadata = '']) => {
      const [apiVersion, kind, name = 'web'] = id.split(' ');
      return parseYamlDocuments(
        `{ apiVersion: ${apiVersion}, kind: ${kind}, metadata: { ${metadata} ${scope} name: ${name} }, ${fields} }`,
      )[0];
    });
  return [...parse(namespaced, `namespace: ${namespace},`), ...parse(clusterScoped, '')];
}

/** The other built-in kinds, and why none is delivered. */
export const UNDELIVERED_KINDS = {
  'it asks a question, and is not stored': [
    'Binding',
    'SelfSubjectReview',
    'TokenReview',
    'LocalSubjectAccessReview',
    'SelfSubjectAccessReview',
    'SelfSubjectRulesReview',
    'SubjectAccessReview',
  ],
  'it reports on the hub': ['ComponentStatus', 'Event'],
  "it describes one cluster's nodes or addresses": [
    'Node',
    'CSINode',
    'VolumeAttachment',
    'ResourceSlice',
    'IPAddress',
  ],
  "it is bound to one of the hub's nodes: place what creates it": ['Pod'],
  'it is a lock that a process on the hub holds': ['Lease'],
  "it asks the hub's signers, in the name of a user of the hub": ['CertificateSigningRequest'],
};
