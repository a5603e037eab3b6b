{{- include (empty (include "csr-warden.isHub" .) | ternary "csr-warden.check" "csr-warden.hubCheck") . -}}
{{ include "csr-warden.configMap" (dict "root" . "metadata" (include "csr-warden.metadata" . | fromYaml)) }}
