# values.schema.json refuses any value that is not listed here.
image:
  # Build the Dockerfile and push it to your registry. A released chart names the released image.
  repository: kube-weir
  # Default: the chart's appVersion. NGINX uses the same tag with -nginx appended.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# Runs every section but nginx.
controller:
  enabled: true
  configName: default
  # The WeirConfig's spec. The role grants what these sections need, and no more.
  # With null, no WeirConfig is made, and you manage your own.
  config: {}
  # Sections to grant as well: those that flags or your own WeirConfig turn on.
  extraSections: []
  # For kinds that only you know, such as those of Cluster API providers.
  extraRules: []
  webhooks:
    # Default: on if config.alb.injectReadinessGates is. Set it to true if your own WeirConfig has that setting.
    enabled: null
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 192Mi }
    limits: { memory: 768Mi }
  # Workload identity: eks.amazonaws.com/role-arn, or azure.workload.identity/client-id.
  # The Azure annotation also puts the label that its webhook needs on the pods.
  serviceAccountAnnotations: {}
  args: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ''
  # Default: replicas prefer different nodes.
  topologySpreadConstraints: []

# Faces the internet, so it has its own pods, service account and WeirConfig.
nginx:
  enabled: false
  configName: nginx
  # Takes logLevel, nginx and ingressStatus. By default, status shows the address of the Service below.
  config:
    nginx: {}
    ingressStatus: {}
  ingressClass:
    name: nginx
    # With false, Weir serves a class that exists already, beside that class's own controller.
    create: true
    default: false
  # Whether Weir writes its address to Ingresses, which is what moves DNS records.
  # Default: only if it created the class.
  publishStatus: null
  # Or DaemonSet, for a pod on every node that nodeSelector and affinity allow.
  kind: Deployment
  replicas: 2
  # For a Deployment, in place of replicas.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targetCPUUtilizationPercentage: 70
    behavior: {}
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 1Gi }
  # Keys and configuration are kept on a volume in memory. What is used of it counts towards the memory limit.
  memoryVolumeSize: 256Mi
  # Ports on each pod's node, such as { http: 80, https: 443 }. Baseline and restricted pod security refuse them.
  hostPorts: {}
  service:
    type: LoadBalancer
    externalTrafficPolicy: Local
    annotations: {}
    # The CIDR ranges of the clients that the load balancer lets in. Default: all.
    loadBalancerSourceRanges: []
    # A fixed address. Some clouds take it from an annotation instead.
    loadBalancerIP: ''
    loadBalancerClass: ''
    clusterIP: ''
    externalIPs: []
    ipFamilyPolicy: ''
    # Fixed node ports, such as { http: 30080, https: 30443 }.
    nodePorts: {}
  args: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ''
  topologySpreadConstraints: []

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap that Grafana's sidecar loads.
dashboard:
  enabled: false
  labels: { grafana_dashboard: '1' }
