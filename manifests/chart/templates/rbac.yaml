apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "csr-warden.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- include "csr-warden.roles" (dict "metadata" (include "csr-warden.metadata" . | fromYaml) "rules" (include "csr-warden.access" .)) }}
