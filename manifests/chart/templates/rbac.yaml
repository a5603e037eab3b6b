apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "csr-warden.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $metadata := include "csr-warden.metadata" . | fromYaml }}
{{- /* So that `audit` expects no leader. */}}
{{- if .Values.dryRun }}{{ $_ := set $metadata.labels "csr-warden.io/dry-run-in" .Release.Namespace }}{{ end }}
{{- $access := empty (include "csr-warden.isHub" .) | ternary "csr-warden.access" "csr-warden.hubAccess" }}
{{- include "csr-warden.roles" (dict "metadata" $metadata "rules" (include $access .)) }}
