{{- $install := (include "weir.installs" . | fromYaml).controller }}
{{- if ($install).webhookConfigurations }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $install.name }}-webhook
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "weir.labels" $install | nindent 4 }}
spec:
  selector:
    {{- include "weir.labels" $install | nindent 4 }}
  ports:
    - { name: webhook, port: 9443, targetPort: webhook }
---
# Weir issues its certificate into this Secret, and puts it in the configurations below.
# The chart makes it, so that Weir needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $install.name }}-webhook-tls
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "weir.labels" $install | nindent 4 }}
{{- range $install.webhookConfigurations }}
{{- $_ := set .metadata "labels" (include "weir.labels" $install | fromYaml) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
