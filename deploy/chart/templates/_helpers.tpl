{{/*
The enabled workloads by role. Each has its values, its name, its WeirConfig's spec and the sections that it is granted.
After `helm upgrade --reuse-values`, a value that an earlier chart lacked is missing, so none may be relied on.
*/}}
{{- define "weir.installs" -}}
{{- $installs := dict -}}
{{- if .Values.controller.enabled -}}
  {{- $_ := set $installs "controller" (include "weir.controller" . | fromYaml) -}}
{{- end -}}
{{- if .Values.nginx.enabled -}}
  {{- $_ := set $installs "nginx" (include "weir.nginx" . | fromYaml) -}}
{{- end -}}
{{- $rules := .Files.Get "rules.yaml" | fromYaml -}}
{{- range $installs -}}
  {{- $named := concat (keys (omit (.config | default dict) "logLevel")) (.extraSections | default list) -}}
  {{- $_ := set . "sections" ($named | uniq | sortAlpha) -}}
  {{- $_ := set . "scope" (include "weir.scope" (dict "install" . "confinable" $rules.confinable) | fromYaml) -}}
{{- end -}}
{{- toYaml $installs -}}
{{- end -}}

{{- define "weir.controller" -}}
{{- $controller := deepCopy .Values.controller -}}
{{- $config := $controller.config | default dict -}}
{{- if hasKey $config "nginx" -}}
  {{- fail "NGINX has a Deployment of its own: set nginx.enabled and nginx.config" -}}
{{- end -}}
{{- $hasWebhooks := ($controller.webhooks).enabled -}}
{{- if not (kindIs "bool" $hasWebhooks) -}}
  {{- $hasWebhooks = ($config.alb).injectReadinessGates -}}
{{- end -}}
{{- if $hasWebhooks -}}
  {{- $text := .Files.Get "webhooks.yaml" | replace "__name__" .Release.Name | replace "__namespace__" .Release.Namespace -}}
  {{- $_ := set $controller "webhookConfigurations" (fromYaml $text).configurations -}}
{{- end -}}
{{- set $controller "name" .Release.Name | toYaml -}}
{{- end -}}

{{- define "weir.nginx" -}}
{{- $name := printf "%s-nginx" .Release.Name -}}
{{- $nginx := deepCopy .Values.nginx -}}
{{- $config := $nginx.config | default dict -}}
{{- range keys (omit $config "logLevel" "nginx" "ingressStatus") -}}
  {{- fail (printf "%s does not belong beside NGINX, which faces the internet: move it to controller.config" .) -}}
{{- end -}}
{{- if and .Values.controller.enabled (eq $nginx.configName .Values.controller.configName) -}}
  {{- fail "nginx.configName and controller.configName must differ" -}}
{{- end -}}
{{- $createsClass := dig "create" true $nginx.ingressClass -}}
{{- if not (ternary $nginx.publishStatus $createsClass (kindIs "bool" $nginx.publishStatus)) -}}
  {{- $_ := unset $config "ingressStatus" -}}
{{- end -}}
{{- $class := dict "ingressClass" $nginx.ingressClass.name -}}
{{- if hasKey $config "nginx" -}}
  {{- $_ := merge $config.nginx $class -}}
{{- end -}}
{{- if hasKey $config "ingressStatus" -}}
  {{- $service := dict "externalService" (dict "namespace" .Release.Namespace "name" $name) -}}
  {{- $_ := merge $config.ingressStatus $class $service (pick ($config.nginx | default dict) "namespaces") -}}
{{- end -}}
{{- $_ := set $nginx "createsClass" $createsClass -}}
{{- set $nginx "name" $name | toYaml -}}
{{- end -}}

{{/*
Where a workload's rights hold. `sections` gives the namespaces of each section that is confined to some. If every
section is, `namespaces` is their union, and the process watches nothing else.
*/}}
{{- define "weir.scope" -}}
{{- $sections := dict -}}
{{- $all := list -}}
{{- range $section, $settings := .install.config | default dict -}}
  {{- if and (hasKey $.confinable $section) ($settings).namespaces -}}
    {{- $namespaces := $settings.namespaces -}}
    {{- /* Secrets are found through a watch on their namespace. */ -}}
    {{- range omit $settings "configMap" "externalService" -}}
      {{- if and (kindIs "map" .) (hasKey . "namespace") (hasKey . "name") -}}
        {{- $namespaces = append $namespaces .namespace -}}
      {{- end -}}
    {{- end -}}
    {{- $_ := set $sections $section (uniq $namespaces) -}}
    {{- $all = concat $all $namespaces | uniq | sortAlpha -}}
  {{- end -}}
{{- end -}}
{{- $isConfined := eq (len $sections) (len .install.sections) -}}
{{- range $section, $namespaces := deepCopy $sections -}}
  {{- /* These watch whatever the process may watch: NGINX for its backends, and any section beyond 16 namespaces. */ -}}
  {{- if or (eq $section "nginx") (gt (len $namespaces) 16) -}}
    {{- if $isConfined -}}
      {{- $_ := set $sections $section $all -}}
    {{- else -}}
      {{- $_ := unset $sections $section -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- dict "sections" $sections "namespaces" (ternary $all list $isConfined) | toYaml -}}
{{- end -}}

{{- define "weir.labels" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ .name }}
{{- end -}}

{{- define "weir.metadata" -}}
name: {{ .name }}
labels:
  {{- include "weir.labels" . | nindent 2 }}
{{- end -}}

{{/* The fields of a map that are not empty, as YAML. */}}
{{- define "weir.present" -}}
{{- range $field, $value := . }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}
