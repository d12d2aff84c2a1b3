import * as z from 'zod';

const fields = (shape: z.ZodRawShape): z.ZodObject => z.strictObject(shape).partial();
const text = z.string();
const texts = z.array(text);
const textMap = z.record(text, text);
/** What Kubernetes itself checks. */
const passedOn = z.looseObject({});
const ports = fields({ http: z.int().min(1).max(65_535), https: z.int().min(1).max(65_535) });

const workload = {
  enabled: z.boolean(),
  configName: text.min(1),
  config: passedOn.nullable(),
  replicas: z.int().min(0),
  resources: fields({ requests: passedOn, limits: passedOn, claims: z.array(passedOn) }),
  args: texts,
  env: z.array(passedOn),
  envFrom: z.array(passedOn),
  volumes: z.array(passedOn),
  volumeMounts: z.array(passedOn),
  podLabels: textMap,
  podAnnotations: textMap,
  nodeSelector: textMap,
  tolerations: z.array(passedOn),
  affinity: fields({ nodeAffinity: passedOn, podAffinity: passedOn, podAntiAffinity: passedOn }),
  priorityClassName: text,
  topologySpreadConstraints: z.array(passedOn),
};
const monitoring = fields({ enabled: z.boolean(), labels: textMap });

const values = fields({
  // Helm gives these to a chart that is part of another.
  global: passedOn,
  image: fields({
    repository: text.min(1),
    tag: z.union([text, z.int()]),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
    pullSecrets: z.array(z.strictObject({ name: text })),
  }),
  controller: fields({
    ...workload,
    extraSections: texts,
    extraRules: z.array(passedOn),
    webhooks: fields({ enabled: z.boolean().nullable() }),
    serviceAccountAnnotations: textMap,
  }),
  nginx: fields({
    ...workload,
    ingressClass: fields({ name: text.min(1), create: z.boolean(), default: z.boolean() }),
    publishStatus: z.boolean().nullable(),
    kind: z.enum(['Deployment', 'DaemonSet']),
    autoscaling: fields({
      enabled: z.boolean(),
      minReplicas: z.int().min(1),
      maxReplicas: z.int().min(1),
      targetCPUUtilizationPercentage: z.int().min(1),
      behavior: passedOn,
    }),
    memoryVolumeSize: text,
    hostPorts: ports,
    service: fields({
      type: z.enum(['LoadBalancer', 'NodePort', 'ClusterIP']),
      externalTrafficPolicy: z.enum(['Local', 'Cluster']),
      annotations: textMap,
      loadBalancerSourceRanges: texts,
      loadBalancerIP: text,
      loadBalancerClass: text,
      clusterIP: text,
      externalIPs: texts,
      ipFamilyPolicy: z.enum(['', 'SingleStack', 'PreferDualStack', 'RequireDualStack']),
      nodePorts: ports,
    }),
  }),
  serviceMonitor: monitoring,
  prometheusRule: monitoring,
  dashboard: monitoring,
});

/** The chart's values.schema.json. */
export function valuesSchema(): object {
  return z.toJSONSchema(values, { target: 'draft-7' });
}
