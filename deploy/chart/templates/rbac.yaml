{{- define "weir.role" }}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- include "weir.present" (pick . "namespace") | indent 2 }}
  labels:
    {{- include "weir.labels" .install | nindent 4 }}
rules:
  {{- uniq .rules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- include "weir.present" (pick . "namespace") | indent 2 }}
  labels:
    {{- include "weir.labels" .install | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .install.name }}
    namespace: {{ .release.Namespace }}
{{- end }}

{{- range $role, $install := include "weir.installs" . | fromYaml }}
{{- $rules := $.Files.Get "rules.yaml" | fromYaml }}
{{- $read := list "get" "list" "watch" }}
{{- $cluster := concat $rules.common.cluster (.extraRules | default list) }}
{{- $own := $rules.namespace }}
{{- $scoped := dict }}

{{- /* A process falls back on the settings in its config's status, so NGINX may write no other config's. */}}
{{- range $rules.common.cluster }}
  {{- if and (eq $role "nginx") (has "patch" .verbs) }}
    {{- $_ := set . "resourceNames" (list $install.configName) }}
  {{- end }}
{{- end }}
{{- range .scope.namespaces }}
  {{- $_ := set $scoped . $rules.common.namespaced }}
{{- else }}
  {{- $cluster = concat $cluster $rules.common.namespaced }}
{{- end }}

{{- range $section := .sections }}
  {{- if hasKey $install.scope.sections $section }}
    {{- $split := get $rules.confinable $section }}
    {{- $cluster = concat $cluster $split.cluster }}
    {{- range get $install.scope.sections $section }}
      {{- $_ := set $scoped . (concat (get $scoped . | default list) $split.namespaced) }}
    {{- end }}
    {{- range $setting, $resource := dict "configMap" "configmaps" "externalService" "services" }}
      {{- with get (get $install.config $section) $setting }}
        {{- $rule := dict "apiGroups" (list "") "resources" (list $resource) "resourceNames" (list .name) "verbs" $read }}
        {{- $_ := set $scoped .namespace (append (get $scoped .namespace | default list) $rule) }}
      {{- end }}
    {{- end }}
  {{- else }}
    {{- $cluster = concat $cluster (get $rules.sections $section | required (printf "there is no section called %s" $section)) }}
  {{- end }}
{{- end }}

{{- $keep := append $read "patch" }}
{{- range .webhookConfigurations }}
  {{- $resource := printf "%ss" (lower .kind) }}
  {{- $cluster = append $cluster (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list $resource) "resourceNames" (list .metadata.name) "verbs" $keep) }}
  {{- $own = append $own (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (printf "%s-webhook-tls" $install.name)) "verbs" $keep) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
  namespace: {{ $.Release.Namespace }}
  {{- include "weir.present" (dict "annotations" .serviceAccountAnnotations) | indent 2 }}
{{- $shared := dict "install" . "release" $.Release }}
{{- include "weir.role" (merge (dict "name" .name "rules" $cluster) $shared) }}
{{- include "weir.role" (merge (dict "name" .name "rules" $own "namespace" $.Release.Namespace) $shared) }}
{{- range $namespace, $granted := $scoped }}
{{- $name := printf "%s-%s" $install.name $.Release.Namespace }}
{{- include "weir.role" (merge (dict "name" $name "rules" $granted "namespace" $namespace) $shared) }}
{{- end }}
{{- end }}
