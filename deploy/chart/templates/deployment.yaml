{{- range $role, $install := include "weir.installs" . | fromYaml }}
{{- $kind := .kind | default "Deployment" }}
{{- $scales := (.autoscaling).enabled }}
{{- if and $scales (ne $kind "Deployment") }}
  {{- fail "a DaemonSet has a pod on every node, so it cannot have nginx.autoscaling" }}
{{- end }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
  namespace: {{ $.Release.Namespace }}
spec:
  {{- if and (eq $kind "Deployment") (not $scales) }}
  replicas: {{ .replicas }}
  {{- end }}
  {{- if and (eq $kind "Deployment") .hostPorts }}
  # A new pod cannot start on a node while the old one has its ports.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  {{- end }}
  selector:
    matchLabels:
      {{- include "weir.labels" . | nindent 6 }}
  template:
    {{- include "weir.pod" (dict "install" . "isNginx" (eq $role "nginx") "root" $) | nindent 4 }}
{{- if eq $kind "Deployment" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
  namespace: {{ $.Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "weir.labels" . | nindent 6 }}
{{- end }}
{{- if $scales }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
  namespace: {{ $.Release.Namespace }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ .name }} }
  minReplicas: {{ .autoscaling.minReplicas | default 2 }}
  maxReplicas: {{ .autoscaling.maxReplicas | default 10 }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ .autoscaling.targetCPUUtilizationPercentage | default 70 }} }
  {{- include "weir.present" (pick .autoscaling "behavior") | indent 2 }}
{{- end }}
{{- end }}
