{{- if .Values.serviceMonitor.enabled }}
{{- range include "weir.installs" . | fromYaml }}
---
# Apart from NGINX's own Service, so that metrics never face the internet.
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}-metrics
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weir.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "weir.labels" . | nindent 4 }}
  ports:
    - { name: metrics, port: 8080, targetPort: metrics }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weir.labels" . | nindent 4 }}
    {{- with $.Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "weir.labels" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
{{- $jobs := printf "job=~\"%s(-nginx)?-metrics\"" .Release.Name }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (include "weir.labels" (dict "name" .Release.Name) | fromYaml) (.Values.prometheusRule.labels | default dict) | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | replace "job=~\".*weir.*\"" $jobs | fromYaml | toYaml | nindent 2 }}
{{- if not .Values.serviceMonitor.enabled }}
  {{- fail "prometheusRule.enabled needs serviceMonitor.enabled, as the rules look at its jobs" }}
{{- end }}
{{- end }}
{{- if (.Values.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (include "weir.labels" (dict "name" .Release.Name) | fromYaml) (.Values.dashboard.labels | default (dict "grafana_dashboard" "1")) | toYaml | nindent 4 }}
data:
  weir.json: {{ .Files.Get "monitoring/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
