{{/* The pod template of one workload. It takes `install`, `isNginx` and `root`. */}}
{{- define "weir.pod" -}}
{{- $isNginx := .isNginx }}
{{- $root := .root }}
{{- with .install }}
{{- $args := list "run" (printf "--config-name=%s" .configName) }}
{{- if $isNginx }}
  {{- $args = concat $args (list "--nginx-http-address=:8000" "--nginx-crypt=false") }}
{{- end }}
{{- with .scope.namespaces }}
  {{- $args = append $args (printf "--only-namespaces=%s" (join "," .)) }}
{{- end }}
{{- if .webhookConfigurations }}
  {{- $args = concat $args (list "--webhook-address=:9443" (printf "--webhook-name=%s" .name)) }}
{{- end -}}
metadata:
  labels:
    {{- include "weir.labels" . | nindent 4 }}
    {{- if hasKey (.serviceAccountAnnotations | default dict) "azure.workload.identity/client-id" }}
    azure.workload.identity/use: "true"
    {{- end }}
    {{- with .podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- include "weir.present" (dict "annotations" .podAnnotations) | indent 2 }}
spec:
  serviceAccountName: {{ .name }}
  terminationGracePeriodSeconds: {{ if $isNginx }}60{{ else if .webhookConfigurations }}45{{ else }}30{{ end }}
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: weir
      image: {{ $root.Values.image.repository }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}{{ ternary "-nginx" "" $isNginx }}
      imagePullPolicy: {{ $root.Values.image.pullPolicy }}
      args:
        {{- concat $args (.args | default list) | toYaml | nindent 8 }}
      env:
        - name: POD_NAME
          valueFrom: { fieldRef: { fieldPath: metadata.name } }
        - name: POD_NAMESPACE
          valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
        {{- with .env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- include "weir.present" (pick . "envFrom" "resources") | indent 6 }}
      ports:
        - { name: metrics, containerPort: 8080 }
        {{- if $isNginx }}
        - { name: http, containerPort: 8000{{ with (.hostPorts).http }}, hostPort: {{ . }}{{ end }} }
        - { name: https, containerPort: 8443{{ with (.hostPorts).https }}, hostPort: {{ . }}{{ end }} }
        {{- end }}
        {{- if .webhookConfigurations }}
        - { name: webhook, containerPort: 9443 }
        {{- end }}
      livenessProbe:
        httpGet: { path: /healthz, port: metrics }
        timeoutSeconds: 5
      readinessProbe:
        httpGet: { path: /readyz, port: metrics }
        periodSeconds: 2
        timeoutSeconds: 5
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - { name: tmp, mountPath: /tmp }
        {{- if $isNginx }}
        - { name: spool, mountPath: /var/spool/nginx }
        {{- end }}
        {{- with .volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    {{- if $isNginx }}
    # Keys stay in memory. Bodies that NGINX buffers go to disk, where no client can use up the pod's memory.
    - { name: tmp, emptyDir: { medium: Memory, sizeLimit: {{ .memoryVolumeSize | default "256Mi" | quote }} } }
    - { name: spool, emptyDir: {} }
    {{- else }}
    - { name: tmp, emptyDir: {} }
    {{- end }}
    {{- with .volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- if not (or .topologySpreadConstraints (eq (.kind | default "") "DaemonSet")) }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "weir.labels" . | nindent 10 }}
  {{- end }}
  {{- include "weir.present" (pick . "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints") | indent 2 }}
  {{- include "weir.present" (dict "imagePullSecrets" $root.Values.image.pullSecrets) | indent 2 }}
{{- end }}
{{- end -}}
