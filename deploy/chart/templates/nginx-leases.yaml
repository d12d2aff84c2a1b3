{{- with (include "weir.installs" . | fromYaml).nginx }}
{{- $name := printf "%s-%s-leases" .name $.Release.Namespace }}
{{- $lock := regexFind "-leader-election-lock-name[= ]\\S+" (join " " (.args | default list)) }}
{{- $lease := regexReplaceAll "^[^= ]+[= ]" $lock "" | default (printf "weir-%s" .configName) }}
# NGINX keeps records on Leases whose names follow its hosts, and a Role cannot grant names by their prefix.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "weir.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}
    resourceRules:
      - { apiGroups: [coordination.k8s.io], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: [leases] }
  matchConditions:
    - name: from-nginx
      expression: request.userInfo.username == "system:serviceaccount:{{ $.Release.Namespace }}:{{ .name }}"
  validations:
    - expression: object.metadata.name == {{ quote $lease }} || object.metadata.name.startsWith("nginx.{{ .configName }}.")
      reason: Forbidden
      message: NGINX may write only its own Leases
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "weir.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
