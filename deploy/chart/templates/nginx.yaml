{{- with (include "weir.installs" . | fromYaml).nginx }}
{{- $balancer := include "weir.present" (pick .service "loadBalancerSourceRanges" "loadBalancerIP" "loadBalancerClass") }}
{{- if and $balancer (ne .service.type "LoadBalancer") }}
  {{- fail (printf "nginx.service.%s needs the type LoadBalancer" (fromYaml $balancer | keys | sortAlpha | first)) }}
{{- end }}
{{- if and .service.nodePorts (eq .service.type "ClusterIP") }}
  {{- fail "nginx.service.nodePorts needs the type NodePort or LoadBalancer" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
  namespace: {{ $.Release.Namespace }}
  {{- include "weir.present" (pick .service "annotations") | indent 2 }}
spec:
  type: {{ .service.type }}
  {{- if or (ne .service.type "ClusterIP") .service.externalIPs }}
  externalTrafficPolicy: {{ .service.externalTrafficPolicy }}
  {{- end }}
  {{- $balancer | indent 2 }}
  {{- include "weir.present" (pick .service "clusterIP" "externalIPs" "ipFamilyPolicy") | indent 2 }}
  selector:
    {{- include "weir.labels" . | nindent 4 }}
  ports:
    - { name: http, port: 80, targetPort: http{{ with (.service.nodePorts).http }}, nodePort: {{ . }}{{ end }} }
    - { name: https, port: 443, targetPort: https{{ with (.service.nodePorts).https }}, nodePort: {{ . }}{{ end }} }
{{- $class := .ingressClass.name }}
{{- $existing := lookup "networking.k8s.io/v1" "IngressClass" "" $class }}
{{- $isOurs := eq (dig "metadata" "labels" "app.kubernetes.io/instance" "" $existing) .name }}
{{- if and .createsClass $existing (not $isOurs) (ne $existing.spec.controller "kube-weir.dev/nginx") }}
  {{- fail (printf "the IngressClass %s belongs to %s: set nginx.ingressClass.create=false to serve it too, or choose another nginx.ingressClass.name" $class $existing.spec.controller) }}
{{- end }}
{{- if and $isOurs (not .createsClass) (ne (dig "metadata" "annotations" "helm.sh/resource-policy" "" $existing) "keep") }}
  {{- fail (printf "this release made the IngressClass %s, so nginx.ingressClass.create=false would delete it: annotate it with helm.sh/resource-policy=keep first" $class) }}
{{- end }}
{{- if .createsClass }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ $class }}
  labels:
    {{- include "weir.labels" . | nindent 4 }}
  {{- if .ingressClass.default }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: "true"
  {{- end }}
spec:
  controller: kube-weir.dev/nginx
{{- else if .ingressClass.default }}
  {{- fail "nginx.ingressClass.default applies only to a class that the chart creates: annotate the existing class instead" }}
{{- end }}
{{- end }}
